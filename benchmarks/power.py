"""How often the overall test of `bb.ppc` rejects right and wrong models.

python benchmarks/power.py [--simulations 200] [--jobs 2] [word in a title ...]
"""

import argparse
import logging
from functools import partial

import bambi as bmb
import cases
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from report import print_table
from scipy import stats

import bambi_binned as bb

EDGES = np.array([0, 5, 10, 20, 35, 60, 100, 160, np.inf])
SCALE = bb.Bins.from_edges(EDGES)
LOGNORMAL, GAMMA = stats.lognorm(0.9, scale=35), stats.gamma(2, scale=25)


def answers(values):
    return pd.Categorical.from_codes(np.digitize(values, EDGES[1:-1]), SCALE.labels)


def plain(truth, people, rng):
    data = pd.DataFrame({"bin": answers(truth.rvs(people, random_state=rng))})
    return bmb.Model("bin ~ 1", data, family=bb.Binned(SCALE, "lognormal")), None


def learned(truth, people, rng):
    data = pd.DataFrame({"bin": answers(truth.rvs(people, random_state=rng))})
    return bmb.Model("bin ~ 1", data, family=bb.Binned(SCALE)), None


def weighted(rng):
    data = pd.DataFrame({"bin": answers(LOGNORMAL.rvs(2000, random_state=rng))})
    data["w"] = rng.lognormal(0, 0.8, 2000)
    return bmb.Model("binned(bin, weight=w) ~ 1", data, family=bb.Binned(SCALE, "lognormal")), None


def informative(rng):
    """The rich are asked up to nine times as often."""
    values = LOGNORMAL.rvs(4000, random_state=rng)
    chance = 0.1 + 0.8 * LOGNORMAL.cdf(values)
    data = pd.DataFrame({"bin": answers(values), "w": 1 / chance})[rng.random(4000) < chance]
    return bmb.Model("binned(bin, weight=w) ~ 1", data, family=bb.Binned(SCALE, "lognormal")), None


def clustered(clusters, truth, formula, latent, by, rng):
    """Clusters of 30 people on average, with a third of the variance between them."""
    cluster = np.arange(clusters).repeat(rng.geometric(1 / 30, clusters))
    scores = rng.normal(0, (1 / 3) ** 0.5, clusters)[cluster]
    scores += rng.normal(0, (2 / 3) ** 0.5, len(cluster))
    data = pd.DataFrame({"bin": answers(truth.ppf(stats.norm.cdf(scores))), "psu": cluster})
    data["region"] = cluster % 3
    family = bb.Binned(SCALE, latent)
    return bmb.Model(f"binned(bin, cluster=psu) ~ {formula}", data, family=family), by


def unpooled(latent, rng):
    team = np.arange(100).repeat(10)
    values = LOGNORMAL.rvs(1000, random_state=rng) * rng.lognormal(0, 0.3, 100)[team]
    data = pd.DataFrame({"bin": answers(values), "team": team.astype(str)})
    return bmb.Model("bin ~ team", data, family=bb.Binned(SCALE, latent)), None


def teams(people, by, rng, month_sd=0.0):
    data = cases.survey(people, 40, rng, month_sd=month_sd)
    family = bb.Binned(cases.TASK_TIME.labels, "lognormal")
    return bmb.Model("bin ~ task_type + (1|team)", data, family=family), by


def mixture(rng):
    family = bb.BinnedMixture(cases.INCOME.labels)
    return bmb.Model("bin ~ 1", cases.incomes(5000, rng), family=family), None


def rounded(truth, rng):
    """Each value is rounded down to a multiple of 1, 10 or 25."""
    step = rng.choice([1, 10, 25], 500)
    lower = truth.rvs(500, random_state=rng) // step * step
    data = pd.DataFrame({"lower": lower, "upper": lower + step})
    return bmb.Model("interval(lower, upper) ~ 1", data, family=bb.Binned(latent="lognormal")), None


