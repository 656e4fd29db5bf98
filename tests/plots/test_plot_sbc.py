import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb
from bambi_binned.plots.calibration import simultaneous_band


@pytest.mark.parametrize(("count", "probability"), [(50, 0.9), (300, 0.95), (2000, 0.995)])
def test_the_band_holds_uniform_ranks_as_often_as_it_says(count, probability):
    trials = 40_000
    running = np.random.default_rng(1).multinomial(count, [0.01] * 100, trials).cumsum(axis=1)
    low, high = simultaneous_band(count, 100, probability)[:, 1:]
    missed = ((running < low) | (running > high)).any(axis=1).mean()
    assert missed == pytest.approx(1 - probability, rel=0.2)
    assert missed < 1 - probability + 3 * np.sqrt((1 - probability) / trials)


def test_biased_ranks_leave_the_band_and_come_first(read):
    rng = np.random.default_rng(1)
    ranks = [tuple(rng.integers(100, size=200)) for _ in range(29)]
    ranks.append(tuple((100 * rng.random(200) ** 2).astype(int)))
    table = pd.DataFrame({"quantity": [f"1|g[${i}$]" for i in range(30)], "ranks": ranks})
    table = table.assign(p_value=[0.5] * 29 + [1e-9], passed=[True] * 29 + [False])
    figure = bb.plot_sbc(table.assign(draws=99, unconverged=2, failed=1), max_panels=6)
    words = read(figure)
    assert "29 of 30 quantities passed in 200 simulations" in words
    assert "Unconverged fits: 2. Failed fits, left out: 1. Showing the 6 least uniform" in words
    assert figure.axes[0].get_title("left") == "1|g[$29$] (p < 0.001)"
    x, y = figure.axes[0].lines[0].get_data()
    assert y == pytest.approx([np.mean(np.array(ranks[-1]) < round(100 * at)) - at for at in x])
    edge = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].max()
    assert y.max() > edge > figure.axes[1].lines[0].get_ydata().max()


def test_the_result_of_sbc_is_drawn(read):
    table = pd.DataFrame({"y": ["0-1", "1-2", "2-4", "4-8"], "n": 25})
    model = bmb.Model("binned(y, count=n) ~ 1", table, family=bb.Binned(table["y"]))
    result = bb.sbc(model, 2, n_jobs=1, progressbar=False, random_seed=1)
    assert all(name in read(bb.plot_sbc(result)) for name in result["quantity"])
