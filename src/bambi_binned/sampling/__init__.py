"""Sampling with nutpie, on coordinates that suit the data."""

from bambi_binned.sampling.fitting import convergence_problems, fit, sample

__all__ = ["convergence_problems", "fit", "sample"]
