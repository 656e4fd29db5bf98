"""A model and its draws as plain arrays, for its own rows or for new ones."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from zlib import crc32

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy.special import ndtri_exp

from bambi_binned.estimates.bin_shapes import BinShapes
from bambi_binned.estimates.groups import Grouping, matching_rows
from bambi_binned.estimates.interpolation import InterpolatedAxis
from bambi_binned.estimates.noise import Noise
from bambi_binned.latent.learned_axis import LearnedAxis
from bambi_binned.sampling.graph import distribution_of
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks, require_room
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.posterior import new_added_effects, term_draws
from bambi_binned.spec.priors import Prior
from bambi_binned.survey.fits import adjusted_posterior

_TYPICAL_PATTERNS = 64

type Index = slice | np.ndarray | list[int]


@dataclass(frozen=True, eq=False)
class Departure:
    """What a grouping adds to the formula. See `departures`.

    Attributes:
        place: Where each group is in the arrays, or -1 if it has no departure.
        shift: What is added to eta, as [draw, place, parameter].
        ratio: What each bin's odds are multiplied by, as [draw, place, bin].
    """

    grouping: Grouping
    place: np.ndarray
    shift: np.ndarray | None = None
    ratio: np.ndarray | None = None

    @cached_property
    def level(self) -> np.ndarray:
        """Each row's place."""
        return np.append(self.place, -1)[self.grouping.level]

    def for_rows(self, frame: pd.DataFrame) -> "Departure":
        """Other rows take the departure of the group that has their labels."""
        if frame is self.grouping.frame:
            return self
        labels = self.grouping.labels
        return replace(self, grouping=Grouping(frame, labels, matching_rows(frame, labels)))

    def take(self, draws: np.ndarray) -> "Departure":
        shift, ratio = (x if x is None else x[draws] for x in (self.shift, self.ratio))
        return replace(self, shift=shift, ratio=ratio)

    def of_rows(self, rows: np.ndarray, draws: Index) -> np.ndarray:
        """The shifts or the ratios, as [draw, row, ...]."""
        values, neutral = (self.shift, 0.0) if self.ratio is None else (self.ratio, 1.0)
        assert values is not None
        level = self.level[rows]
        first = values.shape[1] * np.arange(len(values))[draws, None]
        own = values.reshape(-1, values.shape[-1]).take(first + level, axis=0)
        own[:, level < 0] = neutral
        return own


