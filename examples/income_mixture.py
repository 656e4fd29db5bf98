"""An income survey of lower and higher earners, with no record of who is which."""

from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd

import bambi_binned as bb

LABELS = ["0-8k", "8k-15k", "15k-30k", "30k-60k", "60k-100k", "100k-200k", "200k-500k"]
SCALE = bb.Bins([*LABELS, "More than 500k"], unit="$")


def simulate_survey(people: int = 5000) -> pd.DataFrame:
    """65% earn about $25,000 and 35% about $130,000."""
    rng = np.random.default_rng(1)
    is_high = rng.random(people) < 0.35
    dollars = rng.lognormal(np.log(np.where(is_high, 130_000, 25_000)), np.where(is_high, 0.5, 0.6))
    return pd.DataFrame({"income": pd.cut(dollars, [0, *SCALE.upper], labels=SCALE.labels)})


def main() -> None:
    survey = simulate_survey()
    fits = {}
    for name, family in {
        "one group": bb.Binned(SCALE, "lognormal"),
        "two": bb.BinnedMixture(SCALE),
    }.items():
        model = bmb.Model("income ~ 1", survey, family=family)
        fits[name] = model, bb.fit(model, random_seed=1)
    print("\nHow well each model predicts a respondent who was left out")
    print(bb.compare(fits)[["elpd", "elpd_diff", "dse"]].round(1))

    model, idata = fits["two"]
    components = bb.summarize(model, idata, by="component").drop(columns="extrapolated")
    print("\nEach component's median in dollars and its share, with 90% intervals")
    print(components.to_string(index=False, float_format=_short))

    print("\nThe probability of each component, given the answer")
    chances = bb.membership(model, idata).groupby(survey["income"], observed=True).mean()
    print(chances.round(2))

    path = Path("output/income_mixture.png")
    path.parent.mkdir(exist_ok=True)
    bb.plot_density(model, idata).savefig(path)
    print(f"\nThe components are drawn over the answers in {path}")


def _short(value: float) -> str:
    return f"{value:.2f}" if value < 1 else f"{value:,.0f}"


if __name__ == "__main__":
    main()
