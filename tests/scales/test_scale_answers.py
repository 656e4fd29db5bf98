"""Matching answers and the columns of wide tables to a scale."""

import io
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

from bambi_binned import Bins

INCOME = Bins(["<$10k", "$10-20k", "$20k or more", "Don't know"])


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_spelling_does_not_matter(dtype):
    answers = pd.Series([" DON’T\xa0KNOW ", "$10 – 20K", "< $10k", "$10-20k"], dtype=dtype)
    assert INCOME.code(answers).tolist() == [3, 1, 0, 1]


def test_other_containers():
    assert INCOME.code(np.array(["$10-20k", "<$10k"])).tolist() == [1, 0]
    assert INCOME.code(pd.Categorical(["<$10k"], categories=["unused", "<$10k"])).tolist() == [0]
    assert INCOME.code([]).tolist() == []


def test_same_bounds_in_other_words():
    assert INCOME.code(["Under $10,000", "2. $10,000 to $20,000", "20k+"]).tolist() == [0, 1, 2]
    for other in ["£10-20k", "$10-20k per week", "10-20k people", "$10-25k", "10-20", "Refused"]:
        assert INCOME.position(other) is None
    assert Bins(["18-24", "25-34"]).position("18-25") is None
    assert Bins(["0-60 min", "1-2 hours"]).position("60-120 minutes") == 1


@pytest.mark.parametrize("options", [{}, {"include_lowest": True}, {"right": False}])
@pytest.mark.parametrize("edges", [[0, 5, 60, inf], [10, 20, 30, 40], [0, 1 / 3, 10 / 3, 9]])
def test_answers_from_cut(edges, options):
    values = pd.Series([edges[2] + 0.1, edges[0] + 0.1, edges[1] + 0.1])
    cut = pd.cut(values, edges, **options)
    for answers in (cut, cut.astype(str), cut.astype(object), pd.arrays.IntervalArray(list(cut))):
        assert Bins.from_edges(edges).code(answers).tolist() == [2, 0, 1]


def test_other_cuts_do_not_match():
    assert Bins.from_edges([0, 5, 60]).position(pd.Interval(1, 5)) is None


def test_unknown_answer():
    with pytest.raises(ValueError, match="Column 'income'") as error:
        INCOME.code(["<$10k", "$10-30k", "$10-30k"], column="income")
    assert "'$10-30k' (2 rows) is nearest to the label '$10-20k'" in str(error.value)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (["0-4", "05-Oct"], "spreadsheet probably made it from the range 5-10"),
        (pd.to_datetime(["2024-10-05"]), "from the range 5-10"),
        (["0-4", "45570"], "serial numbers of dates"),
        ([1, 2, 2], "mapping from code to label"),
        (["1.0", "2.0"], "mapping from code to label"),
        (np.linspace(0.01, 9, 5000), "pd.cut"),
        (["0â€“4"], "encoding="),
        ([["0-4"]], "one value in each row"),
    ],
)
def test_cause_is_named(answers, cause):
    with pytest.raises(ValueError, match=cause):
        Bins(["0-4", "5-10"]).code(answers)


def test_codes():
    bins = Bins({1: "0-4", 2: "5+", -8: "Missing", -9: "Missing"})
    for answers in ([2, 1, -9], [2.0, 1.0, -8.0], ["02", "1.0", "-9"], ["5+", "0-4", "missing"]):
        assert bins.code(pd.Series(answers)).tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match="codes are '1', '2'"):
        bins.code([3])


def test_labels_that_are_numbers():
    assert Bins(["12", "13", "14+"]).code(pd.Series([13.0, 12.0])).tolist() == [1, 0]
    with pytest.raises(ValueError, match="integer codes"):
        Bins(["0", "1-2", "3+"]).code([0, 1, 2])
    with pytest.raises(ValueError, match="integer codes"):
        Bins(["<1 year", "1 year", "2 years"]).code([1, 2])


