"""A model and its draws as plain arrays, for its own rows or for new ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bambi_binned.estimates.arguments import whole_number
from bambi_binned.sampling.graph import distribution_of
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.posterior import posterior_of, term_draws
from bambi_binned.spec.priors import Prior

_BUDGET = 25_000_000
"""In evaluations of a tail, not in seconds, so that results are the same on every machine."""


@dataclass(frozen=True)
class Fitted:
    """Everything that an estimate needs from a model and its fit.

    Attributes:
        frame: The rows in question: the model's own, or the new data.
        draws: Each term's draws as [draw, level, column], with the chains laid end to end.
        samples: The labels of the chains and draws.
    """

    spec: Spec
    frame: pd.DataFrame
    design: Design
    draws: dict[str, np.ndarray]
    samples: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        spec: Spec,
        idata: xr.DataTree,
        data: pd.DataFrame | None = None,
        *,
        group: str = "posterior",
        random_seed: Any = None,
    ) -> "Fitted":
        """Check that the fit is the model's. Each unseen group in `data` gets its own draws."""
        design = spec.design_for(data)
        posterior = posterior_of(spec, idata, group)
        draws, rng = term_draws(design, posterior), np.random.default_rng(random_seed)
        for term in design.terms:
            if term.level is not None and (unseen := term.level.max() + 1 - term.levels) > 0:
                effects = _new_effects(term, posterior, unseen, rng)
                draws[term.name] = np.concatenate([draws[term.name], effects], axis=1)
        samples = {name: posterior[name].to_numpy() for name in ("chain", "draw")}
        return cls(spec, spec.frame if data is None else data, design, draws, samples)

    @property
    def size(self) -> int:
        return len(self.samples["chain"]) * len(self.samples["draw"])

    def eta(self, patterns: Any = slice(None), draws: Any = slice(None)) -> np.ndarray:
        """eta[draw, pattern, parameter]."""
        return self.design.eta({name: x[draws] for name, x in self.draws.items()}, patterns)

    def thinned(self, most: int) -> "Fitted":
        """At most this many draws, evenly spaced in each chain, but one a chain at least."""
        chains, length = (len(labels) for labels in self.samples.values())
        if most >= self.size:
            return self
        each = max(1, most // chains)
        kept = (2 * np.arange(each) + 1) * length // (2 * each)
        flat = (length * np.arange(chains)[:, None] + kept).ravel()
        draws = {name: x[flat] for name, x in self.draws.items()}
        return replace(
            self, draws=draws, samples=self.samples | {"draw": self.samples["draw"][kept]}
        )

    def within_budget(self, work: float, draws: int | None = None, haste: int = 1) -> "Fitted":
        """At most `draws` draws, or by default as many as a second allows at this work each."""
        if draws is None:
            affordable = _BUDGET / max(work, 1)
            # Below 400 draws the ends of an interval get noisy, which is worth a longer wait.
            most = max(affordable, min(400, 40 * affordable))
            return self.thinned(max(100, int(most / haste)))
        whole_number(draws, "draws", 1)
        return self.thinned(draws)

    def chunks(self, width: int, values: int = 200_000) -> Iterator[slice]:
        """Runs of draws, short enough that `width` values for each make a small array."""
        step = max(1, values // max(1, width))
        return (slice(start, start + step) for start in range(0, self.size, step))


def _new_effects(
    term: Term, posterior: xr.Dataset, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Effects for `count` new groups from the population of groups, as [draw, group, column]."""
    shape = posterior.sizes["chain"] * posterior.sizes["draw"], int(count), term.x.shape[1]
    what = f"Drawing {count:,} new groups of {term.name!r}"
    require_room(int(np.prod(shape)), what, "Pass `data` in parts.")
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
