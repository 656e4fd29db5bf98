"""Mixtures with default settings: convergence and coverage, regression, and two real data sets."""

import json
import warnings

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
from cases import INCOME, incomes
from report import print_table, reference_data

import bambi_binned as bb

TRUTH = {
    "Intercept": np.log(25e3),
    "sigma": 0.6,
    "gap2": np.log(130 / 25),
    "sigma2": 0.5,
    "share2": 0.35,
}
REAL = {
    "crabs": ("crabs_normal_2", "normal", 2, False),
    "pike": ("pike_lognormal_5_constant_cv", "lognormal", 5, True),
}


def fit(model: bmb.Model, seed: int = 1):
    return bb.fit(model, random_seed=seed, progressbar=False)


def worst_r_hat(idata) -> float:
    return float(az.rhat(idata).to_dataset().max().to_dataarray().max())


def incomes_study(sets: int = 200) -> None:
    rows = []
    for seed in range(sets):
        model = bmb.Model("bin ~ 1", incomes(5_000, seed), family=bb.BinnedMixture(INCOME.labels))
        idata = fit(model, seed)
        limits = idata.posterior.to_dataset().quantile([0.05, 0.95])
        covered = {name: bool(limits[name][0] < x < limits[name][1]) for name, x in TRUTH.items()}
        rows.append({"R-hat at most 1.01": worst_r_hat(idata) <= 1.01} | covered)
    title = f"Of {sets} income surveys: the share that converge, and coverage of 90% intervals"
    print_table([pd.DataFrame(rows).mean().to_dict()], title)


def regression(people: int = 20_000) -> None:
    rng = np.random.default_rng(0)
    x, z = rng.choice([-1.0, 0.0, 1.0], (2, people))
    region, effects = rng.integers(20, size=people), rng.normal(0, 0.2, 20)
    higher = rng.random(people) < 1 / (1 + np.exp(0.6 - 0.8 * z))
    mu = TRUTH["Intercept"] + 0.3 * x + effects[region] + TRUTH["gap2"] * higher
    income = rng.lognormal(mu, np.where(higher, 0.5, 0.6))
    data = pd.DataFrame({"bin": INCOME.answer(income), "x": x, "z": z, "region": region})
    formula = bmb.Formula("bin ~ x + (1|region)", "share2 ~ z")
    idata = fit(bmb.Model(formula, data, family=bb.BinnedMixture(INCOME.labels)))
    truth = {name: value for name, value in TRUTH.items() if name != "share2"}
    truth |= {"x": 0.3, "1|region_sigma": 0.2, "share2_Intercept": -0.6, "share2_z": 0.8}
    draws = idata.posterior
    rows = [
        {
            "name": name,
            "truth": x,
            "mean": draws[name].mean().item(),
            "sd": draws[name].std().item(),
        }
        for name, x in truth.items()
    ]
    print_table(rows, f"`bin ~ x + (1|region)` and `share2 ~ z`: R-hat {worst_r_hat(idata):.3f}")


def against_mixdist(name: str) -> None:
    if not (fits := reference_data("reference_fits.json")):
        return
    key, latent, components, shared = REAL[name]
    theirs = json.loads(fits.read_text())["mixtures"][key]
    table = pd.read_csv(reference_data(f"{name}_bins.csv"))
    table = table.fillna({"lower": -np.inf, "upper": np.inf})
    family = bb.BinnedMixture(None, latent, components, shared_sigma=shared)
    model = bmb.Model("interval(lower, upper, count=count) ~ 1", table, family=family)
    idata = fit(model)
    ours = bb.summarize(model, idata, by="component", stats=["share", "mean", "sd"])
    for column, source in (("mixdist", "estimate"), ("its SE", "se")):
        values = pd.DataFrame(theirs[source]).set_axis(["share", "mean", "sd"], axis=1)
        component = pd.factorize(ours["component"])[0]
        ours[column] = [values[s][c] for c, s in zip(component, ours["statistic"], strict=True)]
    ours["SEs apart"] = (ours["estimate"] - ours["mixdist"]) / ours["its SE"].astype(float)
    print_table(ours.drop(columns="extrapolated"), f"{name}: R-hat {worst_r_hat(idata):.3f}")
    if name == "pike":
        pike_ages(model, idata, table)


def pike_ages(model: bmb.Model, idata, table: pd.DataFrame) -> None:
    fish = pd.read_csv(reference_data("pike_raw.csv"))
    chances = bb.membership(model, idata).to_numpy()
    place = np.searchsorted(table["upper"], fish["length"], side="right")
    by_bin = pd.crosstab(place, fish["age"])
    row = {
        "likeliest component is the age": np.mean(chances.argmax(axis=1)[place] + 1 == fish["age"]),
        "best possible from the bins": by_bin.max(axis=1).sum() / len(fish),
    }
    print_table([row], "Pike membership against true ages")


if __name__ == "__main__":
    warnings.simplefilter("always", bb.ConvergenceWarning)
    incomes_study()
    regression()
    for data_set in REAL:
        against_mixdist(data_set)
