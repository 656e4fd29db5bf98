"""Sampling on coordinates that suit the data.

`problem` lays a Spec out as arrays, and `search` finds its modes. `engine` chooses coordinates on
which the `density` is nearly standard normal. `runs` picks a sampler and repeats a poor run:
`hamiltonian`, `resampling` or `nuts`.
"""

from bambi_binned.sampling.convergence import convergence_problems
from bambi_binned.sampling.fitting import ConvergenceWarning, fit, sample

__all__ = ["ConvergenceWarning", "convergence_problems", "fit", "sample"]
