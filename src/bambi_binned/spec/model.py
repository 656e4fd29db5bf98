"""The one description of a model."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd

from bambi_binned.latent import Latent
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import Merged, merge
from bambi_binned.spec.axis_prior import axis_term
from bambi_binned.spec.columns import read_trials, with_plain_numbers
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import without_notes
from bambi_binned.spec.priors import Potential, Prior
from bambi_binned.spec.response import Call, Response
from bambi_binned.spec.shape_terms import shape_terms
from bambi_binned.spec.transfer import transfer_design, transfer_priors

RELEASES = (0, 1), (0, 2), (0, 3)
"""Each changed a default on which the meaning of a fit's draws depends."""

type Roles = dict[str, tuple[str, str]]
"""For each column of a response: the function that takes it, and "value" or the option's name."""


class Family(ABC):
    """How a response is read, and which priors suit it.

    Attributes:
        release: The release whose defaults it follows. It is an earlier one only for a saved fit.
    """

    law: Law
    release: tuple[int, int] = RELEASES[-1]

    def as_of(self, release: tuple[int, int]) -> Self:
        """What the user's code for this family gave in an earlier release."""
        family = copy.copy(self)
        family.release = release
        return family

    def law_for(self, response: Response, design: Design) -> Law:
        """The response's law, with any parameters that exist only for terms to move them."""
        return response.law

    def shape_priors(self, response: Response) -> dict[str, Prior]:
        """The parameters that the main formula's terms also move, each with their prior."""
        return {}

    def added_terms(self, response: Response, design: Design) -> list[Term]:
        """Any other terms that the family adds to the formulas."""
        return []

    @abstractmethod
    def read(self, call: Call, fitted: Response | None = None) -> Response:
        """Check the response and turn it into answers. New rows are read as `fitted` was."""

    @abstractmethod
    def default_prior(self, term: Term, design: Design, response: Response) -> Prior:
        """The prior of a term that the user gives none."""

    @abstractmethod
    def with_latent(self, latent: str | Latent) -> "Family":
        """This family with another latent distribution."""

    @property
    @abstractmethod
    def settings(self) -> tuple[object, ...]:
        """What tells apart two families of one latent distribution and as many components."""


class Formulas(Protocol):
    """Evaluates a model's formulas on other rows. A `source` is that of a `Term` or `Design`."""

    @property
    def roles(self) -> Roles: ...

    @property
    def predictor_columns(self) -> frozenset[str]: ...

    def call(self, data: pd.DataFrame) -> Call: ...

    def predictors(self, source: str, data: pd.DataFrame) -> np.ndarray: ...

    def levels(self, source: str, data: pd.DataFrame) -> np.ndarray: ...

    def offset(self, source: str, data: pd.DataFrame) -> np.ndarray | float: ...


