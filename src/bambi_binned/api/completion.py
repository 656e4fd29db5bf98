"""Completed copies of the data, in which each hidden column holds plausible values."""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.api.fitting import fit
from bambi_binned.api.imputation_model import Predictors, predictors_of
from bambi_binned.checks.cross_validation import score
from bambi_binned.estimates.imputation import impute
from bambi_binned.families.binned import Binned
from bambi_binned.families.flexible import is_flexible
from bambi_binned.families.suppressed import Suppressed
from bambi_binned.host.imputed import rows_in_use
from bambi_binned.host.reading import read_spec
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.sampling import ConvergenceWarning
from bambi_binned.sampling.pooling import r_hats
from bambi_binned.scales.text import some_rows
from bambi_binned.spec.messages import log, without_notes

type Fit = tuple[bmb.Model, xr.DataTree]

_DRAWS = 200
"""Of each of two chains. Only a few dozen are used."""
_MOST_R_HAT = 1.2
_ROUNDS = 3
"""Of fitting several hidden columns in turn. First guesses are too weakly related to each other."""
_FEW_DRAWS = 25
_PLACE = "bambi_binned_place"


@dataclass(frozen=True)
class HiddenColumn:
    """A column's answers, and how to fit them."""

    answers: pd.Series
    family: Any
    cores: int | None
    rng: np.random.Generator

    @property
    def name(self) -> str:
        return str(self.answers.name)

    @property
    def is_blank(self) -> np.ndarray:
        """NaN is a non-answer, unless it may be a label such as "None", which the family says."""
        bins = getattr(self.family, "bins", None)
        may_be_label = bins is not None and bool(bins.swallowed_labels)
        return self.answers.isna().to_numpy() & (not may_be_label)

    def fit(self, predictors: Predictors) -> list[Fit]:
        """Under its family and, if that is the default one, under the named one that fits best."""
        model, idata = self._fit(self.family, predictors)
        latent = read_spec(model).law.latent
        if not (is_flexible(latent) and predictors.terms):
            return [(model, idata)]
        opened = copy.copy(self.family)
        opened.ends = "open"
        names = [] if latent.axis.is_linear else ["lognormal", "weibull"]
        # A normal reaches zero, where a log or a ratio would be far out.
        if predictors.is_untransformed or not names:
            names.append("normal")
        named = [self._fit(opened.with_latent(name), predictors) for name in names]
        return [(model, idata), max(named, key=_elpd)]

    def draw(self, fits: list[Fit], predictors: Predictors, count: int = 1) -> np.ndarray:
        """Values as [imputation, row]. The predictors need not be those that were fitted."""
        values = self._draw(fits[0], predictors, count)
        if len(fits) == 1:
            return values
        named = self._draw(fits[1], predictors, count)
        dealt = _in_order_of(named, values, self._answer_numbers(fits[0]))
        # Neither family's tails suit all data, so the imputations take turns.
        turns = slice(self.rng.integers(2), None, 2)
        dealt[turns] = named[turns].clip(values.min(), values.max())
        return dealt

    def _answer_numbers(self, own: Fit) -> np.ndarray:
        answers = read_spec(*own).answers
        bounds = np.tile([[-np.inf], [np.inf]], len(self.answers))
        bounds[:, ~self.is_blank] = answers.lower, answers.upper
        return distinct_rows(list(bounds), len(self.answers))[0]

    def _fit(self, family: Any, predictors: Predictors) -> Fit:
        arguments = [f"`{self.name}`", *(f"{x}=design_{x}" for x in predictors.design)]
        formulas = [f"{self._function}({', '.join(arguments)}) ~ {_sum_of(predictors.terms)}"]
        if isinstance(family, Binned):
            # Terms for the skew and tail weight would take ten times as long, for no better slopes.
            family = family.with_one_shape()
            for scale in family.law.component_parameters[0][1:2] if predictors.spread else ():
                formulas.append(f"{scale.name} ~ {_sum_of(predictors.spread)}")
        model = bmb.Model(bmb.Formula(*formulas), self._frame(predictors)[~self.is_blank], family)
        if len(outside := model.data.index[read_spec(model).answers.frequency == 0]):
            raise ValueError(
                f"Column {self.name!r} has no value to impute in {some_rows(outside)}, "
                "which is marked as a total or as not applicable. Leave out such rows."
            )
        sample = partial(fit, model, cores=self.cores, random_seed=self.rng, progressbar=False)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            idata = sample(draws=_DRAWS, chains=2)
        if any(r_hat.max() > _MOST_R_HAT for r_hat in r_hats([idata]).values()):
            idata = sample()
        return model, idata

    def _draw(self, own: Fit, predictors: Predictors, count: int) -> np.ndarray:
        model, idata = own
        is_blank = self.is_blank
        rows = self._frame(predictors)
        values = np.empty((len(rows), count))
        answered = rows[~is_blank]
        spec = read_spec(model, idata)
        values[~is_blank] = impute(spec, idata, count, data=answered, random_seed=self.rng)
        if is_blank.any():
            unknown = rows[is_blank].rename(columns={self.name: "blank answer"})
            values[is_blank] = impute(spec, idata, count, data=unknown, random_seed=self.rng)
        return values.T

    @property
    def _function(self) -> str:
        if isinstance(self.family, Suppressed):
            return "suppressed"
        has_scale = self.family.bins is not None or getattr(self.answers.dtype, "ordered", False)
        return "binned" if has_scale else "interval"

    def _frame(self, predictors: Predictors) -> pd.DataFrame:
        design = {f"design_{name}": values for name, values in predictors.design.items()}
        columns = {self.name: self.answers.array, **predictors.columns, **design}
        return pd.DataFrame(columns, self.answers.index)


