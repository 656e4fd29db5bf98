"""Merged rows against Bambi's own graph and predictions, which keep one row a respondent."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.likelihood.variable import take_rows
from bambi_binned.spec.posterior import term_draws

from .surveys import PLAIN, REWRITTEN, SCALE, lognormal_logp, made_up_fit, model_of, survey

FORMULAS = [
    "bin ~ 1",
    "bin ~ 0 + task",
    "bin ~ task*scale(x) + remote",
    "bin ~ x + offset(np.log(size))",
    "bin ~ offset(0.5)",
    "bin ~ bs(x, df=4) + poly(size, 1)",
    "bin ~ C(task, Sum) + (1|unit/team)",
    "bin ~ (1|team) + (1|task)",
    "bin ~ x + (x|team)",
    "bin ~ (task|team)",
    "bin ~ (remote|team)",
    "bin ~ (0 + bs(x, df=3)|unit)",
    "bin ~ task; sigma ~ 1",
    "bin ~ (1|team); sigma ~ x + offset(size / 9) + (1|team)",
]
SPARSE = ["bin ~ (1|team) + (1|task)", "bin ~ (task + x|team); sigma ~ (1|unit)"]


@pytest.fixture
def sparse_dot(request):
    before, bmb.config["SPARSE_DOT"] = bmb.config["SPARSE_DOT"], request.param
    yield
    bmb.config["SPARSE_DOT"] = before


@pytest.mark.parametrize(
    ("formula", "sparse_dot"),
    [(formula, False) for formula in FORMULAS] + [(formula, True) for formula in SPARSE],
    indirect=["sparse_dot"],
)
def test_merged_and_unmerged_log_densities_and_gradients_agree(formula, sparse_dot):
    data = survey(601)
    model = model_of(formula, data, noncentered=False)
    model.build()
    pymc_model, rng = model.backend.model, np.random.default_rng(1)
    inputs = pymc_model.value_vars
    point = []
    for name in (variable.name for variable in pymc_model.free_RVs):
        shape = [len(pymc_model.coords[dim]) for dim in pymc_model.named_vars_to_dims.get(name, ())]
        point.append(
            rng.normal({"Intercept": 4.0}.get(name, 0.0), 0.1, shape) + 0.5 * ("sigma" in name)
        )
    mu, sigma = pymc_model.replace_rvs_by_values([pymc_model["mu"], pymc_model["sigma"]])

    def cdf(bound):
        position = np.log(np.clip(bound.to_numpy(), 1e-200, 1e200))
        return pt.erfc((mu - position) / (sigma * np.sqrt(2))) / 2

    def evaluate(outputs, mode):
        return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")

    def with_gradient(total):
        return [total, *pytensor.grad(total, inputs, disconnected_inputs="ignore")]

    slow = pt.log(cdf(data["upper"]) - cdf(data["lower"]))
    (rows,) = pymc_model.logp(pymc_model.observed_RVs, sum=False)
    got_rows, slow_rows, *expected = evaluate([rows, slow, *with_gradient(slow.sum())], PLAIN)(
        *point
    )
    np.testing.assert_allclose(got_rows, slow_rows, rtol=1e-7)

    total = pytensor.graph.rewrite_graph(
        pymc_model.observedlogp, include=("canonicalize", "stabilize")
    )
    function = evaluate(with_gradient(total), REWRITTEN)
    for got, wanted in zip(function(*point), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=1e-6)
    constants = [x for x in ancestors(function.maker.fgraph.outputs) if isinstance(x, Constant)]
    assert all(len(data) not in np.shape(x.data) for x in constants)


def test_an_op_that_mixes_rows_is_left_unmerged():
    x, rows = pt.dscalar(), np.array([0, 3])
    mixed = pt.cumsum(x * np.arange(5.0)) + pt.ones((5, 5)).sum(axis=0)
    np.testing.assert_allclose(take_rows(mixed, rows).eval({x: 2.0}, mode=PLAIN), [5, 17])


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_design_and_the_log_likelihood_agree_with_bambis_predictions(formula):
    data = survey()
    model = model_of(formula, data)
    # New data in another order, with another index and only some of the levels.
    for new in (None, data[data["task"] != "analysis"].iloc[:40:-7], data.iloc[[5]]):
        idata, design = made_up_fit(model), read_spec(model).design_for(new)
        eta = design.eta(term_draws(design, idata["posterior"].to_dataset()))[:, design.pattern]
        model.compute_log_likelihood(idata, data=new)
        mu, sigma = (
            idata["posterior"][name].to_numpy().reshape(10, -1) for name in ("mu", "sigma")
        )
        np.testing.assert_allclose(eta[..., 0], mu)
        np.testing.assert_allclose(np.exp(eta[..., 1]), np.broadcast_to(sigma, mu.shape))
        rows = data if new is None else new
        expected = lognormal_logp(rows["lower"], rows["upper"], mu, sigma)
        got = idata["log_likelihood"]["bin"].to_numpy().reshape(10, -1)
        np.testing.assert_allclose(np.exp(got), np.exp(expected), atol=1e-12)


def test_the_work_depends_on_the_distinct_rows_only():
    small = model_of("bin ~ task + (1|team)").family
    large = model_of("bin ~ task + (1|team)", pd.concat([survey()] * 20)).family
    assert large.spec.design.patterns == 18
    np.testing.assert_array_equal(large.spec.merged.cells.columns, small.spec.merged.cells.columns)
    np.testing.assert_array_equal(large.spec.merged.weight, 20 * small.spec.merged.weight)


def test_each_unseen_group_gets_a_number_of_its_own():
    model = model_of("bin ~ (1|unit:team)")
    new = pd.DataFrame({"unit": ["south", "north", "west", "north"], "team": ["B", "Y", "B", "Y"]})
    design = read_spec(model).design_for(new)
    (term,) = (term for term in design.terms if term.kind == "group")
    known = list(term.dims["unit:team__factor_dim"]).index("south:B")
    assert term.level[design.pattern].tolist() == [known, *term.levels + np.array([0, 1, 0])]


@pytest.mark.parametrize(
    ("response", "family"),
    [
        (
            "binned(bin, count=size, weight=x)",
            bb.Binned([*SCALE, "Refused"], "gamma", ends="truncate"),
        ),
        ("interval(lower, upper)", bb.BinnedMixture(None, "weibull", ends="truncate", zero=True)),
        ("counts(code, x, size, one, two)", bb.Binned(SCALE, "t")),
    ],
)
def test_the_graph_and_the_pointwise_likelihood_agree(response, family):
    data = survey(60).assign(one=1, two=2).replace({"upper": {np.inf: 2000}})
    data.loc[:2, ["bin", "lower", "upper"]] = [
        ["Refused", -np.inf, np.inf],
        [SCALE[0], 0, 0],
        [SCALE[1], 7, 7],
    ]
    model = model_of(f"{response} ~ 0 + task", data, family)
    model.build()
    idata, pymc_model = made_up_fit(model), remove_value_transforms(model.backend.model)
    point = {x.name: idata["posterior"][x.name].to_numpy()[0, 0] for x in pymc_model.free_RVs}
    model.compute_log_likelihood(idata)
    (pointwise,) = idata["log_likelihood"].data_vars.values()
    expected = pointwise[0, 0].reindex(__obs__=range(60), fill_value=0.0).to_numpy()
    for output, wanted in [(False, expected), (True, expected.sum())]:
        function = pymc_model.compile_logp(pymc_model.observed_RVs, sum=output, mode=REWRITTEN)
        np.testing.assert_allclose(np.squeeze(function(point)), wanted)
