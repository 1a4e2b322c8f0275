"""Writing files safely: whole or not at all, and never over a file that is not ours."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from bregsym.errors import InputError

_HEAD = 1 << 16


def check_target(path: Path, mark: str) -> None:
    """Raises unless `path` can be written, and holds nothing or a file of ours.

    A file is ours if `mark` stands near its start. Missing folders are made.
    """
    try:
        if path.exists() and not (path.is_file() and _is_marked(path, mark)):
            raise InputError(
                f"{path} exists and bregsym did not write it, so it is kept. Choose another name."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _is_marked(path: Path, mark: str) -> bool:
    with path.open("rb") as stream:
        head = stream.read(_HEAD)
    return not head or mark.encode() in head


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` when the block ends without an error."""
    with replacing_together() as draft_of:
        yield draft_of(path)


@contextmanager
def replacing_together() -> Iterator[Callable[[Path], BinaryIO]]:
    """Opens streams as `replacing` does. All are written in full before the first takes its place.

    They take their places in the order in which they were opened, and a path may come twice.
    """
    drafts: list[tuple[Path, Path, BinaryIO]] = []
    with ExitStack() as stack:

        def draft_of(path: Path) -> BinaryIO:
            draft = path.with_name(f".{path.name}.{secrets.token_hex(6)}.tmp")
            stack.callback(draft.unlink, missing_ok=True)
            drafts.append((draft, path, stack.enter_context(draft.open("xb"))))
            return drafts[-1][2]

        yield draft_of
        for _, _, stream in drafts:
            stream.flush()
            os.fsync(stream.fileno())
            stream.close()
        for draft, path, _ in drafts:
            draft.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)
