"""A model's linear predictors as plain arrays, with one row for each distinct pattern."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from bambi_binned.latent.record import Link
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import TO_LINK
from bambi_binned.scales.text import some_rows
from bambi_binned.spec.coding import Component
from bambi_binned.spec.priors import FLAT, Prior
from bambi_binned.spec.smooth import Smooth

ROWS = "__obs__"
"""The dimension of a fit that runs over the rows of the data."""

type Dims = dict[str, Any]
"""A variable's dimensions after chain and draw, each with its labels."""


@dataclass(frozen=True, eq=False)
class Term:
    """One variable of the posterior, and how it enters one parameter.

    A `scalar` is a parameter with no formula; the posterior holds it on its natural scale.
    An `axis` term enters no parameter: its `x` is a basis for the log slopes of a learned axis.

    Attributes:
        name: Its name in the posterior.
        source: Its name in the user's formulas, before any alias.
        column: Its parameter's place in eta.
        x: Predictors, as [pattern, column].
        mean: The column means by which Bambi centres them for the intercept's prior.
        level: For a group term, each pattern's group. Unseen groups are numbered from `levels` on.
        variables: The names in its formula, such as "year" for `I(year**2)`.
        grouping: For a group term, the names that form its groups.
        components: For a common term, the variables of which its columns are the products.
        default_prior: The prior that the family would give it.
        users_prior: The prior that the user gave it, if any.
        aliases: The user's names for the learned arguments of its prior.
        own_scale: For a term that the family adds, the name of its prior's learned scale.
        recode: For one that follows the main formula, this gives it the columns and levels of any
            rows, from the design of the user's terms for those rows.
        smooth: For the weights of `hsgp()`, which are a common term, their basis.
    """

    name: str
    source: str
    parameter: str
    column: int
    kind: Literal["scalar", "intercept", "common", "group", "axis"]
    x: np.ndarray
    dims: Dims = field(default_factory=dict)
    mean: np.ndarray | None = None
    level: np.ndarray | None = None
    levels: int = 1
    variables: frozenset[str] = frozenset()
    grouping: frozenset[str] = frozenset()
    components: tuple[Component, ...] = ()
    default_prior: Prior = FLAT
    users_prior: Prior | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    own_scale: str = ""
    recode: "Callable[[Term, Design], Term] | None" = None
    smooth: Smooth | None = None

    @classmethod
    def scalar(cls, parameter: str, column: int, patterns: int) -> "Term":
        ones = np.broadcast_to(1.0, (patterns, 1))
        return cls(parameter, parameter, parameter, column, "scalar", ones)

    @classmethod
    def axis(cls, name: str, basis: np.ndarray, prior: Prior) -> "Term":
        """Adds `basis @ coefficients` to the log slopes."""
        dims = {f"{name}_dim": np.arange(basis.shape[1])}
        return cls(
            name, name, "", -1, "axis", basis, dims, default_prior=prior, own_scale=f"{name}_sigma"
        )

    @property
    def is_added(self) -> bool:
        """Whether the family added it, so that neither the formulas nor Bambi know of it."""
        return bool(self.own_scale)

    @property
    def prior(self) -> Prior:
        return self.users_prior or self.default_prior

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(labels) for labels in self.dims.values())

    @property
    def scale_name(self) -> str:
        """The name of the learned scale of a group term, an exchangeable one or an added one."""
        return self.own_scale or self.hyperparameter_name("sigma")

    @property
    def scale_dims(self) -> Dims:
        """A group term has one standard deviation for each column, whatever the group."""
        if self.is_added:
            return {}
        return {dim: x for dim, x in self.dims.items() if not dim.endswith("__factor_dim")}

    def hyperparameter_name(self, argument: str) -> str:
        name = self.name.removesuffix("_weights") if self.smooth else self.name
        return f"{name}_{self.aliases.get(argument, argument)}"


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of every parameter.

    Attributes:
        links: Each parameter's link function, in the order of eta.
        pattern: Each row's pattern.
        offset: What eta[pattern, parameter] is before any term: offsets and fixed parameters.
        sources: For each parameter with a formula, the left side of that formula.
        fixed: The parameters that the user has set to a number.
    """

    links: Mapping[str, Link]
    pattern: np.ndarray
    terms: tuple[Term, ...]
    offset: np.ndarray
    sources: Mapping[str, str]
    fixed: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of_rows(
        cls,
        links: Mapping[str, Link],
        terms: Sequence[Term],
        offsets: Mapping[str, np.ndarray | float],
        rows: pd.Index,
    ) -> "Design":
        """Find the patterns, from terms and offsets that still have a value for every row.

        `offsets` has an entry for each parameter with a formula.
        """
        size = len(rows)
        columns = [np.broadcast_to(offsets.get(name, 0.0), size) for name in links]
        for term in terms:
            _require_finite(term.name, term.x, rows)
        for column in columns:
            _require_finite("offset", column, rows)
        keys = [key for term in terms for key in _keys(term)]
        pattern, first = distinct_rows([*keys, *columns], size)
        merged = []
        for term in terms:
            level = None if term.level is None else term.level[first]
            merged.append(replace(term, x=term.x[first].astype(float), level=level))
        offset = np.column_stack([column[first] for column in columns])
        return cls(links, pattern, tuple(merged), offset, {name: name for name in offsets})

    @property
    def patterns(self) -> int:
        return len(self.offset)

    def respondents(self, answers: Answers) -> np.ndarray:
        """How many each pattern has."""
        return np.bincount(self.pattern[answers.row], answers.frequency, self.patterns)

    def with_fixed(self, values: Mapping[str, float]) -> "Design":
        """These parameters, which have no formula, set to numbers."""
        if not values:
            return self
        offset = self.offset.copy()
        for column, (name, link) in enumerate(self.links.items()):
            if name in values:
                offset[:, column] = TO_LINK[link](values[name])
        terms = tuple(term for term in self.terms if term.parameter not in values)
        return replace(self, terms=terms, offset=offset, fixed={**self.fixed, **values})

    def eta(self, draws: Mapping[str, np.ndarray], patterns: Any = slice(None)) -> np.ndarray:
        """eta[draw, pattern, parameter], from each term's draws as [draw, level, column]."""
        offset = self.offset[patterns]
        eta = np.empty((len(next(iter(draws.values()))), *offset.shape))
        for column, (parameter, link) in enumerate(self.links.items()):
            terms = [term for term in self.terms if term.parameter == parameter]
            total = offset[None, :, column]
            # One product for all the common terms takes no longer than one for each.
            if common := [term for term in terms if term.kind == "common" and term.level is None]:
                values = np.hstack([draws[term.name][:, 0] for term in common])
                total = total + values @ np.hstack([term.x[patterns] for term in common]).T
            for term in terms:
                values = draws[term.name]
                if term.level is not None:
                    # Unlike an index, `take` leaves the draws as the slowest axis.
                    own = values.take(term.level[patterns], axis=1)
                    total = total + np.einsum("dpm,pm->dp", own, term.x[patterns])
                elif term.kind == "scalar":
                    total = total + TO_LINK[link](values[:, 0])
                elif term.kind != "common":
                    total = total + values[:, 0]
            eta[..., column] = total
        return eta

    def log_slopes(self, draws: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """Those of a learned axis as [draw, slope], from draws as for `eta`."""
        parts = [draws[term.name][:, 0] @ term.x.T for term in self.terms if term.kind == "axis"]
        return np.sum(parts, axis=0) if parts else None

    def centring(self, intercept: Term, draws: Mapping[str, np.ndarray]) -> Any:
        """What the intercept gains when its predictors are centred, for each draw."""
        return sum(
            draws[term.name][:, 0] @ term.mean
            for term in self.terms
            if term.parameter == intercept.parameter and term.mean is not None
        )


def level_carrier(design: Design, parameter: str) -> Term | None:
    """The intercept carries the overall level, or without one a term such as `0 + region`."""
    common = [t for t in design.terms if t.parameter == parameter and t.kind != "group"]
    common.sort(key=lambda other: other.kind != "intercept")
    return next((t for t in common if np.allclose(t.x.sum(axis=1), 1)), None)


def first_rows(pattern: np.ndarray) -> np.ndarray:
    """Patterns are numbered as they appear, so a row is a first where the largest so far rises."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(pattern), prepend=-1))


def _require_finite(name: str, values: np.ndarray, rows: pd.Index) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        wrong = rows[np.unique(np.nonzero(~np.isfinite(values))[0])]
        raise ValueError(
            f"The term {name!r} is not finite in {some_rows(wrong)}. Fix or remove such rows; "
            "the log of zero, such as a population of 0 in an offset, is a common cause."
        )


def _keys(term: Term) -> Iterator[np.ndarray]:
    if term.level is not None:
        yield term.level
    is_coded = term.x.dtype.kind == "i" and term.x.shape[1] > 1
    if is_coded and term.x.min() >= 0 and term.x.sum(axis=1).max() <= 1:
        yield term.x @ np.arange(1, term.x.shape[1] + 1)
    else:
        yield from term.x.T
