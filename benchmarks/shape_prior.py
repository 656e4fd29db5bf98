"""Fit the prior of the shape inside bins and beyond them to real columns.

Run `python benchmarks/shape_prior.py`. It bins each column of `rdatasets` that columns.json lists
in many ways, and minimises the quantile loss of the prior's median and 90% interval against the raw
values. It prints the coefficients for estimates/shape_prior.py. With `--folds 4` it also scores
each table under a prior that was fitted without it.

Errors are 100 times the absolute log ratio to the truth, and count at most 100. The interval score
is the width on that scale plus 20 times any miss, and counts at most 300.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pandas as pd
import rdatasets
from counties import read_counties
from populations import read_population
from report import print_table, reference_data
from scipy import stats
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize
from scipy.special import expit, ndtr, ndtri

from bambi_binned.estimates.bin_shapes import BinShapes
from bambi_binned.estimates.shape_prior import FITTED, ShapePrior
from bambi_binned.estimates.tails import OpenTail, tail_features
from bambi_binned.latent.axis import LOG

LEVELS = np.array([0.05, 0.5, 0.95])
TAIL_PARTS = np.array([0.7, 0.4, 0.2, 0.07, 0.015])
"""A tail is fitted at the points beyond which these parts of it lie."""
TAIL_WEIGHTS = np.array([1.0, 1.0, 1.0, 0.8, 0.7])
EVEN_LEVELS = (np.arange(20_000) + 0.5) / 20_000
BIN_PARTS = np.array([0.11, 0.31, 0.51, 0.71, 0.91])
_nodes, _weights = np.polynomial.legendre.leggauss(8)
MEAN_PARTS = ((_nodes + 1) / 2) ** 4
MEAN_PART_WEIGHTS = 2 * _weights * ((_nodes + 1) / 2) ** 3
"""A quadrature for the mean of a tail, with most of its points far out."""
MEAN_WEIGHT = 15.0
ROUND_CUTS_IMPORTANCE = 25.0
SMOOTH_IMPORTANCE = 30.0
COUNTY_IMPORTANCE = 15.0
"""Of each such survey, where one on drawn cuts counts 1."""
PENALTY = 1e-4
RIDGE = np.array([1, 1, 3, 0.3, 0.3])
"""For each parameter of a tail."""
FAR_TAILS_OF_MONEY = [0.9, 1.0, 0, 0, 0], [0.1, 0.6, 0, -0.3, 0]
"""The last feature's coefficients, for the lower tail and the upper. The columns lack zeros and
losses, so these are chosen by the bias and coverage of `counties.py --every 10`."""
QUANTILES = {"q5": 0.05, "q10": 0.1, "median": 0.5, "q90": 0.9, "q95": 0.95}


@dataclass(frozen=True)
class Column:
    table: str
    values: np.ndarray
    published_mean: float | None = None
    """If it is given, the values are spread over published bins, and the last bin's are unknown."""

    @cached_property
    def gini(self) -> float:
        people = len(self.values)
        return (2 * np.arange(people) + 1 - people) @ self.values / people / self.values.sum()

    @cached_property
    def cuts(self) -> np.ndarray:
        """The points halfway between its distinct values."""
        distinct = np.unique(self.values)
        return (distinct[1:] + distinct[:-1]) / 2

    def quantile(self, level: np.ndarray) -> np.ndarray:
        return self.values[(level * len(self.values)).astype(int)]

    def cuts_near(self, values: np.ndarray) -> np.ndarray:
        return np.unique(self.cuts[np.searchsorted(self.cuts, values).clip(max=len(self.cuts) - 1)])

    def share_below(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.values, values) / len(self.values)


@dataclass(frozen=True)
class Survey:
    """The people of a column between the first and last edge, in bins."""

    kind: str
    column: Column
    edges: np.ndarray
    counts: np.ndarray
    importance: float = 1.0

    def shapes(self, prior: ShapePrior, draws: int = 0) -> BinShapes:
        """Draws of the distribution, or without any the central one."""
        rng = np.random.default_rng(self.counts)
        shares = rng.dirichlet(self.counts + 0.5, draws) if draws else self.counts[None] + 0.5
        scores = ndtri(shares.cumsum(axis=1)[:, :-1] / shares.sum(axis=1, keepdims=True))
        size = len(scores), BinShapes.noise_size(scores.shape[1])
        noise = rng.standard_normal(size) if draws else np.zeros(size)
        return BinShapes(LOG, LOG.forward(self.edges), scores, noise, prior=prior)


