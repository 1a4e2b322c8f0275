"""The `bregsym` command: its subcommands, and the exit status of an error."""

import io
import os
import sys
from importlib import import_module

import typer

from bregsym.errors import InputError, RunError

COMMANDS = {
    "demo": "demo",
    "list": "listing",
    "init": "init",
    "verify": "verify",
    "check": "check",
    "derive": "derive",
    "generate": "generate",
    "solve": "solve",
    "predict": "predict",
    "compare": "compare",
}
BAD_INPUT, FAILED = 2, 4


def build(only: str | None = None) -> typer.Typer:
    """The application. Importing just the command that will run keeps start-up short."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_about)
    for name in [only] if only in COMMANDS else COMMANDS:
        app.command(name)(import_module(f"bregsym.cli.{COMMANDS[name]}").command)
    return app


def _about() -> None:
    """Prove relative smoothness, derive the Bregman step and run a compiled solver.

    Exit status: 0 success or proved; 1 refuted or invalid; 2 bad input; 3 undecided; 4 failed;
    130 interrupted.
    """


def main(arguments: list[str] | None = None) -> None:
    """Runs a command, and always ends with SystemExit."""
    from bregsym.reports.terminal import err, printable

    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a letter of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        build(next(iter(arguments), None))(arguments, prog_name="bregsym")
    except Exception as error:
        if os.environ.get("BREGSYM_DEBUG"):
            raise
        message = str(error) or type(error).__name__
        if not isinstance(error, InputError | RunError | OSError | MemoryError):
            message = f"internal {error!r}. Set BREGSYM_DEBUG=1 to see where it arose."
        err.print(f"error: {printable(message)}")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
