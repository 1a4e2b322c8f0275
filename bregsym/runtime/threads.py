"""Splits a pass over the rows of a matrix among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from bregsym.runtime.base import Array

# The multiplications that pay for starting a thread: about half a millisecond's worth.
LEAST_WORK = 8_000_000


def split_rows(starts: Array, cost: int, threads: int) -> list[tuple[int, int]]:
    """Ranges of rows with about as many entries each, one for each thread worth starting.

    Row i begins at entry starts[i], and an entry takes about `cost` multiplications.
    """
    entries = int(starts[-1])
    count = max(1, min(threads, entries * cost // LEAST_WORK))
    cuts = np.searchsorted(starts, [entries * k // count for k in range(1, count)])
    return list(pairwise([0, *map(int, cuts), len(starts) - 1]))


def run_parts(task: Callable[[Any], Any], parts: list[Any]) -> list[float]:
    """Adds up the tuples task(part), always in one order.

    No thread outlives the call, so a process may fork between calls.
    """
    if len(parts) == 1:
        return list(task(parts[0]))
    with ThreadPoolExecutor(len(parts) - 1) as pool:
        others = pool.map(task, parts[1:])
        return [sum(terms) for terms in zip(task(parts[0]), *others, strict=True)]
