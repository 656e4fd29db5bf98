"""Coverage of 90% intervals in complex samples of California's schools, scores in five bins.

python benchmarks/designs.py [--samples 300] [--latent flexible] [--time] [word in a title ...]

The comparator is the design-based interval on the raw scores: linearisation with Student's t, and
Woodruff's method for the median, as in R's survey package.
"""

import argparse
import logging
import time
import tracemalloc
import warnings
from functools import partial

import bambi as bmb
import numpy as np
import pandas as pd
from report import print_table, reference_data
from scipy import stats

import bambi_binned as bb

EDGES = [0, 500, 600, 700, 800, np.inf]
SCALE = bb.Bins.from_edges(EDGES)
EDGE = 700
STATISTICS = ["median", "mean", "share"]


def simple(schools, rng):
    return schools.sample(300, random_state=rng).assign(w=1.0)


def stratified(schools, rng):
    """High schools are an eighth of the population and half of the sample."""
    parts = []
    for kind, size in {"E": 100, "M": 50, "H": 150}.items():
        stratum = schools[schools["stype"] == kind]
        parts.append(stratum.sample(size, random_state=rng).assign(w=len(stratum) / size))
    return pd.concat(parts).assign(stratum=lambda sample: sample["stype"])


def oversampled(schools, rng):
    """The schools in which every pupil gets free meals have a thirtieth of the others' weight."""
    parts = []
    for name, stratum in schools.groupby("area"):
        size = 400 if name == "poorest" else 50
        chosen = stratum.sample(size, replace=True, random_state=rng)
        parts.append(chosen.assign(w=len(stratum) / size, stratum=name))
    return pd.concat(parts)


def districts(count, schools, rng):
    chosen = rng.choice(schools["dnum"].unique(), count, replace=False)
    return schools[schools["dnum"].isin(chosen)].assign(w=1.0)


def two_stages(schools, rng, count=60):
    """Districts with chances that follow the root of their size, then up to 5 schools each."""
    members = list(schools.groupby("dnum").indices.values())
    sizes = np.array([len(rows) for rows in members])
    chance = np.sqrt(sizes) / np.sqrt(sizes).sum()
    chosen = rng.choice(len(sizes), count, p=chance)
    taken = np.minimum(sizes[chosen], 5)
    rows = np.concatenate([rng.permutation(members[district])[:5] for district in chosen])
    weight = sizes[chosen] / taken / chance[chosen] / count
    return schools.iloc[rows].assign(dnum=np.arange(count).repeat(taken), w=weight.repeat(taken))


def small_domain(schools, rng):
    """Two stages, with 6 of the 60 districts among the first 80."""
    strata = schools.groupby("place")
    counts = {"first districts": 6, "other": 54}
    return pd.concat(two_stages(x, rng, counts[name]).assign(stratum=name) for name, x in strata)


STRATA = "binned(bin, weight=w, strata=stratum)"
CLUSTERS = "binned(bin, cluster=dnum)"
BOTH_STAGES = "binned(bin, weight=w, cluster=dnum)"
STUDIES = {
    "Simple, no predictor": (simple, "bin ~ 1", None),
    "Simple, predictors": (simple, "bin ~ meals + stype", None),
    "Stratified": (stratified, f"{STRATA} ~ stype", "stype"),
    "Stratified, predictors": (stratified, f"{STRATA} ~ meals + stype", "stype"),
    "15 districts": (partial(districts, 15), f"{CLUSTERS} ~ 1", None),
    "15 districts, group term": (partial(districts, 15), f"{CLUSTERS} ~ (1|dnum)", None),
    "40 districts": (partial(districts, 40), f"{CLUSTERS} ~ 1", None),
    "40 districts, group term": (partial(districts, 40), f"{CLUSTERS} ~ (1|dnum)", None),
    "40 districts, predictors": (partial(districts, 40), f"{CLUSTERS} ~ meals + stype", "stype"),
    "Two stages": (two_stages, f"{BOTH_STAGES} ~ 1", None),
    "Two stages, group term": (two_stages, f"{BOTH_STAGES} ~ (1|dnum)", None),
    "Oversampled, group term": (oversampled, f"{STRATA} ~ (1|area)", "area"),
    "Small domain": (small_domain, f"{BOTH_STAGES[:-1]}, strata=stratum) ~ place", "place"),
}
SHOWN = ["all", "E", "H", "M", "poorest", "first districts"]


def design_based(sample, inside, formula):
    """Intervals for the median, the mean and the share in the domain `inside`."""
    score = sample["api00"].to_numpy(float)
    weight = sample["w"].to_numpy() * inside / (sample["w"].to_numpy() @ inside)
    keys = [
        sample["stratum"].to_numpy() if "strata" in formula else np.zeros(len(sample)),
        sample["dnum"].to_numpy() if "cluster" in formula else np.arange(len(sample)),
    ]

    def interval(values):
        estimate = weight @ values
        totals = pd.Series(weight * (values - estimate)).groupby(keys).sum().groupby(level=0)
        freedom = (totals.size() - 1)[np.unique(keys[0][weight > 0])].sum()
        error = np.sqrt((totals.var() * totals.size()).sum())
        return estimate + error * stats.t.ppf([0.05, 0.95], freedom)

    quantile = partial(np.quantile, score, weights=weight, method="inverted_cdf")
    below = interval(score <= quantile(0.5))
    median = quantile(np.clip(0.5 + below - below.mean(), 0, 1))
    return np.array([median, interval(score), interval(score >= EDGE)])


