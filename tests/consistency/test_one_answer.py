"""One question gets one answer, however it is asked."""

import numpy as np
import pytest

import bambi_binned as bb

from .worlds import drawn_worlds

pytestmark = pytest.mark.filterwarnings("ignore")

ENDS = ["estimate", "lower", "upper"]


@pytest.fixture(scope="module", params=drawn_worlds(), ids=str)
def world(request):
    return request.param


def assert_alike(table, other, within, columns=ENDS):
    """To within a part of the interval's width, or for whole numbers one of them."""
    one, two = (x[columns].to_numpy() for x in (table, other))
    width = (table["upper"] - table["lower"]).to_numpy()[:, None]
    is_whole = ((one == one.round()) & (two == two.round()) & (one > 1))[:, :1]
    room = within * width + 1e-3 * np.abs(one) + is_whole
    assert (np.abs(one - two) <= room).all(), f"\n{table}\n{other}"


def test_coding_names_and_row_order_change_nothing(world):
    rows = world.rows.sample(frac=1, random_state=0)
    rows = rows.assign(
        sort=rows["g"].map({"a": "z", "b": "y", "c": "x"}),
        x=100 - 3.5 * rows["x"],
        h=1 + (rows["h"] == "no"),
        team="T" + rows["team"].astype(str),
    )
    again = world.refit(world.terms.replace("g", "sort", 1), rows)
    assert_alike(*(bb.summarize(*fit, "g", world.stats) for fit in (world.fit, again)), 0.3)


def test_a_copy_of_a_column_gives_its_figures(world):
    fit = world.refit(rows=world.rows.assign(copy=world.rows["g"] + "!"))
    assert_alike(*(bb.summarize(*fit, by, world.stats) for by in ("g", "copy")), 0)


def test_parts_add_up_to_the_whole(world):
    census = world.rows[["g", "h", "x", "team", "unit", *["size"] * world.is_count]][::7]
    census = census.assign(people=1 + np.arange(len(census)) % 9 * (census["g"] == "b"))
    options = {
        "stats": ["mean", "above 50", "above 40"],
        "data": census,
        "weights": "people",
        "draws": 40,
    }
    share = census.groupby("g")["people"].sum() / census["people"].sum()
    parts = bb.statistic_draws(*world.fit, "g", **options)
    np.testing.assert_allclose(
        parts.values @ share.values, bb.statistic_draws(*world.fit, **options), 1e-3
    )


@pytest.mark.parametrize("by", ["g", "other"])
def test_totals_add_up(world, by):
    whole = bb.summarize(*world.fit, stats="total")
    parts = bb.statistic_draws(*world.fit, by, "total").sum(by)
    assert_alike(whole, whole.assign(estimate=float(parts.median())), 0.25)


def test_adjusting_for_nothing_changes_nothing(world):
    fit = world.fit if world.terms == "g" else world.refit("g")
    stats = "rate" if world.is_count else world.stats
    plain, adjusted = (bb.contrast(*fit, "g", stats, adjust=x) for x in (False, True))
    assert_alike(plain, adjusted, 0.5 if world.is_count else 0.01, ["estimate"])
    table = bb.summarize(*fit, "g", stats)
    for other in (bb.summarize(*fit, "g", stats, adjust=True), bb.curve(*fit, "g", stats=stats)):
        assert_alike(table, other, 0.5 if world.is_count else 0.01, ["estimate"])


def test_a_groups_rows_as_data_give_its_figures(world):
    table = bb.summarize(*world.fit, "g", world.stats).query("g == 'b'")
    alone = bb.summarize(*world.fit, stats=world.stats, data=world.rows.query("g == 'b'"))
    assert_alike(table, alone, 0.12, ["estimate"])


def test_imputations_agree_with_the_sample(world):
    options = {"weights": np.ones(len(world.rows))} if "weight=" in world.parts[0] else {}
    values = bb.impute(*world.fit, 200, by="g", random_seed=1).groupby("g")
    found = [
        values.median(),
        values.mean(),
        values.agg(lambda y: (y > 50).mean()),
        values.agg(lambda y: (y > 40).mean()),
    ]
    table = bb.summarize(*world.fit, "g", world.stats, of="sample", **options)
    draws = bb.statistic_draws(*world.fit, "g", world.stats, of="sample", **options)
    expected = table.assign(estimate=draws.mean(["chain", "draw"]).T.to_numpy().ravel())
    means = np.column_stack([x.mean(axis=1) for x in found]).ravel()
    assert_alike(expected, table.assign(estimate=means), 0.25)


def test_contrasts_and_new_bins_agree_with_summaries(world):
    draws = bb.statistic_draws(*world.fit, "other", world.stats)
    ratio = draws.sel(other="p") / draws.sel(other="q")
    table = bb.contrast(*world.fit, "other", world.stats)
    np.testing.assert_allclose(table["estimate"], ratio.median(["chain", "draw"]))
    above = bb.ungroup(*world.fit, [-np.inf, 40.001, 50.001, np.inf], "other")
    above = above["estimate"].to_numpy().reshape(2, 3)[:, :0:-1].cumsum(axis=1)
    expected = draws.sel(statistic=["above 50", "above 40"]).mean(["chain", "draw"]).T
    np.testing.assert_allclose(above, expected, atol=1e-4)


@pytest.mark.parametrize("of", ["population", "sample"])
def test_a_labelled_draw_is_the_same_in_every_call(world, of):
    many = bb.statistic_draws(*world.fit, "other", [*world.stats, "gini"], of=of, draws=800)
    few = bb.statistic_draws(*world.fit, "other", world.stats[:0:-1], of=of, draws=14)
    np.testing.assert_allclose(few, many.sel(draw=few["draw"], statistic=few["statistic"]), 1e-6)


def test_quantiles_are_the_same_alone_and_beside_a_mean(world):
    quantiles = ["q2", "median", "q97"]
    alone, beside = (
        bb.statistic_draws(*world.fit, "team", stats, draws=20)
        for stats in (quantiles, [*quantiles, "mean"])
    )
    np.testing.assert_allclose(alone, beside.sel(statistic=quantiles), 1e-9)


@pytest.mark.parametrize("by", ["g", "other", "x"])
def test_no_group_is_contradicted_by_its_own_answers(world, by):
    if world.latent not in ("flexible", None):
        pytest.skip("A named family is taken as true.")
    stats = "rate" if world.is_count else ["above 14.9", "above 49.9", "above 119.9"]
    table, own = (bb.summarize(*world.fit, by, stats, of=of) for of in ("population", "sample"))
    share = table["estimate"]
    error = np.sqrt(share * (1 - share) / table["respondents"])
    if world.is_count:
        error = (table["upper"] - table["lower"]) / 3
    assert ((share - own["estimate"]).abs() < 3.5 * error).all()


def test_the_plain_check_finds_groups_whose_labels_are_swapped(world):
    swapped = world.rows.assign(g=world.rows["g"].replace({"a": "c", "c": "a"}))
    assert bb.ppc(*world.fit, data=swapped, draws=20).attrs["tests"]["g"] < 0.05
