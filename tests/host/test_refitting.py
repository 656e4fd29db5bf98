"""A model that is renamed, or given another family, after it was made."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb
from bambi_binned.host.reading import read_spec

SCALE = ["0-2", "2-4", "4-8", "8-15", "15-25", "Don't know"]
RNG = np.random.default_rng(1)
DATA = pd.DataFrame(
    {"bin": RNG.choice(SCALE, 200), "n": RNG.poisson(9, 200), "g": RNG.choice(["a", "b"], 200)}
)


@pytest.mark.parametrize(
    ("formula", "family", "term"),
    [
        ("bin ~ g", bb.Binned(SCALE), "Intercept"),
        ("bin ~ 0 + g", bb.Binned(SCALE), "g"),
        ("n ~ g", bb.Suppressed("poisson"), "Intercept"),
        ("n ~ 0 + g", bb.Suppressed("poisson"), "g"),
    ],
)
def test_an_alias_for_the_overall_level_changes_no_draw(formula, family, term):
    plain, aliased = (bmb.Model(formula, DATA, family=family) for _ in range(2))
    aliased.set_alias({term: "level"})
    fits = [bb.fit(m, chains=2, random_seed=1, progressbar=False) for m in (plain, aliased)]
    np.testing.assert_array_equal(fits[1]["posterior"]["level"], fits[0]["posterior"][term])


def test_another_family_does_not_repeat_the_notes_on_the_data(caplog):
    model = bmb.Model("bin ~ g", DATA, family=bb.Binned(SCALE))
    read_spec(model).with_latent("weibull")
    assert caplog.text.count("non-answer") == 1
    bmb.Model("bin ~ g", DATA, family=bb.Binned(SCALE))
    assert caplog.text.count("non-answer") == 2
