"""The reference scales kept beside the checkout."""

import json
import random
from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

from bambi_binned import Bins, Suppressed

DATA = Path(__file__).parents[2] / ".." / "shared" / "data"
if not (DATA / "scales.json").exists():
    pytest.skip("the reference data is not beside the checkout", allow_module_level=True)

SCALES = json.loads((DATA / "scales.json").read_text(encoding="utf-8"))["scales"]
NEEDS_OVERRIDES = {"so-orgsize"}
KEPT_WITH_A_WARNING = {"suicide-age"}
# The file gives the floor reading of these counts, and 0 up to 1 for these exact zeros.
COUNTS = {"kaggle-size", "kaggle-team"}
EXACT_ZEROS = {"abs-dual", "abs-weekly", "toxaemia"}


def orders(labels):
    yield list(range(len(labels)))
    for seed in range(3):
        yield random.Random(seed).sample(range(len(labels)), len(labels))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", SCALES, ids=lambda scale: scale["id"])
def test_reference_scale_is_read_or_refused_as_stated(scale):
    for order in orders(scale["labels"]):
        labels = [scale["labels"][index] for index in order]
        if scale["id"] in KEPT_WITH_A_WARNING:
            with pytest.warns(UserWarning, match="No label covers"):
                Bins(labels)
        elif "error" in scale["expect"] or scale["id"] in NEEDS_OVERRIDES:
            with pytest.raises(ValueError, match="overrides=") as refusal:
                Bins(labels)
            assert any(repr(label) in str(refusal.value) for label in labels)
        else:
            bins = Bins(labels)
            pairs = [scale["expect"]["bounds"][index] or [np.nan] * 2 for index in order]
            lower = [-np.inf if low is None else low for low, _ in pairs]
            upper = [np.inf if high is None else high for _, high in pairs]
            if scale["id"] in COUNTS:
                lower, upper = np.subtract([lower, upper], 0.5)
            if scale["id"] in EXACT_ZEROS:
                lower, upper = np.where(np.equal([lower, upper], 1), 0, [lower, upper])
            np.testing.assert_array_equal(bins.lower, lower)
            np.testing.assert_array_equal(bins.upper, upper)
            assert bins.unit == scale["expect"]["unit"]
            assert bins.code(labels).tolist() == list(range(len(labels)))


def test_published_cells():
    deaths = pd.read_csv(DATA / "wonder_ami_2019.csv")["deaths"]
    family = Suppressed("poisson", markers={"suppressed": (1, 9)})
    model = bmb.Model("deaths ~ 1", deaths.to_frame(), family=family)
    lower, upper = model.family.response.observed.T
    hidden = (deaths == "Suppressed").to_numpy()
    assert set(zip(lower[hidden], upper[hidden], strict=True)) == {(1, 9)}
    np.testing.assert_array_equal(lower[~hidden], deaths[~hidden].astype(int))
