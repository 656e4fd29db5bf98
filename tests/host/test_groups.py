"""Group terms without the dense matrix are those that formulae makes with it."""

import tracemalloc

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

from .surveys import SCALE, model_of, survey

DATA = survey().assign(
    number=lambda d: d["team"].map(ord) * 3 % 11,
    ordered=lambda d: pd.Categorical(d["team"], list("FEDCBAZ"), ordered=True),
)
NAMES = {"backwards": list("FEDCBA")}


@pytest.mark.parametrize(
    "terms",
    [
        "(x|team)",
        "(remote|number)",
        "(1|C(number)) + (0 + task|ordered)",
        "(1|C(team, levels=backwards))",
        "unit + (1|unit/team)",
        "(bs(x, df=4)|task:team)",
        "team + (0 + x|team)",
    ],
)
def test_terms_equal_those_of_a_built_in_family(terms):
    ours = model_of(f"bin ~ {terms}", DATA, extra_namespace=NAMES).parameters["mu"]
    theirs = bmb.Model(f"minutes ~ {terms}", DATA, extra_namespace=NAMES).parameters["mu"]
    for name, term in theirs.group_specific_terms.items():
        own = ours.terms[name]
        assert (own.groups, own.levels) == (term.groups, term.levels)
        np.testing.assert_array_equal(own.group_index, term.group_index)
    np.testing.assert_array_equal(*(x.design.group.design_matrix.toarray() for x in (ours, theirs)))
    new = [x.design.group.evaluate_new_data(DATA[::-7]).design_matrix for x in (ours, theirs)]
    np.testing.assert_array_equal(*(matrix.toarray() for matrix in new))


def test_new_groups_reach_bambis_predict_as_one_more_column():
    group = model_of("bin ~ (1|team)", DATA).parameters["mu"].design.group
    new = group.evaluate_new_data(pd.DataFrame({"team": ["B", "new", "newer"]}))
    assert new.factors_with_new_levels == ("team",)
    assert new.design_matrix.toarray().argmax(axis=1).tolist() == [1, 6, 6]


@pytest.fixture(scope="module")
def many():
    rows = np.arange(40_000)
    return pd.DataFrame({"bin": np.array(SCALE)[rows % 5], "a": rows // 2, "b": rows % 999})


def test_memory_grows_with_rows_and_not_with_rows_times_groups(many):
    tracemalloc.start()
    model = bmb.Model("bin ~ (1|a)", many, family=bb.Binned(SCALE, "lognormal"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.parameters["mu"].terms["1|a"].groups) == 20_000
    assert peak < 100e6


@pytest.mark.parametrize(
    ("terms", "message"),
    [("C(a)", r"20,000 levels of 'a'.*\(1\|a\)"), ("(1|a:b)", "19,980,000 groups")],
)
def test_what_cannot_fit_is_refused(many, terms, message):
    with pytest.raises(ValueError, match=message):
        bmb.Model(f"bin ~ {terms}", many, family=bb.Binned(SCALE))
