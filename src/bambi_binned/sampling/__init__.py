"""Sampling on coordinates that suit the data.

`problem` lays a Spec out as arrays, and `search` finds its modes. `engine` chooses coordinates on
which the `density` is nearly standard normal. `runs` picks one of three samplers (`shortcut`,
`resampling`, `nuts`) and repeats a poor run.
"""

from bambi_binned.sampling.convergence import convergence_problems
from bambi_binned.sampling.fitting import ConvergenceWarning, fit, sample

__all__ = ["ConvergenceWarning", "convergence_problems", "fit", "sample"]
