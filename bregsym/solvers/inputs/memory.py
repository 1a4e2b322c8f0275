"""Refuses shapes that cannot fit in memory, before anything is allocated."""

import os
import sys
from pathlib import Path

from bregsym.errors import InputError
from bregsym.solvers.inputs.sizes import Layout

_SHARED_VECTORS = 16  # Three iterates with gradients, the stopping test, and the module's buffers.
_SURELY_FITS = 1 << 26


def check_memory(layout: Layout, vectors: int, itemsize: int) -> None:
    """`vectors` is the number of arrays like a point that the method keeps."""
    need = layout.size * (_SHARED_VECTORS + vectors) * itemsize
    if need > _SURELY_FITS and need > (limit := _limit()):
        shapes = ", ".join(
            f"{name} is {' x '.join(map(str, shape))}"
            for name, shape in layout.shapes.items()
            if shape
        )
        raise InputError(
            f"this run needs about {need // 10**6:,} MB, and {limit // 10**6:,} MB can be had "
            f"({shapes:.400}). Lower the rank or the shapes, or use float32."
        )


def _limit() -> int:
    """The least of the machine's memory, the process's limits and its container's."""
    if sys.platform == "win32":
        return sys.maxsize  # Windows does not overcommit, so the allocation itself fails at once.
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    container = Path("/sys/fs/cgroup/memory.max")
    if os.access(container, os.R_OK) and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limit for limit in limits if limit > 0)
