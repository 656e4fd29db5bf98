"""Bambi's PyMC graph, built only when somebody asks for it."""

import copy
from typing import Any

import bambi as bmb
from bambi.backend import PyMCModel


class _DeferredBackend(PyMCModel):
    """Stands for the backend of a fitted model, and becomes it at the first use."""

    def __init__(self, model: bmb.Model) -> None:
        self.spec = model

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "model" in vars(self):
            raise AttributeError(name)
        twin = copy.copy(self.spec)
        twin.build()
        vars(self).update(vars(twin.backend) | vars(self))
        return getattr(self, name)


def graph_of(model: bmb.Model) -> Any:
    """The model's current `pm.Model`, or None if nobody has needed it yet."""
    return vars(model.backend).get("model") if model.built else None


def mark_as_fitted(model: bmb.Model) -> None:
    """Leave the model as `model.fit()` would, so that `model.graph()` and the like work."""
    if not model.built:
        model.backend = _DeferredBackend(model)
        model.built = True
    model.backend.fit = True
