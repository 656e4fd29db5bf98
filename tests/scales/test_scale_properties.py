"""Random scales read back as printed, and arbitrary text gives bounds or our own error."""

from itertools import pairwise
from math import inf

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bambi_binned import Bins
from bambi_binned.scales.cells import read_cells

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250)

# The bottom label, a range, the top label, and the thousands separator.
WORDINGS = [
    ("Less than {}", "{} to {}", "{} or more", ","),
    ("Under {}", "{}-{}", "{}+", ","),
    ("<{}", "{} – {}", "≥{}", ""),
    ("below {}", "between {} and {}", "{} and over", "\xa0"),
    ("unter {}", "{} bis {}", "{} und mehr", "."),
    ("Moins de {}", "De {} à {}", "{} ou plus", " "),
    ("Menos de {}", "De {} a {}", "{} o más", "."),
    ("Abaixo de {}", "Entre {} e {}", "{} ou mais", "."),
]
UNITS = {"{}": None, "${}": "$", "{} €": "€", "R$ {}": "R$", "{} km": "km", "{} min": "minute"}
CODES = ["", "{}. ", "({:02}) ", "{} = "]


@st.composite
def printed_scales(draw):
    size = draw(st.sampled_from([5, 100, 2500, 50_000]))
    edges = [size * n for n in sorted(draw(st.sets(st.integers(1, 99), min_size=2, max_size=8)))]
    bottom, middle, top, separator = draw(st.sampled_from(WORDINGS))
    template, unit = draw(st.sampled_from(list(UNITS.items())))
    gap = draw(st.integers(0, 1))
    in_thousands = size == 50_000 and draw(st.booleans())
    code = draw(st.sampled_from(CODES))
    case = draw(st.sampled_from([str, str.upper, str.lower]))

    def show(value, less=0):
        if in_thousands:
            return template.format(f"{value // 1000 - less}k")
        return template.format(f"{value - less:,}".replace(",", separator))

    ranges = [middle.format(show(low), show(high, gap)) for low, high in pairwise(edges)]
    labels = [bottom.format(show(edges[0])), *ranges, top.format(show(edges[-1]))]
    labels = [code.format(number) + case(label) for number, label in enumerate(labels, 1)]
    rows = list(zip(labels, pairwise([-inf, *edges, inf]), strict=True))
    return draw(st.permutations(rows)), unit


@pytest.mark.filterwarnings("error")
@seeded
@given(printed_scales())
def test_printed_scale_is_read_back(scale):
    rows, unit = scale
    bins = Bins([label for label, _ in rows])
    assert list(zip(bins.lower, bins.upper, strict=True)) == [pair for _, pair in rows]
    assert bins.unit == unit


@seeded
@given(st.sets(st.floats(-1e30, 1e30), min_size=2, max_size=6))
def test_generated_labels_find_their_own_bins(edges):
    bins = Bins.from_edges(sorted(edges))
    assert bins.code(list(bins.labels)).tolist() == list(range(len(edges) - 1))
    assert bins.lower.tolist() == sorted(edges)[:-1]


PIECES = (
    "0|1|5|10|000|1/2|1e9|inf|.|,| | |-|-|+|<|>=|(|)|[|]|: |/|$|%|k|m|h| days| months| to | a "
    "| or more|under |none|never|half|negative|refused|x|²|٣"
)
fragments = st.lists(st.sampled_from(PIECES.split("|")), max_size=7).map("".join)
texts = st.one_of(fragments, st.text(max_size=20))


@pytest.mark.filterwarnings("ignore:No label covers", "ignore:Neither of")
@seeded
@given(st.lists(texts, min_size=1, max_size=3), st.sampled_from([None, "hour", "$"]))
def test_any_labels_give_bounds_or_a_refusal(labels, unit):
    try:
        bins = Bins(labels, unit=unit)
    except ValueError as error:
        assert any(ours in str(error) for ours in ("overrides=", "more than once", "be converted"))
    else:
        is_point = (bins.lower == 0) & (bins.upper == 0)
        assert np.all((bins.lower < bins.upper) | is_point | np.isnan(bins.lower))


HOURS = Bins(["None", "Under 1 hour", "1-5 hours", "5+ hours"])


@seeded
@given(texts)
def test_any_answer_or_cell_is_read_or_refused(text):
    try:
        assert HOURS.code([text], "q")[0] == HOURS.position(text)
    except ValueError as error:
        assert str(error).startswith("Column 'q' has")
    try:
        cells = read_cells(pd.Series([text], dtype=object, name="q"))
    except ValueError as error:
        assert str(error).startswith("In column 'q'")
    else:
        assert 0 <= cells.lower[0] <= cells.upper[0]


@pytest.mark.parametrize("piece", ["1", "1 ", "1,", "1: ", "(", "(1)", "a ", "-", "<", "no ", "1h"])
def test_longest_repetitive_label_is_refused(piece):
    with pytest.raises(ValueError, match="overrides="):
        Bins([(piece * 300)[:300]])
