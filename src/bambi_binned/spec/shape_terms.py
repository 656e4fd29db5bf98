"""Terms by which each term of the main formula also moves the other parameters.

Their effects are shrunk towards nothing by an amount that is learned for that term. Saved fits
hold coefficients of these columns, so the way to make them must not change.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Response

_MOST_DENSE_COLUMNS = 12
"""A factor with more has an effect for each level, as groups do, which keeps the matrix sparse."""

_SEPARATED_SD = 0.8
"""In bins. With a smaller residual, most rows could have given only one or two answers."""

_SEPARATED_PART = 0.3
"""Of the variance. On a short scale the residual is small without any help from the formula."""

_FARTHEST = 2.5
"""In standard deviations. A predictor's values beyond this move the shape no further."""


def shape_terms(response: Response, design: Design, priors: Mapping[str, Prior]) -> Iterator[Term]:
    """For each term of the main formula and each parameter in `priors`."""
    respondents = design.respondents(response.answers)
    main = [t for t in design.terms if t.parameter == "mu" and t.kind in ("common", "group")]
    names = [without_slashes(term.source) for term in main]
    terms = [
        _recoded(term, replace(design, terms=tuple(main)), respondents, f"shape_by_{name}")
        for term, name in zip(main, names, strict=True)
    ]
    has_groups = any(term.kind == "group" for term in terms)
    is_separated = has_groups and _is_separated(response, design, main)
    for recoded, name in zip(terms, names, strict=True):
        ties = exact_ties(response, design, [recoded])
        # A spread of their own would collapse to zero on these.
        collapses = ((ties.tied >= 5) & (ties.tied >= ties.alike / 3)).any()
        if collapses or not recoded.x.any():
            continue
        for parameter, prior in priors.items():
            is_shown = parameter == "zero" or (parameter == "sigma" and recoded.kind != "group")
            if is_separated and not is_shown:
                continue
            yield replace(
                recoded,
                name=f"{parameter}_by_{name}",
                source=f"{parameter}_by_{name}",
                parameter=parameter,
                column=list(design.links).index(parameter),
                default_prior=prior,
                own_scale=f"{'zero' if parameter == 'zero' else 'shape'}_by_{name}_sigma",
            )


def _is_separated(response: Response, design: Design, main: Sequence[Term]) -> bool:
    """Whether the formula all but decides each answer, by least squares on the bins' ranks.

    A group's answers then hardly show its shape, and a spread of its own could shrink to nothing.
    """
    answers = response.answers.take(response.answers.answered)
    edges = response.edges
    rank = (np.searchsorted(edges, answers.lower) + np.searchsorted(edges, answers.upper)) / 2
    people = answers.frequency.sum()
    rank -= answers.frequency @ rank / max(people, 1)
    pattern = design.pattern[answers.row]
    size = np.bincount(pattern, answers.frequency, design.patterns)
    x = sparse.hstack([np.ones((design.patterns, 1)), *map(_sparse_columns, main)], format="csr")
    x = sparse.diags_array(np.sqrt(size)) @ x
    x = x @ sparse.diags_array(1 / np.sqrt(x.power(2).sum(axis=0) + 1e-300))
    sums = np.bincount(pattern, answers.frequency * rank, design.patterns)
    explained = x @ lsqr(x, sums / np.sqrt(size + 1e-300), atol=1e-4, iter_lim=100)[0]
    total = answers.frequency @ rank**2
    variance = (total - explained @ explained) / max(people - x.shape[1], 1)
    is_narrow = variance < min(_SEPARATED_SD**2, _SEPARATED_PART * total / max(people, 1))
    return bool(is_narrow and people > 2 * x.shape[1])


def _sparse_columns(term: Term) -> sparse.csr_array:
    """As [pattern, level and column]. Common terms are centred, which makes them less alike."""
    if term.level is None:
        return sparse.csr_array(term.x - term.x.mean(axis=0))
    patterns, columns = term.x.shape
    own = term.level[:, None] * columns + np.arange(columns)
    return sparse.csr_array((term.x.ravel(), (np.arange(patterns).repeat(columns), own.ravel())))


def exact_ties(response: Response, design: Design, terms: Sequence[Term]) -> pd.DataFrame:
    """How many are `tied` at an exact `value`, among those whom these terms treat `alike`."""
    law = response.law
    answers = response.answers
    is_counted = answers.answered & ~law.is_zero(answers.lower, answers.upper)
    # The heaps of a learned axis count as ranges.
    is_exact = is_counted & (answers.lower == answers.upper) & ~np.isin(answers.lower, law.heaps)
    if not is_exact.any():
        return pd.DataFrame(columns=["value", "tied", "alike"])
    keys = [column for term in terms for column in term.x.T]
    keys += [term.level for term in terms if term.level is not None]
    group = distinct_rows(keys, design.patterns)[0][design.pattern[answers.row]]
    rows = pd.DataFrame({"group": group, "value": answers.lower, "tied": answers.frequency})
    ties = rows[is_exact].groupby(["group", "value"], as_index=False).sum()
    return ties.assign(alike=np.bincount(group, answers.frequency * is_counted)[ties.group])


