"""What can be said of each respondent: plausible values, and membership of a component."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import draws_to_use, interval_ends, whole_number
from bambi_binned.estimates.departures import with_departures
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.groups import By, by_columns, column_of
from bambi_binned.estimates.hidden_values import draw_values
from bambi_binned.estimates.respondents import answers_in, has_unsure_bins
from bambi_binned.estimates.target import Seed
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.simulation import positions, responsibilities
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import block_length, require_room


def impute(
    spec: Spec,
    idata: xr.DataTree,
    draws: int = 20,
    *,
    by: By = None,
    data: pd.DataFrame | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """The table of `bb.impute`, which describes the arguments."""
    whole_number(draws, "draws", 1)
    rng = np.random.default_rng(random_seed)
    fitted = Fit.of(spec, idata, data, random_seed=rng)
    answers = answers_in(spec, data)
    if "moe" in spec.call.options:
        # A value is wanted for everyone whom the table counts, and not for the sample behind it.
        counts = (answers.mass * answers.weight_unit).round()
        answers = replace(answers, frequency=counts, weight=np.ones(len(answers)))
    size = int(answers.frequency.sum())
    what = f"{draws:,} values for each of {size:,} people"
    require_room(size * (int(draws) + 10), what, "Ask for fewer `draws` or rows.")
    people = answers if (answers.frequency == 1).all() else answers.one_each()
    names = [f"draw_{number}" for number in range(1, draws + 1)]
    front = _copied_columns(fitted.frame, by, people.row, names)
    numbers, draw = np.unique(
        (2 * np.arange(draws) + 1) * fitted.size // (2 * draws), return_inverse=True
    )
    drawn = with_departures(fitted, by_columns(by), numbers, has_unsure_bins(spec, people))
    # More columns than the fit has draws use each several times, with values of their own.
    rounds = np.bincount(draw).max()
    parts = [draw_values(drawn, people, int(rng.integers(2**63))) for _ in range(rounds)]
    values = (
        np.array(parts)[np.arange(draws) - np.searchsorted(draw, draw), draw]
        if rounds > 1
        else parts[0]
    )
    if spec.response.is_discrete:
        values = values.astype(np.int64)
    return _after(front, values.T, names)


def membership(
    spec: Spec,
    idata: xr.DataTree,
    *,
    by: By = None,
    data: pd.DataFrame | None = None,
    ci_prob: float | None = None,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """The table of `bb.membership`, which describes the arguments."""
    law = spec.law
    if law.components == 1:
        raise ValueError("membership needs a model with the family bb.BinnedMixture.")
    fitted = Fit.of(spec, idata, data, random_seed=random_seed)
    answers = answers_in(spec, data)
    names = [f"component_{number}" for number in range(1, law.components + 1)]
    if ci_prob is not None:
        interval_ends(ci_prob)
        names += [f"{name}_{end}" for end in ("lower", "upper") for name in names]
    front = _copied_columns(fitted.frame, by, answers.row, names)
    if len(answers) > len(fitted.frame):
        front = front.set_index(_bin_labels(fitted, answers), append=True)

    pattern = fitted.design.pattern[answers.row]
    cell, first = distinct_rows([pattern, answers.lower, answers.upper], len(answers))
    lower, upper = positions(law, answers.lower[first], answers.upper[first])
    width = len(first) * law.components
    fitted = fitted.thinned(draws_to_use(draws, width // 32))
    step = block_length(fitted.size * law.components)
    blocks = []
    for cells in np.split(np.arange(len(first)), range(step, len(first), step)):
        shares, parts = law.split(fitted.eta(pattern[first[cells]]))
        probabilities = responsibilities(law, shares, parts, lower[cells], upper[cells])
        columns = [probabilities.mean(axis=0)]
        if ci_prob is not None:
            columns.extend(np.quantile(probabilities, interval_ends(ci_prob), axis=0))
        blocks.append(np.hstack(columns))
    return _after(front, np.vstack(blocks)[cell], names)


def _bin_labels(fitted: Fit, answers: Answers) -> pd.Index:
    options = fitted.spec.response.options
    assert options is not None
    return pd.Index(options.labels, name="bin")[answers.option]


def _copied_columns(
    frame: pd.DataFrame, by: By, rows: np.ndarray, names: list[str]
) -> pd.DataFrame:
    columns = by_columns(by)
    for name in columns:
        column_of(frame, name, "by")
        if name in names:
            raise ValueError(f"`by` names {name!r}, which is a column of the result. Rename it.")
    return frame[columns].iloc[rows]


def _after(front: pd.DataFrame, values: np.ndarray, names: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(values, front.index, names, copy=False)
    for place, name in enumerate(front):
        table.insert(place, name, front[name].array)
    return table