def one_sample(schools, study, latent, seed):
    draw, formula, by = study
    rng = np.random.default_rng(seed)
    sample = draw(schools, rng).reset_index(drop=True)
    model = bmb.Model(formula, sample, family=bb.Binned(SCALE, latent))
    idata = bb.fit(model, draws=300, chains=2, cores=1, random_seed=rng, progressbar=False)
    summarize = partial(bb.summarize, model, idata, stats=["median", "mean"], above=EDGE)
    tables = {"all": summarize()} | (dict(list(summarize(by=by).groupby(by))) if by else {})
    rejected = bb.ppc(model, idata, random_seed=rng).attrs["p_value"] < 0.05
    for domain in filter(tables.__contains__, SHOWN):
        table = tables[domain]
        members = schools if domain == "all" else schools[schools[by] == domain]
        inside = np.ones(len(sample)) if domain == "all" else (sample[by] == domain).to_numpy()
        score = members["api00"]
        truths = score.median(), score.mean(), (score >= EDGE).mean()
        intervals = table[["lower", "upper"]].to_numpy(), design_based(sample, inside, formula)
        for name, truth, ours, theirs in zip(STATISTICS, truths, *intervals, strict=True):
            yield {
                "domain": domain,
                "statistic": name,
                "ours": ours[0] <= truth <= ours[1],
                "theirs": theirs[0] <= truth <= theirs[1],
                "our width": ours[1] - ours[0],
                "their width": theirs[1] - theirs[0],
                "rejected": rejected,
            }


def coverage(schools, title, latent, samples):
    number = list(STUDIES).index(title)
    results = pd.DataFrame(
        row
        for seed in range(samples)
        for row in one_sample(schools, STUDIES[title], latent, [number, seed])
    )
    for domain, own in results.groupby("domain", sort=False):
        means = own.drop(columns="domain").groupby("statistic").mean()
        row = {"Design": title, "Schools": domain}
        for name in STATISTICS:
            row[name.title()] = "{ours:.0%} ({theirs:.0%})".format(**means.loc[name])
        share = means.loc["share"]
        row["Width"] = f"{share['our width'] / share['their width']:.2f}"
        row["ppc rejects"] = f"{share['rejected']:.0%}" if domain == "all" else ""
        print(*row.values(), sep=", ", flush=True)
        yield row


def cost(latent):
    """A model, its fit and a table, for 50,000 respondents in 2,000 clusters."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"psu": np.arange(50_000) // 25, "age": rng.integers(18, 90, 50_000)})
    data["stratum"] = data["psu"] // 20
    data["region"] = rng.choice(list("abcde"), 50_000)
    data["w"] = rng.lognormal(0, 0.5, 50_000)
    noise = rng.normal(0, 0.08, 2000)[data["psu"]] + rng.normal(0, 0.15, 50_000)
    data["bin"] = pd.cut(np.exp(6.4 + 0.002 * data["age"] + noise), EDGES, labels=SCALE.labels)
    halves = rng.choice([-0.5, 0.5], (1000, 160))[data["psu"] // 2]
    factors = 1 + halves * (-1.0) ** data[["psu"]].to_numpy()
    names = {"reps": bb.Replicates(factors * data[["w"]].to_numpy(), "fay", rho=0.5)}
    responses = {
        "No design": "bin",
        "Clusters": "binned(bin, weight=w, cluster=psu, strata=stratum)",
        "160 replicates": "binned(bin, weight=w, replicates=reps)",
    }

    def run(formula, draws=1000):
        model = bmb.Model(formula, data, family=bb.Binned(SCALE, latent), extra_namespace=names)
        idata = bb.fit(model, draws=draws, cores=1, random_seed=1, progressbar=False)
        bb.summarize(model, idata, by="region")

    for terms in ("region", "region + age"):
        row = {"Predictors": terms}
        for name, response in responses.items():
            run(f"{response} ~ {terms}", draws=20)  # Loads the compiled code.
            start = time.process_time()
            run(f"{response} ~ {terms}")
            seconds = time.process_time() - start
            tracemalloc.start()
            run(f"{response} ~ {terms}")
            row[name] = f"{seconds:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
            tracemalloc.stop()
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--latent", default="flexible")
    parser.add_argument("--time", action="store_true", help="time the fit instead")
    options = parser.parse_args()
    logging.getLogger("bambi_binned").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")  # A small sample can leave a bin empty.
    if options.time:
        print_table(list(cost(options.latent)), "Processor time and peak memory")
    elif path := reference_data("apipop.csv"):
        schools = pd.read_csv(path)
        schools["bin"] = pd.cut(schools["api00"], EDGES, labels=SCALE.labels, right=False)
        schools["area"] = (schools["dnum"] % 7).astype(str).mask(schools["meals"] == 100, "poorest")
        schools["place"] = np.where(schools["dnum"] <= 80, "first districts", "other")
        titles = [x for x in STUDIES if not options.words or any(w in x for w in options.words)]
        rows = [r for x in titles for r in coverage(schools, x, options.latent, options.samples)]
        print_table(rows, "Coverage of 90% intervals, and of the design-based ones in brackets")


if __name__ == "__main__":
    main()
