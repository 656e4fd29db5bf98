"""Bambi's `hsgp()` terms: Bambi parses them, and takes their sines and prior from `Smooth`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import bambi as bmb
import numpy as np
import pymc as pm
from bambi.terms import HSGPTerm
from formulae.matrices import CommonEffectsMatrix
from scipy.spatial import ConvexHull

from bambi_binned.host.calls import callee_of
from bambi_binned.host.family import HiddenFamily
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.design import ROWS, Term
from bambi_binned.spec.smooth import SMOOTHNESS, Smooth
from bambi_binned.spec.variables import contribution, smooth_weights

_MOST_WEIGHTS = 2_000
_COPIES_OF_THE_BASIS = 6


def get_distance(original: Callable[..., np.ndarray], x: np.ndarray) -> np.ndarray:
    """Bambi takes the largest of the distances between all rows, which only the outermost need."""
    x = np.asarray(x).reshape(len(x), -1)
    if x.dtype.kind not in "iuf" or len(x) < 1_000:
        return original(x)
    x = np.unique(x, axis=0)
    if x.shape[1] == 1:
        return original(x[[0, -1]])
    if len(x) < 1_000 or x.shape[1] > 4 or not np.isfinite(x).all():
        return original(x)
    return original(x[ConvexHull(x, qhull_options="QJ").vertices])


def settle_smooths(model: bmb.Model) -> None:
    """Give each `hsgp()` term of a new model its `smooth`, by which Bambi too will predict."""
    for component in model.conditional_parameters.values():
        for term in component.terms.values():
            parts = getattr(getattr(term.term, "expr", term.term), "components", ())
            is_alone = isinstance(term, HSGPTerm) and len(parts) == 1
            if "hsgp" in map(callee_of, parts) and not is_alone:
                raise ValueError(
                    f"In {term.name}, hsgp() is part of another term. For a curve in each group, "
                    "write hsgp(x, by=group, m=10, c=1.5)."
                )
        for term in component.hsgp_terms.values():
            term.kind = "hsgp"  # Bambi gives all its other terms a kind.
            term.smooth = smooth = _read(term)
            means = np.atleast_2d(term.mean)
            sines = [_Sines(smooth, mean, group) for group, mean in enumerate(means)]
            levels = term.by_levels
            term.hsgp = sines[0] if levels is None else dict(zip(levels, sines, strict=True))
        if component.hsgp_terms:
            # Bambi's `predict` takes the wrong columns for a smooth that follows an offset.
            old = component.design.common
            terms = sorted(old.terms.values(), key=lambda term: term.kind == "offset")
            component.design.common = CommonEffectsMatrix(terms)
            component.design.common.evaluate(old.data, old.env)


def _read(term: HSGPTerm) -> Smooth:
    values = np.asarray(term.data, dtype=float)
    _check(term, values)
    group = np.zeros(len(values), int) if term.by is None else term.by
    own = [values[group == number] for number in range(term.groups_n)]
    unit = float(term.maximum_distance) if term.scale_predictors else 1.0
    # Bambi takes c times the unscaled reach for the scaled L, so its box depends on the units.
    if term.c is None:
        half_width = np.asarray(term.L, dtype=float) * unit
    else:
        half_width = term.c * np.array([np.abs(x - x.mean(axis=0)).max(axis=0) for x in own])
    reach = np.array([np.ptp(x, axis=0) / 2 for x in own])
    if not reach.all():
        where = "" if term.by is None else " within each level of by="
        raise ValueError(f"In {term.name}, each variable must vary{where}. Leave that one out.")
    if not (np.isfinite(half_width) & (half_width > reach)).all():
        raise ValueError(
            f"In {term.name}, the box does not reach beyond the data. Write c=1.5 or more, in "
            "place of any L=."
        )
    return Smooth(
        name=term.term.name,
        middle=np.array([x.min(axis=0) for x in own]) + reach,
        half_width=half_width,
        unit=unit,
        sines=tuple(map(int, term.m)),
        smoothness=SMOOTHNESS[term.cov],
        groups=term.by_levels,
        shares_cov=bool(term.share_cov) or term.groups_n == 1,
        is_isotropic=bool(term.iso) or values.shape[1] == 1,
    )


def _check(term: HSGPTerm, values: np.ndarray) -> None:
    problem = ""
    if term.drop_first:
        problem = "drop_first=True cannot be used with this family. Leave it out"
    elif term.cov not in SMOOTHNESS:
        problem = f"cov={term.cov!r} is unknown. Choose from {', '.join(map(repr, SMOOTHNESS))}"
    elif term.m.dtype.kind not in "iu" or term.m.min() < 1:
        problem = "m must be a whole number of at least 1"
    elif not np.isfinite(values).all():
        problem = "some values are not finite. Fix or remove those rows"
    elif (weights := math.prod(map(int, term.m)) * term.groups_n) > _MOST_WEIGHTS:
        problem = (
            f"m gives {weights:,} weights, counting every variable and group, and the limit is "
            f"{_MOST_WEIGHTS:,}. Lower m"
        )
    if problem:
        raise ValueError(f"In {term.name}, {problem}.")
    size = _COPIES_OF_THE_BASIS * weights * len(values)
    require_room(size, f"The basis of {term.name}", "Lower m.")


@dataclass(frozen=True)
class _Sines:
    """All that Bambi's `predict` uses of a `pm.gp.HSGP`, for the rows of one group."""

    smooth: Smooth
    mean: np.ndarray
    group: int

    def prior_linearized(self, scaled: np.ndarray) -> tuple[Any, None]:
        values = scaled * self.smooth.unit + self.mean
        sines = self.smooth.sines_at(values, np.full(len(values), self.group))
        return SimpleNamespace(eval=lambda: sines), None


def build_smooth(original: Callable[..., Any], backend: Any, model: bmb.Model) -> Any:
    """The term in Bambi's graph. Its own would place the box otherwise, and needs an older PyMC."""
    if not isinstance(model.family, HiddenFamily):
        return original(backend, model)
    design = backend.term.design
    term = next(term for term in design.terms if term.source == backend.term.name)
    values = contribution(term, smooth_weights(term))[design.pattern]
    return pm.Deterministic(backend.name, values, dims=ROWS)


def smooth_term(scalar: Term, source: HSGPTerm) -> Term:
    """The term's weights, row by row, in the formula of the parameter of `scalar`."""
    return replace(
        scalar,
        name=f"{source.name}_weights",
        source=source.name,
        kind="common",
        x=source.smooth.columns(source.term.data),
        dims=source.smooth.dims(source.name)["weights"],
        variables=frozenset(source.term.var_names) - {""},
        smooth=source.smooth,
    )