@dataclass(frozen=True, eq=False)
class Spec:
    """Everything that defines a posterior: the distribution, answers, predictors and priors.

    Attributes:
        frame: The rows that the model uses.
        call: The columns of its response, before the family read them.
        merged: The likelihood of the answers.
        response_name: The name of the observed variable in a fit.
        graph_edits: What the user has added to the model's PyMC graph. If there is anything, the
            Spec does not say all that the graph says, and only that graph can be sampled.
    """

    family: Family
    formulas: Formulas
    frame: pd.DataFrame
    call: Call
    response: Response
    design: Design
    merged: Merged
    response_name: str
    potentials: tuple[Potential, ...] = ()
    graph_edits: tuple[str, ...] = ()

    @property
    def law(self) -> Law:
        return self.response.law

    @property
    def answers(self) -> Answers:
        return self.response.answers

    def with_answers(self, answers: Answers) -> "Spec":
        """The same predictors and priors with other answers."""
        response = replace(self.response, answers=answers)
        return replace(self, response=response, merged=merged_answers(response, self.design))

    def with_latent(self, latent: str | Latent | Family) -> "Spec":
        """The same rows and formulas under another latent distribution, or a whole family.

        A formula for the dispersion serves the new family's. A prior of the user's carries over to
        a parameter of the same name on the same axis, and the others are the new family's defaults.
        """
        family = latent if isinstance(latent, Family) else self.family.with_latent(latent)
        spec = self.with_family(family)
        return replace(spec, design=transfer_priors(self.design, self.law, spec.design, spec.law))

    def with_family(self, family: Family) -> "Spec":
        """The same rows and formulas, with default names and this family's default priors."""
        family = copy.copy(family)  # Reading may teach it the scale.
        with without_notes():
            response = read_response(family, self.call)
        response, design = completed(family, response, self.design, self.law)
        merged = merged_answers(response, design)
        return replace(self, family=family, response=response, design=design, merged=merged)

    def response_for(self, data: pd.DataFrame | None) -> Response:
        """The answers in other rows, or the model's own. Raises `MissingResponse` if none."""
        if data is None:
            return self.response
        call = replace(self.formulas.call(data), replicates=None)
        return self.family.read(call, self.response)

    def trials_for(self, data: pd.DataFrame) -> np.ndarray:
        """The trials of other rows, which need no counts. Raises `MissingResponse` if none."""
        others = [name for name, (_, role) in self.formulas.roles.items() if role != "trials"]
        filled = data.assign(**{name: 0 for name in others if name in self.frame})
        return read_trials(self.formulas.call(filled).options["trials"])

    def design_for(self, data: pd.DataFrame | None) -> Design:
        """The design of other rows, or the model's own."""
        if data is None:
            return self.design
        data = self.checked_rows(data)
        own = self.design
        formulas = self.formulas
        terms = []
        for term in (term for term in own.terms if not term.is_added):
            x = np.broadcast_to(1.0, (len(data), 1))
            if term.kind in ("common", "group"):
                x = formulas.predictors(term.source, data)
                x = term.smooth.columns(x) if term.smooth else x
            level = formulas.levels(term.source, data) if term.kind == "group" else None
            terms.append(replace(term, x=x, level=level))
        offsets = {name: formulas.offset(source, data) for name, source in own.sources.items()}
        design = Design.of_rows(own.links, terms, offsets, data.index)
        added = [t.recode(t, design) if t.recode else t for t in own.terms if t.is_added]
        design = replace(design, terms=(*design.terms, *added), sources=own.sources)
        return design.with_fixed(own.fixed)

    def require_no_edits(self, action: str) -> None:
        """Refuse what would leave out the user's changes to the PyMC graph."""
        if self.graph_edits:
            raise ValueError(
                f"The model's PyMC graph has been changed ({', '.join(self.graph_edits)}), and "
                f"{action} cannot carry that over. Say it with priors= or potentials= in "
                "bmb.Model, or call model.build() to undo the changes."
            )

    def checked_rows(self, data: pd.DataFrame) -> pd.DataFrame:
        """Other rows, once it is clear that they have every predictor."""
        if not isinstance(data, pd.DataFrame):
            kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"
            fix = "data.to_pandas()" if hasattr(data, "to_pandas") else "pd.DataFrame(data)"
            raise ValueError(f"`data` must be a pandas DataFrame, not a {kind}. Pass {fix}.")
        if data.empty:
            raise ValueError("`data` must be a DataFrame with at least one row.")
        for name in sorted(self.formulas.predictor_columns):
            if name not in data:
                raise ValueError(f"`data` has no column {name!r}, which the model uses. Add it.")
            if missing := data[name].isna().sum():
                raise ValueError(
                    f"Column {name!r} of `data` is missing in {missing} rows. Fill or remove them."
                )
        return with_plain_numbers(data, self.formulas.predictor_columns)


def read_response(family: Family, call: Call) -> Response:
    """The answers to be fitted."""
    response = family.read(call)
    if not response.answers.answered.any():
        raise ValueError(
            f"{response.name!r} holds no answer to fit: every row is a non-answer or has "
            "a count or weight of zero. Check the column and the scale."
        )
    if "cluster" in call.options and response.answers.cluster.max() == 0:
        raise ValueError(
            f"Column {call.options['cluster'].name!r} has a single cluster, which cannot show how "
            "clusters differ. Leave out cluster= to describe this one."
        )
    return response


def completed(
    family: Family, response: Response, written: Design, old: Law
) -> tuple[Response, Design]:
    """The formulas that were `written` for the law `old`, with the family's priors and terms."""
    free = response.law.links
    response = replace(response, law=family.law_for(response, written))
    design = transfer_design(written, old, response.law)
    terms = [
        replace(term, default_prior=family.default_prior(term, design, response))
        for term in design.terms
        if term.parameter in free or term.parameter in design.sources
    ]
    priors = family.shape_priors(response)
    if priors := {name: x for name, x in priors.items() if name not in design.sources}:
        terms += shape_terms(response, design, priors)
    terms += family.added_terms(response, design)
    if family.release >= (0, 3):
        entry = design.pattern[response.answers.row]
        groupings = [term.level[entry] for term in design.terms if term.level is not None]
        response = replace(response, answers=response.answers.with_weights_within(groupings))
    if response.law.knots:
        terms.append(axis_term(response.law.knots))
    return response, replace(design, terms=tuple(terms))


def merged_answers(response: Response, design: Design) -> Merged:
    answers = replace(response.answers, weight=response.answers.fitted_weight)
    return merge(response.law, answers, design.pattern, design.patterns)
