"""Made-up fits with known parameters, and statistics worked out the slow way with SciPy."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.optimize import brentq
from scipy.special import xlogy

from bambi_binned.host.reading import read_spec

STATS = ("median", "mean", "sd", "gini", "theil")


def fit_at(model, draws=2, noise=0.0, **values):
    """Two chains in which each variable sits at its value, with this much relative noise."""
    rng, shapes = (
        np.random.default_rng(0),
        {term.name: term.dims for term in read_spec(model).design.terms},
    )
    variables = {}
    for name, value in values.items():
        dims = shapes.get(name, {})
        shape = 2, draws, *map(len, dims.values())
        variables[name] = ("chain", "draw", *dims), value * (1 + noise * rng.normal(size=shape))
    posterior = xr.Dataset(variables, {"chain": [0, 1], "draw": np.arange(draws)})
    return xr.DataTree.from_dict({"posterior": posterior})


def column(table, name="estimate"):
    return dict(zip(table.statistic, table[name], strict=True))


@dataclass
class Mixture:
    """`parts` are (multiple of the density, distribution, lower, upper); `points` (mass, value)."""

    parts: list
    points: tuple = ()

    def cdf(self, x):
        total = sum(mass * (value <= x) for mass, value in self.points)
        for factor, one, lower, upper in self.parts:
            total = total + factor * (one.cdf(np.clip(x, lower, upper)) - one.cdf(lower))
        return total

    def quantile(self, p):
        return brentq(lambda x: self.cdf(x) - p, -1e9, 1e9, xtol=1e-13, maxiter=500)

    def nodes(self, edges):
        """Gauss-Legendre on thousands of panels, none of which spans a kink."""
        steps = np.geomspace(1e-14, 1e18, 1500)
        cuts = [*steps, *-steps, *edges, *(value for _, value in self.points)]
        for _, one, *ends in self.parts:
            top = one.support()[1]
            cuts += [*ends, *one.ppf(np.linspace(0.001, 0.999, 60)), *(top - steps[steps < top])]
        cuts = np.unique(np.clip(cuts, -1e18, 1e18))
        nodes, weights = np.polynomial.legendre.leggauss(5)
        half = np.diff(cuts)[:, None] / 2
        x, dx = (cuts[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()
        mass = np.zeros(len(x))
        for factor, one, lower, upper in self.parts:
            inside = (x > max(lower, one.support()[0])) & (x < min(upper, one.support()[1]))
            with np.errstate(all="ignore"):
                mass[inside] += factor * np.nan_to_num(one.pdf(x[inside])) * dx[inside]
        rank = [*self.cdf(x), *(self.cdf(value) - m / 2 for m, value in self.points)]
        x, mass = (
            np.append(x, [v for _, v in self.points]),
            np.append(mass, [m for m, _ in self.points]),
        )
        return x, mass, np.array(rank)

    def statistics(self, edge, first=-np.inf):
        """The statistics, and the share of each moment that comes from outside the edges."""
        x, mass, rank = self.nodes([first, edge])
        mean, beyond = mass @ x, (x > edge) | (x < first) & (x != 0)
        order = np.argsort(x)
        stated = (mass * ~beyond)[order]
        stated_pairs = stated @ (x[order] * (2 * stated.cumsum() - stated - stated.sum()))
        ratio, spread = np.maximum(x, 0) / mean, mass * (x - mean) ** 2
        entropy, pairs = mass * (xlogy(ratio, ratio) - ratio + 1), mass @ (x * (2 * rank - 1))
        values = {
            "median": self.quantile(0.5),
            "mean": mean,
            "sd": np.sqrt(spread.sum()),
            "gini": pairs / mean,
            "theil": entropy.sum() if self.cdf(-1e-300) <= 1e-4 else np.nan,
        }
        shares = {
            "median": float(values["median"] > edge or 0 != values["median"] < first),
            "mean": mass @ (np.abs(x) * beyond) / (mass @ np.abs(x)),
            "sd": spread @ beyond / spread.sum(),
            "gini": 1 - stated_pairs / pairs,
            "theil": entropy @ beyond / entropy.sum(),
        }
        return values, shares


def given(weight, components, lower=-np.inf, upper=np.inf):
    """The parts for a mixture of (share, distribution), given that it lies between the bounds."""
    mass = sum(share * (one.cdf(upper) - one.cdf(lower)) for share, one in components)
    return [(weight * share / mass, one, lower, upper) for share, one in components]
