"""How the variance of the hidden quantity divides, on the family's axis (such as the log)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, roots_hermitenorm

from bambi_binned.estimates.fit import Fit
from bambi_binned.likelihood.law import Law

_PATTERNS_FOR_RESIDUAL = 32


class Variances(NamedTuple):
    """Draws of the variance between people and, unless they are counts, among those alike.

    Attributes:
        predictors: Of what the common terms imply.
        explained: Of what all the terms imply, with these groups' own effects.
    """

    predictors: np.ndarray
    explained: np.ndarray
    residual: np.ndarray | None

    @classmethod
    def of(cls, fitted: Fit, share: np.ndarray) -> "Variances":
        """Under a named family. `share` is that of the people in each pattern."""
        design = fitted.design
        common = tuple(t for t in design.terms if t.kind != "group" or t.parameter != "mu")
        return cls(
            _of_centres(replace(fitted, design=replace(design, terms=common)), share),
            _of_centres(fitted, share),
            None if fitted.spec.law.latent.is_count else _residual(fitted, share),
        )

    def shares(self, groupings: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Those of the predictors, of each grouping and of the residual, if there are two."""
        parts = {"predictors": self.predictors} if self.predictors.max() > 1e-20 else {}
        parts |= groupings | ({} if self.residual is None else {"residual": self.residual})
        total = sum(parts.values())
        return {
            source: np.divide(part, total, out=np.ones(len(part)), where=np.isfinite(part))
            for source, part in parts.items()
            if len(parts) > 1
        }


def variance(values: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Of values[draw, pattern] between people."""
    return (values - (values @ share)[:, None]) ** 2 @ share


def _of_centres(fitted: Fit, share: np.ndarray) -> np.ndarray:
    law = fitted.spec.law
    found = np.empty(fitted.size)
    for draws in fitted.chunks(len(share)):
        eta = fitted.eta(draws=draws)
        centres = eta[..., 0]
        if law.components > 1:
            weights, components = law.split(eta)
            centres = (weights * getattr(components, law.latent.parameters[0].role)).sum(axis=-1)
        if law.latent.is_count:
            # A rate's variation is wanted, and not that of the exposure.
            centres = centres - fitted.design.offset[:, 0]
        found[draws] = variance(centres, share)
    return found


def _residual(fitted: Fit, share: np.ndarray) -> np.ndarray:
    law = fitted.spec.law
    if len(share) <= _PATTERNS_FOR_RESIDUAL:
        return _within(law, fitted.eta()) @ share
    # Patterns at even steps through the people, in the order of a rough variance.
    order = np.argsort(_within(law, fitted.thinned(1).eta().mean(axis=0), nodes=4))
    steps = (np.arange(_PATTERNS_FOR_RESIDUAL) + 0.5) / _PATTERNS_FOR_RESIDUAL
    patterns = order[np.searchsorted(share[order].cumsum(), steps)]
    return _within(law, fitted.eta(patterns)).mean(axis=1)


def _within(law: Law, eta: np.ndarray, nodes: int = 12) -> np.ndarray:
    """Of the position on the axis, by Gauss-Hermite quadrature of each component's quantiles."""
    weights, components = law.split(eta)
    z, node_weights = roots_hermitenorm(nodes)
    weights = weights[..., None] * node_weights / node_weights.sum()
    positions = components.map(lambda x: x[..., None]).quantile(log_ndtr(-np.abs(z)), z > 0)
    mean = (weights * positions).sum(axis=(-2, -1), keepdims=True)
    found = (weights * (positions - mean) ** 2).sum(axis=(-2, -1))
    if law.latent.axis.is_linear:
        found[(components.tail_index() <= 2).any(axis=-1)] = np.inf
    return found
