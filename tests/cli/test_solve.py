import csv
import io
import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bregsym.cli.app import main
from bregsym.pipeline import solve as pipeline

RANDOM = np.random.default_rng(0)
TRUTH = 3 + RANDOM.normal(size=(30, 2)) @ RANDOM.normal(size=(2, 20))
TRIPLES = [(f"u{i}", f"{j:03}", TRUTH[i, j]) for i in range(30) for j in range(20)]
RANDOM.shuffle(TRIPLES)
TRAIN, TEST = TRIPLES[:450], [*TRIPLES[450:], ("stranger", "000", 1.0)]
SOLVE = "solve completion --data A=train.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, triples in (("train.csv", TRAIN), ("test.csv", TEST)):
        Path(name).write_text("".join(f"{i},{j},{value}\n" for i, j, value in triples))

    def run(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == status, printed.err
        if status == 2:
            return printed.err
        return json.loads(printed.out) if "--json" in line else printed.out

    return run


def block(path):
    return pd.read_csv(path, index_col=0)


def test_the_problem_is_solved_as_written_and_the_files_bear_out_the_figures(run):
    summary = run(f"{SOLVE} --set lam=1/10 --rank 3 --test test.csv --out fit --json")
    U, Z = block("fit/U.csv"), block("fit/Z.csv")
    model = pd.DataFrame(U.to_numpy() @ Z.to_numpy(), U.index, Z.columns)
    loss = sum((model.at[i, j] - value) ** 2 for i, j, value in TRAIN) / 2
    penalty = 0.05 * ((U**2).sum(axis=None) + (Z**2).sum(axis=None))
    assert summary["objective"] == pytest.approx(loss + penalty)
    errors = [model.at[i, j] - value for i, j, value in TEST[:-1]]
    errors.append(np.mean([value for _, _, value in TRAIN]) - 1)
    assert summary["test_rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert summary["test_unseen"] == 1 and summary["test_rmse_seen"] < 0.05
    assert len(block("fit/history.csv")) == summary["iterations"] + 1
    assert Path("fit/convergence.png").stat().st_size
    again = run(f"{SOLVE} --set lam=0.1 --start fit --max-iter 0 --json")
    assert again["objective"] == pytest.approx(summary["objective"], rel=1e-12)
    assert "--overwrite" in run(f"{SOLVE} --set lam=1 --rank 3 --out fit", 2)


def test_predict_repeats_the_test_of_a_centred_run(run):
    summary = run(f"{SOLVE} --set lam=auto --center --rank 4 --test test.csv --out fit --json")
    assert summary["test_rmse_seen"] < 0.1 and summary["chosen"]["lam"] > 0
    rows = list(csv.DictReader(io.StringIO(run("predict fit test.csv"))))
    assert [(row["row"], row["column"]) for row in rows] == [triple[:2] for triple in TEST]
    assert [row["unseen"] for row in rows[-2:]] == ["", "row"]
    errors = [float(row["prediction"]) - triple[2] for row, triple in zip(rows, TEST, strict=True)]
    assert summary["test_rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert "exists" in run("predict fit test.csv --out train.csv", 2)


def test_test_files_and_pairs_follow_the_training_header(run):
    Path("a.csv").write_text("who,what,mark\n" + Path("train.csv").read_text())
    Path("b.csv").write_text("mark,what,who\n" + "".join(f"{v},{j},{i}\n" for i, j, v in TEST))
    line = "solve completion --data A=a.csv --set lam=0.1 --rank 3 --max-iter 5 --json --test"
    assert run(f"{line} b.csv --out fit")["test_rmse"] == run(f"{line} test.csv")["test_rmse"]
    assert run("predict fit b.csv") == run("predict fit test.csv")


def test_a_dense_model_is_tested_and_applied_on_new_inputs(run):
    W, X = RANDOM.normal(size=(2, 3)), RANDOM.normal(size=(3, 25))
    for name, array in {
        "X": X[:, :20],
        "Y": W @ X[:, :20],
        "X2": X[:, 20:],
        "Y2": W @ X[:, 20:],
    }.items():
        np.save(name, array)
    line = "solve deep-2 --data X=X.npy --data Y=Y.npy --set lam=1e-6 --shape W2=2x3 --out fit"
    assert run(f"{line} --test X=X2.npy --test Y=Y2.npy --json")["test_rmse"] < 1e-4
    predicted = block(io.StringIO(run("predict fit --data X=X2.npy")))
    np.testing.assert_allclose(predicted, W @ X[:, 20:], atol=1e-3)
    assert "--data X=FILE" in run("predict fit", 2)


def test_the_weight_of_a_replaced_regularizer_is_not_asked_for(run):
    assert run(f"{SOLVE} --regularizer 0 --rank 3 --json")["objective"] < 1e-6


def test_update_replaces_that_key_and_is_saved(run):
    assert "joint, blocks or entries" in run(f"{SOLVE} --set lam=1 --rank 2 --update rows", 2)
    summary = run(f"{SOLVE} --set lam=1 --rank 2 --update joint --max-iter 1 --out fit --json")
    saved = json.loads(Path("fit/result.json").read_text())
    assert summary["update"] == saved["summary"]["update"] == saved["problem"]["update"] == "joint"


def test_a_resumed_run_ends_like_an_unbroken_one(run):
    line = f"{SOLVE} --set lam=0.1 --rank 3 --json --max-iter"
    assert run(f"{line} 4 --checkpoint state")["status"] == "max_iter"
    assert run(f"{line} 9 --checkpoint state")["objective"] == run(f"{line} 9")["objective"]


def interfering(monkeypatch, action):
    solve = pipeline.solve

    def callback(now):
        if now.iteration == 3:
            action()

    monkeypatch.setattr(pipeline, "solve", lambda *a, **k: solve(*a, callback=callback, **k))


def test_ctrl_c_saves_the_last_iterate(run, monkeypatch):
    interfering(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
    assert "interrupted" in run(f"{SOLVE} --set lam=0.1 --rank 3 --out fit", 130)
    assert len(block("fit/history.csv")) == 4 and block("fit/U.csv").shape == (30, 3)


def test_after_ctrl_c_the_same_command_resumes(run, monkeypatch):
    line = f"{SOLVE} --set lam=0.1 --rank 3 --max-iter 6 --json --out fit --checkpoint"
    with monkeypatch.context() as patch:
        interfering(patch, lambda: signal.raise_signal(signal.SIGINT))
        run(f"{line} state", 130)
    assert "--overwrite" in run(f"{line} another", 2)
    assert run(f"{line} state")["iterations"] == 6
    assert "--overwrite" in run(f"{line} state", 2)


def test_a_full_disk_leaves_the_old_result_whole(run, monkeypatch):
    line = f"{SOLVE} --set lam=0.1 --rank 3 --out fit --overwrite --max-iter"
    run(f"{line} 1")
    before, calls = {path: path.read_bytes() for path in Path("fit").iterdir()}, []

    def sync(descriptor):
        calls.append(descriptor)
        if len(calls) == len(before):
            raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", sync)
    run(f"{line} 2", 4)
    assert {path: path.read_bytes() for path in Path("fit").iterdir()} == before


def test_a_folder_taken_during_the_run_costs_neither_side_its_files(run, monkeypatch):
    Path("fit").mkdir()
    interfering(monkeypatch, lambda: Path("fit/U.csv").write_text("mine"))
    summary = run(f"{SOLVE} --set lam=0.1 --rank 3 --out fit --json")
    assert Path("fit/U.csv").read_text() == "mine"
    assert block(Path(summary["out"], "U.csv")).shape == (30, 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{SOLVE} --rank 2", "needs --set lam=VALUE"),
        (f"{SOLVE} --set lam=0,1", "expected a number"),
        (f"{SOLVE} --set lamb=1", "Did you mean 'lam'"),
        (f"{SOLVE} --set lam=1 --shape U=3by2", "64x32"),
        (f"{SOLVE} --set lam=1 --read A.layuot=table", "Did you mean 'layout'"),
        (f"{SOLVE} --set lam=1 --rank 2 --start nowhere", "no saved result"),
        (f"{SOLVE} --set lam=1 --rank 2 --out train.csv", "cannot write"),
        (f"{SOLVE} --set lam=1 --rank 2 --option speed=1", "speed"),
        ("solve completion --data A=absent.csv --set lam=1", "no such file"),
        ("predict nowhere test.csv", "no saved result"),
    ],
)
def test_a_mistake_gets_a_message(run, line, message):
    assert message in run(line, 2)