def read_columns(listed: list[list[str]]) -> Iterator[Column]:
    table = cache(rdatasets.data)
    for package, item, name in listed:
        values = table(package, item)[name].dropna().to_numpy(float)
        # Tables with one stem, such as CPSSW8 and CPSSW04, hold the same quantities.
        yield Column(item[:4], np.sort(values[values > 0]))


def population_surveys(listed: list[dict], rng: np.random.Generator) -> Iterator[Survey]:
    """Large populations on their own round cuts, and on drawn ones."""
    for own in listed:
        people = read_population(SimpleNamespace(**own))
        column = Column(own["item"][:4], np.sort(people.value))
        cuts = np.array(own["cuts"])
        edges = np.r_[0, cuts[(column.values[0] < cuts) & (cuts < column.values[-1])], np.inf]
        for _ in range(4):
            counts = rng.multinomial(3_000, np.diff(column.share_below(edges)))
            yield Survey("round cuts", column, edges, counts, ROUND_CUTS_IMPORTANCE)
        yield from surveys_of(column, rng)


def smooth_surveys(rng: np.random.Generator) -> Iterator[Survey]:
    """Fine tables of textbook distributions, since no column is as large and smooth as a census."""
    for shape in np.geomspace(1.5, 12, 60):
        lives = stats.gompertz(np.exp(-shape))
        for law in stats.weibull_min(shape), stats.fisk(1 + shape), stats.beta(shape, 4), lives:
            column = Column("smooth", law.ppf(EVEN_LEVELS))
            ends = law.ppf(rng.uniform([0.005, 0.6], [0.2, 0.97]))
            edges = np.r_[0, np.linspace(*ends, rng.integers(8, 16)), np.inf]
            counts = rng.multinomial(10**6, np.diff(law.cdf(edges)))
            yield Survey("smooth", column, edges, counts, SMOOTH_IMPORTANCE)


def percentage_surveys(rng: np.random.Generator) -> Iterator[Survey]:
    """Beta distributions in even bins, since few columns crowd towards a ceiling."""
    for a, b in np.exp(rng.uniform(np.log(0.4), np.log(12), (300, 2))):
        column = Column("smooth", stats.beta(a, b, scale=100).ppf(EVEN_LEVELS))
        edges = np.linspace(0, 100, rng.integers(5, 12))
        counts = rng.multinomial(10_000, np.diff(column.share_below(edges)))
        if counts.min() > 0:
            yield Survey("percentages", column, edges, counts)


def county_surveys(bins: pd.DataFrame, means: pd.Series) -> Iterator[Survey]:
    """A tenth of the US counties. Unlike most columns of money, they have no top code.

    As in a model of many groups, the tail is read from all their answers together.
    """
    counties, _, names = read_counties(bins)
    households = counties[::10].set_index("fips")[names].astype(int)
    edges = np.r_[np.unique(bins.bin_min), np.inf]
    positions = np.log(np.geomspace(1, 2 * edges[-2], 1000))
    for fips, counts in households[households.min(axis=1) >= 20].iterrows():
        own = Survey("county", Column("ACS", edges), edges, counts.to_numpy())
        below = ndtr(own.shapes(FITTED).scores_at(positions)[0])
        column = Column("ACS", np.exp(np.interp(EVEN_LEVELS, below, positions)), means[fips])
        yield Survey("county", column, edges, households.sum().to_numpy(), COUNTY_IMPORTANCE)


