"""Completion from Parquet files on a local Dask cluster: its traffic, memory and time.

Each run has a process of its own: python -m scripts.benchmarks.cluster FOLDER WORKERS.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

import bregsym
from scripts.benchmarks.figures import Bench, Figure, digits, duration, fact
from scripts.benchmarks.fresh import peak_bytes, python

_RANK, _FILES, _FIRST, _LAST = 10, 16, 5, 20  # With `bpg`, these iterations cost one gradient each.
_MB = 1e6


def shares(bench: Bench) -> Iterator[Figure]:
    """The traffic is all that the loopback interface carries, so the machine must be idle."""
    for size in ("100k", "1m") if bench.quick else ("100k", "10m"):
        with TemporaryDirectory() as folder:
            (rows, columns), count = _write(Path(folder), size)
            alone = _job(folder, 0)
            for workers in (2,) if size == "100k" else (2, 4):
                found, about = _job(folder, workers), f"{count:,} ratings, {workers} workers"
                factors = 8 * _RANK * (rows + workers * columns)
                yield from _figures(found, alone, about, factors)


def _figures(found: Any, alone: Any, about: str, factors: int) -> Iterator[Figure]:
    def sized(measure: str, ours: float, theirs: float, name: str) -> Figure:
        against = f"{digits(theirs / _MB)} MB, {name}"
        return Figure("scale", measure, f"{digits(ours / _MB)} MB", against, digits(ours / theirs))

    ours, theirs = found["seconds"], alone["seconds"]
    against, ratio = f"{duration(theirs)}, one thread", digits(theirs / ours)
    yield Figure("scale", f"iteration, {about}", duration(ours), against, ratio)
    yield sized(f"traffic of an iteration, {about}", found["traffic"], factors, "the factors sent")
    for who in ("worker", "driver"):
        yield sized(f"peak memory of a {who}, {about}", found[who], alone["driver"], "one process")
    equal = np.allclose(found["objectives"], alone["objectives"], rtol=1e-10, atol=0)
    yield fact("scale", f"objectives equal one process's to 1e-10, {about}", equal)


def _write(folder: Path, size: str) -> tuple[tuple[int, int], int]:
    """Files in which the ratings stand in random order, so that every worker needs every file."""
    import duckdb

    from scripts.synthetic import SIZES, ratings

    matrix = ratings(*SIZES[size]).tocoo()
    order = np.random.default_rng(0).permutation(matrix.nnz)
    with duckdb.connect() as database:
        for number, part in enumerate(np.array_split(order, _FILES)):
            table = {
                "user": matrix.row[part],
                "item": matrix.col[part],
                "rating": matrix.data[part],
            }
            database.register("part", table)
            database.table("part").write_parquet(str(folder / f"{number}.parquet"))
    return SIZES[size]


def _job(folder: str, workers: int) -> Any:
    return json.loads(python("-m", __spec__.name, folder, workers).stdout)


def _run(folder: str, workers: int) -> dict[str, Any]:
    traffic, client = [], None

    def note(_: object) -> None:
        interfaces = psutil.net_io_counters(pernic=True)
        traffic.append(sum(c.bytes_sent for name, c in interfaces.items() if name.startswith("lo")))

    with ExitStack() as stack:
        if workers:
            from distributed import Client, LocalCluster

            quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
            settings = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet}
            local = LocalCluster(n_workers=workers, threads_per_worker=1, **settings)
            client = stack.enter_context(Client(stack.enter_context(local)))
        run = {"rank": _RANK, "method": "bpg", "max_iter": _LAST, "threads": 1, "callback": note}
        result = bregsym.solve("completion", {"A": folder, "lam": 10}, dask=client, **run)
        peaks = client.run(peak_bytes).values() if client else [0]
    return {
        "seconds": float(np.median(np.diff(result.history["seconds"][_FIRST:]))),
        "traffic": float(np.median(np.diff(traffic[_FIRST:]))),
        "objectives": result.history["objective"].tolist(),
        "worker": max(peaks),
        "driver": peak_bytes(),
    }


if __name__ == "__main__":
    print(json.dumps(_run(sys.argv[1], int(sys.argv[2]))))
