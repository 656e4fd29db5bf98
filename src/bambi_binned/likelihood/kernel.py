"""The compiled likelihood of some cells, ready to be called from Python or from compiled code."""

import math
from collections.abc import Sequence
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from bambi_binned.latent.learned_axis import stretch_of
from bambi_binned.latent.passes import Points, Runs
from bambi_binned.latent.record import ROLES
from bambi_binned.likelihood import axis_slopes, sweep
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import RECURRENCE, TAILS, Cells, Layout, lay_out
from bambi_binned.likelihood.methods import QUADRATURE_NODES, sum_densities
from bambi_binned.likelihood.mixing import mix
from bambi_binned.likelihood.records import (
    AxisState,
    Component,
    Group,
    Knots,
    Likelihood,
    Member,
    MixtureSums,
    Workspace,
)
from bambi_binned.likelihood.totals import add_totals, room_for
from bambi_binned.native import Entry, aligned_rows


class Evaluation(NamedTuple):
    """Each unit's log probability, and the gradients of their weighted sum if they were wanted."""

    logp: np.ndarray
    d_eta: np.ndarray
    d_log_slopes: np.ndarray


class Kernel:
    """Its *units* are the cells, and after them the groups that totals tie together.

    Attributes:
        data: What compiled code is handed, along with one of its workspaces.
        place: Where each unit is in a workspace's `weight` and `logp`.
    """

    def __init__(
        self,
        law: Law,
        cells: Cells,
        patterns: int,
        groups: Sequence[Group] = (),
        weight: np.ndarray | float = 0.0,
        varies: Sequence[bool] | np.ndarray | None = None,
    ) -> None:
        if law.latent.shape.has_trials and np.isnan(cells.trials).any():
            raise ValueError(f"The {law.latent.name} family needs the number of trials.")
        if cells.pattern.max(initial=-1) >= patterns:
            raise ValueError(f"The cells have more than {patterns} patterns.")
        self.law = law
        self.patterns = patterns
        self._weight = weight
        self._layout = lay_out(law, cells)
        self.place = np.append(self._layout.point, self._layout.size + np.arange(len(groups)))
        flags = np.broadcast_to(True if varies is None else varies, len(law.links)).astype(bool)
        self.data = self._likelihood(groups, flags)
        self._spare: SimpleQueue[Workspace] = SimpleQueue()

    def _likelihood(self, groups: Sequence[Group], varies: np.ndarray) -> Likelihood:
        law = self.law
        layout = self._layout
        passes = law.latent.shape.passes
        varying = [name for name, flag in zip(law.links, varies, strict=True) if flag]
        knots = np.array(law.knots, dtype=float)
        is_learned = bool(law.knots)
        return Likelihood(
            evaluate=sweep.evaluate,
            sweep=sweep.sweep,
            blocks=layout.blocks(),
            varies=varies,
            tails=_if(TAILS in layout.methods, passes.tails),
            densities=passes.densities,
            extend_runs=_if(RECURRENCE in layout.methods, passes.extend_runs),
            sum_densities=sum_densities,
            is_count=law.latent.is_count,
            has_shape_parameters=any(own.role in ("a", "b") for own in law.latent.parameters),
            chances=layout.chances,
            is_weighted=bool((layout.chances != 1).any()),
            mix=_if(law.components > 1, mix),
            gaps_vary=any(name.startswith("gap") for name in varying),
            shares_vary=any(name.startswith("share") for name in varying),
            add_point_mass=_if(law.has_zero, sweep.add_point_mass),
            zero_row=len(law.links) - 1 if law.has_zero else -1,
            knots=Knots(
                knots,
                layout.bounds,
                stretch_of(knots, layout.bounds).astype(np.uint32),
                *law.anchors,
            ),
            is_learned=is_learned,
            place_axis=_if(is_learned, axis_slopes.place_axis),
            add_axis_scores=_if(is_learned, axis_slopes.add_axis_scores),
            axis_gradient=_if(is_learned, axis_slopes.axis_gradient),
            groups=tuple(
                replace(each, candidates=layout.point[each.candidates]) for each in groups
            ),
            add_totals=_if(bool(groups), add_totals),
            workspace=self._workspace,
        )

    def _workspace(self) -> Workspace:
        weights = np.zeros(self._layout.size + len(self.data.groups))
        weights[self.place] = self._weight
        return _make_workspace(self.law, self._layout, self.data, self.patterns, weights)

    def evaluate(
        self,
        eta: np.ndarray,
        log_slopes: np.ndarray | None = None,
        weight: np.ndarray | float | None = None,
    ) -> Evaluation:
        """For `eta[..., pattern, parameter]`. The gradients need the units' `weight`."""
        own_shape = self.patterns, len(self.law.links)
        if np.shape(eta)[-2:] != own_shape:
            raise ValueError(f"Parameters of shape {np.shape(eta)} do not fit these cells.")
        leading = np.shape(eta)[:-2]
        count = math.prod(leading)
        slopes = self.law.slopes_for(leading, log_slopes)
        gradients = 0 if weight is None else count
        draws = sweep.Draws(
            eta=np.ascontiguousarray(eta, dtype=float).reshape(count, *own_shape),
            log_slopes=np.ascontiguousarray(slopes).reshape(count, self.law.stretches),
            place=self.place,
            logp=np.empty((count, len(self.place))),
            d_eta=np.empty((gradients, *own_shape)),
            d_log_slopes=np.empty((gradients, self.law.stretches)),
        )
        try:
            work = self._spare.get_nowait()
        except Empty:
            work = self._workspace()
        if weight is not None:
            work.weight[self.place] = weight
        sweep.evaluate_draws(self.data, work, draws)
        self._spare.put(work)

        logp = draws.logp.reshape(*leading, len(self.place))
        if weight is None:
            return Evaluation(logp, draws.d_eta, draws.d_log_slopes)
        d_log_slopes = draws.d_log_slopes.reshape(slopes.shape)
        return Evaluation(logp, draws.d_eta.reshape(np.shape(eta)), d_log_slopes)


def _if(is_needed: bool, function: Entry) -> Any:
    """An entry in a record is compiled, so one that will not be called is left out."""
    return function if is_needed else None


def _make_workspace(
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
