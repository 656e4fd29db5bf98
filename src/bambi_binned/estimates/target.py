"""Whom an estimate is about."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bambi_binned.estimates.groups import By, by_columns
from bambi_binned.estimates.respondents import RowValues
from bambi_binned.estimates.standard import Standard
from bambi_binned.likelihood.law import Law

COMPONENT = "component"

type Of = Literal["population", "sample"]
type KnownMean = RowValues | Mapping[Hashable, float] | float
type Seed = int | np.random.Generator | None


@dataclass(frozen=True)
class Target:
    """The keywords that estimates share, as `bb.summarize` describes them.

    Attributes:
        data_is_fitted: Whether `data` holds some of the model's own rows, whose mix is a sample.
        nodes: Values that a fine grid must have among its nodes, since they may lie closer still.
    """

    by: By = None
    of: Of = "population"
    known_mean: KnownMean | None = None
    bin_means: RowValues | Mapping[str, float] | None = None
    data: pd.DataFrame | None = None
    weights: RowValues | None = None
    draws: int | None = None
    random_seed: Seed = None
    standardize: Standard | None = None
    divide_by: RowValues | None = None
    data_is_fitted: bool = False
    nodes: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.of not in ("population", "sample"):
            raise ValueError(f'`of` must be "population" or "sample", not {self.of!r}.')
        if self.known_mean is not None and self.bin_means is not None:
            raise ValueError("The bins' means already give the mean. Leave out known_mean.")
        if self.standardize is not None and self.known_mean is not None:
            raise ValueError(
                "A published mean is that of the group's own mix, and not of the standard's. "
                "Leave out known_mean or standardize."
            )


def splits_components(law: Law, by: By) -> bool:
    """In a mixture "component" means its components, even if the data have such a column."""
    return law.components > 1 and COMPONENT in by_columns(by)


def data_columns(law: Law, by: By) -> list[str]:
    """Those names in `by` that are columns of the data."""
    splits = splits_components(law, by)
    return [name for name in by_columns(by) if not (splits and name == COMPONENT)]
