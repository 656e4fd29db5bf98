"""The Metropolis rule for proposals that do not depend on where the chain is."""

import math

import numpy as np

from bambi_binned.sampling.chains import Statistics


def metropolis_chain(
    logp: np.ndarray,
    log_weight: np.ndarray,
    log_others: np.ndarray,
    tries: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Statistics]:
    """Which proposal the chain holds after each but the first, where it starts.

    Args:
        log_weight: The log importance weight of each proposal.
        log_others: If each was picked by weight among several `tries`, the log of the others' sum.
    """
    state = np.zeros(len(logp), dtype=int)
    chance = np.ones(len(logp))
    log_forward = np.logaddexp(log_others, log_weight)
    for i in range(1, len(logp)):
        log_reverse = np.logaddexp(log_others[i], log_weight[state[i - 1]])
        if log_forward[i] < log_reverse:
            chance[i] = math.exp(log_forward[i] - log_reverse)
        state[i] = i if rng.random() < chance[i] else state[i - 1]
    state = state[1:]
    return state, {
        "depth": np.zeros(len(state), dtype=np.int64),
        "diverging": np.zeros(len(state), dtype=bool),
        "energy": -logp[state],
        "logp": logp[state],
        "maxdepth_reached": np.zeros(len(state), dtype=bool),
        "mean_tree_accept": chance[1:],
        "n_steps": np.full(len(state), tries),
    }
