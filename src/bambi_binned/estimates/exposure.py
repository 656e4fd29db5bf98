"""What a count is out of: its trials, or the exponential of its offset."""

from contextlib import suppress

import numpy as np
import pandas as pd

from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.response import MissingResponse


def has_exposure(spec: Spec) -> bool:
    latent = spec.law.latent
    return latent.shape.has_trials or (latent.is_count and bool(spec.design.offset[:, 0].any()))


def row_exposure(spec: Spec, data: pd.DataFrame | None) -> np.ndarray:
    """That of the model's rows or of others: 1 where there is none, or no column of trials."""
    ones = np.ones(len(spec.frame if data is None else data))
    if not has_exposure(spec):
        return ones
    if spec.law.latent.shape.has_trials:
        with suppress(MissingResponse):
            return spec.answers.trials if data is None else spec.trials_for(data)
        return ones
    if data is None:
        return np.exp(spec.design.offset[spec.design.pattern, 0])
    return ones * np.exp(spec.formulas.offset(spec.design.sources["mu"], data))


def entry_exposure(spec: Spec, data: pd.DataFrame | None, answers: Answers) -> np.ndarray:
    """The same for each entry of these rows' answers, which carry their trials."""
    if spec.law.latent.shape.has_trials:
        return answers.trials
    return row_exposure(spec, data)[answers.row]
