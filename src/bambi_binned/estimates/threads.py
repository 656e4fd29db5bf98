"""Spreading array work over cores. NumPy and our compiled code both release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

_MOST_THREADS = 4


def in_threads[Part](work: Callable[[Part], None], parts: Iterable[Part]) -> None:
    """Call `work` on each part, in any order."""
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        list(pool.map(work, parts))
