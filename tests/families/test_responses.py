"""Every form of response gives the likelihood that it should, or an error that names the fault."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaln

import bambi_binned as bb

from ..host.surveys import EDGES, SCALE, log_likelihood, made_up_fit, model_of, survey

inf = np.inf
DATA = survey()
LONG = DATA.groupby(["task", "bin", "lower", "upper"]).size().rename("n").reset_index()
WIDE = pd.crosstab(DATA["task"], DATA["bin"])[SCALE].reset_index()
ABC = WIDE.set_axis(["task", *"abcde"], axis=1)
CUT = pd.cut(DATA["minutes"], EDGES)
ETA = np.array([[4.0, 0.3], [4.5, 0.4], [5.0, 0.2]])


def total(model):
    """The log likelihood at ETA, which has a row for each task, with no multinomial coefficient."""
    family = model.family
    eta = np.empty_like(ETA)
    eta[family.spec.design.pattern] = ETA[pd.factorize(family.frame["task"], sort=True)[0]]
    return family.spec.merged.weight @ family.spec.merged.evaluate(eta)[0]


def by_scipy(data=DATA, lower=None, upper=None):
    mu, log_sigma = ETA[pd.factorize(data["task"], sort=True)[0]].T
    twin = stats.lognorm(np.exp(log_sigma), scale=np.exp(mu))
    bounds = data["lower"] if lower is None else lower, data["upper"] if upper is None else upper
    return np.log(twin.cdf(bounds[1]) - twin.cdf(bounds[0]))


def with_value(data, column, value, row=1):
    values = data[column].astype(object if isinstance(value, str) else float)
    return data.assign(**{column: values.mask(data.index == row, value)})


FORMS = {
    "labels": ("bin", DATA, SCALE),
    "shuffled scale": ("bin", DATA, SCALE[::-1]),
    "case and spaces": ("bin", DATA.assign(bin=" " + DATA["bin"].str.upper()), SCALE),
    "categorical": ("bin", DATA.astype({"bin": pd.CategoricalDtype(SCALE[::-1])}), SCALE),
    "C()": ("C(bin)", DATA, SCALE),
    "nullable": ("bin", DATA.convert_dtypes(), SCALE),
    "repeated index": ("bin", DATA.set_axis(["a"] * len(DATA)), SCALE),
    "two-level index": ("bin", DATA.set_index(["team", "x"]), SCALE),
    "cut": ("bin", DATA.assign(bin=CUT), EDGES),
    "cut, no scale": ("bin", DATA.assign(bin=CUT), None),
    "cut as text": ("bin", DATA.assign(bin=CUT.astype(str)), EDGES),
    "cut as intervals": ("bin", DATA.assign(bin=CUT.astype("interval")), EDGES),
    "codes": ("code", DATA, dict(enumerate(SCALE))),
    "nullable codes": ("code", DATA.astype({"code": "Int8"}), dict(enumerate(SCALE))),
    "long": ("binned(bin, count=n)", LONG, SCALE),
    "long, by position": ("binned(C(bin), n)", LONG.convert_dtypes(), SCALE),
    "long, float counts": ("binned(bin, count=n)", LONG.assign(n=LONG["n"] / 49 * 49), SCALE),
    "equal weights": ("binned(bin, weight=w)", DATA.assign(w=1234.5), SCALE),
    "counts and weights": ("binned(bin, count=n, weight=w)", LONG.assign(w=0.1), SCALE),
    "wide": ("counts(a, b, c, d, e)", ABC, SCALE),
    "wide, text and nullable": (
        "counts(a, b, c, d, e)",
        ABC.astype({"a": str, "b": "Int64"}),
        EDGES,
    ),
    "wide, by label": (bb.Bins(SCALE[::-1]).counts(WIDE), WIDE, SCALE),
    "wide, no column for the non-answer": ("counts(a, b, c, d, e)", ABC, ["Refused", *SCALE]),
    "wide, non-answers": ("counts(a, b, c, d, e, f)", ABC.assign(f=9), [*SCALE, "Refused"]),
    "interval": ("interval(lower, upper)", DATA, None),
    "interval from -inf": ("interval(lower, upper)", DATA.replace({"lower": {0: -inf}}), None),
    "interval, counted": ("interval(lower, upper, count=n)", LONG.convert_dtypes(), None),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_answers_in_any_form_have_the_same_likelihood(form):
    response, data, scale = FORMS[form]
    before = data.copy(deep=True)
    model = model_of(f"{response} ~ task", data, bb.Binned(scale, "lognormal"))
    assert total(model) == pytest.approx(by_scipy().sum(), rel=1e-12)
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_frame_equal(model.data.astype(str), before.astype(str))


def test_a_wide_row_differs_from_its_respondents_by_the_multinomial_coefficient():
    counts = ABC[list("abcde")].to_numpy()
    coefficient = gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum()
    wide = log_likelihood(model_of("counts(a, b, c, d, e) ~ task", ABC)).sum(axis=1)
    np.testing.assert_allclose(
        wide, log_likelihood(model_of("bin ~ task")).sum(axis=1) + coefficient
    )


@pytest.mark.filterwarnings("ignore:Everyone is in one bin")
@pytest.mark.parametrize(
    ("response", "data"),
    [
        ("counts(a, b, c, d, e)", ABC),
        ("binned(bin, count=n)", LONG),
        ("interval(lower, upper)", DATA),
    ],
)
def test_a_table_of_one_row_keeps_its_row(response, data):
    model = model_of(f"{response} ~ 1", data[:1])
    model.build()
    assert model.backend.model.observed_RVs[0].type.shape[0] == 1
    np.testing.assert_allclose(
        log_likelihood(model)[:, 0],
        log_likelihood(model_of(f"{response} ~ 1", data[:1].iloc[[0, 0]]))[:, 1],
    )


@pytest.mark.parametrize("unchosen", [0, 2, 4])
def test_a_bin_that_nobody_chose_stays_in_the_model(unchosen):
    data = DATA[DATA["code"] != unchosen]
    model = model_of("bin ~ task", data)
    assert total(model) == pytest.approx(by_scipy(data).sum())
    assert str(model).split("Priors")[1] == str(model_of("bin ~ task")).split("Priors")[1]
    model.predict(idata := made_up_fit(model), kind="response", random_seed=1)
    assert (idata["posterior_predictive"]["bin"] == unchosen).any()


@pytest.mark.parametrize(("answer", "label"), [("Don't know", "Don't know"), (np.nan, "nan")])
def test_non_answers_add_nothing_and_are_counted(answer, label, caplog):
    data = DATA.assign(bin=DATA["bin"].mask(DATA.index < 20, answer))
    model = model_of("bin ~ task", data, bb.Binned([*SCALE, label], "lognormal"))
    assert total(model) == pytest.approx(by_scipy()[20:].sum())
    assert f"20 of 300 respondents gave a non-answer ({label!r}: 20)" in caplog.text


def test_survey_weights_are_scaled_to_the_effective_sample_size():
    weight = np.random.default_rng(0).lognormal(7, 1, len(DATA)) * (DATA.index > 2)
    model = model_of("binned(bin, weight=w) ~ task", DATA.assign(w=weight))
    effective = weight.sum() ** 2 / (weight**2).sum()
    assert total(model) == pytest.approx(effective * np.average(by_scipy(), weights=weight))


def at_a_made_up_fit(model):
    """The first draw's log likelihood, and each parameter on its link scale, for every row."""
    draw = model.predict(made_up_fit(model), inplace=False)["posterior"].isel(chain=0, draw=0)
    eta = []
    for name, link in model.family.link.items():
        value = draw[name] if name in draw else model.parameters[name].prior
        eta.append(np.broadcast_to(link.link(np.asarray(value)), len(model.data)))
    return log_likelihood(model)[0], eta