def scales(column: Column, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """Edges for the column, of each kind that surveys use."""

    def at_levels(first: float, last: float, count: int) -> np.ndarray:
        levels = np.linspace(first, last, count)
        levels[1:-1] += rng.uniform(-0.3, 0.3, count - 2) * (last - first) / (count - 1)
        return column.cuts_near(column.quantile(levels))

    def evenly(first: float, last: float) -> np.ndarray:
        return np.linspace(first, last, rng.integers(5, 13))

    for _ in range(7):
        cuts = at_levels(rng.uniform(0.05, 0.3), rng.uniform(0.7, 0.95), rng.integers(3, 8))
        yield "few bins", np.r_[0, cuts, np.inf]
    for _ in range(7):
        first, last = np.exp(rng.uniform(np.log(0.01), np.log(0.4), 2))
        yield "any bins", np.r_[0, at_levels(first, 1 - last, rng.integers(3, 16)), np.inf]
    low, high = column.quantile(rng.uniform([0.02, 0.8], [0.25, 0.98]))
    yield "even bins", np.r_[0, column.cuts_near(evenly(0, high)[1:]), np.inf]
    yield "cut off", column.cuts_near(evenly(low, high))
    edges = evenly(low, high)
    edges[[0, -1]] += rng.uniform(-0.6, 0.6, 2) * (edges[1] - edges[0])  # such as 18-24, 25-29
    yield "cut off", column.cuts_near(edges)
    # A scale that covers everyone ends at some round number beyond them.
    least, most = column.values[[0, -1]]
    spare = (most - least) * rng.uniform(0.001, 0.1, 2)
    ends = max(least - spare[0], 0), most + spare[1]
    yield "bounded", np.r_[ends[0], column.cuts_near(evenly(*ends)[1:-1]), ends[1]]
    cuts = at_levels(rng.uniform(0.05, 0.3), rng.uniform(0.7, 0.95), rng.integers(3, 8))
    yield "bounded", np.r_[ends[0], cuts, ends[1]]


def surveys_of(column: Column, rng: np.random.Generator) -> Iterator[Survey]:
    for kind, edges in scales(column, rng):
        shares = np.diff(column.share_below(edges))
        if len(shares) > 3 and shares.min() > 0.002:
            people = 3_000 if kind == "few bins" else 10_000
            counts = rng.multinomial(people, shares / shares.sum())
            yield Survey(kind, column, edges, counts)
            if kind == "cut off":  # Zeros were dropped, so few columns run up to 0 as ages do.
                moved = Column(column.table, column.values - edges[0])
                yield Survey("cut off at 0", moved, edges - edges[0], counts)


def quantile_loss(misses: np.ndarray, levels: np.ndarray | float, rounding) -> np.ndarray:
    """With its corner rounded, for the optimiser."""
    return (levels - 0.5) * misses + np.hypot(misses, rounding) / 2


def minimised(loss: Callable[[np.ndarray], float], start: np.ndarray) -> np.ndarray:
    return minimize(lambda x: 100 * loss(x), start, method="L-BFGS-B", tol=1e-5).x


def tail_case(survey: Survey, is_upper: bool) -> dict:
    """What the answers show of one tail, and what the raw values or the published mean say."""
    shapes, column = survey.shapes(FITTED), survey.column
    knots, scores, side = shapes.knots, shapes.scores, 1 if is_upper else -1
    edge = survey.edges[-2 if is_upper else 1]
    below = column.share_below(edge)
    share = 1 - below if is_upper else below
    levels = 1 - share * TAIL_PARTS if is_upper else share * TAIL_PARTS
    if not is_upper:
        knots, scores = -knots[::-1], -scores[:, ::-1]
    spread, features = tail_features(knots, scores, True, False)
    rise = ndtri(share) - ndtri(share * np.r_[TAIL_PARTS, MEAN_PARTS])
    # In log units the widest columns would decide everything, and in sds they would count little.
    weight = TAIL_WEIGHTS / np.sqrt(spread) / rise[: len(TAIL_PARTS)] ** 0.7
    mean = column.published_mean or column.values.mean()
    return {
        "spread": spread[0],
        "features": features[0],
        "rise": rise,
        "distance": side * np.log(column.quantile(levels) / edge),
        "weight": weight * (not column.published_mean),
        "rest": column.values @ (side * column.values < side * edge) / len(column.values) / mean,
        "at_edge": share * edge / mean,
        # A miss of the mean moves the Gini too, and the two add up to this.
        "mean_weight": MEAN_WEIGHT / column.gini * is_upper,
        "importance": survey.importance,
    }


def fit_tail(cases: pd.DataFrame) -> np.ndarray:
    case = SimpleNamespace(**{name: np.stack(column) for name, column in cases.items()})
    rise, truth, weight = (x.T[..., None] for x in (case.rise, case.distance, case.weight))
    importance = case.importance / (case.importance @ (case.weight.sum(axis=1) * case.spread))

    def losses(table: np.ndarray) -> np.ndarray:
        distance = OpenTail.of(case.spread, case.features, ndtri(LEVELS), table).distance(rise)
        at_parts, at_nodes = np.split(distance, [len(TAIL_PARTS)])
        ratio = np.tensordot(MEAN_PART_WEIGHTS, np.exp(at_nodes.clip(max=30)), 1)
        mean = np.log(case.rest[:, None] + case.at_edge[:, None] * ratio)
        misses = quantile_loss(truth - at_parts, LEVELS, 0.02 * case.spread[:, None])
        loss = (weight * misses).sum(axis=0)
        loss += case.mean_weight[:, None] * quantile_loss(-mean, LEVELS, 0.003)
        return importance * loss.mean(axis=1)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(-1, 5)
        # The first feature is 1, so a step in its row gives each case's slope for every row.
        steps = 1e-6 * np.eye(table.size)[:5].reshape(5, *table.shape)
        here = losses(table)
        slopes = np.column_stack([losses(table + step) - here for step in steps]) / 1e-6
        ridge = PENALTY * RIDGE * np.r_[np.zeros((1, 5)), table[1:]]
        gradient = case.features.T @ slopes + 2 * ridge
        return 100 * (here.sum() + (ridge * table).sum()), 100 * gradient.ravel()

    start = np.zeros((case.features.shape[1], 5))
    start[0] = 0, -1, 0, 1, -1
    best = minimize(loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", tol=1e-5)
    assert np.isfinite(best.fun)
    return best.x.reshape(start.shape)


def fit_bins(surveys: list[Survey], prior: ShapePrior) -> ShapePrior:
    """The blend of the two shapes and the size of the waves, given the tails."""
    inner, ends = [], []
    for survey in surveys:
        shapes = survey.shapes(prior)
        edges = survey.edges[np.isfinite(survey.edges)]
        values = edges[:-1, None] + np.diff(edges)[:, None] * BIN_PARTS
        below = survey.column.share_below(edges)[:, None]
        truth = (survey.column.share_below(values) - below[:-1]) / np.diff(below, axis=0)
        smooth = shapes.smooth_share(np.log(values).ravel()).reshape(values.shape)
        tilted = shapes.tilted_share(np.log(values).ravel()).reshape(values.shape)
        # A miss moves a quantile by more in a wide bin.
        weight = shapes.shares[0] * np.sqrt(np.diff(shapes.edges).clip(max=2))
        for own, parts in enumerate(zip(truth, smooth, tilted, weight, strict=False)):
            if 0 < own < len(survey.counts) - 1:
                inner.append((shapes.features[0, own], *parts))
            else:
                ends.append((shapes.end_features[0, min(own, 1)], *parts))

    def fit_blend(bins: list) -> tuple[np.ndarray, np.ndarray]:
        features, truth, smooth, tilted, weight = map(np.array, zip(*bins, strict=True))

        def misses(x: np.ndarray) -> np.ndarray:
            return truth - smooth - expit(features @ x)[:, None] * (tilted - smooth)

        def loss(x: np.ndarray) -> float:
            losses = quantile_loss(misses(x), 0.5, 0.003).sum(axis=1)
            return 10 * np.average(losses, weights=weight) + 3 * PENALTY * x @ x

        best = minimised(loss, np.zeros(features.shape[1]))
        return best, misses(best)

    tilt, misses = fit_blend(inner)
    features, truth, *_, weight = map(np.array, zip(*inner, strict=True))
    angle = np.pi * (truth - misses)
    reach = np.hypot(np.sin(angle), np.sin(2 * angle) / 2) / np.pi

    def interval_loss(x: np.ndarray) -> float:
        sd = np.exp(features @ x)[:, None]
        half = reach * ndtri(0.95) * sd / np.hypot(1, 2.1 * sd)  # as the waves are bounded
        losses = quantile_loss(np.abs(misses) - half, 0.9, 0.003)
        return 10 * np.average(losses.sum(axis=1), weights=weight)

    waves = minimised(interval_loss, -np.eye(features.shape[1])[0])
    return replace(prior, tilt=tilt, end_tilt=fit_blend(ends)[0], waves=waves)


def fit_prior(surveys: list[Survey]) -> ShapePrior:
    raw = [survey for survey in surveys if not survey.column.published_mean]
    lower, upper = (
        fit_tail(pd.DataFrame(tail_case(s, is_upper) for s in used if np.isinf(s.edges[-1])))
        for used, is_upper in [(raw, False), (surveys, True)]
    )
    lower[-1], upper[-1] = FAR_TAILS_OF_MONEY
    drawn = [survey for survey in raw if survey.kind not in ("round cuts", "smooth")]
    return fit_bins(drawn, replace(FITTED, lower_tail=lower, upper_tail=upper))


def statistics(values: np.ndarray, below: np.ndarray) -> dict[str, np.ndarray]:
    """Of distributions with the shares `below[draw, value]`."""
    below = below.copy()
    below[:, [0, -1]] = 0, 1
    amounts = np.diff(below) * (values[1:] + values[:-1]) / 2
    mean = amounts.sum(axis=1)
    gini = (amounts * (below[:, 1:] + below[:, :-1] - 1)).sum(axis=1) / mean
    quantiles = np.array([np.interp(list(QUANTILES.values()), own, values) for own in below])
    return dict(zip(QUANTILES, quantiles.T, strict=True)) | {"mean": mean, "gini": gini}


def scored(survey: Survey, prior: ShapePrior) -> Iterator[dict]:
    edges, people = survey.edges, survey.column.values
    people = people[(people > edges[0]) & (people < edges[-1])]
    truth = statistics(
        np.repeat(people, 2), np.arange(1, 2 * len(people) + 1)[None] // 2 / len(people)
    )
    reach = np.geomspace(0.003, 10, 60)
    positions = np.log(edges[1]) - reach, np.log(edges[-2]) + reach
    inner = np.linspace(edges[1:-2], edges[2:-1], 9)
    values = np.unique(np.r_[np.exp(positions).ravel(), inner.ravel()].clip(edges[0], edges[-1]))
    draws = statistics(values, ndtr(survey.shapes(prior, 200).scores_at(np.log(values))))
    spline = {}
    if np.isfinite(edges[-1]):
        below = np.r_[0, survey.counts.cumsum()] / survey.counts.sum()
        spline = statistics(values, PchipInterpolator(edges, below)(values)[None])
    for name, true in truth.items():
        low, middle, high = 100 * np.log(np.quantile(draws[name], LEVELS) / true)
        miss = max(low, 0) + max(-high, 0)
        yield {
            "scale": survey.kind,
            "statistic": name,
            "error": min(abs(middle), 100),
            "coverage": miss == 0,
            "score": min(high - low + 20 * miss, 300),
            "spline's error": min(100 * abs(np.log(spline.get(name, np.nan) / true))[0], 100),
        }


def read_surveys(columns: Path, populations: Path, bins: Path, published: Path) -> list[Survey]:
    rng = np.random.default_rng(0)
    listing = pd.read_csv(Path(__file__).with_name("populations.csv"), keep_default_na=False)
    listing["cuts"] = [np.array(cuts.split(), float) for cuts in listing.cuts]
    tuning = listing[listing.part == "tuning"].to_dict("records")
    return [
        *(s for own in read_columns(json.loads(columns.read_text())) for s in surveys_of(own, rng)),
        *population_surveys(json.loads(populations.read_text()) + tuning, rng),
        *smooth_surveys(rng),
        *percentage_surveys(rng),
        *county_surveys(pd.read_csv(bins), pd.read_csv(published, index_col="fips").mean_true),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=0)
    folds = parser.parse_args().folds
    names = "columns.json", "populations.json", "county_bins.csv", "county_true.csv"
    paths = [reference_data(name) for name in names]
    if None in paths:
        return
    surveys = read_surveys(*paths)
    print("FITTED = ShapePrior(")
    for name, values in vars(fit_prior(surveys)).items():
        print(f"    {name}=np.array({values.round(2).tolist()}),")
    print(")\n")

    rows = []
    for fold in range(folds):
        is_out = {s.column.table: crc32(s.column.table.encode()) % folds == fold for s in surveys}
        prior = fit_prior([s for s in surveys if not is_out[s.column.table]])
        left_out = [s for s in surveys if is_out[s.column.table] and not s.column.published_mean]
        rows += [row for survey in left_out for row in scored(survey, prior)]
    if rows:
        means = pd.DataFrame(rows).groupby(["scale", "statistic"], sort=False).mean()
        print_table(means.reset_index(), "Tables left out of the fit")


if __name__ == "__main__":
    main()
