"""What stated numbers stand for, labels without an amount, and a laboratory's cells."""

from itertools import pairwise
from math import inf

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

from bambi_binned import Binned, Bins

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROUNDING = {"floor": np.floor, "ceiling": np.ceil, "nearest": np.round, "count": np.round}


def results_in(cells):
    """The bounds and the unit that a model takes from a laboratory's column."""
    data = pd.DataFrame({"lead": cells * 5})
    response = bmb.Model("interval(lead) ~ 1", data, family=Binned(latent="normal")).family.response
    return *response.observed[: len(cells)].T, response.unit


@pytest.mark.parametrize("recorded", ROUNDING)
@pytest.mark.parametrize(
    ("labels", "last"),
    [
        (["Under 3", "3", "4-7", "8 or more"], [2, 3, 7]),
        (["5 or less", "6-9", "More than 9"], [5, 9]),
        (["11", "12", "13+"], [11, 12]),
    ],
)
def test_a_value_lies_in_the_bin_of_its_rounded_number(labels, last, recorded):
    values = np.random.default_rng(1).uniform(0, 20, 2000)
    chosen = np.searchsorted(last, ROUNDING[recorded](values))
    lower, upper = Bins(labels, recorded=recorded).opened()
    assert ((lower[chosen] <= values) & (values <= upper[chosen])).all()


@pytest.mark.parametrize(
    ("text", "recorded", "edges"),
    [
        ("15 min|30 min|45 min", "nearest", [7.5, 22.5, 37.5, 52.5]),
        ("15 min|30 min|45 min", "floor", [15, 30, 45, 60]),
        ("15 min|30 min|45 min", "ceiling", [0, 15, 30, 45]),
        ("0.5|1|2|4", "ceiling", [0.25, 0.5, 1, 2, 4]),
        ("1 or fewer|More than 1", "count", [-inf, 1.5, inf]),
        ("(0, 5]|(5, 10]", "count", [0.5, 5.5, 10.5]),
        ("(0, 5]|(5, 10]", "nearest", [0, 5, 10]),
        ("1.0-1.4|1.5-1.9", "nearest", [0.95, 1.45, 1.95]),
        ("0|1|2", "ceiling", [0, 0, 1, 2]),
        ("-1|0|1", "nearest", [-1.5, -0.5, 0.5, 1.5]),
        ("0|1-4|5-9", "floor", [0, 1, 5, 10]),
        ("$0|$1-$4|$5-$9", "floor", [0, 0, 5, 10]),
    ],
)
def test_readings_asked_for(text, recorded, edges):
    bins = Bins(text.split("|"), recorded=recorded)
    np.testing.assert_allclose(np.c_[bins.lower, bins.upper], list(pairwise(edges)))


def test_a_count_prints_its_whole_numbers_in_order():
    assert repr(Bins(["3+ cars", "N/A", "No cars", "1-2 cars"])).splitlines() == [
        "Bins: 4 labels, unit cars",
        "  label     lower  upper",
        "  No cars       0      0",
        "  1-2 cars      1      2",
        "  3+ cars       3    inf",
        "  N/A                     not applicable",
        "A stated number k stands for exactly k (recorded='count').",
    ]


def test_an_override_in_a_count_is_whole_numbers():
    bins = Bins(["Just me", "2-9 employees", "10+ employees"], overrides={"Just me": (1, 2)})
    assert (bins.lower.tolist(), bins.upper.tolist()) == ([0.5, 1.5, 9.5], [1.5, 9.5, inf])


def test_zero_can_be_given_a_range():
    bins = Bins(["No income", "$1-$199", "$200+"], overrides={"No income": (0, 1)})
    assert (bins.lower.tolist(), bins.upper.tolist()) == ([0, 1, 200], [1, 200, inf])


def test_unit_vouches_for_a_word_but_never_drops_one():
    assert Bins(["Under 5", "5-9 ha", "10+"], unit="ha").upper.tolist() == [5, 10, inf]
    with pytest.raises(ValueError, match=r"in tys\. zł"):
        Bins(["<2 tys. zł", "2-5 tys. zł"], unit="zł")


@pytest.mark.parametrize(
    ("labels", "recorded", "message"),
    [(["1-2", "3+"], "round", "must be one of"), (["0-1.5", "1.5+"], "count", "whole numbers")],
)
def test_bad_readings(labels, recorded, message):
    with pytest.raises(ValueError, match=message):
        Bins(labels, recorded=recorded)


