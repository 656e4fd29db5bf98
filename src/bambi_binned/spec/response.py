"""What a family makes of the response in a formula."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import Law
from bambi_binned.spec.replicates import Replicates


@dataclass(frozen=True)
class Call:
    """A response as the user wrote it.

    Attributes:
        function: "binned", "interval", "suppressed", "counts", or "" for a bare column.
        values: The positional arguments, each named after its text in the formula.
        options: The other arguments that were given.
        data: The rows that it was evaluated on.
        predictors: The names of the columns that tell one group's table from another's.
        exposure: The exponential of the offset of `mu`, if the data have one.
        replicates: The replicate weights, for the rows that are fitted.
    """

    function: str
    values: list[pd.Series]
    options: dict[str, pd.Series]
    data: pd.DataFrame = field(default_factory=pd.DataFrame)
    predictors: tuple[str, ...] = ()
    exposure: np.ndarray | None = None
    replicates: Replicates | None = None

    @property
    def table(self) -> np.ndarray:
        """Each row's table. Rows with the same predictors belong to one."""
        codes = [pd.factorize(self.data[name])[0] for name in self.predictors if name in self.data]
        return distinct_rows(codes, len(self.values[0]))[0]


class MissingResponse(ValueError):
    """New data hold predictors only."""


@dataclass(frozen=True, eq=False)
class Options:
    """A scale as the likelihood takes it: ends opened or truncated, a non-answer the whole line.

    Attributes:
        order: The positions of the real answers, from lowest to highest.
    """

    labels: tuple[str, ...]
    lower: np.ndarray
    upper: np.ndarray
    order: np.ndarray

    @property
    def disjoint(self) -> bool:
        wide = self.order[(self.lower < self.upper)[self.order]]
        return bool((self.upper[wide][:-1] <= self.lower[wide][1:]).all())


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """The answers, and how to make up new ones of the same form.

    Attributes:
        name: What the hidden quantity is called in messages and plots.
        observed: The value of the random variable, one entry or one row for each row of data.
        columns: The labels of its second axis, if it has one.
        edges: The distinct finite bounds as they were stated, in rising order.
        options: The scale, where the answers come from one.
        whole: Whether the quantity is a count, which is the hidden value to the nearest whole
            number. An exact zero aside, it is never outside `whole_range`.
        stated_ends: The least and greatest values that the labels or the user allow.
        left_out: A sentence on each total of a table that is not counted.
        outside_rows: The positions of the rows that hold only totals, or respondents to whom the
            question does not apply.
    """

    name: str
    law: Law
    answers: Answers
    observed: np.ndarray
    columns: tuple[str, ...]
    unit: str | None
    edges: np.ndarray
    options: Options | None
    whole: bool = field(default=False, kw_only=True)
    whole_range: tuple[float, float] = field(default=(-np.inf, np.inf), kw_only=True)
    stated_ends: tuple[float, float] = field(default=(-np.inf, np.inf), kw_only=True)
    left_out: tuple[str, ...] = field(default=(), kw_only=True)
    outside_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int), kw_only=True)

    @property
    def ends(self) -> tuple[float, float]:
        """The range of estimates, which may be narrower than that of the law."""
        bottom, top = self.law.bounds()
        return max(bottom, self.stated_ends[0]), min(top, self.stated_ends[1])

    @property
    def is_discrete(self) -> bool:
        """Whether the quantity takes whole numbers only."""
        return self.whole or self.law.latent.is_count

    @property
    def is_table(self) -> bool:
        """Whether a row holds several answers, so that predicting it needs to know how many."""
        return len(self.answers) > len(self.observed)

    @property
    def hidden_ranges(self) -> list[tuple[float, float]]:
        """The ranges of counts that the publisher hides by rule."""
        return []

    def without_totals(self) -> Answers:
        """The answers with the bounds that they have by themselves, which totals may narrow."""
        return self.answers

    def constant(self) -> np.ndarray:
        """What each row adds to the log likelihood whatever the parameters."""
        return np.zeros(len(self.observed))

    @abstractmethod
    def predict(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> np.ndarray:
        """New answers as [draw, row, ...], from eta[draw, pattern, parameter].

        A learned axis also needs `log_slopes[draw, stretch]`.
        """

    def for_rows(self, rows: int) -> "Response":
        """This form of response, to predict one respondent in each of some new rows."""
        return self

    @abstractmethod
    def simulate(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> Answers:
        """The answers of a new survey like this one, from eta[pattern, parameter]."""

    @abstractmethod
    def record(self, rng: np.random.Generator, hidden: np.ndarray, respondents: Answers) -> Answers:
        """What this survey would record of single `respondents` with these hidden values."""
