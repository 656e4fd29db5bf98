"""Building, comparing and showing a scale."""

import pickle
import re
from math import inf, nan
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bambi_binned import Bins
from bambi_binned.scales import format_value

HOURS = ["1-3 hours", "Refused", "Less than 1 hour", "3-5 hours", "None"]


def test_frame_keeps_the_order_given():
    expected = {"label": HOURS, "lower": [1, nan, -inf, 3, 0], "upper": [3, nan, 1, 5, 0]}
    pd.testing.assert_frame_equal(Bins(HOURS).to_frame(), pd.DataFrame(expected))


def test_order_puts_zero_first_and_leaves_out_non_answers():
    assert Bins(HOURS).order.tolist() == [4, 2, 0, 3]


def test_opened_ends():
    lower, upper = Bins(["None", "0-5", "5-10", "Refused"]).opened()
    np.testing.assert_array_equal(lower, [0, -inf, 5, nan])
    np.testing.assert_array_equal(upper, [0, 5, inf, nan])


def test_is_a_value():
    bins = Bins(dict(enumerate(HOURS)))
    bins.lower[0] = 99
    copy = pickle.loads(pickle.dumps(bins))
    assert (copy, hash(copy), len(copy), copy.lower[0]) == (bins, hash(bins), 5, 1)
    assert copy.code([4]).tolist() == [4]
    assert Bins(HOURS) != Bins(HOURS, unit="minute")
    with pytest.raises(AttributeError):
        bins.unit = "day"


def test_pandas_intervals_as_labels():
    cut = pd.cut(pd.Series([1, 7]), [0, 5, 60, inf])
    for labels in (cut, cut.dtype, cut.cat.categories, list(cut.cat.categories)):
        assert Bins(labels).upper.tolist() == [5, 60, inf]


def test_from_edges():
    bins = Bins.from_edges([-inf, -0.5, 1000, inf], unit="hours")
    assert bins.labels == ("under -0.5", "-0.5 to 1,000", "1,000 or more")
    assert (bins.upper.tolist(), bins.unit) == ([-0.5, 1000, inf], "hour")
    assert Bins.from_edges([1, 1 + 1e-9, 2]).labels == ("1 to 1.000000001", "1.000000001 to 2")
    assert Bins.from_edges([0, 3, 9], {1: "0-5", 2: "high"}).upper.tolist() == [3, 9]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Bins([]), "needs labels"),
        (lambda: Bins("0-5"), "list of labels"),
        (lambda: Bins(["0-5", "5+", "0-5"]), "'0-5' is given more than once"),
        (lambda: Bins(["0-5", nan]), "keep_default_na=False"),
        (lambda: Bins([(0, 5)]), "from_edges"),
        (lambda: Bins([0, 5, 10]), "from_edges"),
        (lambda: Bins(["Refused"]), "None of the labels is an answer"),
        (lambda: Bins({"0-5": 1}), "from code to label"),
        (lambda: Bins(map(str, range(10**12))), "at most 2,000 labels"),
        (lambda: Bins(["1" * 10**6]), "at most 300"),
        (lambda: Bins(["0-5"], unit=5), "unit="),
        (lambda: Bins(["0-5", "Lots"], overrides={"Lot": (5, 9)}), "nearest is 'Lots'"),
        (lambda: Bins(["Lots"], overrides={"Lots": (9, 5)}), "lower below upper"),
        (lambda: Bins(["Lots"], overrides={"Lots": 5}), "lower below upper"),
        (lambda: Bins.from_edges([0, 5, 5]), "must increase"),
        (lambda: Bins.from_edges([0, nan]), "must increase"),
        (lambda: Bins.from_edges([0]), "two edges"),
        (lambda: Bins.from_edges([0, None]), "must be numbers"),
        (lambda: Bins.from_edges([0, 1], ["a", "b"]), "2 labels were given"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_printing_shows_the_reading():
    assert repr(Bins(["Refused", "5-60 min", "None", "0-5 min"])).splitlines() == [
        "Bins: 4 labels, unit minute",
        "  label     lower  upper",
        "  None          0      0  exactly zero",
        "  0-5 min       0      5",
        "  5-60 min      5     60",
        "  Refused                 non-answer",
        "A stated number k stands for k up to the next (recorded='floor').",
    ]


def test_html_is_escaped():
    page = Bins.from_edges([0, 1], ["<b>"], unit="<i>")._repr_html_()
    assert "<td>&lt;b&gt;</td><td>0</td><td>1</td>" in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0, "minute", "0 min"),
        (5, "minute", "5 min"),
        (60, "minute", "1 h"),
        (90, "minute", "90 min"),
        (2880, "minute", "2 d"),
        (0.5, "minute", "30 s"),
        (1.5, "hour", "1.5 h"),
        (6, "month", "6 mo"),
        (24, "month", "2 yr"),
        (0.5, "year", "6 mo"),
        (50_000, "$", "$50k"),
        (999_999, "$", "$1M"),
        (-12.5, "$", "-$12.50"),
        (1.5e6, "€", "€1.5M"),
        (20_000, "kr", "20k kr"),
        (30, "%", "30%"),
        (5, "km", "5 km"),
        (1200, None, "1,200"),
        (0.003, None, "0.003"),
        (250, "employees", "250"),
        (inf, "$", "∞"),
    ],
)
def test_format_value(value, unit, text):
    assert format_value(value, unit) == text


@pytest.mark.filterwarnings("error")
def test_manual_states_true_results():
    page = (Path(__file__).parents[2] / "docs" / "scales.md").read_text(encoding="utf-8")
    shown = re.search(r"```text\n(Bins: .*?)\n```", page, re.DOTALL)[1]
    scale = Bins(["Less than 15 min", "15-29 min", "30-59 min", "1-2 hours", "Don't know"])
    assert repr(scale) == shown
