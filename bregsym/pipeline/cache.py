"""The per-user cache. An entry is keyed by its content and by the code that made it."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from bregsym.files import write_atomically

PACKAGE = Path(__file__).resolve().parents[1]
_MAKERS = ("language", "model", "checker", "prover", "steps", "codegen", "runtime", "pipeline")


def folder(kind: str) -> Path:
    """The folder for one kind of entry, under $BREGSYM_CACHE or the user's cache folder."""
    root = os.environ.get("BREGSYM_CACHE") or platformdirs.user_cache_dir("bregsym")
    path = Path(root).resolve() / kind
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise OSError(f"{error}. Set BREGSYM_CACHE to a folder that you can write.") from None
    return path


def shipped() -> Path:
    """`generated/`: inside the package when it is installed, and beside it in a checkout."""
    inside = PACKAGE / "generated"
    return inside if inside.is_dir() else PACKAGE.parent / "generated"


def digest(content: Any) -> str:
    """A name for anything JSON-ready."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


@cache
def code_version() -> str:
    """Changes whenever the code that proves, derives or generates does."""
    total = hashlib.sha256()
    for path in sorted(path for stage in _MAKERS for path in (PACKAGE / stage).rglob("*.py")):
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
