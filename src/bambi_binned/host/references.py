"""A factor's reference level must hold answers, or no coefficient of the factor is known.

Which levels do, as a table's "All" does not, is clear only once Bambi has coded them.
"""

import copy

import bambi as bmb
import formulae
import numpy as np
import pandas as pd
from bambi.utils import clean_formula_lhs

from bambi_binned.host.calls import parts_of


def with_answered_references(model: bmb.Model, shown: pd.DataFrame) -> pd.DataFrame | None:
    """The frame `shown` with empty levels last, or None if no reference level is empty."""
    answers = model.family.response.answers
    has_answers = np.bincount(answers.row, answers.answered, len(shown)) > 0
    terms = [x.term for own in model.conditional_parameters.values() for x in own.terms.values()]
    parts = [part for part, is_group in parts_of(terms) if not is_group]
    numbers = {name for part in parts if part.kind != "categoric" for name in part.var_names}
    reordered = {}
    for part in parts:
        levels = part.levels
        for name in set(part.var_names) & set(shown.columns) - numbers:
            answered = set(shown[name][has_answers].unique())
            if levels[0] not in answered and answered < set(levels):
                order = sorted(levels, key=lambda level: level not in answered)
                reordered[name] = pd.Categorical(shown[name], order, ordered=True)
    return shown.assign(**reordered) if reordered else None


def code_again(model: bmb.Model, shown: pd.DataFrame) -> None:
    """Give the model the terms that Bambi makes of `shown`, and keep the first for older fits."""
    first = copy.copy(model)
    first.family = copy.copy(model.family)
    model.family.as_first_coded = first
    model._components = dict(model._components)
    others = map(clean_formula_lhs, model.formula.additionals)
    formulas = [model.formula.main, *others]
    for name, formula in zip(["mu", *model.formula.additionals_lhs], formulas, strict=True):
        old = model.parameters[name]
        design = formulae.design_matrices(formula, shown, env=old.design.env)
        priors = {key: term.prior for key, term in old.terms.items() if term.kind != "offset"}
        model._components[name] = type(old)(name, design, priors, model, old.is_parent)
