"""Drawing the values behind the answers."""

import numpy as np

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import linked_entries, merge
from bambi_binned.likelihood.simulation import choose, draw_between
from bambi_binned.likelihood.totals import draw_linked, linked_groups

_AT_ONCE = 50_000


def draw_values(
    fitted: Fitted, people: Answers, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A value for each entry, given its answer, under each of these draws: [draw, entry]."""
    law, pattern = fitted.spec.law, fitted.design.pattern[people.row]
    values = np.tile(people.lower, (len(draws), 1))
    free = (people.lower < people.upper) & (people.group < 0)
    is_rounded = ~np.isnan(people.rounded)
    for wanted, draw in (free & ~is_rounded, _draw_in_range), (free & is_rounded, _draw_rounded):
        entries = np.flatnonzero(wanted)
        for start in range(0, len(entries), _AT_ONCE):
            some = entries[start : start + _AT_ONCE]
            patterns, place = np.unique(pattern[some], return_inverse=True)
            own = people.take(some)
            for run in _runs(len(draws), len(some)):
                eta = fitted.eta(patterns, draws[run]).take(place, axis=1)
                values[run, some] = draw(law, eta, own, rng)
    if len(linked := linked_entries(people)):
        values[:, linked] += _steps_to_totals(fitted, people.take(linked), draws, rng)
    return values


def _runs(draws: int, width: int) -> list[slice]:
    step = max(1, _AT_ONCE // width)
    return [slice(start, start + step) for start in range(0, draws, step)]


def _draw_in_range(
    law: Law, eta: np.ndarray, people: Answers, rng: np.random.Generator
) -> np.ndarray:
    return draw_between(law, eta, people.lower, people.upper, rng)


def _draw_rounded(
    law: Law, eta: np.ndarray, people: Answers, rng: np.random.Generator
) -> np.ndarray:
    """Random rounding favours the multiple that is nearer to the count."""
    counts = people.lower[:, None] + np.arange(2 * law.base - 1)
    chance = (1 - np.abs(counts - people.rounded[:, None]) / law.base) * (
        counts <= people.upper[:, None]
    )
    logp = np.where(chance > 0, law.split(eta)[1].log_density(counts), -np.inf)
    return people.lower + choose(chance * np.exp(logp - logp.max(axis=-1, keepdims=True)), rng)


def _steps_to_totals(
    fitted: Fitted, members: Answers, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """How far each count lies above its lower bound, such that every published total is met."""
    law, design = fitted.spec.law, fitted.design
    merged = merge(law, members, design.pattern, design.patterns)
    steps = np.empty((len(draws), len(members)))
    for run in _runs(len(draws), 1 + (len(merged.table) + design.patterns) // 40):
        logp = law.evaluate(merged.start, merged.table, fitted.eta(draws=draws[run]))[0]
        steps[run] = np.hstack(
            [
                draw_linked(remainder, [logp[:, cells] for cells in candidates], rng)
                for remainder, candidates in linked_groups(merged.links)
            ]
        )
    return steps