def test_labels_without_an_amount_go_on_either_side():
    labels = ["0-4", "5+", "Not applicable", "Refused", "Don't know / N/A", "Total:", "Child"]
    bins = Bins(labels, overrides={"Child": "not applicable"})
    assert np.flatnonzero(bins.not_applicable).tolist() == [2, 6]
    assert np.flatnonzero(bins.totals).tolist() == [5]
    swapped = {"Not applicable": None, "Refused": "Not applicable", "Child": "total"}
    bins = Bins(labels, overrides=swapped)
    assert np.flatnonzero(bins.not_applicable).tolist() == [3]
    assert np.flatnonzero(bins.totals).tolist() == [5, 6]


@pytest.mark.parametrize(
    ("cells", "bounds", "unit"),
    [
        (["1.4", " < 0.5", "3-5", "≥10"], [1.4, 1.4, -inf, 0.5, 3, 5, 10, inf], None),
        ([2, "1.250"], [2, 2, 1.25, 1.25], None),
        (["1,4", "<0,5", "1,250"], [1.4, 1.4, -inf, 0.5, 1.25, 1.25], None),
        (["1,250", "<40", "1e3"], [1250, 1250, -inf, 40, 1000, 1000], None),
        (["<5 µg/L", "0.02 mg/L", "Not recorded"], [-inf, 5, 20, 20, -inf, inf], "µg/litre"),
    ],
)
def test_laboratory_cells(cells, bounds, unit):
    lower, upper, found = results_in(cells)
    np.testing.assert_allclose(np.c_[lower, upper].ravel(), bounds)
    assert found == unit


@pytest.mark.parametrize("cell", ["ND", "<LOD", "1.4 J", "5-3", "05-Oct", "<1 ppm"])
def test_unclear_laboratory_cell_is_named(cell):
    with pytest.raises(ValueError, match="In column 'lead'") as refusal:
        results_in(["1.2", "<0.5", cell])
    assert repr(cell) in str(refusal.value)


@pytest.mark.parametrize(
    ("labels", "edges"),
    [
        (["Under 6 feet", "6'0\"", "6'1\"", "6'2\" or more"], [71.5, 72.5, 73.5]),
        (["4'10\" or less", "4'11\"", "5 ft", "5'1\"", "Over 5'1\""], [58.5, 59.5, 60.5, 61.5]),
        (["Under 5'10\"", "5'10\"", "5'11\"", "6 feet or more"], [69.5, 70.5, 71.5]),
        (["Under 9 stone", "126 lb", "127 lb", "128 lb or more"], [125.5, 126.5, 127.5]),
    ],
)
def test_a_label_in_the_larger_unit_alone_leaves_the_others_as_stated(labels, edges):
    assert Bins(labels).upper.tolist() == [*edges, inf]


@pytest.mark.parametrize(
    "heading",
    [
        "Total - Tenant households in non-farm dwellings in 2021 - 100% data",
        "Total - 25% sample data",
        "All households with 2 or more members",
        "With cash rent",
    ],
)
def test_headings_of_a_census_table_are_totals(heading):
    bins = Bins([heading, "No cash rent", "Less than $500", "$500 to $999", "$1,000 or more"])
    assert bins.totals.tolist() == [True, False, False, False, False]
    assert bins.upper[1:].tolist() == [0, 500, 1000, inf]


def test_an_open_end_may_leave_out_the_word():
    assert Bins(["<2", "2-4 cups", "5-7 cups", "8+"]).unit == "cups"
    with pytest.raises(ValueError, match="may be a unit or a multiplier"):
        Bins(["1-2 tys", "2-5 tys", "5000+"])


def test_a_minus_after_a_number_is_the_opposite_of_a_plus():
    lower, upper, _ = results_in(["2,500-", "41,250", "250,000+"])
    assert (lower.tolist(), upper.tolist()) == ([-inf, 41250, 250000], [2500, 41250, inf])
    assert Bins(["17-", "18-64", "65+"]).upper.tolist() == [18, 65, inf]
    with pytest.raises(ValueError, match=r"'65-' .* both 'or less' and 'or more'"):
        results_in(["40", "65-"])
