"""The plain check finds what a formula misses, and names a term that mends it."""

import re

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import Legendre
from scipy import stats

import bambi_binned as bb
from bambi_binned.checks.pit import legendre_means

FORMULA = "x + age + sex + (1|team)"


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(4)
    size = 2000
    data = pd.DataFrame({"x": rng.normal(size=size), "age": rng.integers(18, 80, size)})
    data["sex"] = rng.choice(["f", "m"], size)
    data["team"] = rng.integers(30, size=size)
    data["w"] = rng.lognormal(0, 0.5, size)
    data["psu"] = rng.integers(200, size=size)
    data["noise"] = rng.normal(0, 0.6, size)
    data["slope"] = rng.normal(0, 0.3, 30)[data.team]
    data["mu"] = 2.7 + 0.3 * data.x + 0.015 * data.age + rng.normal(0, 0.3, 30)[data.team]
    return data


def answered(people, eight, log_value):
    return people.assign(bin=eight.answer(np.exp(people.eval(log_value))))


@pytest.mark.parametrize(
    ("log_value", "test", "advice", "mended"),
    [
        ("mu + noise - 0.15 * x**2", "x", "Use bs(x, df=5) for x", "bs(x, df=5) + age + sex"),
        ("mu + noise + 0.3 * x * (sex == 'm')", "sex:x", "Add sex:x", "x + age + sex + sex:x"),
        ("mu + noise + slope * x", "team:x", "Add (x|team)", "x + age + sex + (x|team)"),
        ("mu + noise * (1 + 0.5 * (sex == 'm'))", "sex", '"sigma ~ sex"', None),
    ],
)
def test_the_term_that_is_named_mends_the_misfit(people, eight, log_value, test, advice, mended):
    data = answered(people, eight, log_value)
    check = bb.ppc(*eight.fit(f"bin ~ {FORMULA}", data), draws=50)
    tests = check.attrs["tests"]
    assert check.attrs["p_value"] < 1e-5
    assert min(tests, key=tests.get) == test
    assert advice in repr(check).splitlines()[0]

    formula = bmb.Formula(f"bin ~ {FORMULA}", "sigma ~ sex")
    again = bb.ppc(*eight.fit(f"bin ~ {mended} + (1|team)" if mended else formula, data), draws=50)
    assert again.attrs["tests"][test] > 0.05


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("bin", "flexible"),
        ("binned(bin, weight=w, cluster=psu)", "lognormal"),
        ("binned(bin, count=n)", "lognormal"),
        ("interval(low, high)", "lognormal"),
        ("interval(value, value, seen_above=limit)", "lognormal"),
        ("suppressed(cases)", "poisson"),
    ],
)
@pytest.mark.parametrize("bend", [0.0, 0.2])
def test_every_form_of_response_shows_a_curve_and_only_that(people, eight, response, family, bend):
    rng = np.random.default_rng(0)
    data = people.assign(age=people.age // 8 * 8, limit=20.0)
    mu = 3.3 + 0.01 * data.age - bend * ((data.age - 48) / 18) ** 2
    data["value"] = np.exp(mu + data.noise)
    step = rng.choice([1, 10, 25], len(data))
    data["low"] = data.value // step * step
    data["high"] = data.low + step
    data["bin"] = eight.answer(data.value)
    cases = rng.poisson(np.exp(mu - 2))
    data["cases"] = np.where(cases < 4, "<4", cases.astype(str))
    if "count" in response:
        data = data.groupby(["age", "sex", "bin"]).size().reset_index(name="n")
    if "seen_above" in response:
        data = data[data.value > data.limit]
    family = (
        bb.Suppressed(family)
        if family == "poisson"
        else bb.Binned(eight.labels if "bin" in response else None, family)
    )
    check = bb.ppc(*eight.fit(f"{response} ~ age + sex", data, family), draws=50).attrs
    assert check["p_value"] < 1e-4 if bend else check["p_value"] > 0.05
    assert bool(re.search(r"Where age is .* Use bs\(age", check["misfit"])) == bool(bend)


@pytest.mark.parametrize(
    ("codes", "coarse", "named"),
    [((-9, 95), False, "-9 and 95"), ((998, 999), False, "998 and 999"), ((9, 9), True, "9")],
)
def test_codes_for_missing_answers_are_found(people, eight, codes, coarse, named):
    data = answered(people, eight, "mu + noise")
    age = data.age // 16 if coarse else data.age
    data["age"] = np.select([data.index < 50, data.index < 100], codes, age)
    check = bb.ppc(*eight.fit(f"bin ~ {FORMULA}", data, bb.Binned(eight.labels)), draws=50).attrs
    assert check["p_value"] < 0.01
    assert f"age takes {named} as" in check["misfit"]


def test_a_rejection_always_says_where(by_task, gamma_table, eight):
    said = bb.ppc(*by_task, by="site", draws=50).attrs["misfit"]
    assert re.fullmatch("The group that fits worst is [01]. Add site to the formula.", said)
    table = bb.ppc(*eight.fit("binned(bin, count=n) ~ 1", gamma_table))
    worst = table.loc[((table.observed - table.expected) ** 2 / table.expected).idxmax()]
    said = re.match(f"{worst['bin']!r} holds (.*)%, where (.*)% is", table.attrs["misfit"])
    shares = [worst.observed / 20, worst.expected / 20]
    assert list(map(float, said.groups())) == pytest.approx(shares, abs=0.06)


def test_a_share_of_zeros_that_differs_asks_for_its_formula(people, eight):
    data = answered(people, eight, "mu + noise")
    data["bin"] = data["bin"].mask(data.psu < np.where(data.sex == "m", 60, 20), "None")
    scale = bb.Bins(["None", *eight.labels], overrides={"None": (0, 0)})
    check = bb.ppc(*eight.fit(f"bin ~ {FORMULA}", data, bb.Binned(scale, "lognormal")), draws=50)
    assert '"zero ~ sex"' in check.attrs["misfit"]


def test_held_out_rows_are_tested_along_the_predictors_too(people, eight):
    data = answered(people, eight, "mu + noise - 0.2 * x**2")
    check = bb.ppc(*eight.fit(f"bin ~ {FORMULA}", data[:1000]), data=data[1000:], draws=50)
    assert "bs(x, df=5)" in check.attrs["misfit"]


@pytest.mark.parametrize(("spread", "lines"), [(0.0, 0), (0.5, 1)])
def test_fit_says_when_the_poisson_is_too_narrow(cells, eight, caplog, spread, lines):
    rng = np.random.default_rng(1)
    data = cells.assign(n=rng.poisson(np.exp(rng.normal(2.5 + cells.x, spread))))
    eight.fit("suppressed(n) ~ x", data, bb.Suppressed("poisson"))
    assert sum("negativebinomial" in line for line in caplog.messages) == lines


def test_the_residuals_are_means_of_orthonormal_polynomials():
    low, high = np.sort(np.random.default_rng(0).random((2, 20)), axis=0)
    for degree, means in enumerate(legendre_means(low, high).T, start=1):
        integral = Legendre.basis(degree, [0, 1]).integ() * np.sqrt(2 * degree + 1)
        np.testing.assert_allclose(means, (integral(high) - integral(low)) / (high - low))


CALLS = {
    "curve": lambda fit, rows: bb.curve(*fit, "x", values=[0], draws=20),
    "slopes": lambda fit, rows: bb.slopes(*fit, draws=20),
    "coefficients": lambda fit, rows: bb.coefficients(*fit),
    "adjusted gap": lambda fit, rows: bb.contrast(*fit, "sex", adjust=True, draws=20),
    "other rows": lambda fit, rows: bb.summarize(*fit, data=rows, draws=20),
    "other rows' bins": lambda fit, rows: bb.ungroup(*fit, [0, 30, np.inf], data=rows, draws=20),
    "imputation": lambda fit, rows: bb.impute(*fit, data=rows),
    "plot": lambda fit, rows: bb.plot_cdf(*fit, data=rows, draws=20),
}


@pytest.fixture(scope="module")
def straight_and_bent(people, eight):
    data = [answered(people, eight, f"mu + noise - {bend} * x**2") for bend in (0, 0.2)]
    return [eight.fit(f"bin ~ {FORMULA}", rows, bb.Binned(eight.labels)) for rows in data]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_that_rests_on_a_wrong_formula_says_so_once(straight_and_bent, people, name, caplog):
    rows = people[["x", "age", "sex", "team"]].head(20)
    for fit, lines in zip(straight_and_bent, [0, 1], strict=True):
        caplog.clear()
        CALLS[name](fit, rows)
        assert ["Use bs(x, df=5)" in line for line in caplog.messages] == [True] * lines


def test_a_call_that_the_misfit_does_not_concern_is_quiet(straight_and_bent, caplog):
    model, idata = straight_and_bent[1]
    bb.curve(model, idata, "age", values=[40], draws=20)
    bb.slopes(model, idata, "age", draws=20)
    bb.summarize(model, idata, "sex", draws=20)
    bb.summarize(model, idata, data=model.data, draws=20)
    assert not caplog.messages


@pytest.mark.parametrize(("bend", "lines"), [(0.01, 0), (0.1, 1)])
def test_in_a_huge_survey_only_a_misfit_that_matters_is_reported(eight, caplog, bend, lines):
    table = pd.MultiIndex.from_product([range(-2, 3), eight.labels], names=["x", "bin"]).to_frame()
    x = np.arange(-2, 3)[:, None]
    below = stats.lognorm.cdf(eight.edges, 0.8, scale=np.exp(3.4 + 0.2 * x + bend * x**2))
    table = table.reset_index(drop=True).assign(n=np.round(1e6 * np.diff(below)).ravel())
    fit = eight.fit("binned(bin, count=n) ~ x", table)
    assert bb.ppc(*fit, draws=50).attrs["tests"]["x"] < 1e-10
    bb.coefficients(*fit)
    assert sum("Use C(x)" in line for line in caplog.messages) == lines
