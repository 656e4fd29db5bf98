"""The likelihood as compiled code calls it."""

from collections.abc import Callable

import numpy as np

from bambi_binned.latent.native import data_of
from bambi_binned.likelihood.merging import Merged
from bambi_binned.likelihood.totals import entry_points, weighted_logp
from bambi_binned.native import Flags, Integers, RealMatrix, Reals, Record, entry


class Workspace(Record):
    """What one thread reads and writes."""

    eta: RealMatrix
    log_slopes: Reals
    by_eta: RealMatrix
    by_log_slopes: Reals
    logp: Reals
    by_pattern: RealMatrix
    gradient: RealMatrix


class Likelihood(Record):
    """The data, which threads share."""

    evaluate: "Callable[[Likelihood, Workspace], float]"
    varies: Flags
    plain: int
    linked: int
    links: Integers
    layout: Integers
    start: Integers
    table: RealMatrix
    weight: Reals

    def workspace(self) -> Workspace:
        shape = len(self.varies), len(self.start) - 1
        none, logp = np.zeros(0), np.zeros(len(self.weight))
        return Workspace(
            np.zeros(shape), none, np.zeros(shape), none, logp, *np.zeros((2, *shape[::-1]))
        )


def compile_likelihood(merged: Merged, varies: np.ndarray) -> Likelihood:
    cells = merged.links, merged.law.layout(), merged.start, merged.table, merged.weight
    return Likelihood(_evaluate, np.array(varies, dtype=bool), *entry_points(merged.links), *cells)


@entry
def _evaluate(data: Likelihood, work: Workspace) -> float:
    parameters, patterns = work.eta.shape
    for j in range(parameters):
        work.by_eta[j, 0] = 0.0
        for i in range(patterns):
            work.by_pattern[i, j] = work.eta[j, i * data.varies[j]]
    total = weighted_logp(
        data.plain,
        data.linked,
        data_of(data.links),
        data_of(data.layout),
        patterns,
        data_of(data.start),
        data_of(data.table),
        data_of(work.by_pattern),
        data_of(data.weight),
        data_of(work.logp),
        data_of(work.gradient),
    )
    for j in range(parameters):
        for i in range(patterns):
            if data.varies[j]:
                work.by_eta[j, i] = work.gradient[i, j]
            else:
                work.by_eta[j, 0] += work.gradient[i, j]
    return total
