import io
import subprocess
import sys

import pytest

from bregsym import Problem
from bregsym.cli.app import main


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code or 0


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bregsym", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"sympy", "numba", "numpy"})
    assert "verify" in done.stdout


def test_init_writes_a_problem_that_reads_back_and_keeps_what_exists(tmp_path, capsys):
    path = tmp_path / "problem.toml"
    assert run("init", path, "--from", "poisson") == 0
    assert Problem.load(path) == Problem.load("poisson")
    assert run("init", path) == 2
    assert "is kept" in capsys.readouterr().err
    assert Problem.load(path) == Problem.load("poisson")


def test_list_shows_each_kind(capsys):
    assert run("list") == 0
    assert {"deep-completion-N", "burg", "scad", "cocain"} <= set(capsys.readouterr().out.split())


def test_a_mistake_gets_a_message_and_no_traceback(capsys):
    assert run("generate", "mf", "--regularizer", "sum(abs(U)") == 2
    assert capsys.readouterr().err.startswith("error: regularizer: this '(' is never closed")


def test_the_demo_beats_pixel_means(tmp_path, capsys):
    assert run("demo", "--plot", tmp_path / "demo.png") == 0
    shown = capsys.readouterr().out
    assert "verdict    proved" in shown
    assert "cubic" in shown
    words = next(line for line in shown.splitlines() if line.startswith("test RMSE")).split()
    assert float(words[2].rstrip(";")) < 0.8 * float(words[-1])
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit) as ended:
        main(["init", str(tmp_path / "Łx.toml")])
    stream.flush()
    assert not ended.value.code and rb"\u0141x" in stream.buffer.getvalue()