def _elpd(own: Fit) -> float:
    model, idata = own
    scores = score(read_spec(model, idata), idata.isel(draw=slice(_FEW_DRAWS)))
    return float(scores.frequency @ scores.elpd)


def _in_order_of(named: np.ndarray, values: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """Deal out the values of each answer to its rows, in the order that a named family gives them.

    The default family knows best how long real tails are, but hardly ties a row's place in a tail
    to its predictors, which would flatten the slope.
    """
    dealt = np.empty_like(values)
    for row, own, order in zip(dealt, values, named, strict=True):
        row[np.lexsort((order, answer))] = own[np.lexsort((own, answer))]
    return dealt


def _sum_of(terms: list[str]) -> str:
    return " + ".join(dict.fromkeys(["1", *terms]))


def complete(
    model_of: Callable[[pd.DataFrame], bmb.Model],
    data: pd.DataFrame,
    columns: Sequence[HiddenColumn],
    count: int,
) -> list[pd.DataFrame]:
    """`count` completed copies of the rows that the user's model, `model_of(data)`, can use."""
    data = data.assign(**{column.name: _first_guess(column) for column in columns})
    with without_notes():
        model = model_of(data.assign(**{_PLACE: np.arange(len(data))}))
        used = rows_in_use(model)[_PLACE].to_numpy()
        data = data.iloc[used]
        columns = [replace(column, answers=column.answers.iloc[used]) for column in columns]
        if len(columns) > 1:
            return _in_turns(model, data, columns, count)
        (column,) = columns
        predictors = predictors_of(model, data, column.name)
        values = column.draw(column.fit(predictors), predictors, count)
    return [data.assign(**{column.name: x}) for x in values]


def _first_guess(column: HiddenColumn) -> np.ndarray:
    """Values from the answers alone, with which the user's formula can be read."""
    if blanks := column.is_blank.sum():
        log.info(f"Column {column.name!r} is NaN in {blanks:,} rows. They count as non-answers.")
    return column.draw(column.fit(Predictors()), Predictors())[0]


def _in_turns(
    model: bmb.Model, data: pd.DataFrame, columns: Sequence[HiddenColumn], count: int
) -> list[pd.DataFrame]:
    """Chained equations: each column is drawn given the latest values of the others."""
    fits = {}
    for column in [*columns] * _ROUNDS:
        predictors = predictors_of(model, data, column.name)
        fits[column.name] = column.fit(predictors)
        data = data.assign(**{column.name: column.draw(fits[column.name], predictors)[0]})
    completed = []
    for _ in range(count):
        for column in columns:
            draws = column.rng.choice(_DRAWS, _FEW_DRAWS, replace=False)
            thinned = [(own, idata.isel(draw=draws)) for own, idata in fits[column.name]]
            values = column.draw(thinned, predictors_of(model, data, column.name))
            data = data.assign(**{column.name: values[0]})
        completed.append(data)
    return completed
