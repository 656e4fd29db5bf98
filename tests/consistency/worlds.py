"""Surveys in every form of response, under families and formulas that are drawn for each.

To add a form or a family, add it to `FORMS`. Every test of the battery then runs on it.
"""

from dataclasses import dataclass, field
from functools import cached_property

import bambi as bmb
import numpy as np
import pandas as pd

import bambi_binned as bb

SCALE = ["Under 15", "15-30", "30-50", "50-75", "75-120", "120 or more"]
EDGES = np.array([0, 15, 30, 50, 75, 120, np.inf])
FORMULAS = ["g", "g + x", "g * h", "g + (1|team)", "g + x + (1|team)", "g + (1|unit/team)"]
CONTINUOUS = ["flexible", "flexible", "lognormal", "gamma", "loglogistic"]


def people(rng, size=1500):
    """The groups of `g` differ in spread and shape, so that no formula is quite right."""
    rows = pd.DataFrame({"g": rng.choice([*"abc"], size), "h": rng.choice(["no", "yes"], size)})
    rows["x"] = rng.integers(5, size=size)
    rows["team"] = rng.integers(12, size=size)
    rows["unit"] = "unit " + (rows["team"] // 3).astype(str)
    rows["other"] = rng.choice(["p", "q"], size)
    noise = np.where(rows["g"] == "b", rng.uniform(-1.4, 1.4, size), rng.normal(0, 0.55, size))
    level = 3.4 + 0.3 * (rows["g"] == "c") + 0.06 * rows["x"] + 0.2 * (rows["other"] == "p")
    return rows.assign(y=np.exp(level + rng.normal(0, 0.15, 12)[rows["team"]] + noise))


def place(rows):
    return np.searchsorted(EDGES, rows["y"], "right") - 1


def labels(rows, rng):
    answer = np.where(rng.random(len(rows)) < 0.1, "Refused", np.array(SCALE)[place(rows)])
    return "bin", rows.assign(bin=answer), {"bins": [*SCALE, "Refused"]}


def bounds(rows, rng):
    """Some gave their value, and some a range of two bins."""
    first = place(rows) - (rng.random(len(rows)) < 0.2) * (place(rows) > 1)
    rows = rows.assign(lo=EDGES[first], hi=EDGES[place(rows) + 1])
    rows.loc[:20, "lo"] = rows.loc[:20, "hi"] = rows["y"].round(1)
    return "interval(lo, hi)", rows, {}


def long_table(rows, rng):
    table = rows.assign(bin=np.array(SCALE)[place(rows)]).drop(columns="y").value_counts(sort=False)
    return "binned(bin, count=n)", table.reset_index(name="n"), {"bins": SCALE}


def wide_table(rows, rng):
    counts = pd.get_dummies(place(rows), prefix="n", dtype=int)
    table = counts.groupby([rows[name] for name in rows if name != "y"]).sum().reset_index()
    return f"counts({', '.join(counts)})", table, {"bins": SCALE}


def design(rows, rng):
    rows = rows.assign(bin=np.array(SCALE)[place(rows)], w=rng.uniform(1, 4, len(rows)))
    return "binned(bin, weight=w, cluster=psu)", rows.assign(psu=rows.index % 60), {"bins": SCALE}


def replicates(rows, rng):
    _, rows, options = design(rows, rng)
    signs = rng.choice([-0.5, 0.5], (30, 40))[rows["psu"] // 2] * (-1.0) ** rows[["psu"]].to_numpy()
    rows[[f"w{number}" for number in range(40)]] = (1 + signs) * rows[["w"]].to_numpy()
    return "binned(bin, weight=w, replicates=reps)", rows, options


def margins(rows, rng):
    _, table, options = long_table(rows, rng)
    table = table.assign(n=3 * table["n"], moe=5 * np.sqrt(table["n"]))
    return "binned(bin, count=n, moe=moe)", table, options


def zeros(rows, rng):
    is_zero = rng.random(len(rows)) < np.where(rows["g"] == "a", 0.3, 0.1)
    answer = np.where(is_zero, "None", np.array(SCALE)[place(rows)])
    return (
        "bin",
        rows.assign(bin=answer),
        {"bins": bb.Bins(["None", *SCALE], overrides={"None": (0, 0)})},
    )


def whole_numbers(rows, rng):
    scale = [
        "1-14 times",
        "15-29 times",
        "30-49 times",
        "50-74 times",
        "75-119 times",
        "120+ times",
    ]
    return "bin", rows.assign(bin=np.array(scale)[place(rows)]), {"bins": scale}


def hidden_counts(rows, rng):
    rows = rows[:300].assign(size=rng.integers(50, 200, 300))
    count = rng.poisson(rows["y"] * rows["size"] / 120)
    return "suppressed(n)", rows.assign(n=np.where(count < 15, "<15", count.astype(str))), {}


def out_of_trials(rows, rng):
    rows = rows[:300].assign(size=rng.integers(50, 200, 300))
    count = rng.binomial(rows["size"], rows["y"] / (rows["y"] + 100))
    cells = np.where(count < 15, "<15", count.astype(str))
    return "suppressed(n, trials=size)", rows.assign(n=cells), {}


def percentages(rows, rng):
    rows = rows[:300].assign(size=rng.integers(30, 90, 300))
    count = rng.binomial(rows["size"], rows["y"] / (rows["y"] + 20))
    low = (np.round(100 * count / rows["size"]) // 5 * 5).astype(int)
    cells = [f"{x}-{x + 4}" if x < 80 else "GE80" for x in low]
    return "suppressed(n, trials=size, percent=True)", rows.assign(n=cells), {}


def with_a_total(rows, rng):
    rows = rows[:200].assign(size=rng.integers(50, 200, 200))
    rows = rows.assign(n=rng.poisson(rows["y"] * rows["size"] / 120), place=rows.index.astype(str))
    total = rows[:1].assign(place="Total", n=rows["n"].sum(), size=rows["size"].sum(), g="a")
    rows = pd.concat([rows, total], ignore_index=True)
    return "suppressed(n)", rows.assign(n=rows["n"].astype(str).mask(rows["n"] < 15, "<15")), {}


FORMS = {
    labels: [*CONTINUOUS, "mixture"],
    bounds: CONTINUOUS,
    long_table: CONTINUOUS,
    wide_table: CONTINUOUS,
    design: CONTINUOUS,
    zeros: CONTINUOUS,
    whole_numbers: CONTINUOUS,
    hidden_counts: [None, "poisson"],
    out_of_trials: [None, "binomial"],
    replicates: CONTINUOUS,
    margins: CONTINUOUS,
}
"""Each form, and the families that it may draw. The first is the default, which it always has."""


@dataclass
class World:
    form: object
    latent: str | None
    terms: str
    seed: int
    stats: list = field(default_factory=lambda: ["median", "mean", "above 50", "above 40"])

    def __str__(self):
        return f"{self.form.__name__}, {self.latent or 'default'}, {self.terms}"

    @cached_property
    def parts(self):
        rng = np.random.default_rng(self.seed)
        return self.form(people(rng), rng)

    @property
    def rows(self):
        return self.parts[1]

    @property
    def is_count(self):
        return self.form in (hidden_counts, out_of_trials, percentages, with_a_total)

    @cached_property
    def fit(self):
        return self.refit()

    def refit(self, terms=None, rows=None):
        response, own, options = self.parts
        formula = f"{response} ~ {terms or self.terms}"
        if self.is_count:
            family = bb.Suppressed(*filter(None, [self.latent]))
            formula += " + offset(log(size))" * ("trials=" not in response)
        elif self.latent == "mixture":
            family = bb.BinnedMixture(shared_sigma=True, **options)
        else:
            family = bb.Binned(latent=self.latent, **options)
        rows = own if rows is None else rows
        names = {}
        if self.form is replicates:
            names["reps"] = bb.Replicates(rows.filter(regex=r"w\d"), "fay", rho=0.5)
        model = bmb.Model(formula, rows, family=family, extra_namespace=names)
        return model, bb.fit(model, chains=2, draws=400, cores=1, random_seed=1, progressbar=False)


def drawn_worlds(seed=0):
    rng = np.random.default_rng(seed)
    worlds = [World(labels, "mixture", "g", seed)]
    for form, latents in FORMS.items():
        named = [latent for latent in latents[1:] if latent != latents[0]]
        for latent in (latents[0], named[rng.integers(len(named))]):
            worlds.append(World(form, latent, str(rng.choice(FORMULAS)), int(rng.integers(1000))))
    smooth = "g + hsgp(x, m=4, c=2)"
    worlds += [World(labels, "flexible", smooth, seed), World(percentages, None, smooth, seed)]
    return [*worlds, World(with_a_total, None, "g + x", seed)]
