"""What a notebook shows, and the keywords that functions share."""

import logging

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb
from bambi_binned.spec.progress import Progress

SCALE = ["Under 20", "20-35", "35-50", "50 or more"]


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"site": rng.choice(["north", "south"], 300)})
    pay = rng.lognormal(3.4 + 0.3 * (rows["site"] == "south"), 0.6)
    rows["pay"] = pd.cut(pay, [0, 20, 35, 50, np.inf], labels=SCALE)
    model = bmb.Model("pay ~ site", rows, family=bb.Binned(SCALE, "lognormal"))
    return model, bb.fit(model, chains=2, draws=300, random_seed=1, progressbar=False)


def test_the_overall_test_is_displayed_with_the_table(fitted):
    table = bb.ppc(*fitted, random_seed=1)
    for shown in (repr(table), table._repr_html_()):
        assert f"Overall test of fit: p = {table.attrs['p_value']:.2g}" in shown
        assert "35-50" in shown
    assert type(table[["bin"]]) is pd.DataFrame


def test_scores_by_group_add_up_the_respondents_own(fitted):
    table = bb.loo(*fitted, by="site").set_index("site")
    each = pd.Series(bb.loo(*fitted).elpd_i).groupby(fitted[0].data["site"])
    assert table["elpd"].to_dict() == pytest.approx(each.sum().to_dict())
    assert table["se"].to_dict() == pytest.approx((each.std() * each.size() ** 0.5).to_dict())


def test_interpret_says_what_to_call_instead(fitted, caplog):
    with pytest.warns(UserWarning, match=r"positions of the bins.*bb\.curve"):
        bmb.interpret.predictions(*fitted, "site", target="pay")
    with pytest.warns(UserWarning, match="positions of the bins"):
        bmb.interpret.comparisons(*fitted, {"site": ["north", "south"]}, target="pay")
    with caplog.at_level(logging.INFO):
        bmb.interpret.predictions(*fitted, "site")
    assert "reports the parameter mu" in caplog.text


def test_progress_is_one_line_of_plain_text(capsys):
    with Progress("Fitting", 1000) as bar:
        for _ in range(1000):
            bar.advance()
    shown = capsys.readouterr().err
    assert "1000/1000" in shown
    assert shown.count("\n") == 1
    assert shown.count("\r") < 40
