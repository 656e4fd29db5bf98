"""The tables of the suppression study, and the saturated Poisson regression that it fits."""

from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase

import numpy as np
import pandas as pd
from report import reference_data
from scipy.special import xlogy

THRESHOLD = 6


@dataclass(frozen=True)
class CrossTab:
    """Counts and their true log means, as [animal, region]."""

    run: int
    counts: np.ndarray
    log_means: np.ndarray

    @property
    def hidden(self) -> np.ndarray:
        return self.counts < THRESHOLD

    def reversed(self) -> "CrossTab":
        """The same table with the last levels as the reference."""
        return CrossTab(self.run, self.counts[::-1, ::-1], self.log_means[::-1, ::-1])

    def published(self, replacement: int | str = f"<{THRESHOLD}") -> pd.DataFrame:
        rows, columns = self.counts.shape
        levels = {
            "animals": list(ascii_lowercase[:rows]),
            "region": list(ascii_uppercase[:columns]),
        }
        cells = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(
            index=False
        )
        return cells.assign(
            count=np.where(self.hidden, str(replacement), self.counts.astype(str)).ravel()
        )


def coefficients(log_means: np.ndarray) -> np.ndarray:
    """Those of `animals * region` in treatment coding, without the intercept, from [..., a, r]."""
    values = log_means.copy()
    values[..., 1:, :] -= values[..., :1, :]
    values[..., :, 1:] -= values[..., :, :1]
    return values.reshape(*values.shape[:-2], -1)[..., 1:]


def maximum_likelihood(counts: np.ndarray) -> np.ndarray:
    """Log means by the iteration of R's `glm`. For a zero, its stopping rule decides the result."""
    log_means, deviance = np.log(counts + 0.1), np.inf
    for _ in range(25):
        log_means = log_means + counts * np.exp(-log_means) - 1
        means, before = np.exp(log_means), deviance
        deviance = 2 * (xlogy(counts, counts / means) - counts + means).sum()
        if abs(deviance - before) < 1e-8 * (abs(deviance) + 0.1):
            break
    return log_means


def study_tables() -> list[CrossTab] | None:
    if (path := reference_data("study_tables.csv")) is None:
        return None
    tables = []
    for run, cells in pd.read_csv(path).groupby("run"):
        wide = cells.pivot(index="animals", columns="region")
        tables.append(
            CrossTab(run, wide["count"].to_numpy(int), np.log(wide["expected"].to_numpy()))
        )
    return tables


def fresh_tables(number: int, effect_sd: float | None, seed: int) -> list[CrossTab]:
    """As the study draws them. With `effect_sd`, the coefficients are normal and not U(-1, 1)."""
    rng, tables = np.random.default_rng(seed), []
    while len(tables) < number:
        shape = rng.integers(2, 11, size=2)
        values = rng.uniform(-1, 1, shape) if effect_sd is None else rng.normal(0, effect_sd, shape)
        values[0, 0] = rng.uniform(1, 3)
        values[1:] += values[:1]
        values[:, 1:] += values[:, :1]
        table = CrossTab(len(tables) + 1, rng.poisson(np.exp(values)), values)
        if table.hidden.mean() <= 0.5:
            tables.append(table)
    return tables


def tables_without_baseline(
    number: int, main_sd: float, interaction_sd: float, seed: int
) -> list[CrossTab]:
    """Of the study's sizes, but every level and every cell has a normal effect of its own."""
    rng, tables = np.random.default_rng(seed), []
    while len(tables) < number:
        rows, columns = rng.integers(2, 11, size=2)
        values = rng.normal(rng.uniform(1, 3), interaction_sd, (rows, columns))
        values += rng.normal(0, main_sd, (rows, 1)) + rng.normal(0, main_sd, columns)
        table = CrossTab(len(tables) + 1, rng.poisson(np.exp(values)), values)
        if table.hidden.mean() <= 0.5:
            tables.append(table)
    return tables
