"""How long do tasks take? A survey in five bins, by type of task and by team."""

from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd

import bambi_binned as bb

SCALE = ["0-5 minutes", "5-60 minutes", "1-6 hours", "6-12 hours", "12-14 hours"]
TYPICAL_MINUTES = {"review": 25, "routine": 45, "ad hoc": 80}
TEAMS = ["Billing", "Data", "Design", "Mobile", "Payments", "Platform", "Search", "Support"]


def simulate_survey(people: int = 1200) -> pd.DataFrame:
    """One respondent a row, with the label that they chose."""
    rng = np.random.default_rng(1)
    survey = pd.DataFrame(
        {"task_type": rng.choice(list(TYPICAL_MINUTES), people), "team": rng.choice(TEAMS, people)}
    )
    pace = {team: rng.lognormal(0, 0.4) for team in TEAMS}
    typical = survey["task_type"].map(TYPICAL_MINUTES) * survey["team"].map(pace)
    minutes = rng.lognormal(np.log(typical), 1.6)
    return survey.assign(bin=pd.cut(minutes, [0, 5, 60, 360, 720, np.inf], labels=SCALE))


def main() -> None:
    family = bb.Binned(SCALE)
    model = bmb.Model("bin ~ task_type + (1|team)", simulate_survey(), family=family)
    idata = bb.fit(model, random_seed=1)

    for by in ("task_type", "team"):
        medians = bb.summarize(model, idata, by=by)[[by, "estimate", "lower", "upper"]]
        print(f"\nMedian minutes by {by}, with 90% intervals")
        print(medians.to_string(index=False, float_format="{:.0f}".format))

    path = Path("output/teams_check.png")
    path.parent.mkdir(exist_ok=True)
    bb.plot_ppc(model, idata, by="team", random_seed=1).savefig(path)
    print(f"\nThe observed and predicted share of each bin is drawn in {path}")


if __name__ == "__main__":
    main()
