"""Group terms that hold each row's group as a number.

formulae codes groups as a dense matrix of rows by groups, which for 20,000 groups takes gigabytes.
So Bambi is shown a single group, and its terms are replaced before anything uses them.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
from formulae.matrices import GroupEffectsMatrix
from formulae.terms.call_resolver import LazyVariable
from formulae.terms.terms import GroupSpecificTerm
from formulae.utils import row_khatri_rao_sparse

from bambi_binned.host.calls import unboxed
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec.budgets import MOST_GROUPS


class IndexedGroupTerm(GroupSpecificTerm):
    """The term that formulae would make of `frame`, from one that it made of a single group."""

    def __init__(self, term: GroupSpecificTerm, frame: pd.DataFrame) -> None:
        super().__init__(term.expr, term.factor)
        self.kind = term.kind
        for part in self.factor.components:
            part.levels = _levels(part.name, _values(part, frame))
        labels = [[str(level) for level in part.levels] for part in self.factor.components]
        if (count := math.prod(map(len, labels))) > MOST_GROUPS:
            raise ValueError(
                f"The term {self.name!r} has {count:,} groups, counting every combination of its "
                f"columns, and the limit is {MOST_GROUPS:,}. Make one column of the combinations "
                "that occur, or use coarser groups."
            )
        self.groups = [":".join(combination) for combination in itertools.product(*labels)]
        self.index = self.index_of(frame)
        predictors = np.asarray(self.expr.data).reshape(len(frame), -1)
        self.data = row_khatri_rao_sparse(predictors, self.index, count)

    def index_of(self, data: pd.DataFrame) -> np.ndarray:
        """Each row's group. Unlike Bambi, give every unseen group a number of its own."""
        index = np.zeros(len(data), dtype=np.int64)
        is_unseen = np.zeros(len(data), dtype=bool)
        all_codes = []
        for part in self.factor.components:
            codes, distinct = pd.factorize(pd.Series(unboxed(_values(part, data))))
            position = _positions(part.levels, distinct)[codes]
            index = index * len(part.levels) + position
            is_unseen |= position < 0
            all_codes.append(codes)
        unseen = distinct_rows([codes[is_unseen] for codes in all_codes], is_unseen.sum())[0]
        index[is_unseen] = len(self.groups) + unseen
        return index

    def eval_new_data(self, data: pd.DataFrame) -> Any:
        """For `model.predict`, which takes all unseen groups as one more."""
        index = np.minimum(self.index_of(data), len(self.groups))
        predictors = np.asarray(self.expr.eval_new_data(data)).reshape(len(data), -1)
        return row_khatri_rao_sparse(predictors, index, max(len(self.groups), index.max() + 1))

    @property
    def labels(self) -> list[str]:
        columns = ["1"] if self.kind == "intercept" else self.expr.labels
        factors = [[f"{x.name}[{level}]" for level in x.levels] for x in self.factor.components]
        groups = map(":".join, itertools.product(*factors))
        return [f"{column}|{group}" for group in groups for column in columns]


def grouping_columns(terms: Iterable[Any]) -> set[str]:
    """The columns that formulae's terms use to name groups, as `g` or `C(g)`, and for no more."""
    grouping: set[str] = set()
    others: set[str] = set()
    for term in terms:
        if not isinstance(term, GroupSpecificTerm):
            others |= term.var_names
            continue
        others |= term.expr.var_names
        for part in term.factor.components:
            (grouping if _is_plain(part) else others).update(part.var_names)
    return grouping - others


def index_groups(model: bmb.Model, frame: pd.DataFrame) -> None:
    """Give the model's group terms the groups of `frame`."""
    for component in model.conditional_parameters.values():
        terms = component.group_specific_terms.values()
        for term in terms:
            term.term = IndexedGroupTerm(term.term, frame)
            term.data = term.term.data
            term.group_index = term.term.index
            # Bambi's graph would broadcast a one-column matrix, as of `x:z`, to rows by rows.
            if not term.categorical and term.predictor.shape[1:] == (1,):
                term.term.expr.data = term.predictor[:, 0]
        if terms:
            component.design.group = GroupEffectsMatrix([term.term for term in terms])
            component.design.group.evaluate(frame, component.design.env)


def _is_plain(part: Any) -> bool:
    if not hasattr(part, "call"):
        return True
    call = part.call
    takes_one_column = len(call.args) == 1 and isinstance(call.args[0], LazyVariable)
    return call.callee == "C" and takes_one_column and not call.kwargs


def _values(part: Any, data: pd.DataFrame) -> Any:
    return part.call.eval(data, part.env) if hasattr(part, "call") else data[part.name]


def _levels(name: str, values: Any) -> list[Any]:
    """In formulae's order, which saved fits rely on: as declared, or else sorted."""
    if getattr(values, "levels", None) is not None:
        return list(values.levels)
    column = pd.Series(unboxed(values))
    if getattr(column.dtype, "ordered", False):
        return column.cat.categories.tolist()
    try:
        return sorted(column.drop_duplicates().tolist())
    except TypeError:
        raise ValueError(
            f"The groups in {name!r} are a mix of numbers and text. Make them all text, with "
            "astype(str)."
        ) from None


def _positions(levels: list[Any], values: Any) -> np.ndarray:
    """Where each value stands among the levels, or -1. The number 7 and the text "7" are alike."""
    known = pd.Index(levels, dtype=object)
    position = known.get_indexer(pd.Index(values, dtype=object))
    if (position >= 0).all():
        return position
    as_text = known.map(str).get_indexer(pd.Index(values).map(str))
    return np.where(position >= 0, position, as_text)
