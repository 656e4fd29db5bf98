"""The bins in which a predictive check counts answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bambi_binned.checks.respondents import Respondents
from bambi_binned.scales.display import edge_labels
from bambi_binned.spec.response import Response

MOST_BINS = 50
"""Bounds that cut the line more finely than this are rounded values, and not a scale."""

_RESPONDENTS_PER_BIN = 3
_MOST_CLASSES = 8
_CELLS_PER_CLASS = 5


@dataclass(frozen=True)
class Categories:
    """Ranges that do not overlap, from low to high. For counts both ends are included."""

    labels: tuple[str, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]

    def place(self, respondents: Respondents) -> np.ndarray:
        """The category in which each answer begins."""
        lower = np.array(self.lower)
        upper = np.array(self.upper)
        # A point mass at zero comes first, and shares its bound with the next bin.
        if lower[0] == upper[0] == 0 and lower[1] <= 0:
            place = 1 + np.searchsorted(lower[2:], respondents.lower, side="right")
            return np.where(respondents.lower == respondents.upper, 0, place)
        return np.searchsorted(lower[1:], respondents.lower, side="right")


def categories_of(
    response: Response, respondents: Respondents
) -> Iterator[tuple[Respondents, Categories | None]]:
    """Whole groups of respondents, each time with the categories that they share, if any."""
    if response.law.latent.is_count:
        yield respondents, _count_classes(response, respondents)
    elif (options := response.options) and options.disjoint:
        lower = options.lower[options.order]
        upper = options.upper[options.order]
        order = options.order[np.argsort(lower < upper, kind="stable")]
        labels = tuple(options.labels[i] for i in order)
        yield (
            respondents,
            Categories(labels, tuple(options.lower[order]), tuple(options.upper[order])),
        )
    elif shared := _scale(response, respondents):
        yield respondents, shared
    else:
        members: dict[Categories | None, list[np.ndarray]] = {}
        for own in np.split(np.arange(len(respondents)), respondents.starts()[1:]):
            members.setdefault(_scale(response, respondents.take(own)), []).append(own)
        for scale, parts in members.items():
            yield respondents.take(np.concatenate(parts)), scale


def _scale(response: Response, respondents: Respondents) -> Categories | None:
    """The scale that these bounds come from, with the stretches that nobody chose."""
    law = response.law
    wide = ~law.is_zero(respondents.lower, respondents.upper)
    lower, upper = (
        np.clip(end[wide], *law.bounds()) for end in (respondents.lower, respondents.upper)
    )
    edges = np.unique(np.concatenate([lower, upper, law.bounds()]))
    # The bounds of a few respondents can avoid each other by chance.
    if not 2 <= len(edges) - 1 <= min(MOST_BINS, respondents.total.sum() / _RESPONDENTS_PER_BIN):
        return None
    if (np.searchsorted(edges, upper) - np.searchsorted(edges, lower) != 1).any():
        return None
    labels = edge_labels(edges.tolist())
    bounds = list(pairwise(edges.tolist()))
    if law.has_zero:
        labels = ["exactly 0", *labels]
        bounds = [(0.0, 0.0), *bounds]
    if options := response.options:
        stated = dict(
            zip(zip(options.lower, options.upper, strict=True), options.labels, strict=True)
        )
        labels = [stated.get(pair, label) for pair, label in zip(bounds, labels, strict=True)]
    return Categories(tuple(labels), *zip(*bounds, strict=True))


def _count_classes(response: Response, respondents: Respondents) -> Categories | None:
    """Classes with about equally many cells, and one for each range that the publisher hides."""
    classes = int(np.clip(respondents.total.sum() // _CELLS_PER_CLASS, 2, _MOST_CLASSES))
    shares = np.arange(1, classes) / classes
    cuts = np.quantile(respondents.lower, shares, weights=respondents.total, method="inverted_cdf")
    # Where many cells share the lowest value, they are a class.
    cuts = np.where(cuts > respondents.lower.min(), cuts, respondents.upper.min() + 1)
    hidden = [(low, high) for low, high in response.hidden_ranges if low < high][:MOST_BINS]
    for low, high in hidden:
        cuts = np.append(cuts[(cuts < low) | (cuts > high)], [low, high + 1])
    cuts = np.unique(cuts[(cuts > 0) & np.isfinite(cuts)])
    if not len(cuts):
        return None
    bounds = list(zip([0.0, *cuts], [*(cuts - 1), np.inf], strict=True))
    labels = [f"hidden ({_show(*x)})" if x in hidden else _show(*x) for x in bounds]
    return Categories(tuple(labels), *zip(*bounds, strict=True))


def _show(lower: float, upper: float) -> str:
    if upper == np.inf:
        return f"{lower:,.0f}+"
    return f"{lower:,.0f}" if lower == upper else f"{lower:,.0f}-{upper:,.0f}"
