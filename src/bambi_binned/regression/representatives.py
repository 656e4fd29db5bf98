"""A few hundred rows that stand for all, so that continuous predictors cost little.

Rows are put into strata of nearly equal linear predictors, and one row is drawn from each with
probability proportional to its weight. Of many such samples the one is kept whose means are nearest
to those of all the rows (rejective sampling). Rows of different groups or levels never share a
stratum.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.stats import zscore

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.groups import group_rows
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec import Spec

type Scenario = Callable[[pd.DataFrame], pd.DataFrame]
"""From some rows to the same rows with other values of predictors."""

_COPIES = 10_000
"""How many rows all the scenarios together aim at."""

_FEWEST_ROWS = 50
_ROWS_FOR_A_GROUP = 16
_ROWS_FOR_A_LEVEL = 4
_SAMPLES = 100


def representatives(
    spec: Spec,
    idata: xr.DataTree,
    frame: pd.DataFrame,
    group: np.ndarray,
    mass: np.ndarray,
    scenarios: Sequence[Scenario],
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the chosen rows, and for each row which of them stands for it."""
    # Rows that differ only in what the scenarios replace are exactly alike.
    predictors = described_by(spec, frame)
    ends = [
        group_rows(scenario(frame), predictors)[0] for scenario in (scenarios[0], scenarios[-1])
    ]
    alike, first = distinct_rows([group, *ends], len(frame))
    most = max(_COPIES // len(scenarios), _FEWEST_ROWS, _ROWS_FOR_A_GROUP * (group.max() + 1))
    if len(first) <= most:
        return first, alike

    levels, features = _linear_predictors(spec, idata, frame.iloc[first], scenarios)
    stratum = _finest_strata([group[first], *levels], features, most)
    chosen = _balanced_sample(stratum, group[first], np.bincount(alike, mass), features)
    return first[chosen], stratum[alike]


def described_by(spec: Spec, frame: pd.DataFrame) -> list[str]:
    """The columns that decide a row's distribution."""
    trials = [x for x, (_, role) in spec.formulas.roles.items() if role == "trials" and x in frame]
    return sorted({*spec.formulas.predictor_columns, *trials})


def _linear_predictors(
    spec: Spec, idata: xr.DataTree, rows: pd.DataFrame, scenarios: Sequence[Scenario]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each row's level in every group term, and what else tells it apart as [feature, row].

    The features are the offset, the parameters in one scenario, and their changes to two more.
    Those that vary are kept, and standardised.
    """
    tried = [scenarios[number](rows) for number in (0, len(scenarios) // 2, -1)]
    fitted = Fitted.of(spec, idata, pd.concat(tried), random_seed=0).thinned(8)
    design = fitted.design
    pattern = design.pattern.reshape(len(tried), len(rows))
    first, middle, last = fitted.eta().mean(axis=0)[pattern]
    offset = design.offset[pattern[0]]
    # A row of counts weighs as much as its exposure, so only its rate is left to match.
    level = [first - offset] if spec.law.latent.is_count else [offset, first]
    features = np.hstack([*level, middle - first, last - first]).T
    levels = [term.level[pattern[0]] for term in design.terms if term.level is not None]
    features = features[features.std(axis=1) > 1e-9]
    return levels, zscore(features, axis=1)


def _finest_strata(keys: list[np.ndarray], features: np.ndarray, most: int) -> np.ndarray:
    """Cut the features ever more finely within the `keys`, while the strata stay few enough."""
    size = features.shape[1]
    exact, first = distinct_rows(keys, size)
    most = max(most, _ROWS_FOR_A_LEVEL * len(first))
    strata = exact
    for step in 4 * 0.7 ** np.arange(20):
        finer, first = distinct_rows([exact, *np.floor(features / step)], size)
        if len(first) > most:
            break
        strata = finer
    return strata


def _balanced_sample(
    stratum: np.ndarray, group: np.ndarray, mass: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """One row of each stratum. Each group keeps the sample that best matches its own totals."""
    order = np.argsort(stratum, kind="stable")
    last = np.bincount(stratum).cumsum() - 1
    first = np.append(0, last[:-1] + 1)
    stratum_mass = np.bincount(stratum, mass)
    cumulative = mass[order].cumsum()
    uniform = np.random.default_rng(0).random((_SAMPLES, len(last)))
    places = np.searchsorted(cumulative, cumulative[last] - uniform * stratum_mass)
    samples = order[places.clip(first, last)]

    strata = np.arange(len(last))
    stratum_group = group[order[first]]
    weights = sparse.csr_array((stratum_mass, (stratum_group, strata)))
    imbalance = np.zeros((weights.shape[0], _SAMPLES))
    # The hyperbolic tangent stresses the middle rows, on which a median depends.
    for values in (*features, *np.tanh(2 * features)):
        totals = np.bincount(group, mass * values)
        imbalance += (weights @ values[samples].T - totals[:, None]) ** 2
    return samples[imbalance.argmin(axis=1)[stratum_group], strata]
