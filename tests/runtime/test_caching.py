"""Compiled code is shared between processes, and is never stale."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from bregsym import folders
from bregsym.pipeline.cache import PACKAGE

CALLER = """
from bregsym.runtime.base import jit
from bregsym.runtime.middle import middle

@jit
def outer(x):
    return middle(x)

print(outer(1), len(outer.stats.cache_misses))
"""
ROUTINE = "from bregsym.runtime.base import jit\n{}\n@jit\ndef {}(x):\n    return {}\n"


def test_a_change_to_an_inlined_routine_or_a_damaged_file_compiles_again(tmp_path):
    package = tmp_path / "bregsym"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
    middle = ROUTINE.format("from bregsym.runtime.inner import inner", "middle", "inner(x)")
    (package / "runtime" / "middle.py").write_text(middle)
    (tmp_path / "caller.py").write_text(CALLER)

    def run(formula):
        (package / "runtime" / "inner.py").write_text(ROUTINE.format("", "inner", formula))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "numba")}
        command = [sys.executable, "-B", "caller.py"]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=120)
        return tuple(map(int, output.split()))

    assert [run("x + 1"), run("x + 1"), run("x + 2")] == [(2, 1), (2, 0), (3, 1)]
    for file in (tmp_path / "numba").rglob("outer*"):
        file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    assert run("x + 2") == (3, 1)
    assert not list(package.rglob("__pycache__"))


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
def test_without_a_home_the_cache_is_a_private_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: tmp_path / "file" / name)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(folders, "_default_root", folders._default_root.__wrapped__)
    monkeypatch.delenv("BREGSYM_CACHE")
    first = folders.cache_folder("modules").parent
    assert first.parent == tmp_path
    assert first.stat().st_mode & 0o777 == 0o700
    assert folders.cache_folder("modules").parent == first
    first.chmod(0o777)
    other = folders.cache_folder("modules").parent
    assert other != first
    assert other.stat().st_mode & 0o777 == 0o700
