"""The base of our families: Bambi's hooks, as thin calls into the likelihood."""

import copy
from abc import abstractmethod
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy import sparse

from bambi_binned.host.predictions import fixed_parameters, labelled, parameter_blocks
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import merge
from bambi_binned.spec import Spec
from bambi_binned.spec.design import ROWS
from bambi_binned.spec.fingerprint import check_fingerprint
from bambi_binned.spec.model import Family, Roles
from bambi_binned.spec.response import Call, MissingResponse, Response
from bambi_binned.spec.variables import add_response

BUILT_NAMES = "bambi_binned_names"
"""The attribute of a PyMC model that lists the variables which Bambi made."""


class HiddenFamily(bmb.Family, Family):
    """A family for a quantity that is seen only through bounds.

    Each model works on a copy of its own, which alone has the attributes below.

    Attributes:
        frame: The rows that the model uses.
        users_data: All the rows, held only while Bambi builds its designs.
        roles: What each column of the response is there for, as `column_roles` gives it.
        spec: The model with its default names and priors; `read_spec` gives today's.
        default_priors_given: The priors that we gave Bambi, by the `source` of their term.
    """

    likelihood: bmb.Likelihood
    frame: pd.DataFrame
    users_data: pd.DataFrame
    roles: Roles
    spec: Spec
    default_priors_given: dict[str, bmb.Prior]

    def __init__(self, name: str, law: Law) -> None:
        self.law = law
        likelihood = bmb.Likelihood(name, params=list(law.links), parent="mu")
        super().__init__(name, likelihood, dict(law.links))

    def suit_formula(self, options: Collection[str], is_saturated: bool) -> None:
        """Choose what the user left open, from the response's options and the predictors."""

    @abstractmethod
    def explain_missing(self, column: str, rows: pd.Index, dropna: bool) -> str | None:
        """Why these missing values in a column of the response are an error, if they are."""

    def check_left_out(self, call: Call, rows: int) -> None:
        """Raise if the response cannot do without the rows that `dropna=True` leaves out."""

    def may_be_missing(self, column: str) -> bool:
        """Whether NaN has a meaning in this column of the response, such as an unknown total."""
        return self.roles.get(column, ("", "value"))[1] == "total"

    @abstractmethod
    def review(self, spec: Spec) -> None:
        """Tell the user what they should know about the data, once the model is set up."""

    @property
    def auxiliary_parameters(self) -> list[str]:
        # Bambi's is a set, whose order would make seeded fits differ between processes.
        return [name for name in self.law.links if name != "mu"]

    @property
    def response(self) -> Response:
        return self.spec.response

    def bind(self, spec: Spec) -> None:
        """Take the model's answers for the likelihood."""
        self.spec = spec
        self.likelihood = copy.copy(self.likelihood)
        self.likelihood.dist = self._add_variable

    def _add_variable(self, name: str, observed: Any, dims: Any, **parameters: Any) -> Any:
        variable = add_response(self.spec, name, parameters)
        # Bambi adds the response last, so whatever else turns up later is the user's.
        graph = pm.modelcontext(None)
        setattr(graph, BUILT_NAMES, frozenset(graph.named_vars))
        return variable

    def get_data(self, term: Any) -> np.ndarray:
        # Bambi only counts the rows of this: the variable brings its own value.
        return np.broadcast_to(0.0, len(self.frame))

    def posterior_predictive(
        self, model: bmb.Model, posterior: Any, random_seed: Any, data: Any = None
    ) -> xr.DataArray:
        response = self.response
        pattern = self.spec.design.pattern
        if data is not None:
            pattern = np.arange(len(data))
            response = self.response.for_rows(len(data))
            if response.is_table:
                with suppress(MissingResponse):
                    response = self.spec.response_for(data)
            if self.law.latent.shape.has_trials:
                trials = self.spec.trials_for(data)
                response = replace(response, answers=Answers.of(0 * trials, trials, trials=trials))
        rng = np.random.default_rng(random_seed)
        chunks = (
            response.predict(rng, eta, pattern, log_slopes)
            for eta, log_slopes in parameter_blocks(model, posterior, pattern)
        )
        name = model.response_term.alias or model.response_term.name
        coords = {ROWS: np.arange(len(pattern)), f"{name}_dim": list(response.columns)}
        return labelled(chunks, posterior, coords)

    def log_likelihood(self, model: bmb.Model, posterior: Any, data: Any = None) -> xr.DataArray:
        design = self.spec.design.with_fixed(fixed_parameters(model))
        check_fingerprint(replace(self.spec, design=design), posterior.attrs)
        response = self.response
        pattern = design.pattern
        merged = self.spec.merged
        if data is not None:
            response = self.spec.response_for(data)
            pattern = np.arange(len(data))
            merged = merge(self.law, response.answers, pattern, len(data))
        # A row with no answer has a constant log likelihood, on which `az.loo` fails.
        answers = response.answers
        counted = merged.unit >= 0
        rows, place = np.unique(answers.row[counted], return_inverse=True)
        shape = len(rows), len(merged.weight)
        spread = sparse.csr_array((answers.mass[counted], (place, merged.unit[counted])), shape)
        constant = response.constant()[rows]
        chunks = (
            (spread @ merged.pointwise(eta, log_slopes).T).T + constant
            for eta, log_slopes in parameter_blocks(model, posterior, pattern)
        )
        return labelled(chunks, posterior, {ROWS: rows})


def family_of(model: Any) -> HiddenFamily:
    if not isinstance(getattr(model, "family", None), HiddenFamily):
        raise TypeError(
            "Expected a bambi.Model whose family is bb.Binned, bb.BinnedMixture or bb.Suppressed, "
            f"but got {getattr(getattr(model, 'family', None), 'name', type(model).__name__)!r}."
        )
    return model.family
