"""A model's linear predictors as plain arrays, with one row for each distinct pattern."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import bambi as bmb
import numpy as np
import pandas as pd

from bambi_binned.host.calls import unboxed
from bambi_binned.host.messages import some_rows
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import TO_LINK


@dataclass(frozen=True)
class Term:
    """One variable of the posterior, and how it enters one parameter.

    A `scalar` is a parameter with no formula; the posterior holds it on its natural scale.

    Attributes:
        name: Its name in the posterior.
        column: Its parameter's place in eta.
        x: Predictors, as [pattern, column].
        mean: The column means by which Bambi centres them for the intercept's prior.
        level: For a group term, each pattern's group. Unseen groups are numbered from `levels` on.
        dims: The posterior's dimensions after chain and draw, with their labels.
        scale_name: The name of a group term's standard deviation.
        plain_name: Its name without any alias.
        variables: The names in its formula, such as "year" for `I(year**2)`.
    """

    name: str
    parameter: str
    column: int
    kind: Literal["scalar", "intercept", "common", "group"]
    prior: Any
    x: np.ndarray
    dims: dict[str, Any]
    mean: np.ndarray | None = None
    level: np.ndarray | None = None
    levels: int = 1
    scale_name: str = ""
    plain_name: str = ""
    variables: frozenset[str] = frozenset()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(labels) for labels in self.dims.values())


@dataclass(frozen=True)
class Design:
    """The terms of every parameter.

    Attributes:
        pattern: Each row's pattern.
        offset: What eta[pattern, parameter] is before any term: offsets and fixed parameters.
    """

    links: Mapping[str, Any]
    pattern: np.ndarray
    terms: tuple[Term, ...]
    offset: np.ndarray

    @property
    def patterns(self) -> int:
        return len(self.offset)

    def own(self, term: Term) -> Term:
        """This design's record of a term that `set_alias` may since have renamed."""
        key = term.parameter, term.plain_name
        return next(t for t in self.terms if (t.parameter, t.plain_name) == key)

    def eta(self, draws: Mapping[str, np.ndarray], patterns: Any = slice(None)) -> np.ndarray:
        """eta[draw, pattern, parameter], from each term's draws as [draw, level, column]."""
        offset = self.offset[patterns]
        eta = np.empty((len(next(iter(draws.values()))), *offset.shape))
        for column, (parameter, link) in enumerate(self.links.items()):
            total = offset[None, :, column]
            for term in self.terms:
                if term.parameter != parameter:
                    continue
                values, x = draws[term.name], term.x[patterns]
                if term.level is not None:
                    total = total + np.einsum("dpm,pm->dp", values[:, term.level[patterns]], x)
                elif term.kind == "common":
                    total = total + values[:, 0] @ x.T
                else:
                    total = (
                        total + (TO_LINK[link](values) if term.kind == "scalar" else values)[:, 0]
                    )
            eta[..., column] = total
        return eta

    def centring(self, intercept: Term, draws: Mapping[str, np.ndarray]) -> Any:
        """What the intercept gains when its predictors are centred, for each draw."""
        return sum(
            draws[term.name][:, 0] @ term.mean
            for term in self.terms
            if term.parameter == intercept.parameter and term.mean is not None
        )


def read_design(model: bmb.Model, data: pd.DataFrame | None = None) -> Design:
    """The design of the model's own rows, or of new data. Names and priors are today's."""
    design = model.family.design if data is None else evaluate_design(model, data)
    named = zip(design.terms, _sources(model), strict=True)
    terms = tuple(replace(term, **_naming(source)) for term, (_, source) in named)
    fixed = {
        name: component.prior
        for name, component in model.marginal_parameters.items()
        if isinstance(component.prior, int | float)
    }
    offset = design.offset
    if fixed:
        links = design.links.items()
        offset = offset + [TO_LINK[link](fixed[n]) if n in fixed else 0.0 for n, link in links]
    terms = tuple(term for term in terms if term.parameter not in fixed)
    return replace(design, terms=terms, offset=offset)


def evaluate_design(model: bmb.Model, data: pd.DataFrame | None = None) -> Design:
    """Find the distinct rows of the predictors."""
    links = model.family.law.links
    size = len(model.family.frame if data is None else data)
    if data is not None:
        require_columns(model, data)
    terms = [_evaluate(model, *source, data, size) for source in _sources(model)]
    offsets = [np.broadcast_to(_offset(model.parameters[name], data), size) for name in links]
    for name, values in [*((t.name, t.x) for t in terms), *(("offset", x) for x in offsets)]:
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            rows = (model.family.frame if data is None else data).index
            wrong = rows[np.unique(np.nonzero(~np.isfinite(values))[0])]
            raise ValueError(
                f"The term {name!r} is not finite in {some_rows(wrong)}. Fix or remove such rows; "
                "the log of zero, such as a population of 0 in an offset, is a common cause."
            )
    pattern, first = distinct_rows([*(k for t in terms for k in _keys(t)), *offsets], size)
    merged = tuple(
        replace(t, x=t.x[first].astype(float), level=None if t.level is None else t.level[first])
        for t in terms
    )
    return Design(links, pattern, merged, np.column_stack([x[first] for x in offsets]))


