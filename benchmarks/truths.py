"""Surveys drawn from each latent family by SciPy, through the tests' table of textbook forms."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "latent"))
from textbook import CONTINUOUS, COUNTS, TEXTBOOK

__all__ = ["CONTINUOUS", "COUNTS", "TEXTBOOK", "binned_survey"]

SHARES = [0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96]


def binned_survey(
    latent: str, parameters: dict[str, float], shift: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, pd.Categorical]:
    """The edges of eight bins, and the answer of each respondent, whose `mu` moves by `shift`."""
    family = TEXTBOOK[latent].scipy
    bottom, top = family(**parameters).support()
    edges = np.array([bottom, *family(**parameters).ppf(SHARES), top])
    below = family(**parameters | {"mu": parameters["mu"] + shift[:, None]}).cdf(edges[1:-1])
    codes = (rng.random((len(shift), 1)) > below).sum(axis=1)
    return edges, pd.Categorical.from_codes(codes, pd.IntervalIndex.from_breaks(edges), True)