def test_labels_that_are_also_codes():
    bins = Bins({1: "0", 2: "1", 3: "2", 4: "3+"})
    assert bins.code([1, 2]).tolist() == [0, 1]
    assert bins.code([0, 1, 2]).tolist() == [0, 1, 2]
    assert bins.code(["1", "3+"]).tolist() == [1, 3]
    assert bins.code(["1", "4"]).tolist() == [0, 3]
    with pytest.raises(ValueError, match="both a label and the code"):
        bins.code(["1", "2"])


def test_none_swallowed_by_read_csv():
    bins = Bins(["None", "1-2", "3+", "N/A", "nan"])
    text = "n\nNone\n1-2\nNone\n"
    assert bins.swallowed_labels == ("None",)
    with pytest.raises(ValueError, match=r"'n' has 2 missing.*'None'.*keep_default_na=False"):
        bins.code(pd.read_csv(io.StringIO(text))["n"], "n")
    assert bins.code(pd.read_csv(io.StringIO(text), keep_default_na=False)["n"]).tolist() == [
        0,
        1,
        0,
    ]


def test_missing_answers():
    answers = ["0-4", nan, None, " "]
    with pytest.raises(ValueError, match=r"3 missing answers.*dropna"):
        Bins(["0-4", "5+"]).code(answers)
    assert Bins(["0-4", "nan", "5+"]).code(answers).tolist() == [0, 1, 1, 1]


TABLE = pd.DataFrame(
    {"$20K or more": [5, 6], "religion": ["a", "b"], "<$10k": [1, 2], "$10–20k ": [3, 4]}
)


def test_counts_names_the_columns_in_scale_order():
    assert INCOME.counts(TABLE) == "counts(`<$10k`, `$10–20k `, `$20K or more`)"
    assert INCOME.counts(TABLE.assign(**{"Don't know": 0})).endswith(", `Don't know`)")


def test_a_column_beyond_the_scale_is_not_left_out():
    scale = Bins(["<$10k", "$10-20k"])
    table = pd.DataFrame(1, [0], ["<$10k", "$10-20k", "Under $20k", "65+", "2020"])
    assert scale.counts(table) == "counts(`<$10k`, `$10-20k`)"
    with pytest.raises(ValueError, match=r"'\$20k\+' reads as an answer"):
        scale.counts(table.assign(**{"$20k+": 5}))


def test_melt():
    long = INCOME.melt(TABLE)
    assert list(long) == ["religion", "bin", "count"]
    assert long["religion"].tolist() == list("aaabbb")
    assert long["count"].tolist() == [1, 3, 5, 2, 4, 6]
    assert long["bin"].tolist() == list(INCOME.labels[:3]) * 2
    assert long["bin"].max() == "$20k or more"
    pd.testing.assert_frame_equal(INCOME.melt(TABLE.set_index("religion")), long)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.rename(columns={"<$10k": "<$1Ok"}), r"no column for '<\$10k'.*'<\$1Ok'"),
        (TABLE.rename(columns={"$10–20k ": "Oct-20"}), "is a date"),
        (TABLE.assign(**{"< $10K": 0}), "both match"),
        (TABLE.assign(count=0), "already has a column 'count'"),
    ],
)
def test_bad_wide_table(table, message):
    with pytest.raises(ValueError, match=message):
        INCOME.melt(table)


def test_a_scale_from_a_column_in_which_a_label_has_two_spellings():
    answers = pd.Series(["1 to 4", "5 or more", "Can't say", "5\xa0or more", "Can’t say"])
    for labels in (answers.unique(), answers.astype("category"), answers.to_dict()):
        bins = Bins(labels)
        assert len(bins) == 3
        np.testing.assert_array_equal(bins.lower[bins.code(answers)], [1, 5, nan, 5, nan])


@pytest.mark.parametrize("answers", [[1.0, 3.0, nan], ["None", "3+", nan]])
def test_options_that_spss_declares_missing(answers):
    bins = Bins({1.0: "None", 2.0: "1-2", 3.0: "3+", 8.0: "N/A", 9.0: "Refused"})
    with pytest.raises(ValueError, match="user_missing=True") as refusal:
        bins.code(pd.Series(answers))
    assert "read_csv" not in str(refusal.value)
