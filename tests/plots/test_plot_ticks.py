import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bambi_binned.plots.figure import text_width, wrapped
from bambi_binned.plots.ticks import Ruler


def labels(ruler, low, high, inches=5.0):
    return ruler.labels(ruler.ticks(low, high, inches), low, high)


@pytest.mark.parametrize(
    ("ruler", "low", "high", "expected"),
    [
        (Ruler("log", "minute"), 0.5, 2000, "1 min|5 min|15 min|1 h|6 h|1 d"),
        (Ruler("log", "second"), 30, 120_000, "1 min|5 min|15 min|1 h|6 h|1 d"),
        (Ruler("log", "$"), 8e3, 6e5, "$10k|$20k|$50k|$100k|$200k|$500k"),
        (Ruler("linear", "second"), 0, 15_000, "0 h|1 h|2 h|3 h|4 h"),
        (Ruler("linear", "$"), 50_005, 50_049, "$50,010|$50,020|$50,030|$50,040"),
        (Ruler("linear", "%"), -12, 22, "-10%|-5%|0%|5%|10%|15%|20%"),
        (Ruler(whole=True), -0.5, 3.5, "0|1|2|3"),
    ],
)
def test_ticks_are_round_in_the_users_units(ruler, low, high, expected):
    assert labels(ruler, low, high) == expected.split("|")


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(["linear", "log"]),
    unit=st.sampled_from([None, "$", "minute", "year", "week", "kg", "EUR"]),
    start=st.floats(-4, 7),
    reach=st.floats(-2, 4),
    inches=st.floats(1.8, 9),
)
def test_any_axis_has_distinct_ticks_with_room_between(kind, unit, start, reach, inches):
    ruler, low = Ruler(kind, unit), 10**start
    high = low * (1 + 10**reach)
    ticks, texts = ruler.ticks(low, high, inches), labels(ruler, low, high, inches)
    assert len(set(texts)) == len(ticks) >= (2 if inches > 3 else 1)
    gaps = np.diff(ruler.forward(np.array(ticks))) / (ruler.forward(high) - ruler.forward(low))
    assert (inches * gaps >= max(map(text_width, texts))).all()


def test_a_unit_too_long_for_the_ticks_goes_in_the_title():
    assert Ruler("log", "employees").title("size") == "size (employees, log scale)"
    assert Ruler("linear", "kg").title("weight") == "weight"


def test_long_text_keeps_both_its_ends():
    text = wrapped("North " + "very " * 2000 + "long,\t2021", 1.5, lines=2)
    assert text.startswith("North") and text.endswith("2021")
    assert [1.0 < text_width(line) <= 1.5 for line in text.split("\n")] == [True, True]
