"""The likelihood as the sampler calls it."""

from collections.abc import Sequence

import numpy as np

from bambi_binned.likelihood.kernel import Kernel
from bambi_binned.likelihood.merging import Merged
from bambi_binned.likelihood.records import Likelihood, Workspace

__all__ = ["Likelihood", "Workspace", "compile_likelihood"]


def compile_likelihood(merged: Merged, varies: Sequence[bool] | np.ndarray) -> Likelihood:
    """`varies` says of each parameter whether it differs between patterns.

    With `work = data.workspace()` for each thread, `data.evaluate(data, work)` is the log
    likelihood less the constant `merged.weight @ merged.jacobian`.
    """
    groups = merged.groups
    return Kernel(merged.law, merged.cells, merged.patterns, groups, merged.weight, varies).data
