"""A survey saved as people save it gives the same model, or a message that names the cause."""

import io

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

from .surveys import SCALE, log_likelihood, model_of, survey

DATA = survey()[["task", "bin", "team", "x"]].assign(people=np.arange(1000, 1300))
TEXT = DATA.to_csv(index=False)
FORMULA = "bin ~ task + people + offset(x) + (1|team)"
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def model_from(text, **options):
    return model_of(FORMULA, pd.read_csv(io.StringIO(text), **options))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (DATA.to_csv(index=False, sep=";", decimal=","), {"sep": ";", "decimal": ","}),
        (TEXT.replace("hours", "HOURS ").replace("5-60 ", "5 – 60\xa0"), {}),
        ("\ufeff" + TEXT.replace("\n", "\r\n\r\n"), {}),
    ],
)
def test_harmless_changes_give_the_same_model(text, options):
    got = log_likelihood(model_from(text, **options))
    np.testing.assert_array_equal(got, log_likelihood(model_from(TEXT)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace(",", ";"), "no column 'task'.*'task;bin;team.*separator"),
        (TEXT.replace("task", "Task"), "no column 'task'; the nearest is 'Task'"),
        (TEXT.replace(",bin,", ", bin,"), "no column 'bin'; the nearest is ' bin'"),
        (TEXT.replace(",x,", ",x ,"), "no column 'x'; the nearest is 'x '"),
        (TEXT.replace(",2.0,", ',"2,0",', 1), "'x' holds numbers as text, such as '2,0'"),
        (TEXT + ",,,,\n", "missing in row 300.*dropna=True"),
    ],
    ids=range(6),
)
def test_damage_that_stops_the_model_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        model_from(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("coding", "Coding ", 1), "'Coding ' and 'coding' count as different groups"),
        (TEXT.replace(",A,", ",a,", 1), "'team', 'A' and 'a'"),
        (TEXT.replace(",1007", ",unknown"), r"numbers as text, such as 'unknown'.*C\(people\)"),
    ],
    ids=range(3),
)
def test_damage_that_would_change_the_model_warns(text, message):
    with pytest.warns(UserWarning, match=message):
        model_from(text)


def test_numbered_groups_and_the_users_own_variables_are_left_alone():
    data = DATA.assign(team=DATA["people"].mod(20).astype(str).replace("0", "other"))
    namespace = {"X": np.arange(300.0)}
    model = model_of("bin ~ scale(X) + C(team) + (1|team)", data, extra_namespace=namespace)
    assert model.family.spec.design.patterns == 300


@pytest.mark.parametrize("form", ["wide", "long"])
def test_a_row_of_totals_warns(form):
    wide, scale = pd.crosstab(DATA["task"], DATA["bin"], margins=True).reset_index(), bb.Bins(SCALE)
    response, data = (
        (scale.counts(wide), wide) if form == "wide" else ("binned(bin, count)", scale.melt(wide))
    )
    with pytest.warns(
        UserWarning, match=r"'All' in row (3|15 \(and 4 more\)): .* sums of all the others"
    ):
        model_of(f"{response} ~ task", data)
    assert (
        model_of(f"{response} ~ task", data.query("task != 'All'")).family.spec.merged.weight.sum()
        == 300
    )


def test_a_stray_variable_does_not_replace_a_misspelt_column():
    labels = ["0-5", "5-10", "10-20", "20+"]
    data = pd.DataFrame({"bin": labels, "N": [50, 30, 10, 5]})
    n, people = 2000, data["N"].to_numpy()  # noqa: F841
    with pytest.raises(ValueError, match="no column 'n'; the nearest is 'N'"):
        bmb.Model("binned(bin, count=n) ~ 1", data, family=bb.Binned(labels))
    model = bmb.Model("binned(bin, count=people) ~ 1", data, family=bb.Binned(labels))
    assert model.family.response.answers.frequency.tolist() == [50, 30, 10, 5]
