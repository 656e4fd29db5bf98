"""Seeded simulated surveys, and the models that the benchmarks fit to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Scale:
    """Labels and the cuts between them; both ends are open."""

    labels: list[str]
    cuts: list[float]

    def answer(self, values: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(np.digitize(values, self.cuts), self.labels)

    @property
    def centre(self) -> float:
        """With `spread`, sets the peers' weak priors from the cuts, as ours are set."""
        return float(np.log(self.cuts).mean())

    @property
    def spread(self) -> float:
        return float(np.log(self.cuts).std())


TASK_TIME = Scale(
    ["0-5 minutes", "5-60 minutes", "1-6 hours", "6-12 hours", "12-14 hours"],
    [5, 60, 360, 720],
)
INCOME = Scale(
    [
        "0-8k",
        "8k-15k",
        "15k-30k",
        "30k-60k",
        "60k-100k",
        "100k-200k",
        "200k-500k",
        "More than 500k",
    ],
    [8e3, 15e3, 30e3, 60e3, 100e3, 200e3, 500e3],
)

MEDIAN_MINUTES = 48
SIGMA = 1.5
TASK_EFFECTS = {"analysis": 0.0, "coding": 0.4, "writing": -0.4}
TEAMS_PER_DEPARTMENT = 5
MONTHS = 12


def survey(
    respondents: int | np.ndarray,
    teams: int,
    seed: int = 0,
    *,
    team_sd: float = 0.5,
    department_sd: float = 0.0,
    month_sd: float = 0.0,
    slope: float = 0.0,
    slope_sd: float = 0.0,
    x_levels: int | None = None,
) -> pd.DataFrame:
    """Lognormal task times, one respondent a row: the hidden `minutes` and their `bin`.

    `respondents` is a total to share equally among the teams, or the size of each team.
    `x` is standard normal, or takes `x_levels` values from -1 to 1.
    """
    rng = np.random.default_rng(seed)
    if np.ndim(respondents):
        team = np.repeat(np.arange(teams), respondents)
    else:
        team = np.arange(respondents) % teams
    rows = len(team)
    department = team // TEAMS_PER_DEPARTMENT
    month = rng.integers(MONTHS, size=rows)
    task = rng.integers(len(TASK_EFFECTS), size=rows)
    x = rng.choice(np.linspace(-1, 1, x_levels), rows) if x_levels else rng.normal(size=rows)

    def effect(group: np.ndarray, sd: float) -> np.ndarray:
        return rng.normal(0, sd, group.max() + 1)[group]

    mu = (
        np.log(MEDIAN_MINUTES)
        + np.array(list(TASK_EFFECTS.values()))[task]
        + effect(team, team_sd)
        + effect(department, department_sd)
        + effect(month, month_sd)
        + (slope + effect(team, slope_sd)) * x
    )
    minutes = rng.lognormal(mu, SIGMA)
    return pd.DataFrame(
        {
            "bin": TASK_TIME.answer(minutes),
            "minutes": minutes,
            "mu": mu,
            "task_type": pd.Categorical.from_codes(task, list(TASK_EFFECTS)),
            "team": _named("team", team),
            "department": _named("department", department),
            "month": _named("month", month),
            "x": x,
        }
    )


def incomes(respondents: int, seed: int = 0) -> pd.DataFrame:
    """Incomes of two unrecorded groups: 65% around 25,000 and 35% around 130,000."""
    rng = np.random.default_rng(seed)
    higher = rng.random(respondents) < 0.35
    income = rng.lognormal(np.log(np.where(higher, 130e3, 25e3)), np.where(higher, 0.5, 0.6))
    return pd.DataFrame({"bin": INCOME.answer(income), "income": income})


def _named(prefix: str, codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [f"{prefix}{i:03}" for i in range(codes.max() + 1)])


@dataclass(frozen=True, eq=False)
class Case:
    """A data set and its model. `groups` holds (effect, factor) pairs, "1" for an intercept.

    The `latent` is the default family's, or "lognormal".
    """

    title: str
    simulate: Callable[[], pd.DataFrame]
    predictors: tuple[str, ...] = ("task_type",)
    groups: tuple[tuple[str, str], ...] = (("1", "team"),)
    scale: Scale = TASK_TIME
    latent: str = "flexible"
    mixture: bool = False
    peers: tuple[str, ...] = ()

    @property
    def terms(self) -> str:
        """The right-hand side of the formula, which Bambi and brms read alike."""
        groups = [f"({'1' if x == '1' else f'0 + {x}'}|{factor})" for x, factor in self.groups]
        return " + ".join([*self.predictors, *groups]) or "1"

    def merged(self) -> pd.DataFrame:
        """Equal rows merged by hand for the peers: its columns, `n, option, lower, upper`."""
        data = self.simulate()
        used = {"bin", *self.predictors}.union(*self.groups)
        columns = [name for name in data if name in used]
        table = data.groupby(columns, observed=True).size().reset_index(name="n")
        edges = np.array([0, *self.scale.cuts, np.inf])
        codes = table.pop("bin").cat.codes
        return table.assign(option=codes + 1, lower=edges[codes], upper=edges[codes + 1])


CASES = {
    "main": Case("5,000 respondents, 40 teams", partial(survey, 5_000, 40), peers=("a",)),
    "lognormal": Case(
        "The same as a lognormal", partial(survey, 5_000, 40), latent="lognormal", peers=("a", "b")
    ),
    "large": Case("100,000 respondents, 200 teams", partial(survey, 100_000, 200)),
    "million": Case("1,000,000 respondents, 200 teams", partial(survey, 1_000_000, 200)),
    "continuous": Case(
        "A continuous predictor, 5,000 rows",
        partial(survey, 5_000, 40, slope=0.3),
        predictors=("task_type", "x"),
    ),
    "small-teams": Case("5 respondents a team", partial(survey, 200, 40)),
    "nested": Case(
        "8 departments of 5 teams",
        partial(survey, 5_000, 40, department_sd=0.4),
        groups=(("1", "department"), ("1", "team")),
    ),
    "crossed": Case(
        "Teams crossed with 12 months",
        partial(survey, 5_000, 40, month_sd=0.3),
        groups=(("1", "team"), ("1", "month")),
    ),
    "unbalanced": Case(
        "Team sizes from 2 to 5,000",
        partial(survey, np.geomspace(2, 5_000, 40).round().astype(int), 40),
    ),
    "slopes": Case(
        "Random slopes",
        partial(survey, 5_000, 40, slope=0.3, slope_sd=0.3, x_levels=5),
        predictors=("task_type", "x"),
        groups=(("1", "team"), ("x", "team")),
    ),
    "zero-variance": Case("A true team variance of zero", partial(survey, 5_000, 40, team_sd=0)),
    "mixture": Case(
        "Two hidden income groups, 5,000 respondents",
        partial(incomes, 5_000),
        predictors=(),
        groups=(),
        scale=INCOME,
        latent="lognormal",
        mixture=True,
        peers=("a",),
    ),
}
