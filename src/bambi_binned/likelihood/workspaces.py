"""Making the arrays in which one thread evaluates a likelihood."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bambi_binned.latent.passes import Points, Runs
from bambi_binned.latent.record import ROLES
from bambi_binned.likelihood.convolution import room_for
from bambi_binned.likelihood.patches import QUADRATURE_NODES
from bambi_binned.likelihood.records import (
    AxisState,
    Component,
    Likelihood,
    Member,
    MixtureSums,
    Workspace,
)

if TYPE_CHECKING:
    from bambi_binned.likelihood.law import Law
    from bambi_binned.likelihood.layout import Layout


def make_workspace(
    law: Law, layout: Layout, data: Likelihood, patterns: int, weight: np.ndarray
) -> Workspace:
    """`weight` is that of each point, and then of each group."""
    size = int(np.diff(layout.starts).max(initial=0))
    parameters = len(law.links)
    stretches = law.stretches
    values = _rows(parameters, size)
    scores = _rows(parameters, size)
    members: tuple[Member, ...] = ()
    if law.components > 1:
        members = tuple(_member(law, number, values, data) for number in range(law.components))
        component = members[0].component
    else:
        count = len(law.latent.parameters)
        component = _component(law, list(values[:count]), list(scores[:count]), data.varies[:count])
    nodes = max(QUADRATURE_NODES, layout.longest_run)
    return Workspace(
        eta=np.zeros((parameters, patterns)),
        log_slopes=np.zeros(stretches),
        by_eta=np.zeros((parameters, patterns)),
        by_log_slopes=np.zeros(stretches),
        weight=weight,
        logp=np.zeros(len(weight)),
        score_weight=weight.copy() if data.groups else weight,
        values=values,
        scores=scores,
        component=component,
        members=members,
        mixture=MixtureSums(*_rows(2, size)),
        nodes=Points.of(nodes),
        node_weight=np.zeros(nodes),
        axis=AxisState(
            slope=np.zeros(stretches),
            log_slope=np.zeros(stretches),
            knot_height=np.zeros(stretches + 1),
            height=np.zeros(len(layout.bounds)),
            position=np.zeros(size),
            by_log_slope=np.zeros(stretches),
            by_knot_height=np.zeros(stretches + 1),
            by_height=np.zeros(len(layout.bounds)),
        ),
        convolution=room_for(data.groups),
    )


def _rows(count: int, size: int) -> np.ndarray:
    return np.zeros((count, size))


def _component(
    law: Law, values: list[np.ndarray], scores: list[np.ndarray], varies: np.ndarray
) -> Component:
    """From the arrays of the family's parameters, in their order."""
    size = len(values[0])
    roles = [parameter.role for parameter in law.latent.parameters]
    value = dict(zip(ROLES, _rows(len(ROLES), size), strict=True))
    score = dict(zip(ROLES, _rows(len(ROLES), size), strict=True))
    value.update(zip(roles, values, strict=True))
    score.update(zip(roles, scores, strict=True))
    points = Points.of(size, a=value["a"], b=value["b"], trials=np.full(size, np.nan))
    return Component(
        location=value["location"],
        log_scale=value["scale"],
        scale_varies="scale" in roles and varies[roles.index("scale")],
        inverse_scale=np.ones(size),
        points=points,
        runs=Runs.of(size, first=points.z, trials=points.trials),
        logp=np.zeros(size),
        by_location=score["location"],
        by_log_scale=score["scale"],
        by_a=score["a"],
        by_b=score["b"],
        by_upper=np.zeros(size),
    )


def _member(law: Law, number: int, values: np.ndarray, data: Likelihood) -> Member:
    names = list(law.links)
    rows = [names.index(parameter.name) for parameter in law.component_parameters[number]]
    size = values.shape[1]
    mu = np.zeros(size)
    scores = _rows(len(rows), size)
    own_values = [mu, *(values[row] for row in rows[1:])]
    return Member(
        component=_component(law, own_values, list(scores), data.varies[rows]),
        mu=mu,
        gap=np.zeros(size),
        fraction=np.zeros(size),
        log_share=np.zeros(size),
        responsibility=np.zeros(size),
        scores=scores,
        rows=np.array(rows, dtype=np.uint32),
        gap_row=names.index(f"gap{number + 1}") if number else 0,
        share_row=names.index(f"share{number + 1}") if number else 0,
    )