def test_intervals_may_be_exact_rounded_overlapping_or_open():
    lower, upper = np.array([[3, 3], [2.5, 3.5], [0, 10], [5, 20], [7, inf], [-0.5, 0.5]]).T
    data = pd.DataFrame({"lower": [*lower, 0], "upper": [*upper, inf]})
    got, (mu, log_sigma) = at_a_made_up_fit(
        model_of("interval(lower, upper) ~ 1", data, bb.Binned(latent="lognormal"))
    )
    twin = stats.lognorm(np.exp(log_sigma[0]), scale=np.exp(mu[0]))
    expected = np.where(lower == upper, twin.pdf(lower), twin.cdf(upper) - twin.cdf(lower))
    np.testing.assert_allclose(np.exp(got), expected)


@pytest.mark.parametrize("response", ["age", "interval(lower, upper)"])
def test_truncation_divides_by_the_probability_of_the_scale(response):
    scale = ["18-29", "30-49", "50-64"]
    data = pd.DataFrame({"age": scale, "lower": [18, 30, 50], "upper": [30, 50, 65]})
    family = bb.Binned(scale if response == "age" else None, "normal", ends="truncate")
    model = model_of(f"{response} ~ 1", data, family, priors={"sigma": 15})
    got, (mu, _) = at_a_made_up_fit(model)
    twin = stats.truncnorm((18 - mu[0]) / 15, (65 - mu[0]) / 15, mu[0], 15)
    np.testing.assert_allclose(np.exp(got), np.diff(twin.cdf([18, 30, 50, 65])))