@dataclass(frozen=True)
class Fit:
    """Everything that an estimate needs from a model and its fit.

    Attributes:
        frame: The rows in question: the model's own, or the new data.
        draws: Each term's draws as [draw, level, column], with the chains laid end to end.
        samples: The labels of the chains and draws.
        numbers: Each draw's place among all those of the fit, before any thinning.
        posterior: All the fit's draws, from which new groups get theirs.
        seed: A number that the fit decides, for random numbers that belong to it.
        whole: The same with all the draws, if these are only some.
    """

    spec: Spec
    frame: pd.DataFrame
    design: Design
    draws: dict[str, np.ndarray]
    samples: dict[str, np.ndarray]
    numbers: np.ndarray
    posterior: xr.Dataset
    seed: int
    rng: np.random.Generator
    departures: tuple[Departure, ...] = ()
    whole: "Fit | None" = None

    @classmethod
    def of(
        cls,
        spec: Spec,
        idata: xr.DataTree,
        data: pd.DataFrame | None = None,
        *,
        random_seed: int | np.random.Generator | None = None,
    ) -> "Fit":
        """Check that the fit is the model's. Each unseen group in `data` gets its own draws."""
        posterior = adjusted_posterior(spec, idata)
        draws = term_draws(spec.design, posterior)
        seed = crc32(next(iter(draws.values()))[0].tobytes())
        samples = {name: posterior[name].to_numpy() for name in ("chain", "draw")}
        numbers = np.arange(posterior.sizes["chain"] * posterior.sizes["draw"])
        rng = np.random.default_rng(random_seed)
        own = cls(spec, spec.frame, spec.design, draws, samples, numbers, posterior, seed, rng)
        return own if data is None else own.for_rows(data)

    def for_rows(self, data: pd.DataFrame) -> "Fit":
        """For other rows. Call it before any thinning."""
        design = self.spec.design_for(data)
        draws = dict(self.draws)
        for term in design.terms:
            if term.level is not None and (unseen := term.level.max() + 1 - term.levels) > 0:
                effects = _new_effects(term, self.posterior, unseen, self.rng)
                draws[term.name] = np.hstack([draws[term.name][:, : term.levels], effects])
        return replace(self, frame=data, design=design, draws=draws)

    @property
    def size(self) -> int:
        return len(next(iter(self.draws.values())))

    def own_rows(self) -> "Fit":
        """The same draws for the rows that were fitted, which the user may have passed again."""
        frame = self.spec.frame
        is_same = self.frame.index.equals(frame.index) and all(
            name in self.frame
            and self.frame[name].astype(object).equals(frame[name].astype(object))
            for name in self.spec.formulas.predictor_columns
            if self.frame is not frame
        )
        if is_same and len(added := self.frame.columns.difference(frame.columns, sort=False)):
            frame = pd.concat([frame, self.frame[added]], axis=1)
        return replace(self, frame=frame, design=self.spec.design)

    def eta(self, patterns: Index = slice(None), draws: Index = slice(None)) -> np.ndarray:
        """eta[draw, pattern, parameter]. An array of patterns may have several axes."""
        chosen = {name: x[draws] for name, x in self.draws.items()}
        if isinstance(patterns, slice):
            return self.design.eta(chosen, patterns)
        eta = self.design.eta(chosen, np.ravel(patterns))
        return eta.reshape(len(eta), *np.shape(patterns), -1)

    @property
    def row_keys(self) -> list[np.ndarray]:
        """Rows that agree in these have the same distribution."""
        return [self.design.pattern, *(departure.level for departure in self.departures)]

    def eta_of_rows(self, rows: np.ndarray, draws: Index) -> np.ndarray:
        """eta[draw, row, parameter], with the departures."""
        eta = self.eta(self.design.pattern[rows], draws)
        for departure in (x for x in self.departures if x.shift is not None):
            eta += departure.of_rows(rows, draws)
        return eta

    def bin_ratios(self, rows: np.ndarray, draws: Index) -> np.ndarray | None:
        """What the departures multiply each bin's odds by, as [draw, row, bin]."""
        ratios = [x.of_rows(rows, draws) for x in self.departures if x.ratio is not None]
        return reduce(np.multiply, ratios) if ratios else None

    def central_range(self, eta: np.ndarray, log_p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions that leave about this much in each tail, as [draw, row and component]."""
        latent = self.spec.law.split(eta)[1].map(lambda x: x.reshape(len(eta), -1))
        if (axis := self.learned_axis) is None:
            return latent.quantile(log_p, False), latent.quantile(log_p, True)
        reach = -ndtri_exp(log_p) * latent.scale
        return axis.backward(latent.location - reach), axis.backward(latent.location + reach)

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
        patterns, weights = self._typical_patterns
        eta = self.spec.design.eta(self.draws, patterns)
        rows = self.spec.law.split(eta)[1].map(lambda x: x[..., 0])
        return InterpolatedAxis(self.spec.response, axis, rows, weights, self.shape_noise)

    @cached_property
    def shape_noise(self) -> np.ndarray:
        """Each draw's standard normal draws from the prior inside the bins and beyond them.

        Those of two chains are opposite, which steadies a median however the draws are thinned.
        """
        chain, draw = np.divmod(self.numbers, len((self.whole or self).samples["draw"]))
        noise = Noise.of([self.seed], chain // 2 + (draw << 20))
        shape = self.size, BinShapes.noise_size(len(self.spec.law.knots))
        return noise.standard_normal(shape) * (1 - 2 * (chain[:, None] % 2))

    @property
    def _typical_patterns(self) -> tuple[np.ndarray, np.ndarray]:
        """Some that are evenly spread over the fitted respondents, and the share of each."""
        design, answers = self.spec.design, self.spec.answers
        mass = np.bincount(design.pattern[answers.row], answers.mass, design.patterns)
        if design.patterns <= _TYPICAL_PATTERNS:
            return np.arange(design.patterns), mass / mass.sum()
        means = {name: x.mean(axis=0, keepdims=True) for name, x in self.few.draws.items()}
        order = np.argsort(design.eta(means, slice(None))[0, :, 0])
        levels = (np.arange(_TYPICAL_PATTERNS) + 0.5) / _TYPICAL_PATTERNS
        chosen = order[np.searchsorted(mass[order].cumsum(), levels * mass.sum())]
        patterns, counts = np.unique(chosen, return_counts=True)
        return patterns, counts / _TYPICAL_PATTERNS

    def evenly_spaced(self, most: int) -> np.ndarray:
        """The numbers of at most this many draws, but of one a chain at least."""
        chains, length = map(len, self.samples.values())
        each = min(max(1, most // chains), length)
        kept = (2 * np.arange(each) + 1) * length // (2 * each)
        return self.numbers[(length * np.arange(chains)[:, None] + kept).ravel()]

    def take(self, numbers: np.ndarray) -> "Fit":
        """The draws with these rising numbers, which are the same in every chain."""
        if len(numbers) == self.size:
            return self
        kept = np.searchsorted(self.numbers, numbers)
        labels = self.samples["draw"]
        return replace(
            self,
            draws={name: x[kept] for name, x in self.draws.items()},
            samples=self.samples | {"draw": labels[kept[kept < len(labels)]]},
            numbers=numbers,
            whole=self.whole or self,
            departures=tuple(departure.take(kept) for departure in self.departures),
        )

    def thinned(self, most: int) -> "Fit":
        return self.take(self.evenly_spaced(most))

    @cached_property
    def few(self) -> "Fit":
        """Enough draws to see where the rows lie. They do not depend on which are in use."""
        return (self.whole or self).thinned(8)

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
