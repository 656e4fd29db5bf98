"""Published counts."""

from math import inf, nan

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb


def read_cells(cells, markers=None):
    """Each cell's bounds, as a model takes them."""
    data = pd.DataFrame({"n": cells})
    model = bmb.Model("n ~ 1", data, family=bb.Suppressed("poisson", markers=markers))
    return list(map(tuple, model.family.response.observed.tolist()))


CELLS = {
    "17": (17, 17),
    " 17.0": (17, 17),
    18: (18, 18),
    "1,204": (1204, 1204),
    "1\u202f204": (1204, 1204),
    "1.204.000": (1204000, 1204000),
    "<6": (0, 5),
    "< 5": (0, 4),
    "≤10": (0, 10),
    "<=10": (0, 10),
    "1–4": (1, 4),
    "Fewer than 5": (0, 4),
    "5 or fewer": (0, 5),
    "300+": (300, inf),
    ">300": (301, inf),
}


@pytest.mark.parametrize("dtype", [object, "category"])
def test_cells(dtype):
    assert read_cells(pd.Series(list(CELLS), dtype=dtype)) == list(CELLS.values())


def test_numeric_column(caplog):
    assert read_cells(np.array([3.0, 0.0, 3.0])) == [(3, 3), (0, 0), (3, 3)]
    assert caplog.messages == []


def test_printed_zeros_decide_the_lower_end(caplog):
    assert read_cells(["0", "<5", "<1"]) == [(0, 0), (1, 4), (0, 0)]
    assert caplog.messages[0] == "'<5' is read as 1 to 4, because the column prints zeros."
    caplog.clear()
    read_cells(["9", "<5"])
    assert caplog.messages == ["'<5' is read as 0 to 4, because the column prints no zeros."]


def test_markers_win():
    markers = {"suppressed": (1, 9), -1: (1, 7), "< 5": (0, 4)}
    cells = read_cells(["0", " Suppressed", -1.0, "-1", "<5"], markers)
    assert cells == [(0, 0), (1, 9), (1, 7), (1, 7), (0, 4)]


@pytest.mark.parametrize("marker", ["*", "Suppressed", "[c]", "..C", "-", "x"])
def test_bare_marker(marker):
    with pytest.raises(ValueError, match="0-4, 1-5, 1-7 or 1-9") as error:
        read_cells(["7", marker])
    assert f"markers={{{marker!r}: (1, 9)}}" in str(error.value)


@pytest.mark.parametrize("cell", ["12*", "3k"])
def test_a_number_with_a_mark_is_not_taken_for_a_hidden_cell(cell):
    with pytest.raises(ValueError, match="footnote mark") as error:
        read_cells(["7", cell])
    assert f"markers={{{cell!r}: (low, high)}}" in str(error.value)


def test_a_percentage_is_not_taken_for_a_count():
    with pytest.raises(ValueError, match="need their denominators"):
        read_cells(["7", "5%"])
    data = pd.DataFrame({"n": [1, 2], "all": ["7", "5%"]})
    with pytest.raises(ValueError, match=r"footnote mark.*markers={'5%': \(low, high\)}"):
        bmb.Model("suppressed(n, trials=all) ~ 1", data, family=bb.Suppressed())


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (nan, "never taken as zero"),
        (None, "never taken as zero"),
        (" ", "never taken as zero"),
        (-1, "negative"),
        ("-3", "negative"),
        (2.5, "not a whole number"),
        ("2,5", "not a whole number"),
        (inf, "not a whole number"),
        ("1.204", "thousands"),
        ("01-Apr", "from the range 1-4"),
        (pd.Timestamp("2024-01-04"), "from the range 1-4"),
        ("9-3", "includes no count"),
        ("<0", "includes no count"),
    ],
)
def test_bad_cell_names_its_row(cell, message):
    with pytest.raises(ValueError, match=f"column 'n'.* in row 'Fife'.*{message}"):
        read_cells(pd.Series(["7", cell], index=["Ayr", "Fife"], dtype=object))


@pytest.mark.parametrize(
    "markers",
    [["*"], {"*": 5}, {"*": "15"}, {"*": (7, 1)}, {"*": (-1, 4)}, {"*": (1, 4.5)}, {"*": (1, nan)}],
)
def test_bad_markers(markers):
    with pytest.raises(ValueError, match="markers="):
        read_cells(["7"], markers)
