"""A model and its draws as plain arrays, for its own rows or for new ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bambi_binned.estimates.arguments import whole_number
from bambi_binned.estimates.interpolation import InterpolatedAxis
from bambi_binned.latent.learned_axis import LearnedAxis
from bambi_binned.sampling.graph import distribution_of
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks, require_room
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.posterior import new_added_effects, term_draws
from bambi_binned.spec.priors import Prior
from bambi_binned.survey.fits import adjusted_posterior

_BUDGET = 25_000_000
"""In evaluations of a tail, not in seconds, so that results are the same on every machine."""

_FEWEST_DRAWS = 100
_ENOUGH_DRAWS = 400
"""Below this the ends of an interval get noisy, which is worth a wait of up to 40 budgets."""

type Index = slice | np.ndarray


@dataclass(frozen=True)
class Fitted:
    """Everything that an estimate needs from a model and its fit.

    Attributes:
        frame: The rows in question: the model's own, or the new data.
        draws: Each term's draws as [draw, level, column], with the chains laid end to end.
        samples: The labels of the chains and draws.
        numbers: Each draw's place among all those of the fit, before any thinning.
        seed: A number that the fit decides, for random numbers that belong to it.
    """

    spec: Spec
    frame: pd.DataFrame
    design: Design
    draws: dict[str, np.ndarray]
    samples: dict[str, np.ndarray]
    numbers: np.ndarray
    seed: int

    @classmethod
    def of(
        cls,
        spec: Spec,
        idata: xr.DataTree,
        data: pd.DataFrame | None = None,
        *,
        random_seed: int | np.random.Generator | None = None,
    ) -> "Fitted":
        """Check that the fit is the model's. Each unseen group in `data` gets its own draws."""
        design = spec.design_for(data)
        posterior = adjusted_posterior(spec, idata)
        draws = term_draws(design, posterior)
        seed = crc32(next(iter(draws.values()))[0].tobytes())
        rng = np.random.default_rng(random_seed)
        for term in design.terms:
            if term.level is not None and (unseen := term.level.max() + 1 - term.levels) > 0:
                effects = _new_effects(term, posterior, unseen, rng)
                draws[term.name] = np.concatenate([draws[term.name], effects], axis=1)
        samples = {name: posterior[name].to_numpy() for name in ("chain", "draw")}
        numbers = np.arange(posterior.sizes["chain"] * posterior.sizes["draw"])
        frame = spec.frame if data is None else data
        return cls(spec, frame, design, draws, samples, numbers, seed)

    @property
    def size(self) -> int:
        return len(self.samples["chain"]) * len(self.samples["draw"])

    def own_rows(self) -> "Fitted":
        """The same draws, for the rows that were fitted."""
        return replace(self, frame=self.spec.frame, design=self.spec.design)

    def eta(self, patterns: Index = slice(None), draws: Index = slice(None)) -> np.ndarray:
        """eta[draw, pattern, parameter]. An array of patterns may have several axes."""
        chosen = {name: x[draws] for name, x in self.draws.items()}
        if isinstance(patterns, slice):
            return self.design.eta(chosen, patterns)
        eta = self.design.eta(chosen, np.ravel(patterns))
        return eta.reshape(len(eta), *np.shape(patterns), -1)

    def log_slopes(self, draws: Index = slice(None)) -> np.ndarray | None:
        """Those of a learned axis, as [draw, stretch]."""
        return self.design.log_slopes({name: x[draws] for name, x in self.draws.items()})

    @property
    def learned_axis(self) -> LearnedAxis | None:
        log_slopes = self.log_slopes()
        return None if log_slopes is None else self.spec.law.learned_axis(log_slopes)

    @cached_property
    def interpolated_axis(self) -> InterpolatedAxis | None:
        """The learned axis, completed between and beyond its knots."""
        if (axis := self.learned_axis) is None:
            return None
        design = self.spec.design
        typical = {name: np.median(x, axis=0)[None] for name, x in self.draws.items()}
        latent = self.spec.law.split(design.eta(typical, slice(5_000)))[1]
        sd = np.sqrt(latent.location.var() + np.mean(latent.scale**2))
        base = self.spec.law.latent.axis
        edges = base.forward(self.spec.response.edges)
        rng = np.random.default_rng(self.seed)
        limits = base.forward(np.array(self.spec.law.bounds()))
        centre = latent.location.mean()
        return InterpolatedAxis.draw(axis, edges, centre, sd, base.kind == "log", limits, rng)

    def thinned(self, most: int) -> "Fitted":
        """At most this many draws, evenly spaced in each chain, but one a chain at least."""
        if most >= self.size:
            return self
        chains = len(self.samples["chain"])
        length = len(self.samples["draw"])
        each = max(1, most // chains)
        kept = (2 * np.arange(each) + 1) * length // (2 * each)
        flat = (length * np.arange(chains)[:, None] + kept).ravel()
        return replace(
            self,
            draws={name: x[flat] for name, x in self.draws.items()},
            samples=self.samples | {"draw": self.samples["draw"][kept]},
            numbers=self.numbers[flat],
        )

    def within_budget(
        self, work: float, draws: int | None = None, share: float = 1.0, limit: float = np.inf
    ) -> "Fitted":
        """At most `draws` draws, or else a `share` of what a second allows at this work each."""
        if draws is not None:
            whole_number(draws, "draws", 1)
            return self.thinned(draws)
        affordable = _BUDGET / max(work, 1)
        most = min(max(affordable, min(_ENOUGH_DRAWS, 40 * affordable)), limit)
        return self.thinned(max(_FEWEST_DRAWS, int(share * most)))

    def chunks(self, width: int) -> list[slice]:
        """Runs of draws, short enough that `width` values for each make a working array."""
        return blocks(self.size, width)


def _new_effects(
    term: Term, posterior: xr.Dataset, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Effects for `count` new groups from the population of groups, as [draw, group, column]."""
    shape = posterior.sizes["chain"] * posterior.sizes["draw"], int(count), term.x.shape[1]
    what = f"Drawing {count:,} new groups of {term.name!r}"
    require_room(int(np.prod(shape)), what, "Pass `data` in parts.")
    if term.is_added:
        return new_added_effects(term, posterior, count, rng)
    arguments = {}
    for key, value in term.prior.args.items():
        if isinstance(value, Prior):
            name = term.hyperparameter_name(key)
            value = posterior[name].transpose("chain", "draw", ...).to_numpy()
            value = value.reshape(shape[0], 1, -1)
        arguments[key] = value
    if term.prior.name == "Normal" and arguments.keys() <= {"mu", "sigma"}:
        return rng.normal(arguments.get("mu", 0.0), arguments.get("sigma", 1.0), shape)
    distribution = distribution_of(term.prior)
    return pm.draw(distribution.dist(**arguments, size=shape), random_seed=rng)
