"""Running chains side by side, whichever sampler makes their draws."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Literal

import numpy as np

from bambi_binned.spec.progress import Progress, is_watched

type Sampler = Literal["hmc", "resampling", "nuts"]
type Statistics = dict[str, np.ndarray]

ARVIZ_NAMES = {
    "depth": "tree_depth",
    "logp": "lp",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}
"""Of the statistics that nutpie calls otherwise."""


@dataclass(frozen=True)
class Settings:
    """`thin` draws are made for each that is kept."""

    draws: int
    tune: int
    chains: int
    cores: int | None
    progressbar: bool
    target_accept: float
    thin: int = 1

    @property
    def iterations(self) -> int:
        return self.chains * (self.tune + self.draws * self.thin)


@dataclass(frozen=True)
class Chains:
    """A run's result.

    Attributes:
        values: What `Problem.reported` gives, as [chain, draw, value].
        statistics: The sampler's, as [chain, draw].
        gradients: How many were evaluated, with warm-up.
        mean: That of theta and tau, from NUTS.
    """

    sampler: Sampler
    values: np.ndarray
    statistics: Statistics
    gradients: int
    mean: np.ndarray | None = None


class Stopped(Exception):
    """Ends a chain, because of an interrupt or another chain's failure."""


class Workers:
    """One thread for each core. Chains share no random numbers, so the cores never matter."""

    def __init__(self, pool: ThreadPoolExecutor, bar: Progress) -> None:
        self._pool = pool
        self._bar = bar
        self.stop = Event()

    def map[Chain, Result](
        self, work: Callable[[Chain], Result], chains: Sequence[Chain]
    ) -> list[Result]:
        return list(self._pool.map(work, chains))

    def report(self, iterations: int) -> None:
        """A chain calls this often, with the iterations that it has made since."""
        if self.stop.is_set():
            raise Stopped
        self._bar.advance(iterations)

    def expect(self, iterations: int) -> None:
        """Tell the progress bar that this many are still to come."""
        self._bar.expect(iterations)


@contextmanager
def workers_for(settings: Settings) -> Iterator[Workers]:
    threads = min(settings.chains, settings.cores or os.cpu_count() or 1)
    description = f"Sampling {settings.chains} chains"
    shown = settings.progressbar and is_watched()
    bar = Progress(description, settings.iterations, shown, delay=1.0)
    with bar, ThreadPoolExecutor(threads) as pool:
        workers = Workers(pool, bar)
        try:
            yield workers
        finally:
            workers.stop.set()


def stacked(statistics: Sequence[Statistics]) -> Statistics:
    """Those of each chain, as [chain, draw]."""
    return {name: np.stack([own[name] for own in statistics]) for name in statistics[0]}
