"""The model of a hidden predictor: the user's formula, with the outcome in that column's place."""

from dataclasses import dataclass, field
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
from scipy.special import ndtri

from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.imputed import terms_of, values_of
from bambi_binned.host.reading import read_spec

_SAMPLING_DESIGN = ("weight", "cluster", "strata")


@dataclass
class Predictors:
    """The right side of a formula, and its columns under names that need no quoting.

    Attributes:
        spread: The columns that change the hidden one's slope, and so how much the outcome
            tells of it.
        design: The columns of the sampling design, by their keyword.
        is_untransformed: Whether the user's formula takes the hidden column as it is.
    """

    columns: dict[str, Any] = field(default_factory=dict)
    terms: list[str] = field(default_factory=list)
    spread: list[str] = field(default_factory=list)
    design: dict[str, Any] = field(default_factory=dict)
    is_untransformed: bool = False
    _names: dict[str, str] = field(default_factory=dict)

    def column(self, key: str, values: Any) -> str:
        name = self._names.setdefault(key, f"predictor_{len(self._names)}")
        self.columns[name] = values
        return name

    def add(self, factors: list[list[str]], group: str | None = None) -> None:
        """The product of sums of columns, with every lower term."""
        product = "*".join(f"({' + '.join(names)})" for names in factors if names) or "1"
        self.terms.append(f"({product}|{group})" if group else product)


def predictors_of(model: bmb.Model, data: pd.DataFrame, hidden: str) -> Predictors:
    """What `model` knows of the column `hidden`, on the rows `data`.

    Whatever is left out here would be unrelated to the imputed values within each bin, which pulls
    its coefficient towards zero. So an interaction with the column becomes one with the outcome.
    """
    found = Predictors(design=_sampling_design(model))
    outcome = [
        found.column(f"outcome {number}", values)
        for number, values in enumerate(_outcome(model))
        if len(pd.unique(values)) > 1
    ]
    found.add([outcome])
    for parts, groups in terms_of(model):
        factors = []
        for part in parts:
            found.is_untransformed |= part.name == hidden
            if hidden in part.var_names or part.name.startswith("hsgp("):
                inside = sorted(set(part.var_names).intersection(data) - {hidden})
                found.add([[found.column(f"column {x}", _plain(data[x])) for x in inside]])
            else:
                factors.append(_columns(found, part, data))
        if any(hidden in part.var_names for part in parts):
            found.spread += [name for names in factors for name in names]
            factors.append(outcome)
        group = None if groups is None else found.column(f"group {groups.name}", groups.to_numpy())
        found.add(factors, group)
    return found


def _columns(found: Predictors, part: Any, data: pd.DataFrame) -> list[str]:
    values = values_of(part, data)
    if part.kind == "categoric":
        return [found.column(part.name, _categories(values))]
    varying = [x for x in values.T if np.ptp(x) > 0]
    return [found.column(f"{part.name} {number}", x) for number, x in enumerate(varying)]


def _plain(column: pd.Series) -> Any:
    if pd.api.types.is_numeric_dtype(column):
        return _scores(column.to_numpy(float))
    return _categories(pd.factorize(column)[0])


def _categories(values: np.ndarray) -> pd.Categorical:
    """Ordered, so that a level stays in the model even if none of its rows has an answer."""
    return pd.Categorical(np.unique(values, axis=0, return_inverse=True)[1].ravel(), ordered=True)


def _outcome(model: bmb.Model) -> list[Any]:
    """Columns that say what each row's outcome was."""
    if isinstance(model.family, HiddenFamily):
        return _binned_outcome(model)
    response = model.response_term
    values = np.asarray(response.data, dtype=float).reshape(response.shape[0], -1)
    if model.family.name == "categorical":
        return [_categories(values)]
    if model.family.name in ("binomial", "beta_binomial", "zero_inflated_binomial"):
        return _score_and_value(values[:, 0] / np.maximum(values[:, 1], 1))
    if model.family.name in ("multinomial", "dirichlet_multinomial"):
        values = values[:, 1:] / np.maximum(values.sum(axis=1, keepdims=True), 1)
    if model.family.name == "vonmises":
        return [np.sin(values[:, 0]), np.cos(values[:, 0])]
    return [x for column in values.T for x in _score_and_value(column)]


def _score_and_value(values: np.ndarray) -> list[np.ndarray]:
    """With both, the answers decide how far a far outcome puts its row into the tail."""
    values = np.where(np.isfinite(values), values, 0.0)  # The open end of a truncation.
    if len(np.unique(values)) <= 2:
        return [_scores(values)]
    return [_scores(values), (values - values.mean()) / values.std()]


def _binned_outcome(model: bmb.Model) -> list[Any]:
    spec = read_spec(model)
    answers = spec.answers
    if len(answers) != len(spec.frame) or (answers.frequency > 1).any():
        raise ValueError(
            f"A row of {spec.response_name} counts several people, but each has a hidden value of "
            'their own. Give one row for each, as table.loc[table.index.repeat(table["n"])] does.'
        )
    known = answers.answered
    middle = (answers.lower[known] + answers.upper[known]) / 2
    trials = np.broadcast_to(answers.trials, len(answers))[known]
    scores = np.zeros(len(answers))
    scores[known] = _scores(middle / np.where(np.isfinite(trials) & (trials > 0), trials, 1))
    return [scores, 1.0 * ~known]


def _sampling_design(model: bmb.Model) -> dict[str, Any]:
    options = read_spec(model).call.options if isinstance(model.family, HiddenFamily) else {}
    return {name: options[name].to_numpy() for name in _SAMPLING_DESIGN if name in options}


def _scores(values: np.ndarray) -> np.ndarray:
    """Normal scores, averaged over ties."""
    scores = ndtri((np.arange(len(values)) + 0.5) / len(values))
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.add.reduceat(scores, np.cumsum(ties) - ties) / ties)[place]
