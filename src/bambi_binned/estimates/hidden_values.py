"""Drawing the values behind the answers."""

import numpy as np

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.respondents import as_seen
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import linked_entries, merge
from bambi_binned.likelihood.simulation import choose, draw_between, positions
from bambi_binned.likelihood.totals import draw_linked
from bambi_binned.spec.budgets import blocks

_VALUES_FOR_A_DRAW = 5
"""About how many working values it takes to draw one."""


def draw_values(
    fitted: Fitted, people: Answers, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A value for each entry, given its answer, under each of these draws: [draw, entry]."""
    people = as_seen(people)
    pattern = fitted.design.pattern[people.row]
    values = np.tile(people.lower, (len(draws), 1))
    is_free = (people.lower < people.upper) & (people.group < 0)
    for is_rounded in False, True:
        entries = np.flatnonzero(is_free & (np.isnan(people.rounded) != is_rounded))
        for block in blocks(len(entries), _VALUES_FOR_A_DRAW):
            some = entries[block]
            patterns, place = np.unique(pattern[some], return_inverse=True)
            own = people.take(some)
            for run in blocks(len(draws), _VALUES_FOR_A_DRAW * len(some)):
                eta = fitted.eta(patterns, draws[run]).take(place, axis=1)
                if is_rounded:
                    values[run, some] = _draw_rounded(fitted.spec.law, eta, own, rng)
                else:
                    values[run, some] = _draw_in_range(fitted, eta, draws[run], own, rng)
    if len(linked := linked_entries(people)):
        values[:, linked] += _steps_to_totals(fitted, people.take(linked), draws, rng)
    response = fitted.spec.response
    if response.whole:
        values = np.where(values == 0, 0.0, np.clip(values.round(), *response.whole_range))
    return values


def _draw_in_range(
    fitted: Fitted, eta: np.ndarray, draws: np.ndarray, people: Answers, rng: np.random.Generator
) -> np.ndarray:
    law = fitted.spec.law
    if fitted.interpolated_axis is None:
        return draw_between(law, eta, people.lower, people.upper, rng, trials=people.trials)

    axis = fitted.interpolated_axis.take(draws)
    normal = law.split(eta)[1].map(lambda x: x[..., 0])
    last = axis.heights[:, -1:]
    factor = normal.scale / axis.top_scale(normal.location, normal.scale)

    def with_top_scaled(height: np.ndarray, by: np.ndarray) -> np.ndarray:
        return np.where(height > last, last + (height - last) * by, height)

    ends = []
    for position in positions(law, people.lower, people.upper):
        distinct, place = np.unique(position, return_inverse=True)
        ends.append(with_top_scaled(axis.forward(distinct)[:, place], factor))
    height = with_top_scaled(normal.between(*ends).draw(rng), 1 / factor)
    # The way to the axis and back can round a value just past its bound.
    value = np.clip(law.latent.axis.backward(axis.backward(height)), people.lower, people.upper)
    is_unknown = np.isinf(people.lower) & np.isinf(people.upper)
    return np.where(is_unknown & (rng.random(value.shape) < law.zero_share(eta)), 0.0, value)


def _draw_rounded(
    law: Law, eta: np.ndarray, people: Answers, rng: np.random.Generator
) -> np.ndarray:
    """Random rounding favours the multiple that is nearer to the count."""
    counts = people.lower[:, None] + np.arange((people.upper - people.lower).max() + 1)
    chance = law.chance_of_printing(counts, people.rounded[:, None])
    chance = chance * (counts <= people.upper[:, None])
    logp = np.where(chance > 0, law.split(eta, people.trials)[1].log_density(counts), -np.inf)
    return people.lower + choose(chance * np.exp(logp - logp.max(axis=-1, keepdims=True)), rng)


def _steps_to_totals(
    fitted: Fitted, members: Answers, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """How far each count lies above its lower bound, such that every published total is met."""
    design = fitted.design
    merged = merge(fitted.spec.law, members, design.pattern, design.patterns)
    steps = np.empty((len(draws), len(members)))
    for run in blocks(len(draws), (len(merged.cells) + design.patterns) // 8):
        logp = merged.kernel.evaluate(fitted.eta(draws=draws[run])).logp
        steps[run] = np.hstack([draw_linked(group, logp, rng) for group in merged.groups])
    return steps
