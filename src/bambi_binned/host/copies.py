"""Cheap copies of a model, for refits."""

import copy
from dataclasses import replace

import bambi as bmb

from bambi_binned.host.family import family_of
from bambi_binned.likelihood.answers import Answers


def with_answers(model: bmb.Model, answers: Answers) -> bmb.Model:
    """The same predictors and priors with other answers, for our functions but not for Bambi's."""
    family = copy.copy(family_of(model))
    family.use(replace(family.response, answers=answers))
    other = copy.copy(model)
    other.family, other.backend, other.built = family, None, False
    return other
