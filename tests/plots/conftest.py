import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text

import bambi_binned as bb


@pytest.fixture(scope="session")
def fit():
    def fitted(formula, data, family, **options):
        model = bmb.Model(formula, data, family=family, **options)
        return model, bb.fit(model, chains=2, random_seed=1, progressbar=False)

    return fitted


@pytest.fixture(scope="session")
def teams(fit):
    """30 teams, of which "team 7" answers only in the end bins, and "team 3" is the largest."""
    scale = ["0-5 minutes", "5-60 minutes", "1-6 hours", "6-12 hours", "12-14 hours"]
    rng = np.random.default_rng(1)
    team = np.repeat(np.arange(30), np.where(np.arange(30) == 3, 200, 60))
    task = rng.integers(2, size=len(team))
    log_minutes = 3.5 + 0.6 * task + rng.normal(0, 0.4, 30)[team]
    minutes = rng.lognormal(log_minutes, np.where(team == 7, 20, 1.5))
    survey = pd.DataFrame(
        {
            "bin": pd.cut(minutes, [0, 5, 60, 360, 720, np.inf], labels=scale),
            "team": [f"team {i}" for i in team],
            "task": np.array(["$1 to $2 \\frac{", "_long " + "NAME WMW " * 40 + "name " + "end"])[
                task
            ],
        },
        index=team,
    )
    return fit("bin ~ task + (1|team)", survey, bb.Binned(scale))


@pytest.fixture(scope="session")
def fixed():
    """A model whose fit has the same parameters in every draw, so that its curves are known."""

    def with_values(fitted, **values):
        model, idata = fitted
        posterior, idata = idata["posterior"].to_dataset(), idata.copy()
        constants = {name: xr.full_like(posterior[name], x) for name, x in values.items()}
        idata["posterior"] = posterior.assign(constants)
        return model, idata

    return with_values


@pytest.fixture(scope="session")
def read():
    """Draws a figure and gives its words, after checking that none is cut off or overprinted."""

    def words(figure):
        figure.canvas.draw()
        texts = [*figure.texts, *(text for box in figure.legends for text in box.get_texts())]
        for panel in figure.axes:
            texts += [child for child in panel.get_children() if isinstance(child, Text)]
            for axis in (panel.xaxis, panel.yaxis):
                low, high = sorted(axis.get_view_interval())
                along = int(axis is panel.yaxis)
                ticks = [x for x in axis.get_ticklabels() if low <= x.get_position()[along] <= high]
                texts += [axis.label, *ticks]
        texts = [text for text in texts if text.get_visible() and text.get_text()]
        for text in texts:
            box = text.get_window_extent()
            assert figure.bbox.padded(1).contains(*box.min), text
            assert figure.bbox.padded(1).contains(*box.max), text
            assert not text.get_parse_math() or "$" not in text.get_text()
        level = [(x, x.get_window_extent()) for x in texts if x.get_rotation() % 90 == 0]
        for place, (text, box) in enumerate(level):
            assert [other for other, own in level[:place] if own.overlaps(box)] == [], text
        return " ".join(" ".join(text.get_text().split()) for text in texts)

    return words
