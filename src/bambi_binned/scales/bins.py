"""A question's answer options, with the range that each stands for."""

import copy
import warnings
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bambi_binned.scales import display
from bambi_binned.scales.answers import Matcher, counts_term, melt
from bambi_binned.scales.arguments import checked_edges, checked_overrides, labels_and_codes
from bambi_binned.scales.bounds import MEANINGS, Recorded
from bambi_binned.scales.labels import Worded
from bambi_binned.scales.reading import read_scale
from bambi_binned.scales.units import canonical_unit


class Bins:
    """A question's full list of options, read as ranges. Print it to see how each was read.

    Parameters
    ----------
    labels : list, dict or categorical
        The options in any order, as text or `pd.Interval`s; a categorical column or dtype; or a
        mapping from code to label, as SPSS and Stata files carry.
    unit : str, optional
        The unit of the bounds. It converts a scale of times or lengths, settles an ambiguous "m",
        and names the unit of labels that have none.
    overrides : dict, optional
        Bounds for labels that cannot be read, or should be read otherwise, in the scale's unit:
        `{"Lots": (50, inf), "Other": None}`. `None` marks a non-answer, "not applicable" people
        outside the population, and "total" a table's margin.
    recorded : {"count", "nearest", "floor", "ceiling"}, optional
        What a stated number k stands for: exactly k, k give or take half a step, k up to the next,
        or the previous up to k. By default the labels decide, and the printed scale says how.

    Raises
    ------
    ValueError
        If a label has no reading or more than one, or labels contradict each other.

    Examples
    --------
    >>> import bambi_binned as bb
    >>> bb.Bins(["Under 18", "18-24", "25+"]).upper.tolist()
    [18.0, 25.0, inf]
    >>> bb.Bins(["1 person", "2 persons", "3 or more persons"]).recorded
    'count'
    >>> bb.Bins(["15 min", "30 min", "45 min"], recorded="nearest").upper.tolist()
    [22.5, 37.5, 52.5]
    """

    __slots__ = ("_arguments", "_matcher", "_reading")

    def __init__(
        self,
        labels: Iterable[Any] | Mapping[Any, Any] | pd.CategoricalDtype,
        *,
        unit: str | None = None,
        overrides: Mapping[Any, tuple[float, float] | str | None] | None = None,
        recorded: Recorded | None = None,
    ) -> None:
        if recorded not in (None, *MEANINGS):
            choices = ", ".join(map(repr, MEANINGS))
            raise ValueError(f"recorded= must be one of {choices}, not {recorded!r}.")
        texts, codes = labels_and_codes(labels)
        given = checked_overrides(overrides, texts, codes)
        self._arguments = texts, canonical_unit(unit), given, recorded
        self._reading = read_scale(*self._arguments)
        self._matcher = Matcher(self._reading, codes)
        if self._reading.warnings:
            warnings.warn("\n".join(self._reading.warnings[:5]), stacklevel=2)

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[float],
        labels: Iterable[Any] | Mapping[Any, Any] | None = None,
        unit: str | None = None,
    ) -> Self:
        """The bins between some edges.

        Parameters
        ----------
        edges : list of float
            In increasing order. The first and last may be infinite.
        labels : list or dict, optional
            The names of the bins from lowest to highest, or their codes and names. Their text is
            not read.
        unit : str, optional
            The unit of the edges.

        Returns
        -------
        Bins

        Examples
        --------
        >>> import bambi_binned as bb
        >>> bb.Bins.from_edges([0, 10, 50], ["low", "high"]).upper.tolist()
        [10.0, 50.0]
        """
        numbers = checked_edges(edges)
        texts, codes = labels_and_codes(display.edge_labels(numbers) if labels is None else labels)
        if len(texts) != len(numbers) - 1:
            raise ValueError(
                f"{len(numbers)} edges make {len(numbers) - 1} bins, "
                f"but {len(texts)} labels were given."
            )
        named = {code: texts[position] for code, position in codes.items()} or texts
        return cls(named, unit=unit, overrides=dict(zip(texts, pairwise(numbers), strict=True)))

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels, in the order given."""
        return self._reading.labels

    @property
    def lower(self) -> NDArray[np.float64]:
        """Each label's lower bound: -inf if open, NaN for a non-answer.

        A count of k lies between k - 0.5 and k + 0.5.
        """
        return np.array([pair[0] if pair else np.nan for pair in self._reading.bounds])

    @property
    def upper(self) -> NDArray[np.float64]:
        """Each label's upper bound: inf if open, NaN for a non-answer."""
        return np.array([pair[1] if pair else np.nan for pair in self._reading.bounds])

    @property
    def unit(self) -> str | None:
        """The unit of the bounds, such as "minute", "$" or "%"."""
        return self._reading.conventions.unit

    @property
    def recorded(self) -> Recorded:
        """What a stated number stands for."""
        return self._reading.recorded

    @property
    def not_applicable(self) -> NDArray[np.bool_]:
        """Which labels are for people outside the population."""
        return np.array([kind is Worded.NOT_APPLICABLE for kind in self._reading.kinds])

    @property
    def totals(self) -> NDArray[np.bool_]:
        """Which labels are a table's margin."""
        return np.array([kind is Worded.TOTAL for kind in self._reading.kinds])

    @property
    def order(self) -> NDArray[np.intp]:
        """The positions of the real answers, from lowest to highest."""
        lower, upper = self.lower, self.upper
        # By upper bound first, which puts "None" before "Less than 1".
        return np.lexsort((lower, upper))[: np.count_nonzero(~np.isnan(lower))]

    @property
    def swallowed_labels(self) -> tuple[str, ...]:
        """Real answers, such as "None", that `pandas.read_csv` turns into NaN by default."""
        return self._matcher.swallowed()

    def opened(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The bounds with the scale's two ends opened, as `interval()` may need them.

        Returns
        -------
        lower, upper : numpy.ndarray
            In the order of `labels`.

        Examples
        --------
        >>> import bambi_binned as bb
        >>> bb.Bins(["0-5", "5-10"]).opened()
        (array([-inf,   5.]), array([ 5., inf]))
        """
        lower, upper = self.lower, self.upper
        wide_bins = lower < upper
        if wide_bins.any():
            lower[wide_bins & (lower == lower[wide_bins].min())] = -np.inf
            upper[wide_bins & (upper == np.nanmax(upper))] = np.inf
        return lower, upper

    def to_frame(self) -> pd.DataFrame:
        """The scale as a table.

        Returns
        -------
        pandas.DataFrame
            The columns `label`, `lower` and `upper`, in the order of `labels`.

        Examples
        --------
        >>> import bambi_binned as bb
        >>> bounds = bb.Bins(["0-5", "5+"]).to_frame()
        """
        return pd.DataFrame({"label": self.labels, "lower": self.lower, "upper": self.upper})

    def code(self, values: Any, column: str = "answers") -> NDArray[np.intp]:
        """Match answers to the labels, by their spelling, their code or the bounds that they state.

        Parameters
        ----------
        values : array-like
            The answers. One that matches no label is an error.
        column : str
            What an error calls them.

        Returns
        -------
        numpy.ndarray
            Each answer's position in `labels`.

        Examples
        --------
        >>> import bambi_binned as bb
        >>> bb.Bins(["0-5", "5+"]).code(["5+", "0 - 5"]).tolist()
        [1, 0]
        """
        return self._matcher.code(values, column)

    def position(self, text: object) -> int | None:
        """Match one answer to the labels, as `code` does.

        Parameters
        ----------
        text : str, number or pandas.Interval
            The answer, or its code.

        Returns
        -------
        int or None
            Its position in `labels`, or None if it matches none.

        Examples
        --------
        >>> import bambi_binned as bb
        >>> bb.Bins(["0-5", "5+"]).position("5+")
        1
        """
        return self._matcher.position(text)

    def explain_missing(self, column: str, n_missing: int, answers: Collection[Any] = ()) -> str:
        """Say why some answers may be NaN, such as an option that `read_csv` took for missing.

        Parameters
        ----------
        column : str
            The name of the column of answers.
        n_missing : int
            How many of them are NaN.
        answers : list, optional
            The distinct others, which can rule out a cause.

        Returns
        -------
        str
            A message with the likely cause and its fix.

        Examples
        --------
        >>> import bambi_binned as bb
        >>> message = bb.Bins(["None", "1-5", "6+"]).explain_missing("visits", 12)
        """
        return self._matcher.explain_missing(column, n_missing, answers)

    def counts(self, table: pd.DataFrame) -> str:
        """The left side of the formula for a wide table.

        Parameters
        ----------
        table : pandas.DataFrame
            A column of counts for each label, in any order. Non-answers need none.

        Returns
        -------
        str
            A call of `counts()` with those columns.

        Examples
        --------
        >>> import bambi_binned as bb, pandas as pd
        >>> table = pd.DataFrame({"site": ["a", "b"], "0-5": [30, 10], "5+": [20, 40]})
        >>> formula = f"{bb.Bins(['0-5', '5+']).counts(table)} ~ site"
        """
        return counts_term(table, self._matcher)

    def melt(self, table: pd.DataFrame) -> pd.DataFrame:
        """A wide table in long form.

        Parameters
        ----------
        table : pandas.DataFrame
            A column of counts for each label, in any order. Non-answers need none.

        Returns
        -------
        pandas.DataFrame
            The other columns, then `bin` and `count`, with a row for each row and label.

        Examples
        --------
        >>> import bambi_binned as bb, pandas as pd
        >>> table = pd.DataFrame({"site": ["a", "b"], "0-5": [30, 10], "5+": [20, 40]})
        >>> list(bb.Bins(["0-5", "5+"]).melt(table))
        ['site', 'bin', 'count']
        """
        return melt(table, self._matcher, self._full_order())

    def _as_of(self, release: tuple[int, int]) -> Self:
        """The scale as an earlier release read it."""
        bins = copy.copy(self)
        bins._reading = read_scale(*self._arguments, release)
        bins._matcher = Matcher(bins._reading, self._matcher.codes)
        return bins

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Bins) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return display.text_table(*self._description())

    def _repr_html_(self) -> str:
        return display.html_table(*self._description())

    def _identity(self) -> tuple[object, ...]:
        codes = frozenset(self._matcher.codes.items())
        return self.labels, self._reading.bounds, self._reading.kinds, self.unit, codes

    def _full_order(self) -> list[int]:
        return [*self.order, *np.flatnonzero(np.isnan(self.lower))]

    def _description(self) -> tuple[str, list[tuple[str, ...]], tuple[str, ...]]:
        title = f"Bins: {len(self)} labels" + (f", unit {self.unit}" if self.unit else "")
        rows = display.scale_rows(self._reading, self._full_order())
        notes = self._reading.warnings
        if not all(span.exact for span in self._reading.spans if span):
            meaning = f"A stated number k stands for {MEANINGS[self.recorded]}"
            notes = (f"{meaning} (recorded={self.recorded!r}).", *notes)
        return title, rows, notes
