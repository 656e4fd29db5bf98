"""Bambi's `predict` and `compute_log_likelihood`, from the parameters that it has worked out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import TO_LINK
from bambi_binned.likelihood.merging import merge
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.design import ROWS, Design, Dims, first_rows
from bambi_binned.spec.posterior import new_added_effects, term_draws
from bambi_binned.spec.response import MissingResponse


@dataclass(frozen=True)
class Predictions:
    """The two methods of a family that Bambi calls with a fit, for the Spec of that fit."""

    spec: Spec
    include_group_specific: bool = True

    def posterior_predictive(
        self, model: bmb.Model, posterior: Any, random_seed: Any, data: pd.DataFrame | None = None
    ) -> xr.DataArray:
        spec = self.spec
        design = spec.design_for(data)
        response = spec.response
        if data is not None:
            response = response.for_rows(len(data))
            if response.is_table:
                with suppress(MissingResponse):
                    response = spec.response_for(data)
            if spec.law.latent.shape.has_trials:
                trials = spec.trials_for(data)
                response = replace(response, answers=Answers.of(0 * trials, trials, trials=trials))
        rng = np.random.default_rng(random_seed)
        chunks = (
            response.predict(rng, eta, design.pattern, log_slopes)
            for eta, log_slopes in self._parameters(model, posterior, design, rng)
        )
        columns = {f"{spec.response_name}_dim": list(response.columns)}
        return _labelled(chunks, posterior, {ROWS: np.arange(len(design.pattern))} | columns)

    def log_likelihood(
        self, model: bmb.Model, posterior: Any, data: pd.DataFrame | None = None
    ) -> xr.DataArray:
        spec = self.spec
        design = spec.design_for(data)
        response = spec.response_for(data)
        answers = response.answers
        merged = spec.merged
        if data is not None:
            merged = merge(spec.law, answers, design.pattern, design.patterns)
        # A row with no answer has a constant log likelihood, on which `az.loo` fails.
        counted = merged.unit >= 0
        rows, place = np.unique(answers.row[counted], return_inverse=True)
        shape = len(rows), len(merged.weight)
        mass = answers.frequency * answers.fitted_weight
        spread = sparse.csr_array((mass[counted], (place, merged.unit[counted])), shape)
        constant = response.constant()[rows]
        rng = np.random.default_rng(0)
        chunks = (
            (spread @ merged.pointwise(eta, log_slopes).T).T + constant
            for eta, log_slopes in self._parameters(model, posterior, design, rng)
        )
        return _labelled(chunks, posterior, {ROWS: rows})

    def _parameters(
        self, model: bmb.Model, posterior: xr.Dataset, design: Design, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """eta[draw, pattern, parameter] and any log slopes, for some draws at a time.

        Bambi has put each parameter with a formula in `posterior`, with a value for every row.
        """
        size = posterior.sizes["chain"] * posterior.sizes["draw"]
        terms = [term for term in design.terms if term.parameter not in design.sources]
        terms = [term for term in terms if self.include_group_specific or "|" not in term.source]
        design = replace(design, terms=tuple(terms))
        draws = term_draws(design, posterior)
        for term in terms:
            if term.level is not None and (unseen := term.level.max() + 1 - term.levels) > 0:
                effects = new_added_effects(term, posterior, unseen, rng)
                draws[term.name] = np.concatenate([draws[term.name], effects], axis=1)
        bambis = {}
        for name, source in design.sources.items():
            values = posterior[model.parameters[source].alias or source]
            bambis[name] = values.transpose("chain", "draw", ...).to_numpy().reshape(size, -1)
        rows = first_rows(design.pattern)
        for block in blocks(size, len(design.pattern)):
            own = {name: x[block] for name, x in (draws | bambis).items()}
            eta = design.eta(own)
            for column, (name, link) in enumerate(design.links.items()):
                if name in bambis:
                    eta[..., column] = TO_LINK[link](own[name][:, rows])
            yield eta, design.log_slopes(own)


def _labelled(parts: Iterator[np.ndarray], posterior: xr.Dataset, dims: Dims) -> xr.DataArray:
    """Blocks of [draw, row, ...] as one array by chain and draw. Unused `dims` are left out."""
    first = next(parts)
    coords = {name: posterior[name].to_numpy() for name in ("chain", "draw")}
    draws = len(coords["chain"]) * len(coords["draw"])
    values = np.empty((draws, *first.shape[1:]), first.dtype)
    for number, part in enumerate(chain([first], parts)):
        start = number * len(first)
        values[start : start + len(part)] = part
    coords |= dict(list(dims.items())[: first.ndim - 1])
    shape = [len(labels) for labels in coords.values()]
    return xr.DataArray(values.reshape(shape), coords, list(coords))
