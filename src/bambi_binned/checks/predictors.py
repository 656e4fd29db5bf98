"""The columns of a model's formulas: a few groups along each, and the term that mends a misfit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from bambi_binned.spec import Spec
from bambi_binned.spec.design import Term

_FEW_VALUES = 12
"""A number with no more values than this has a group for each."""

_FINE = 0.04, 0.15, 0.3, 0.5, 0.7, 0.85, 0.96
"""The quantiles that cut a number into ranges. A wrong curve is furthest off at its ends."""

_COARSE = 1 / 3, 2 / 3
_CODE = re.compile(r"-\d+|[7-9]|9+\d|(\d)\1+")
"""What surveys write for a missing answer: -9, 8, 95, 998, 77."""

_WIDER = {"poisson": "negativebinomial", "binomial": "betabinomial"}


@dataclass(frozen=True)
class Split:
    """Each cell's group, numbered without gaps, and the groups' names."""

    group: np.ndarray
    labels: list[str]


@dataclass(frozen=True)
class Predictor:
    """A column of the formulas, with a value and a weight for each cell of a check.

    Attributes:
        values: Its distinct values, in order.
        level: Each cell's place among them.
    """

    spec: Spec
    name: str
    values: pd.Index
    level: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, spec: Spec, column: pd.Series, weight: np.ndarray) -> "Predictor":
        level, values = pd.factorize(column, sort=True)
        return cls(spec, str(column.name), values, level, weight)

    @cached_property
    def terms(self) -> list[Term]:
        written = [term for term in self.spec.design.terms if not term.is_added]
        return [term for term in written if self.name in term.variables or self._groups(term)]

    @cached_property
    def is_grouping(self) -> bool:
        return any(map(self._groups, self.terms))

    @cached_property
    def is_number(self) -> bool:
        """Whether the formulas take it as a number or a date."""
        dtype = self.values.dtype
        is_ordered = (is_numeric_dtype(dtype) and not is_bool_dtype(dtype)) or dtype.kind in "mM"
        factor = re.compile(rf"(?<![^\W_])[CST]\(`?{re.escape(self.name)}(?!\w)")
        is_factor = self.is_grouping or any(factor.search(x.source) for x in self.terms)
        return is_ordered and not is_factor and len(self.values) > 2

    @property
    def text(self) -> str:
        """As a formula writes it."""
        return self.name if self.name.isidentifier() else f"`{self.name}`"

    @cached_property
    def codes(self) -> np.ndarray:
        """The places of values at either end that look like codes for a missing answer.

        They are written as codes are, and stand apart from the rest by a gap or as a heap.
        """
        if not (self.is_number and is_numeric_dtype(self.values.dtype)):
            return np.empty(0, int)
        values = self.values.to_numpy(float)
        mass = np.bincount(self.level, self.weight)
        step = np.diff(values).min()
        found: list[int] = []
        places = np.arange(len(values))
        for inwards in places[: np.searchsorted(values, 0)], places[values > 0][::-1]:
            count = 0
            for number, place in enumerate(inwards, start=1):
                inner = place + (1 if values[place] < 0 else -1)
                is_rare = mass[inwards[:number]].sum() < 0.4 * mass.sum()
                if not (is_rare and _CODE.fullmatch(f"{values[place]:.15g}")):
                    break
                is_apart = abs(values[inner] - values[place]) > 1.5 * step
                if mass[place] > 2 and (is_apart or mass[place] > 4 * mass[inner] + 4):
                    count = number
            found += inwards[:count].tolist()
        return np.sort(found).astype(int)

    @cached_property
    def fine(self) -> Split:
        """Its levels, or ranges of a number. Many ranges would drown the evidence of codes."""
        return self._split(_COARSE if len(self.codes) else _FINE, _FEW_VALUES)

    @cached_property
    def coarse(self) -> Split:
        """Fewer ranges, to cross with another predictor."""
        return self._split(_COARSE, len(_COARSE) + 1)

    def _split(self, quantiles: Sequence[float], few: int) -> Split:
        if not self.is_number or len(self.values) <= few:
            return Split(self.level, list(map(_show, self.values)))
        mass = np.bincount(self.level, self.weight)
        middle = (mass.cumsum() - mass / 2) / mass.sum()
        begins = np.diff(np.searchsorted(quantiles, middle), prepend=-1) > 0
        begins[self.codes] = True
        begins[self.codes[self.codes < len(begins) - 1] + 1] = True
        first = np.flatnonzero(begins)
        last = np.append(first[1:], len(begins)) - 1
        ends = zip(map(_show, self.values[first]), map(_show, self.values[last]), strict=True)
        labels = [low if low == high else f"{low} to {high}" for low, high in ends]
        return Split((begins.cumsum() - 1)[self.level], labels)

    def _groups(self, term: Term) -> bool:
        factor = term.source.rpartition("|")[2] if term.kind == "group" else ""
        return bool(re.search(rf"(?<!\w){re.escape(self.name)}(?!\w)", factor))


def remedy(spec: Spec, predictors: Sequence[Predictor], feature: str) -> str:
    """What to change if this feature of the answers is off along these predictors, if anything."""
    if len(predictors) == 1 and len((only := predictors[0]).codes):
        *others, last = map(_show, only.values[only.codes])
        codes = f"{', '.join(others)} and {last} as numbers" if others else f"{last} as a number"
        return (
            f"{only.name} takes {codes}. Make codes for missing answers NaN, or give them a factor "
            f"of their own; if the values are real, use {_flexible_term(predictors)}."
        )
    latent = spec.law.latent
    parameter = _parameter_for(spec, feature) if predictors else None
    formula = "the formula" if parameter == "mu" else f"the formula of {parameter}"
    shared = [x for x in _shared_terms(predictors) if x.parameter == parameter]
    if smooths := [x.smooth.name for x in shared if x.smooth]:
        return f"Give {smooths[0]} a larger m." if feature == "location" else ""
    if parameter and not shared:
        term = _plain_term(predictors)
        if parameter in spec.design.sources:
            return f"Add {term} to {formula}."
        return f'Give {parameter} a formula, as in bmb.Formula(..., "{parameter} ~ {term}").'
    if parameter and len(predictors) == 1 and predictors[0].is_number:
        return f"Use {_flexible_term(predictors)} for {predictors[0].name} in {formula}."
    if parameter and any(x.is_number for x in predictors):
        return f"Add {_flexible_term(predictors)} to {formula}."
    if wider := _WIDER.get(latent.name):
        return f'Use bb.Suppressed("{wider}"), which learns the dispersion.'
    if latent.is_count or latent.name == "flexible":
        return ""
    return 'The default of bb.Binned, "flexible", learns the shape.'


def _parameter_for(spec: Spec, feature: str) -> str | None:
    """The parameter whose formula moves this feature, if there is one."""
    names = [parameter.name for parameter in spec.law.latent.parameters]
    known = dict(zip(("location", "spread"), names, strict=False)) | {"tails": "tail_power"}
    parameter = known.get(feature, feature)
    if any(term.is_added and term.parameter == parameter for term in spec.design.terms):
        return "mu"
    return parameter if parameter in spec.law.links else None


def _shared_terms(predictors: Sequence[Predictor]) -> list[Term]:
    terms = [term for x in predictors for term in x.terms]
    return [term for term in terms if terms.count(term) == len(predictors)]


def _plain_term(predictors: Sequence[Predictor]) -> str:
    """Such as `x`, `x:sex`, `(x|team)` or `(1|team:sex)`."""
    numbers = [x.text for x in predictors if x.is_number]
    if any(x.is_grouping for x in predictors):
        factors = ":".join(x.text for x in predictors if not x.is_number)
        return f"({numbers[0] if numbers else 1}|{factors})"
    if not predictors[0].terms and numbers:  # It is only in an offset.
        return _flexible_term(predictors)
    return ":".join(x.text if x.is_number else _factor_text(x) for x in predictors)


def _factor_text(predictor: Predictor) -> str:
    is_coded = is_numeric_dtype(predictor.values.dtype) and len(predictor.values) > 2
    return f"C({predictor.text})" if is_coded else predictor.text


def _flexible_term(predictors: Sequence[Predictor]) -> str:
    """A term that is freer in the first number among the predictors than any that it has."""
    number = next(x for x in predictors if x.is_number)
    parts = [part for x in number.terms for part in x.components if number.name in part.name]
    freedom = max((part.size for part in parts), default=1) + 4
    is_few = len(number.values) <= freedom + 2
    term = f"C({number.text})" if is_few else f"bs({number.text}, df={freedom})"
    for other in predictors:
        if other is not number:
            own = other.text if other.is_number else _factor_text(other)
            term = f"({term}|{other.text})" if other.is_grouping else f"{term}:{own}"
    return term


def _show(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if abs(float(value)) >= 1000 else f"{value:.3g}"
    return str(value).removesuffix(" 00:00:00")
