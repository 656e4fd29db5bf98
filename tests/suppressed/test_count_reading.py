"""Published tables, and the mistakes made with them, as `bmb.Model` reads them."""

import logging

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

INF = np.inf
TOTALS = "suppressed(n, total=t, within=g) ~ 1"


def bounds(formula, data, **options):
    model = bmb.Model(formula, pd.DataFrame(data), family=bb.Suppressed(**options))
    answers = model.family.response.answers
    return list(zip(answers.lower, answers.upper, strict=True))


@pytest.mark.parametrize("response", ["suppressed(n)", "n"])
@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_cells_of_any_type_are_read_and_left_as_they_were(response, dtype):
    cells = pd.Series([17, "1,204", "<6", "*", "300+", 0], index=[3] * 6).astype(dtype)
    data = pd.DataFrame({"n": cells})
    before = data.copy()
    model = bmb.Model(f"{response} ~ 1", data, family=bb.Suppressed(markers={"*": (1, 7)}))
    expected = [[17, 17], [1204, 1204], [1, 5], [1, 7], [300, INF], [0, 0]]
    assert model.family.response.observed.tolist() == expected
    pd.testing.assert_frame_equal(data, before)
    assert model.data.n.tolist() == cells.tolist()


def test_the_reading_is_logged(caplog):
    with caplog.at_level(logging.INFO, "bambi_binned"):
        bounds("n ~ 1", {"n": ["0", "<5", "5", "10"]}, rounding=5)
    assert "'<5' is read as 1 to 4, because the column prints zeros" in caplog.text
    assert "0 as 0, 5 as 5 to 7, 10 as 8 to 12" in caplog.text


def test_a_declared_marker_trims_rounded_counts_even_if_no_cell_has_it():
    found = bounds("n ~ 1", {"n": [0, 10]}, markers={"*": (1, 7)}, rounding=10)
    assert found == [(0, 0), (8, 14)]


def test_a_marker_for_protected_cells_trims_nothing():
    found = bounds("n ~ 1", {"n": ["c", "10", "20"]}, markers={"c": (10, INF)}, rounding=5)
    assert found == [(10, INF), (8, 12), (18, 22)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [(x, "at random to base 3") for x in (("random", 3), ["Random", 3], "random 3", "RR3")]
    + [(x, "to the nearest 10") for x in (10, 10.0, np.int64(10), "10", ("Nearest", 10), {0: 10})],
)
def test_spellings_of_rounding(given, expected):
    assert str(bb.Suppressed(rounding=given).rounding) == expected


@pytest.mark.parametrize(
    "given",
    [0, -5, 2.5, True, "random", ("even", 5), (3, 5), ("random", -3), {}, {5: 5}, {"up": 5}],
)
def test_other_roundings_are_refused(given):
    with pytest.raises(ValueError, match="rounding=5"):
        bb.Suppressed(rounding=given)


def test_totals_narrow_the_hidden_cells_and_may_be_missing_or_hidden():
    data = {
        "n": ["<6", "<6", "20", "<6", "9", "<6", "<6"],
        "g": list("aaabbcd"),
        "t": ["28", "28", None, "11", "11", None, "<6"],
    }
    assert bounds(TOTALS, data) == [(3, 5), (3, 5), (20, 20), (2, 2), (9, 9), (0, 5), (0, 5)]