def require_columns(model: bmb.Model, data: pd.DataFrame) -> None:
    """New data must hold every predictor, with nothing missing."""
    if not isinstance(data, pd.DataFrame) or data.empty:
        raise ValueError("`data` must be a DataFrame with at least one row.")
    names = {
        name
        for component in model.conditional_parameters.values()
        for term in component.terms.values()
        for name in term.term.var_names
    }
    for name in sorted(names & set(model.data.columns)):
        if name not in data:
            raise ValueError(f"`data` has no column {name!r}, which the model uses. Add it.")
        if missing := data[name].isna().sum():
            raise ValueError(
                f"Column {name!r} of `data` is missing in {missing} rows. Fill or remove them."
            )


def _sources(model: bmb.Model) -> Iterator[tuple[str, Any]]:
    """Each parameter with no formula, and each term with a coefficient, in a fixed order."""
    for parameter in model.family.law.links:
        component = model.parameters[parameter]
        if parameter in model.marginal_parameters:
            yield parameter, component
        else:
            yield from ((parameter, t) for t in component.terms.values() if t.kind != "offset")


def _is_group(source: Any) -> bool:
    return hasattr(source, "group_index")


def _naming(source: Any) -> dict[str, Any]:
    """What `set_alias` and `set_priors` can change."""
    name = source.alias or source.name
    if not hasattr(source, "term"):
        return {"name": name, "prior": source.prior, "dims": {}}
    if _is_group(source):
        dims = bmb.backend.terms.GroupSpecificTerm(source, True).coords
        scale_name = f"{name}_{source.hyperprior_alias.get('sigma', 'sigma')}"
        return {"name": name, "prior": source.prior, "dims": dims, "scale_name": scale_name}
    return {
        "name": name,
        "prior": source.prior,
        "dims": bmb.backend.terms.CommonTerm(source).coords,
    }


def set_prior(model: bmb.Model, prior_for: Any) -> None:
    """Give `prior_for(term)` to every term and parameter that has no prior yet."""
    for term, (_, source) in zip(model.family.design.terms, _sources(model), strict=True):
        if source.prior is None:
            source.prior = prior_for(term)


def _evaluate(
    model: bmb.Model, parameter: str, source: Any, data: pd.DataFrame | None, size: int
) -> Term:
    column = list(model.family.law.links).index(parameter)
    common = dict(parameter=parameter, column=column, plain_name=source.name, **_naming(source))
    ones = np.broadcast_to(1.0, (size, 1))
    if parameter in model.marginal_parameters:
        return Term(kind="scalar", x=ones, **common)
    expression = source.term.expr if _is_group(source) else source.term
    if source.kind == "intercept":
        x = ones
    else:
        values = expression.data if data is None else expression.eval_new_data(data)
        x = np.asarray(values).reshape(size, -1)
    if _is_group(source):
        level = source.group_index if data is None else _levels(source, data)
        return Term(kind="group", x=x, level=level, levels=len(source.groups), **common)
    if source.kind == "intercept":
        return Term(kind="intercept", x=x, **common)
    centred = model.center_predictors and model.parameters[parameter].intercept_term
    mean, variables = x.mean(axis=0) if centred else None, frozenset(source.term.var_names) - {""}
    return Term(kind="common", x=x, mean=mean, variables=variables, **common)


def _keys(term: Term) -> Iterator[np.ndarray]:
    if term.level is not None:
        yield term.level
    is_coded = term.x.dtype.kind == "i" and term.x.shape[1] > 1
    if is_coded and term.x.min() >= 0 and term.x.sum(axis=1).max() <= 1:
        yield term.x @ np.arange(1, term.x.shape[1] + 1)
    else:
        yield from term.x.T


def _offset(component: Any, data: pd.DataFrame | None) -> Any:
    for term in getattr(component, "offset_terms", {}).values():
        return np.ravel(term.data if data is None else term.term.eval_new_data(data)).astype(float)
    return 0.0


def _levels(source: Any, data: pd.DataFrame) -> np.ndarray:
    """Each row's group. Unlike Bambi, give every unseen group a number of its own."""
    level, raw = np.zeros(len(data), dtype=np.int64), []
    unseen = np.zeros(len(data), dtype=bool)
    for part in source.term.factor.components:
        values = part.call.eval(data, part.env) if hasattr(part, "call") else data[part.name]
        codes, distinct = pd.factorize(pd.Series(unboxed(values)))
        known = pd.Index(part.levels, dtype=object)
        position = known.get_indexer(pd.Index(distinct, dtype=object))
        # The number 7 and the text "7" are the same team.
        as_text = known.map(str).get_indexer(pd.Index(distinct).map(str))
        position = np.where(position >= 0, position, as_text)[codes]
        level, unseen = level * len(known) + position, unseen | (position < 0)
        raw.append(codes)
    level[unseen] = len(source.groups) + distinct_rows([x[unseen] for x in raw], unseen.sum())[0]
    return level
