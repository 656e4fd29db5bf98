import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bambi_binned.plots.text import text_width, wrapped
from bambi_binned.plots.ticks import ValueAxis


def labels(axis, low, high, inches=5.0):
    return axis.labels(axis.ticks(low, high, inches), low, high)


@pytest.mark.parametrize(
    ("axis", "low", "high", "expected"),
    [
        (ValueAxis("log", "minute"), 0.5, 2000, "1 min|5 min|15 min|1 h|6 h|1 d"),
        (ValueAxis("log", "second"), 30, 120_000, "1 min|5 min|15 min|1 h|6 h|1 d"),
        (ValueAxis("log", "$"), 8e3, 6e5, "$10k|$20k|$50k|$100k|$200k|$500k"),
        (ValueAxis("linear", "second"), 0, 15_000, "0 h|1 h|2 h|3 h|4 h"),
        (ValueAxis("linear", "$"), 50_005, 50_049, "$50,010|$50,020|$50,030|$50,040"),
        (ValueAxis("linear", "%"), -12, 22, "-10%|-5%|0%|5%|10%|15%|20%"),
        (ValueAxis(whole=True), -0.5, 3.5, "0|1|2|3"),
    ],
)
def test_ticks_are_round_in_the_users_units(axis, low, high, expected):
    assert labels(axis, low, high) == expected.split("|")


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(["linear", "log"]),
    unit=st.sampled_from([None, "$", "minute", "year", "week", "kg", "EUR"]),
    start=st.floats(-4, 7),
    reach=st.floats(-2, 4),
    inches=st.floats(1.8, 9),
)
def test_any_axis_has_distinct_ticks_with_room_between(kind, unit, start, reach, inches):
    axis, low = ValueAxis(kind, unit), 10**start
    high = low * (1 + 10**reach)
    ticks, texts = axis.ticks(low, high, inches), labels(axis, low, high, inches)
    assert len(set(texts)) == len(ticks) >= (2 if inches > 3 else 1)
    gaps = np.diff(axis.forward(np.array(ticks))) / (axis.forward(high) - axis.forward(low))
    assert (inches * gaps >= max(map(text_width, texts))).all()


def test_a_unit_too_long_for_the_ticks_goes_in_the_title():
    assert ValueAxis("log", "employees").title("size") == "size (employees, log scale)"
    assert ValueAxis("linear", "kg").title("weight") == "weight"


def test_long_text_keeps_both_its_ends():
    text = wrapped("North " + "very " * 2000 + "long,\t2021", 1.5, lines=2)
    assert text.startswith("North") and text.endswith("2021")
    assert [1.0 < text_width(line) <= 1.5 for line in text.split("\n")] == [True, True]
