"""Bambi's PyMC graph, built only when somebody asks for it."""

import copy
from typing import Any

import bambi as bmb
import pymc as pm
from bambi.backend import PyMCModel

from bambi_binned.spec import Spec


class _DeferredBackend(PyMCModel):
    """Stands for the backend of a fitted model, and becomes it at the first use."""

    def __init__(self, model: bmb.Model) -> None:
        self.spec = model

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "model" in vars(self):
            raise AttributeError(name)
        twin = copy.copy(self.spec)
        twin.build()
        self.__dict__ = vars(twin.backend) | vars(self)
        return getattr(self, name)


def graph_of(model: bmb.Model) -> pm.Model | None:
    """The model's current `pm.Model`, or None if nobody has needed it yet."""
    return vars(model.backend).get("model") if model.built else None


def edited_graph(model: bmb.Model, spec: Spec) -> pm.Model | None:
    """The model's own graph, if the user has changed it."""
    graph = graph_of(model)
    if graph is None or not spec.graph_edits:
        return None
    sampled = {variable.name for variable in graph.unobserved_RVs}
    if held := [term.name for term in spec.design.terms if term.name not in sampled]:
        raise ValueError(
            f"The model's PyMC graph no longer samples {held[0]!r}, as after pm.do or pm.observe. "
            'Fix a parameter with priors={"sigma": 2} and a coefficient with offset(), and call '
            "model.build() to undo the change."
        )
    return graph


def mark_as_fitted(model: bmb.Model) -> None:
    """Leave the model as `model.fit()` would, so that `model.graph()` and the like work."""
    if not model.built:
        model.backend = _DeferredBackend(model)
        model.built = True
    model.backend.fit = True