def without_slashes(name: str) -> str:
    """A fit cannot hold a name with a slash, so `I(age / 10)` is called `I(age over 10)`."""
    return name.replace(" / ", " over ").replace("/", " or ")


def _recoded(term: Term, main: Design, respondents: np.ndarray, name: str) -> Term:
    """The term in a form whose prior is the same for every coding of its variables."""
    parts = [*_lower_terms(term, [*main.terms]), term]
    sources = tuple(part.source for part in parts)
    x = np.hstack([_columns(part) for part in parts])
    values = x[distinct_rows(list(x.T), len(x))[1]]
    columns = _columns(term).shape[1]
    dims = {dim: labels for dim, labels in term.dims.items() if dim not in term.scale_dims}
    is_factor = term.kind == "common" and not term.smooth and len(values) <= x.shape[1] + 1
    term = replace(term, mean=None, components=(), users_prior=None, aliases={}, smooth=None)

    recode: _Levels | _Whitened
    if term.kind == "group" and len(values) == 1:
        recode = _Whitened(sources, values[0], np.zeros((columns, columns)), -1.0)
    elif is_factor and columns > _MOST_DENSE_COLUMNS:
        recode = _Levels(sources, values)
        term = replace(term, kind="group", levels=len(values))
        dims = {f"{name}__factor_dim": np.arange(len(values))}
    else:
        whitening = _whitening(values, columns)
        whitening /= _winsorised_scale((values - values.mean(axis=0)) @ whitening)
        recode = _Whitened(sources, values.mean(axis=0), whitening)
        centre = np.average(recode(term, main).x, axis=0, weights=respondents)
        recode = replace(recode, centre=centre)
        dims |= {f"{name}_dim": np.arange(columns)} if columns > 1 else {}
    return recode(replace(term, dims=dims, recode=recode), main)


def _columns(term: Term) -> np.ndarray:
    """The data say less of the shape than of the location, so a smoother lends only its trend."""
    return term.x[:, term.smooth.slowest] if term.smooth else term.x


def _lower_terms(term: Term, main: list[Term]) -> Iterator[Term]:
    """Such as `a` and `b` for `a:b`, and `x` for a later `I(x**2)`."""
    for number, other in enumerate(main):
        is_earlier = other.variables == term.variables and number < main.index(term)
        if other.kind == term.kind == "common" and (other.variables < term.variables or is_earlier):
            yield other


def _whitening(values: np.ndarray, columns: int) -> np.ndarray:
    """From centred values to what the last `columns` add to the others, with a mean square of 1.

    Each distinct value counts once, which makes the levels of a factor exchangeable.
    """
    deviations = values - values.mean(axis=0)
    spread = np.where(np.ptp(values, axis=0) > 0, np.linalg.norm(deviations, axis=0), np.inf)
    lower, own = np.hsplit(deviations / spread, [values.shape[1] - columns])
    explained = np.linalg.lstsq(lower, own, rcond=1e-9)[0]
    _, lengths, directions = np.linalg.svd(own - lower @ explained, full_matrices=False)
    directions = directions[lengths > 1e-9]
    # Unlike the directions themselves, this root is unique.
    root = directions.T / lengths[: len(directions)] @ directions
    to_own = np.vstack([-explained, np.eye(columns)]) / spread[:, None]
    return to_own @ root * np.sqrt(len(values) / max(len(directions), 1))


def _winsorised_scale(x: np.ndarray) -> float:
    """The root mean square of the rows, once they are held within `_FARTHEST` times it.

    By its plain sd, the bulk of a skewed predictor would need effects that are absurd further out.
    """
    lengths = np.linalg.norm(x, axis=1)
    scale = 1.0
    for _ in range(20):
        scale = np.sqrt(np.mean(np.minimum(lengths, _FARTHEST * scale) ** 2))
    return scale or 1.0


@dataclass(frozen=True, eq=False)
class _Whitened:
    sources: tuple[str, ...]
    mean: np.ndarray
    whitening: np.ndarray
    centre: np.ndarray | float = 0.0

    def __call__(self, term: Term, main: Design) -> Term:
        parts = _named(self.sources, main.terms)
        x = (np.hstack([_columns(part) for part in parts]) - self.mean) @ self.whitening
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True) / _FARTHEST, 1)
        return replace(term, x=x - self.centre, level=parts[-1].level)


@dataclass(frozen=True, eq=False)
class _Levels:
    sources: tuple[str, ...]
    values: np.ndarray

    def __call__(self, term: Term, main: Design) -> Term:
        x = np.hstack([_columns(part) for part in _named(self.sources, main.terms)])
        both = np.vstack([self.values, x])
        level = distinct_rows(list(both.T), len(both))[0][len(self.values) :]
        return replace(term, x=np.ones((len(x), 1)), level=level)


def _named(sources: Sequence[str], terms: Sequence[Term]) -> list[Term]:
    return [term for source in sources for term in terms if term.source == source]
