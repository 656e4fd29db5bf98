"""Direct standardisation: every group is given the mix of one standard population."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.groups import column_of, group_names
from bambi_binned.estimates.respondents import entry_exposure
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.scales.text import as_text, nearest, quote, quote_all, spelling_key
from bambi_binned.spec.design import Design
from bambi_binned.spec.messages import warn

type Weights = Mapping[Hashable, float] | pd.Series
type Standard = Mapping[str, Weights] | Sequence[str]
"""The weights of a direct standardisation, or the columns of an indirect one."""

_FORM = 'Write standardize={"age": {"0-44": 0.65, "45+": 0.35}}, with a weight for each level.'


class LacksALevel(ValueError):
    """A group has nobody at some level of the standard population."""


def standardised(
    standard: Standard,
    fitted: Fit,
    answers: Answers,
    group: np.ndarray,
    labels: pd.DataFrame,
) -> Answers:
    """The answers, reweighted to the standard's shares of the people, or of the exposure."""
    frame = fitted.frame
    exposure = entry_exposure(fitted.spec, fitted.design, answers)
    size = np.bincount(answers.row, answers.mass * exposure, len(frame))
    factors = _factors(standard, frame, group, labels, size)
    return replace(answers, weight=answers.weight * factors[answers.row])


def warn_if_not_modelled(standard: Standard, frame: pd.DataFrame, design: Design) -> None:
    """Standardising by a column changes nothing unless the terms tell its levels apart."""
    rng = np.random.default_rng(0)
    keys = [term.level for term in design.terms if term.level is not None]
    terms = [term for term in design.terms if term.kind in ("common", "group")]
    keys += [(term.x @ rng.random(term.x.shape[1])).round(9) for term in terms]
    alike = distinct_rows([np.zeros(design.patterns), *keys], design.patterns)[0][design.pattern]
    in_formula = frozenset().union(*(term.variables for term in terms))
    for name in standard:
        if name not in in_formula and frame[name].groupby(alike).nunique().max() > 1:
            warn(
                f"The model does not tell the levels of {name!r} apart, so standardising by it "
                'adjusts for nothing. Add it to the formula, or use of="sample".'
            )


def _factors(
    standard: Standard,
    frame: pd.DataFrame,
    group: np.ndarray,
    labels: pd.DataFrame,
    size: np.ndarray,
) -> np.ndarray:
    """What to multiply each row's `size` by, so that its stratum has the standard share.

    Each group keeps its total size. The weights of several columns are multiplied.
    """
    if not isinstance(standard, Mapping) or not standard:
        raise ValueError(f"`standardize` maps a column to the weights of its levels. {_FORM}")
    columns = [_read(column_of(frame, name, "standardize"), x) for name, x in standard.items()]
    for name in standard:
        if name in labels:
            raise ValueError(
                f"{name!r} is in both `by` and `standardize`, which averages over it. Leave it out "
                "of one of them."
            )
    shares = [weights / weights.sum() for _, weights in columns]
    shape = (len(labels), *map(len, shares))
    place = (group, *(level for level, _ in columns))
    cells, cell = np.unique(np.ravel_multi_index(place, shape), return_inverse=True)
    held = np.bincount(cell, size)
    share = np.prod([x.to_numpy()[level] for x, level in zip(shares, place[1:], strict=True)], 0)
    _require_every_stratum(cells[held > 0], shares, labels)
    whole = np.bincount(group, size)[group]
    return np.divide(share * whole, held[cell], out=np.zeros(len(size)), where=held[cell] > 0)


def _read(column: pd.Series, given: Weights) -> tuple[np.ndarray, pd.Series]:
    """Each row's level, and the weights of the levels that occur."""
    name = column.name
    if not isinstance(given, Mapping | pd.Series):
        raise ValueError(f"`standardize` gives {name!r} no weights by level. {_FORM}")
    weights: dict[str, tuple[Hashable, float]] = {}
    for level, weight in given.items():
        if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
            raise ValueError(
                f"`standardize` gives {name} {quote(level)} the weight {quote(weight)}. Use a "
                "number that is 0 or more."
            )
        if _key(level) in weights:
            raise ValueError(f"`standardize` gives {name} {quote(level)} two weights. Keep one.")
        weights[_key(level)] = level, float(weight)

    codes, values = pd.factorize(column, use_na_sentinel=False)
    keys = [_key(value) for value in values]
    for value, key in zip(values, keys, strict=True):
        if key not in weights:
            stated = [str(level) for level, _ in weights.values()]
            hint = f"; the nearest is {quote(nearest(str(value), stated))}" if stated else ""
            raise ValueError(
                f"`standardize` has no weight for {name} {quote(value)}{hint}. Give it one, which "
                "may be 0 to leave those rows out."
            )
    used = {key: weights[key] for key in keys}
    found = pd.Series(
        [x for _, x in used.values()], [level for level, _ in used.values()], name=name
    )
    if not found.any():
        raise ValueError(f"`standardize` gives every level of {name!r} the weight 0. {_FORM}")
    if absent := [level for key, (level, x) in weights.items() if key not in used and x > 0]:
        warn(
            f"No row has the {name} {quote_all(absent)}, so the figures are standardised over the "
            "other levels alone. Leave it out of `standardize` if that is meant."
        )
    return pd.Index(used).get_indexer(keys)[codes], found


def _key(level: Hashable) -> str:
    """Equal for 5, 5.0 and "5", and for labels that differ in case, spaces or dashes."""
    return spelling_key(as_text(level)).removesuffix(".0")


def _require_every_stratum(
    cells: np.ndarray, shares: list[pd.Series], labels: pd.DataFrame
) -> None:
    """`cells` numbers the combinations of group and levels that have anyone in them."""
    shape = (len(labels), *map(len, shares))
    group, *levels = np.unravel_index(cells, shape)
    covered = np.prod([x.to_numpy()[own] for x, own in zip(shares, levels, strict=True)], axis=0)
    lacking = np.flatnonzero(np.bincount(group, covered, len(labels)) < 1 - 1e-9)
    if not len(lacking):
        return
    present = set(zip(*(own[group == lacking[0]] for own in levels), strict=True))
    for stratum in np.ndindex(shape[1:]):
        pairs = list(zip(shares, stratum, strict=True))
        if stratum not in present and all(x.iloc[level] > 0 for x, level in pairs):
            which = " and ".join(f"{x.name} {quote(x.index[level])}" for x, level in pairs)
            others = f" ({len(lacking) - 1:,} more groups lack some)" if len(lacking) > 1 else ""
            raise LacksALevel(
                f"The group {quote(group_names(labels)[lacking[0]])} has nobody with {which}"
                f"{others}, so it cannot be standardised. Pass `data` with a row for every level "
                "in every group; the model predicts the rows that it has not seen."
            )