def test_a_grand_total_needs_no_groups():
    assert bounds("suppressed(n, total=16) ~ 1", {"n": ["<6", "<6", 7]})[:2] == [(4, 5), (4, 5)]


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("n ~ 1", {"n": ["7", "*"]}, {}, r"'\*' in row 1 .* markers="),
        ("n ~ 1", {"n": [7, np.nan]}, {}, "row 1 is empty. An empty cell is never taken as zero"),
        ("suppressed(n) ~ 1", {"n": ["7", " "]}, {}, "never taken as zero"),
        ("n ~ 1", {"n": [7, 1e18]}, {}, "too large"),
        ("n ~ 1", {"n": [5, 7]}, {"rounding": 5}, "7 in row 1 is not a multiple .* nearest 5"),
        ("n ~ 1", {"n": ["0", "1-2"]}, {"rounding": 10}, "'0' in row 0 cannot be both"),
        ("interval(a, b) ~ 1", {"a": [1, 2], "b": [3, None]}, {}, "'b' is NaN in row 1.* inf"),
        ("interval(a, b) ~ 1", {"a": [1, 4], "b": [3, 2]}, {}, "Swap the bounds"),
        ("interval(a, b) ~ 1", {"a": [1, 2], "b": [3, 4.5]}, {}, "4.5 in row 1 is not a count"),
        ("interval(a, b) ~ 1", {"a": [0], "b": [INF]}, {}, "no answer to fit"),
        ("counts(a, b) ~ 1", {"a": [1, 2], "b": [3, 4]}, {}, "is for bb.Binned"),
        (TOTALS, {"n": ["<6", 9, 8], "g": list("aab"), "t": [15, 15, 8]}, {}, "g 'a' .* most 14"),
        (TOTALS, {"n": ["<6", 9, 8], "g": list("aab"), "t": [9, 9, 7]}, {}, "g 'b' .* least 8"),
        (TOTALS, {"n": ["<6", 9], "g": [1, 1], "t": [10, 11]}, {}, "g 1 two totals, 10 and 11"),
        (TOTALS, {"n": [5, 10], "g": [1, 1], "t": [15, 15]}, {"rounding": 5}, "with rounding="),
        (TOTALS, {"n": [5, 10], "g": [1, None], "t": [15, 15]}, {}, "every cell of its group"),
        ("suppressed(n, within=g) ~ 1", {"n": [5], "g": [1]}, {}, "within= needs total="),
    ],
)
def test_mistakes_are_named_even_with_dropna(formula, data, options, message):
    with pytest.raises(ValueError, match=message):
        bmb.Model(formula, pd.DataFrame(data), family=bb.Suppressed(**options), dropna=True)


def test_a_continuous_latent_is_refused():
    with pytest.raises(ValueError, match="not for counts"):
        bb.Suppressed("lognormal")


def test_a_wholly_hidden_table_warns():
    with pytest.warns(UserWarning, match="Every cell is hidden"):
        bounds("n ~ 1", {"n": ["<6"] * 4})


@pytest.mark.parametrize("rounding", [None, 5, ("random", 5)])
def test_recorded_cells_have_the_probability_that_the_likelihood_gives_them(rounding):
    """Calibration needs each record to come from all the counts in its range, and no others."""
    data = pd.DataFrame({"n": ["1-7", "1-7", "4-22", "0", "10", "15", "40+"]})
    response = bmb.Model("n ~ 1", data, family=bb.Suppressed(rounding=rounding)).family.response
    assert response.rule.ranges == [(1, 7), (40, INF)]
    repeats, counts = 400, np.arange(60.0)
    for row in 0, 2, 4:
        true = np.repeat(counts, repeats)
        people = response.answers.take(np.full(len(true), row))
        seen = response.record(np.random.default_rng(4), true, people)
        records = pd.DataFrame({"lower": seen.lower, "upper": seen.upper, "printed": seen.rounded})
        for (lower, upper, printed), cells in records.groupby(list(records), dropna=False):
            chance = 1.0 if np.isnan(printed) else 1 - np.abs(counts - printed) / 5
            expected = chance * ((lower <= counts) & (counts <= upper))
            found = np.bincount(true[cells.index].astype(int), minlength=60) / repeats
            np.testing.assert_allclose(found, expected, atol=0.1)


def test_simulated_tables_have_totals_of_their_own():
    data = pd.DataFrame({"n": ["<6", "<6", 9, "<6"], "g": list("aaab"), "t": [12, 12, 12, None]})
    response = bmb.Model(TOTALS, data, family=bb.Suppressed()).family.response
    seen = response.record(np.random.default_rng(0), np.array([30, 4, 5, 1]), response.answers)
    np.testing.assert_array_equal(seen.total, [np.nan, 9, 9, np.nan])
    assert (seen.lower.tolist(), seen.upper.tolist()) == ([30, 4, 4, 0], [30, 5, 5, 5])
