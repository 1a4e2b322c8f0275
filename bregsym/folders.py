"""Where the cache lives."""

import os
import stat
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


def cache_folder(kind: str) -> Path:
    """The folder for one kind of entry, under $BREGSYM_CACHE or the user's cache folder."""
    path = Path(os.environ.get("BREGSYM_CACHE") or _default_root()).resolve() / kind
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise OSError(f"{error}. Set BREGSYM_CACHE to a folder that you can write.") from None
    return path


@cache
def _default_root() -> Path:
    root = Path(platformdirs.user_cache_dir("bregsym"))
    return root if root.is_absolute() and is_writable(root) else _temporary_root()


def is_writable(folder: Path) -> bool:
    """Whether files can be made in `folder`, which is made if it is missing."""
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _temporary_root() -> Path:
    """A temporary folder that no one else can write to, since code is run from it.

    Later runs find the same one, unless someone else has taken its name.
    """
    if hasattr(os, "getuid"):
        root = Path(tempfile.gettempdir()) / f"bregsym-{os.getuid()}"
        if not root.is_symlink() and is_writable(root):
            found = root.lstat()
            if found.st_uid == os.getuid() and found.st_mode & 0o40777 == stat.S_IFDIR | 0o700:
                return root
    return Path(tempfile.mkdtemp(prefix="bregsym-"))
