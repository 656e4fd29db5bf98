"""Sampling on coordinates that suit the data."""

from bambi_binned.sampling.convergence import convergence_problems
from bambi_binned.sampling.fitting import ConvergenceWarning, fit, sample

__all__ = ["ConvergenceWarning", "convergence_problems", "fit", "sample"]
