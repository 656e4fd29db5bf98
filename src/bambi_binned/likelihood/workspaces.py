"""Making the arrays in which one thread evaluates a likelihood."""

import numpy as np

from bambi_binned.latent.passes import Points, Runs
from bambi_binned.latent.record import ROLES
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import Layout
from bambi_binned.likelihood.methods import QUADRATURE_NODES
from bambi_binned.likelihood.records import (
    AxisState,
    Component,
    Likelihood,
    Member,
    MixtureSums,
    Workspace,
)
from bambi_binned.likelihood.totals import room_for
from bambi_binned.native import aligned_rows


def make_workspace(
    law: Law, layout: Layout, data: Likelihood, patterns: int, weight: np.ndarray
) -> Workspace:
    """`weight` is that of each point, and then of each group."""
    size = int(np.diff(layout.starts).max(initial=0))
    parameters = len(law.links)
    stretches = law.stretches
    values = aligned_rows(parameters, size)
    scores = aligned_rows(parameters, size)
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
        d_eta=np.zeros((parameters, patterns)),
        d_log_slopes=np.zeros(stretches),
        weight=weight,
        logp=np.zeros(len(weight)),
        score_weight=weight.copy() if data.groups else weight,
        values=values,
        scores=scores,
        component=component,
        members=members,
        mixture=MixtureSums(*aligned_rows(2, size)),
        nodes=Points.of(nodes),
        node_weight=np.zeros(nodes),
        axis=AxisState(
            slope=np.zeros(stretches),
            log_slope=np.zeros(stretches),
            knot_height=np.zeros(stretches + 1),
            height=np.zeros(len(layout.bounds)),
            position=_row(size),
            d_log_slope=np.zeros(stretches),
            d_knot_height=np.zeros(stretches + 1),
            d_height=np.zeros(len(layout.bounds)),
        ),
        convolution=room_for(data.groups),
    )


def _row(size: int) -> np.ndarray:
    return aligned_rows(1, size)[0]


def _component(
    law: Law, values: list[np.ndarray], scores: list[np.ndarray], varies: np.ndarray
) -> Component:
    """From the arrays of the family's parameters, in their order."""
    size = len(values[0])
    roles = [parameter.role for parameter in law.latent.parameters]
    value = dict(zip(ROLES, aligned_rows(len(ROLES), size), strict=True))
    score = dict(zip(ROLES, aligned_rows(len(ROLES), size), strict=True))
    value.update(zip(roles, values, strict=True))
    score.update(zip(roles, scores, strict=True))
    points = Points.of(size, a=value["a"], b=value["b"])
    points.trials[:] = np.nan
    return Component(
        location=value["location"],
        log_scale=value["scale"],
        scale_varies="scale" in roles and varies[roles.index("scale")],
        inverse_scale=_row(size),
        points=points,
        runs=Runs.of(size, first=points.z, trials=points.trials),
        logp=_row(size),
        d_location=score["location"],
        d_log_scale=score["scale"],
        d_a=score["a"],
        d_b=score["b"],
        d_upper=_row(size),
    )


def _member(law: Law, number: int, values: np.ndarray, data: Likelihood) -> Member:
    names = list(law.links)
    rows = [names.index(parameter.name) for parameter in law.component_parameters[number]]
    size = values.shape[1]
    mu = _row(size)
    scores = aligned_rows(len(rows), size)
    own_values = [mu, *(values[row] for row in rows[1:])]
    return Member(
        component=_component(law, own_values, list(scores), data.varies[rows]),
        mu=mu,
        gap=_row(size),
        fraction=_row(size),
        log_share=_row(size),
        responsibility=_row(size),
        scores=scores,
        rows=np.array(rows, dtype=np.uint32),
        gap_row=names.index(f"gap{number + 1}") if number else 0,
        share_row=names.index(f"share{number + 1}") if number else 0,
    )
