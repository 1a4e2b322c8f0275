import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bregsym.cli.app import main
from tests.experiments.compare.tools import SEEN, TRUTH

FILES = "completion --data A=train.csv --test test.csv --rank 3 --max-iter 20"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, mask in (("train.csv", SEEN), ("test.csv", ~SEEN)):
        Path(name).write_text("".join(f"u{i},{j},{TRUTH[i, j]}\n" for i, j in np.argwhere(mask)))

    def run(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == status, printed.err
        return printed.err if status else printed.out

    return run


def test_the_json_and_the_csv_agree_with_solve(run):
    grid = "--methods bpg,cocain --set lam=1/2,2 --seeds 3-4 --jobs 1"
    found = json.loads(run(f"compare {FILES} {grid} --center --out sweep --json"))
    alone = json.loads(run(f"solve {FILES} --method cocain --set lam=2 --seed 4 --center --json"))
    table = pd.read_csv("sweep/runs.csv")
    assert len(found["runs"]) == len(table) == 8 and Path("sweep/comparison-2.png").exists()
    for key in ("objective", "test_rmse", "iterations", "proved"):
        assert found["runs"][-1][key] == pytest.approx(alone[key]) == table[key].iloc[-1]


def test_without_out_there_is_a_table_and_a_plot_elsewhere(run):
    kernels = "--kernel auto --kernel 'flat=norm(U, Z)**2 / 2'"
    printed = run(f"compare {FILES} --methods cocain {kernels} --set lam=1 --jobs 1")
    assert "cocain (auto)" in printed and "cocain (flat)" in printed
    assert Path(printed.rpartition(" are in ")[2].strip(), "comparison.png").exists()
    assert sorted(path.name for path in Path().iterdir()) == ["test.csv", "train.csv"]


def test_every_method_that_does_not_suit_is_named_at_once(run):
    Path("quartic.toml").write_text('smooth = "sum(x**4)"\n[variables]\nx = "vector"\n')
    message = run("compare quartic.toml --rank 2 --methods pgd,palm,bcd", 2)
    assert "palm does not suit" in message and "bcd does not suit" in message
    assert "[1/" not in message


@pytest.mark.parametrize(
    "words", ["--seeds 4-2", "--seeds x", "--seeds 0-99999999", "--set lam=1,"]
)
def test_a_bad_list_names_its_option(words, run):
    assert words.split()[0] in run(f"compare {FILES} --methods bpg {words}", 2)
