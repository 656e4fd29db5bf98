"""The base of our families, as Bambi sees them."""

import copy
from abc import abstractmethod
from collections.abc import Collection
from functools import partial
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm

from bambi_binned.latent.record import Link
from bambi_binned.likelihood.law import Law
from bambi_binned.spec import Spec
from bambi_binned.spec.model import Family, Roles
from bambi_binned.spec.response import Call, Response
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
        earlier_specs: The same under the defaults of earlier releases, as far as fits needed them.
        as_first_coded: The model before an empty reference level was replaced, if one was.
        default_priors_given: The priors that we gave Bambi, by the `source` of their term.
    """

    likelihood: bmb.Likelihood
    frame: pd.DataFrame
    users_data: pd.DataFrame
    roles: Roles
    spec: Spec
    earlier_specs: dict[tuple[int, int], Spec]
    as_first_coded: bmb.Model | None = None
    default_priors_given: dict[str, bmb.Prior]

    def __init__(self, name: str, law: Law) -> None:
        self.name = name
        self.law = law
        self.declare_parameters(())

    def declare_parameters(self, with_formula: Collection[str]) -> None:
        """Tell Bambi of the law's parameters, and of the optional ones that have a formula."""
        optional = {name: x for name, x in self.optional_links.items() if name in with_formula}
        links = self.law.links | optional
        likelihood = bmb.Likelihood(self.name, params=list(links), parent="mu")
        super().__init__(self.name, likelihood, {**links})

    @property
    def optional_links(self) -> dict[str, Link]:
        """Those of the parameters that `law_for` can add."""
        return {}

    def suit_formula(self, options: Collection[str], is_saturated: bool) -> None:
        """Choose what the user left open, from the response's options and the predictors."""

    @abstractmethod
    def explain_missing(self, column: str, rows: pd.Index, dropna: bool) -> str | None:
        """Why these missing values in a column of the response are an error, if they are."""

    def check_left_out(self, call: Call, rows: int) -> None:
        """Raise if the response cannot do without the rows that `dropna=True` leaves out."""

    def role_of(self, column: str) -> tuple[str, str]:
        """As in `roles`. A response that is a bare column has no function."""
        return self.roles.get(column, ("", "value"))

    def may_be_missing(self, column: str) -> bool:
        """Whether NaN has a meaning in this column of the response, such as an unknown total."""
        return self.role_of(column)[1] == "total"

    @abstractmethod
    def review(self, spec: Spec) -> None:
        """Tell the user what they should know about the data, once the model is set up."""

    @property
    def auxiliary_parameters(self) -> list[str]:
        # Bambi's is a set, whose order would make seeded fits differ between processes.
        return [name for name in self.likelihood.params if name != "mu"]

    @property
    def response(self) -> Response:
        return self.spec.response

    def spec_of(self, release: tuple[int, int]) -> Spec:
        if release == self.release:
            return self.spec
        if release not in self.earlier_specs:
            self.earlier_specs[release] = self.spec.with_family(self.spec.family.as_of(release))
        return self.earlier_specs[release]

    def build_from(self, spec: Spec) -> None:
        """Take the likelihood of the next PyMC graph from this Spec."""
        self.likelihood = copy.copy(self.likelihood)
        self.likelihood.dist = partial(_add_variable, spec)

    def get_data(self, term: Any) -> np.ndarray:
        # Bambi only counts the rows of this: the variable brings its own value.
        return np.broadcast_to(0.0, len(self.frame))


def _add_variable(spec: Spec, name: str, observed: Any, dims: Any, **parameters: Any) -> Any:
    variable = add_response(spec, name, parameters)
    # Bambi adds the response last, so whatever else turns up later is the user's.
    graph = pm.modelcontext(None)
    setattr(graph, BUILT_NAMES, frozenset(graph.named_vars))
    return variable


def family_of(model: Any) -> HiddenFamily:
    if not isinstance(getattr(model, "family", None), HiddenFamily):
        raise TypeError(
            "Expected a bambi.Model whose family is bb.Binned, bb.BinnedMixture or bb.Suppressed, "
            f"but got {getattr(getattr(model, 'family', None), 'name', type(model).__name__)!r}."
        )
    return model.family
