"""Splits a pass over the rows of a matrix among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from bregsym.runtime.base import Array

# The multiplications that pay for starting a thread: about half a millisecond's worth.
LEAST_SHARE = 8_000_000


def split_rows(starts: Array, cost: int, threads: int) -> list[tuple[int, int]]:
    """Ranges of rows with about as many entries each, one for each thread worth starting.

    Row i begins at entry starts[i], and an entry takes about `cost` multiplications.
    """
    entries = int(starts[-1])
    count = max(1, min(threads, entries * cost // LEAST_SHARE))
    cuts = np.searchsorted(starts, [entries * k // count for k in range(1, count)])
    return list(pairwise([0, *map(int, cuts), len(starts) - 1]))


def run_shares(task: Callable[[Any], Any], shares: list[Any]) -> list[float]:
    """Adds up the tuples task(share), always in one order.

    No thread outlives the call, so a process may fork between calls.
    """
    if len(shares) == 1:
        return list(task(shares[0]))
    with ThreadPoolExecutor(len(shares) - 1) as pool:
        others = pool.map(task, shares[1:])
        return [sum(parts) for parts in zip(task(shares[0]), *others, strict=True)]