def table(extra_sd, rng):
    data = pd.DataFrame({"a": np.arange(120) // 10, "b": np.arange(120) % 10})
    effects = rng.normal(0, 0.5, 12)[data.a] + rng.normal(0, 0.5, 10)[data.b]
    count = rng.poisson(np.exp(2.3 + effects + rng.normal(0, extra_sd, 120)))
    data["n"] = np.where(count < 6, "<6", count.astype(str))
    return bmb.Model("suppressed(n) ~ (1|a) + (1|b)", data, family=bb.Suppressed("poisson")), None


def regression(fault, rng, people=1000, latent="flexible", response="bin", truth=GAMMA):
    """Two numbers, a factor and 20 teams. `fault` is added to each respondent's normal score."""
    data = pd.DataFrame({"x": rng.normal(size=people), "age": rng.integers(18, 80, people)})
    data["kind"] = rng.choice(["a", "b", "c"], people)
    data["team"] = rng.integers(20, size=people)
    data["psu"] = rng.integers(40, size=people)
    data["w"] = rng.lognormal(0, 0.6, people)
    data["noise"] = rng.normal(0, 0.8, people)
    if "cluster" in response:
        data["noise"] += rng.normal(0, 0.3, 40)[data.psu]
    score = data.eval(f"0.4 * x + 0.015 * (age - 48) + 0.3 * (kind == 'b') + noise + {fault or 0}")
    score += rng.normal(0, 0.3, 20)[data.team]
    data["bin"] = answers(truth.ppf(stats.norm.cdf(score)))
    formula = f"{response} ~ x + age + kind + (1|team)"
    return bmb.Model(formula, data, family=bb.Binned(SCALE, latent)), None


def coded(rng):
    """Of the ages, 4% are missing and written as -9 or 95."""
    model, _ = regression("", rng)
    data = model.data.copy()
    data.loc[:39, "age"] = np.repeat([-9, 95], 20)
    return bmb.Model(model.formula.main, data, family=bb.Binned(SCALE)), None


def rates(bend, rng):
    data = pd.DataFrame({"year": np.arange(400) % 20, "area": np.arange(400) // 20})
    data["people"] = rng.lognormal(9, 1, 20)[data.area]
    log_rate = rng.normal(-7, 0.4, 20)[data.area] + 0.02 * data.year
    log_rate += bend * ((data.year - 9.5) / 5.8) ** 2
    count = rng.poisson(data.people * np.exp(log_rate) * rng.gamma(10, 0.1, 400))
    data["n"] = np.where(count < 6, "<6", count.astype(str))
    formula = "suppressed(n) ~ year + (1|area) + offset(log(people))"
    return bmb.Model(formula, data, family=bb.Suppressed()), None


named = partial(regression, latent="lognormal", truth=LOGNORMAL)
DESIGN = "binned(bin, weight=w, cluster=psu)"

STUDIES = {
    ("right", "Lognormal, 2,000 people, 8 bins"): partial(plain, LOGNORMAL, 2000),
    ("right", "Lognormal, 50 people"): partial(plain, LOGNORMAL, 50),
    ("right", "Survey weights"): weighted,
    ("right", "Weights that undo a biased sample"): informative,
    ("right", "15 clusters"): partial(clustered, 15, LOGNORMAL, "1", "lognormal", None),
    ("right", "40 clusters"): partial(clustered, 40, LOGNORMAL, "1", "lognormal", None),
    ("right", "40 clusters, by region"): partial(
        clustered, 40, LOGNORMAL, "1", "lognormal", "region"
    ),
    ("right", "40 clusters with a group term, by cluster"): partial(
        clustered, 40, LOGNORMAL, "(1|psu)", "lognormal", "psu"
    ),
    ("right", "100 unpooled teams of 10"): partial(unpooled, "lognormal"),
    ("right", "The same, learned shape"): partial(unpooled, "flexible"),
    ("right", "Gamma, learned shape, 2,000 people"): partial(learned, GAMMA, 2000),
    ("right", "40 clusters by region, learned shape"): partial(
        clustered, 40, GAMMA, "1", "flexible", "region"
    ),
    ("right", "40 teams of 125, by team"): partial(teams, 5000, "team"),
    ("right", "40 teams of 5, by team"): partial(teams, 200, "team"),
    ("right", "Two components"): mixture,
    ("right", "Rounded values (PIT), 500 people"): partial(rounded, LOGNORMAL),
    ("right", "Suppressed table, 120 cells"): partial(table, 0.0),
    ("right", "Regression, 1,000 people"): partial(regression, ""),
    ("right", "Regression, 150 people"): partial(regression, "", people=150),
    ("right", "Regression, weights and 40 clusters"): partial(regression, "", response=DESIGN),
    ("right", "Regression, lognormal"): partial(named, ""),
    ("right", "Regression of 400 counts"): partial(rates, 0.0),
    ("wrong", "Regression without a square (0.1 x²)"): partial(regression, "0.1 * x**2"),
    ("wrong", "Regression without an interaction (0.3 x)"): partial(
        regression, "0.3 * x * (kind == 'a')"
    ),
    ("wrong", "Regression with 4% of ages coded -9 or 95"): coded,
    ("wrong", "Regression, lognormal, one sigma 30% larger"): partial(
        named, "0.3 * noise * (kind == 'a')"
    ),
    ("wrong", "Regression of 400 counts without a square"): partial(rates, 0.12),
    ("wrong", "Gamma as lognormal, 2,000 people, 8 bins"): partial(plain, GAMMA, 2000),
    ("wrong", "Gamma as lognormal, 200 people"): partial(plain, GAMMA, 200),
    ("wrong", "Gamma as lognormal, rounded values (PIT)"): partial(rounded, GAMMA),
    ("wrong", "Gamma as lognormal, 40 clusters"): partial(
        clustered, 40, GAMMA, "1", "lognormal", None
    ),
    ("wrong", "Month left out (sd 0.2), by month"): partial(teams, 5000, "month", month_sd=0.2),
    ("wrong", "Overdispersed table (sd 0.4) as Poisson"): partial(table, 0.4),
}


def p_value(study, seed):
    rng = np.random.default_rng(seed)
    logging.getLogger("bambi_binned").setLevel(logging.WARNING)
    model, by = study(rng)
    idata = bb.fit(model, draws=300, chains=1, random_seed=rng, progressbar=False)
    return bb.ppc(model, idata, by, draws=100, random_seed=rng).attrs["p_value"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=-1)
    options, rows = parser.parse_args(), []
    for number, ((kind, title), study) in enumerate(STUDIES.items()):
        if options.words and not any(word in title for word in options.words):
            continue
        tasks = (delayed(p_value)(study, [number, i]) for i in range(options.simulations))
        p_values = np.array(Parallel(options.jobs)(tasks))
        rates = {f"At {level:.1%}": f"{(p_values < level).mean():.1%}" for level in (0.05, 0.001)}
        rows.append({"Model": kind, "Data": title} | rates)
        print(*rows[-1].values(), sep=", ", flush=True)
    print_table(rows, "Rejections")


if __name__ == "__main__":
    main()
