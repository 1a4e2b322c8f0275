"""The per-user cache. An entry is keyed by its content and by the code that made it."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bregsym.files import write_atomically
from bregsym.folders import cache_folder as folder

PACKAGE = Path(__file__).resolve().parents[1]


def shipped() -> Path:
    """`generated/`: inside the package when it is installed, and beside it in a checkout."""
    inside = PACKAGE / "generated"
    return inside if inside.is_dir() else PACKAGE.parent / "generated"


def digest(content: Any) -> str:
    """A name for anything JSON-ready."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


@cache
def code_version() -> str:
    """Changes with any file of the package or of `generated/`, and with SymPy's version."""
    total = hashlib.sha256(version("sympy").encode())
    for path in sorted({*PACKAGE.rglob("*.py"), *shipped().glob("*/*.*")}):
        total.update(path.read_bytes())
    return total.hexdigest()


def recall(kind: str, key: Any) -> Any:
    """What was kept under `key`, or None if nothing was or the entry is damaged."""
    try:
        path = _entry(kind, key)
        seal, _, text = path.read_text(encoding="utf-8").partition("\n")
    except (OSError, UnicodeError):
        return None
    return json.loads(text) if seal == digest([path.name, text]) else None


def keep(kind: str, key: Any, value: Any) -> None:
    """Keeps a JSON-ready value under a JSON-ready key."""
    path, text = _entry(kind, key), json.dumps(value)
    write_atomically(path, f"{digest([path.name, text])}\n{text}".encode())


def _entry(kind: str, key: Any) -> Path:
    return folder(kind) / digest([code_version(), key])