@pytest.mark.parametrize("response", ["time", "interval(lower, upper)"])
def test_an_exact_zero_is_a_point_mass_with_its_own_formula(response):
    scale = ["None", "Less than 1 hour", "1-2 hours", "More than 2 hours"]
    bounds = {"lower": [0, 0, 1, 2], "upper": [0, 1, 2, inf]}
    data = pd.DataFrame({"time": scale, "x": [1.0, 2, 3, 4], **bounds})
    family = bb.Binned(scale) if response == "time" else bb.Binned(zero=True)
    got, (mu, log_sigma, odds) = at_a_made_up_fit(
        model_of(f"{response} ~ 1; zero ~ x", data, family)
    )
    twin, zero = stats.lognorm(np.exp(log_sigma), scale=np.exp(mu)), stats.logistic.cdf(odds)
    rest = (1 - zero) * (twin.cdf(data["upper"]) - twin.cdf(data["lower"]))
    np.testing.assert_allclose(np.exp(got), [zero[0], *rest[1:]])
    assert len(set(zero)) == 4


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("share", bb.Binned(["0-10%", "10-50%", "50-100%"], "beta")),
        ("interval(lower, upper)", bb.Binned(latent="beta", unit="percent")),
    ],
)
def test_a_scale_in_percent_runs_to_100(response, family):
    bounds = {"lower": [0, 10, 50], "upper": [10, 50, 100]}
    data = pd.DataFrame({"share": ["0-10%", "10-50%", "50-100%"], **bounds})
    got, (mu, log_kappa) = at_a_made_up_fit(model_of(f"{response} ~ 1", data, family))
    twin = stats.beta(*np.exp(log_kappa[0]) * stats.logistic.cdf([mu[0], -mu[0]]))
    np.testing.assert_allclose(np.exp(got), np.diff(twin.cdf([0, 0.1, 0.5, 1])))


@pytest.mark.parametrize(
    ("response", "data"),
    [
        ("bin", pd.concat([DATA] * 20)),
        ("binned(bin, count=n)", LONG.assign(n=LONG["n"] * 1e9)),
        ("counts(a, b, c, d, e)", ABC.assign(a=ABC["a"] * 1000)),
        ("interval(lower, upper)", pd.concat([DATA] * 20)),
        ("interval(lower, upper, count=n)", LONG.assign(n=LONG["n"] ** 6)),
    ],
)
def test_a_simulated_survey_has_the_same_respondents_and_follows_the_model(response, data):
    family = model_of(f"{response} ~ task", data).family
    old, pattern = family.response.answers, family.spec.design.pattern
    new = family.response.simulate(np.random.default_rng(0), ETA, pattern)
    np.testing.assert_array_equal(*(np.bincount(x.row, x.frequency) for x in (new, old)))
    counts = np.zeros((3, 5))
    np.add.at(counts, (pattern[new.row], np.searchsorted(EDGES, new.upper) - 1), new.frequency)
    shares = np.diff(stats.lognorm.cdf(EDGES, np.exp(ETA[:, 1:]), scale=np.exp(ETA[:, :1])))
    expected = counts.sum(axis=1, keepdims=True) * shares
    assert stats.chisquare(counts.ravel(), expected.ravel(), ddof=2).pvalue > 1e-3


