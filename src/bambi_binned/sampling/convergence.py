"""Whether chains can be trusted, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from bambi_binned.sampling.chains import ARVIZ_NAMES
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.design import ROWS

_MOST_R_HAT = 1.01
_MOST_DIVERGENT = 0.001
_MOST_CUT_SHORT = 0.01
_LEAST_EFFECTIVE_A_CHAIN = 100
_USUAL_CHAINS = 4
_USUAL_DRAWS = 1000
_MANY_VALUES = 500
_SUSPECTS = 5
_BATCHES = 10
_DRAWS_FOR_MEDIAN = 25


@dataclass(frozen=True)
class Diagnosis:
    """The worst R-hat and bulk effective sample size, and the variables that have them.

    Attributes:
        cut_short: How many trajectories stopped at the greatest depth of tree.
    """

    chains: int
    draws: int
    values: int
    divergences: int
    cut_short: int
    r_hat: float = 1.0
    r_hat_name: str = ""
    effective: float = np.inf
    effective_name: str = ""

    @property
    def diverges(self) -> bool:
        return self.divergences >= _MOST_DIVERGENT * self.chains * self.draws

    @property
    def disagrees(self) -> bool:
        return not self.r_hat <= self.most_r_hat

    @property
    def effective_share(self) -> float:
        return self.effective / (self.chains * self.draws)

    @property
    def most_r_hat(self) -> float:
        """Few or short chains, or some among thousands of values, pass 1.01 by chance."""
        many = max(1.0, np.log(self.values) / np.log(_MANY_VALUES))
        few = max(1.0, _USUAL_CHAINS / self.chains) * _USUAL_DRAWS / self.draws
        return 1 + (_MOST_R_HAT - 1) * many * np.clip(few, 1, 5)

    def problems(self, is_mixture: bool) -> list[str]:
        found = []
        if self.disagrees:
            found.append(f"The chains disagree about {self.r_hat_name} (R-hat {self.r_hat:.3f}).")
            if is_mixture and self.r_hat > 1.1:
                found.append(
                    "They sit in different modes: the answers fit more than one arrangement of the "
                    "components. Use fewer components, shared_sigma=True, or priors that say "
                    "where the components lie."
                )
        if not self.effective >= _LEAST_EFFECTIVE_A_CHAIN * self.chains:
            found.append(
                f"The draws of {self.effective_name} are worth only {self.effective:.0f} "
                "independent ones. Ask for more draws."
            )
        if self.diverges:
            found.append(
                f"{self.divergences} of {self.chains * self.draws} draws diverged, so part of the "
                "posterior may be missing. Use tighter priors, a simpler model, or "
                "target_accept=0.99."
            )
        if self.cut_short >= _MOST_CUT_SHORT * self.chains * self.draws:
            found.append(
                f"{self.cut_short} of {self.chains * self.draws} draws reached the greatest tree "
                "depth, so the chains may not have covered the posterior. Use tighter priors or "
                "a simpler model."
            )
        return found


def diagnose(
    variables: Mapping[str, np.ndarray], statistics: Mapping[str, np.ndarray]
) -> Diagnosis:
    """From each variable as [chain, draw, ...], and the sampler's statistics.

    ArviZ's rank-based figures can take longer than the sampling, so only the values whose batch
    means look worst get them.
    """
    chains, draws = statistics["diverging"].shape
    size = sum(x[0, 0].size for x in variables.values())
    cut_short = int(np.sum(statistics.get("reached_max_treedepth", 0)))
    counted = Diagnosis(chains, draws, size, int(statistics["diverging"].sum()), cut_short)
    if draws < 2 * _BATCHES:
        return replace(counted, effective=draws, effective_name="every variable")
    suspects = []
    for name, values in variables.items():
        flat = values.reshape(chains, draws, -1)
        score = _suspicion(flat)
        worst = np.argsort(-score)[:_SUSPECTS]
        suspects += [(score[i], name, flat[..., i]) for i in worst if score[i] > 1]
    if not suspects:
        return counted
    _, names, columns = zip(*sorted(suspects, key=lambda s: -s[0])[:_SUSPECTS], strict=True)
    stacked = np.stack(columns)
    with np.errstate(all="ignore"):
        effective = np.nan_to_num(array_stats.ess(stacked))
        halves = (
            stacked if chains > 1 else stacked[..., : draws // 2 * 2].reshape(len(names), 2, -1)
        )
        r_hat = np.nan_to_num(array_stats.rhat(halves), nan=np.inf)
    return replace(
        counted,
        r_hat=r_hat.max(),
        r_hat_name=names[r_hat.argmax()],
        effective=effective.min(),
        effective_name=names[effective.argmin()],
    )


@np.errstate(all="ignore")
def _suspicion(values: np.ndarray) -> np.ndarray:
    """Above 1 where a value, or its distance from the median, comes halfway to failing a check."""
    chains, draws, size = values.shape
    values = values[:, : draws // _BATCHES * _BATCHES]
    score = np.zeros(size)
    least_effective = max(_LEAST_EFFECTIVE_A_CHAIN, 0.2 * draws)
    for part in blocks(size, chains * draws):
        scores = _like_ranks(values[..., part])
        for series in (scores, np.abs(scores)):
            batches = series.reshape(chains * _BATCHES, -1, series.shape[-1])
            means = batches.mean(axis=1)
            variance = np.einsum("bdv,bdv->v", batches, batches) / series[..., 0].size
            variance -= means.mean(axis=0) ** 2
            halves = means.reshape(2 * chains, _BATCHES // 2, -1).mean(axis=1)
            r_hat_excess = halves.var(axis=0, ddof=1) / variance / 2
            effective = _BATCHES * variance / means.var(axis=0, ddof=1)
            own = np.maximum(r_hat_excess / (_MOST_R_HAT - 1), least_effective / effective)
            score[part] = np.maximum(score[part], np.nan_to_num(2 * own, nan=np.inf))
    return score


def _like_ranks(values: np.ndarray) -> np.ndarray:
    """A rising map into (-1, 1), with the median near 0. Like ranks it tames heavy tails."""
    some = values[:, :: 1 + values.shape[1] // _DRAWS_FOR_MEDIAN]
    median = np.median(some, axis=(0, 1))
    scores = np.subtract(values, median, out=np.empty(values.shape, np.float32))
    divisor = np.abs(scores)
    divisor += 2 * np.median(np.abs(some - median), axis=(0, 1)).astype(np.float32)
    return np.divide(scores, divisor, out=scores)


def convergence_problems(idata: xr.DataTree) -> list[str]:
    """What is wrong with a fit's chains, if anything."""
    variables = {
        str(name): values.transpose("chain", "draw", ...).to_numpy()
        for name, values in idata["posterior"].data_vars.items()
        if ROWS not in values.dims
    }
    statistics = {
        ARVIZ_NAMES.get(str(name), str(name)): x.to_numpy()
        for name, x in idata["sample_stats"].data_vars.items()
    }
    diagnosis = diagnose(variables, statistics)
    return diagnosis.problems(is_mixture=any(name.startswith("gap2") for name in variables))
