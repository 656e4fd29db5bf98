"""Drawing the values behind the answers."""

from typing import Any

import numpy as np

from bambi_binned.estimates import segments
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.grid import Grid
from bambi_binned.estimates.noise import Noise
from bambi_binned.estimates.respondents import as_seen
from bambi_binned.estimates.tabulation import Tabulation
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import linked_entries, merge
from bambi_binned.likelihood.simulation import choose, draw_between
from bambi_binned.likelihood.totals import draw_linked
from bambi_binned.spec.budgets import blocks

_VALUES_FOR_A_DRAW = 5
"""About how many working values it takes to draw one."""


def draw_values(fitted: Fit, people: Answers, seed: int) -> np.ndarray:
    """A value for each entry, given its answer, as [draw, entry]."""
    response = fitted.spec.response
    law = response.law
    people = as_seen(people)
    values = np.tile(people.lower, (fitted.size, 1))
    is_free = (people.lower < people.upper) & (people.group < 0)
    tabulation = None
    if law.knots and is_free.any():
        tabulation = Tabulation(fitted, Grid.through(response).refined(fitted, people.row[is_free]))
    for is_rounded in False, True:
        entries = np.flatnonzero(is_free & (np.isnan(people.rounded) != is_rounded))
        for block in blocks(len(entries), _VALUES_FOR_A_DRAW):
            some = entries[block]
            own = people.take(some)
            row, first = distinct_rows([x[own.row] for x in fitted.row_keys], len(own))
            rows = own.row[first]
            width = len(rows) * tabulation.grid.columns if tabulation else 0
            for run in blocks(fitted.size, _VALUES_FOR_A_DRAW * len(some) + width):
                noise: Any = Noise.of([seed, some[0]], fitted.numbers[run])
                eta = fitted.eta_of_rows(rows, run)
                if tabulation:
                    probability = tabulation.probabilities(rows, eta, run)
                    found = _draw_on_grid(tabulation.grid, probability, row, own, noise)
                elif is_rounded:
                    found = _draw_rounded(law, eta[:, row], own, noise)
                else:
                    found = draw_between(
                        law, eta[:, row], own.lower, own.upper, noise, trials=own.trials
                    )
                values[run, some] = found
    if len(linked := linked_entries(people)):
        values[:, linked] += _steps_to_totals(fitted, people.take(linked), seed)
    if response.whole:
        values = np.where(values == 0, 0.0, np.clip(values.round(), *response.whole_range))
    return values


def _draw_on_grid(
    grid: Grid, probability: np.ndarray, row: np.ndarray, people: Answers, noise: Noise
) -> np.ndarray:
    """From the masses that every estimate reads, evenly inside a segment."""
    first, last = grid.columns_within(people.lower, people.upper)
    below, above = (grid.place_of(x) for x in (people.lower, people.upper))
    job = segments.Choice(
        segments.Answered(probability, row, first, last),
        first_part=np.where(first < len(grid.points), 0.0, below - first).clip(0, 1),
        last_part=(last - above).clip(0, 1),
        place=noise.random((len(probability), len(row))),
        room=np.empty(grid.columns),
    )
    segments.choose_places(job)
    return grid.value_at(job.place).clip(people.lower, people.upper)


def _draw_rounded(law: Law, eta: np.ndarray, people: Answers, noise: Any) -> np.ndarray:
    """Random rounding favours the multiple that is nearer to the count."""
    counts = people.lower[:, None] + np.arange((people.upper - people.lower).max() + 1)
    chance = law.chance_of_printing(counts, people.rounded[:, None])
    chance = chance * (counts <= people.upper[:, None])
    logp = np.where(chance > 0, law.split(eta, people.trials)[1].log_density(counts), -np.inf)
    return people.lower + choose(chance * np.exp(logp - logp.max(axis=-1, keepdims=True)), noise)


def _steps_to_totals(fitted: Fit, members: Answers, seed: int) -> np.ndarray:
    """How far each count lies above its lower bound, such that every published total is met."""
    pattern, rows = distinct_rows(fitted.row_keys, len(fitted.frame))
    merged = merge(fitted.spec.law, members, pattern, len(rows))
    steps = np.empty((fitted.size, len(members)))
    for run in blocks(fitted.size, (len(merged.cells) + len(rows)) // 8):
        noise: Any = Noise.of([seed, len(fitted.frame), 1], fitted.numbers[run])
        logp = merged.kernel.evaluate(fitted.eta_of_rows(rows, run)).logp
        steps[run] = np.hstack([draw_linked(group, logp, noise) for group in merged.groups])
    return steps