def test_simulated_intervals_keep_exact_values_exact_and_non_answers_silent():
    rows = [(2, 2, 30), (-inf, inf, 5), (-inf, inf, 1), (0, 0, 1e6), (0, 50, 1e6), (50, inf, 2)]
    data = pd.DataFrame(rows, columns=["lower", "upper", "n"])
    response = model_of(
        "interval(lower, upper, count=n) ~ 1", data, bb.Binned(latent="lognormal", zero=True)
    ).family.response
    new = response.simulate(
        np.random.default_rng(0), np.array([[np.log(50), 0, 0]]), np.zeros(6, int)
    )
    assert (new.lower == new.upper)[new.row == 0].all() and (new.row == 0).sum() == 30
    np.testing.assert_array_equal(~new.answered, np.isin(new.row, [1, 2]))
    shares = [np.average(new.upper == upper, weights=new.frequency) for upper in (0, 50, inf)]
    np.testing.assert_allclose(shares, [0.5, 0.25, 0.25], atol=0.002)


BOUNDS = "interval(lower, upper)"
FAULTS = [
    (
        "binned(bin, count=n)",
        with_value(LONG, "n", -2),
        "'n', -2.0 in row 1 is negative.*0 or more",
    ),
    ("binned(bin, count=n)", with_value(LONG, "n", 2.5), "2.5 in row 1 is not a whole.*weight=w"),
    ("binned(bin, count=n)", with_value(LONG, "n", inf), "inf in row 1 is not a count"),
    ("binned(bin, count=n)", with_value(LONG, "n", np.nan), "'n' is missing in row 1.*dropna"),
    ("binned(bin, count=n)", LONG.assign(n=0), "holds no answer"),
    ("binned(bin, weight=n)", with_value(LONG, "n", -1), "-1.0 in row 1 is not a weight"),
    ("binned(bin, weight=n)", LONG.assign(n=0), "Every weight in column 'n' is 0"),
    ("counts(a, b, c, d, e)", with_value(ABC, "c", -1), "'c', -1.0 in row 1 is negative"),
    ("counts(a, b, c, d, e)", with_value(ABC, "c", "1.200"), "'1.200' in row 1.*thousands="),
    ("counts(a, b, c, d, e)", with_value(ABC, "c", np.nan), "'c' is NaN in row 1. Write 0"),
    ("counts(a, b, c, d)", ABC, "4 columns, but the scale has 5 bins.*one column for each"),
    ("counts(a, b, c, d, d)", ABC, "'d' twice"),
    ("counts(`1-6 hours`, b, c, d, e)", ABC.assign(**{SCALE[2]: 1}), "scale's order"),
    (BOUNDS, with_value(DATA, "lower", 999), "999.0 in row 1 is above its upper.*Swap"),
    (BOUNDS, with_value(DATA, "lower", np.nan), "'lower' is NaN in row 1.*inf"),
    (BOUNDS, with_value(DATA, "upper", "more"), "'more' in row 1 is not a number"),
    (BOUNDS, DATA.assign(lower=inf, upper=inf), "inf in row 0 .* finite"),
    (BOUNDS, DATA.assign(lower=-2, upper=-1), 'row 0 .* outside the support.*"normal"'),
    (BOUNDS, DATA.assign(lower=0, upper=0), "row 0 .*zero=True"),
    (BOUNDS, DATA.assign(lower=pd.Timedelta(hours=1)), "'lower' holds times.*Timedelta"),
    ("bin", with_value(DATA, "bin", "1-7 hours"), r"'1-7 hours' \(1 row\).*'1-6 hours'"),
    ("bin", with_value(DATA.assign(bin=DATA["code"]), "bin", np.nan), "1 missing answer"),
    ("code", DATA, "integer codes"),
    ("suppressed(code)", DATA, "bb.Suppressed"),
]


@pytest.mark.parametrize(("response", "data", "message"), FAULTS)
def test_a_fault_in_the_data_is_named_with_its_fix(response, data, message):
    with pytest.raises(ValueError, match=message):
        model_of(f"{response} ~ task", data)


def test_text_answers_need_their_scale():
    with pytest.raises(ValueError, match=r"need their scale. Pass every option"):
        model_of("bin ~ task", DATA, bb.Binned())


def test_a_none_that_read_csv_swallowed_is_never_dropped():
    data = pd.DataFrame({"time": [np.nan, "1-2 hours", "Less than 1 hour"]})
    family = bb.Binned(["None", "Less than 1 hour", "1-2 hours", "More than 2 hours"])
    with pytest.raises(ValueError, match="keep_default_na=False"):
        model_of("time ~ 1", data, family, dropna=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"latent": "weibul"}, "'weibul'. Did you mean 'weibull'"),
        ({"latent": "poisson"}, r"bb.Suppressed\('poisson'\)"),
        ({"bins": "weibull"}, "Write latent='weibull'"),
        ({"bins": [-10, -5, 0, 5]}, "'-10 to -5'.*outside the support.*\"normal\""),
        ({"bins": [0, 25, 100], "latent": "beta"}, "'25 to 100'.*unit=\"%\""),
        ({"bins": [0, 1]}, "at least two bins"),
        ({"ends": "closed"}, '"open" or "truncate"'),
        ({"zero": True}, "an option that is exactly 0"),
        ({"bins": bb.Bins(SCALE), "unit": "hour"}, "Give unit= to bb.Bins"),
    ],
)
def test_a_fault_in_the_family_is_named_with_its_fix(arguments, message):
    with pytest.raises(ValueError, match=message):
        bb.Binned(**{"bins": SCALE, "latent": "lognormal"} | arguments)


def table(counts, family, **options):
    data = pd.DataFrame([counts]).add_prefix("c")
    return model_of(f"counts({', '.join(data)}) ~ 1", data, family, **options)


@pytest.mark.parametrize(
    ("counts", "family", "message"),
    [
        ([0, 9, 0, 0, 0], bb.Binned(SCALE), r"Everyone is in one bin \('5-60 minutes'\)"),
        ([0, 9, 7, 0, 0], bb.Binned(SCALE), "Every answer reaches the value 60"),
        ([4, 9], bb.Binned([0, 1, 2]), "2 bins can inform at most 1 of its 2"),
        (
            [4, 9, 5, 3],
            bb.Binned([0, 1, 2, 3, 4], "gb2"),
            r"at most 3 of its 4 .*\(mu, sigma, p, q",
        ),
        ([4, 9, 5, 3, 1], bb.BinnedMixture(SCALE), "at most 4 of its 5"),
    ],
)
def test_a_model_that_the_data_cannot_identify_warns_at_the_users_line(counts, family, message):
    with pytest.warns(UserWarning, match=message) as caught:
        table(counts, family)
    assert caught.pop(UserWarning).filename.endswith("surveys.py")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("counts", "family", "priors"),
    [
        ([4, 9, 5], bb.Binned([0, 1, 2, 3], "lognormal"), {}),
        ([4, 9], bb.Binned([0, 1, 2], "exponential"), {}),
        ([4, 9], bb.Binned([0, 1, 2], "lognormal"), {"sigma": 1.0}),
    ],
)
def test_a_model_that_is_just_identified_does_not_warn(counts, family, priors):
    posterior = made_up_fit(table(counts, family, priors=priors))["posterior"]
    assert len(posterior.data_vars) == len(counts) - 1


def test_a_family_prints_its_parameters_and_its_scale():
    text = repr(bb.Binned(SCALE, "dagum", ends="truncate"))
    assert "dagum family of mu, sigma, p, truncated to 0 to 840" in text and SCALE[3] in text


def test_the_family_of_another_model_is_truncated_at_the_new_answers():
    data = pd.DataFrame({"lower": [1.0, 2, 4], "upper": [2.0, 4, 8]})
    family = bb.Binned(latent="lognormal", ends="truncate")
    first = model_of("interval(lower, upper) ~ 1", data, family)
    second = model_of("interval(lower, upper) ~ 1", 1.5 * data, first.family)
    assert "truncated to 1 to 8" in str(first.family)
    assert "truncated to 1.5 to 12" in str(second.family)
