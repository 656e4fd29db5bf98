"""Age-standardised death rates from a CDC WONDER table whose printed cells are hidden again.

Only the cells that WONDER prints are used. Those under 50 are hidden, and the rates are compared
with the same rates from the printed counts. No cell that WONDER hides is estimated.
"""

import bambi as bmb
import pandas as pd
import xarray as xr
from report import print_table, reference_data

import bambi_binned as bb

LIMIT = 50
PREDICTORS = "age_group * sex + race * hispanic_origin + offset(log(population))"


def printed_cells(table: pd.DataFrame) -> pd.DataFrame:
    numbers = table[["deaths", "population"]].apply(pd.to_numeric, errors="coerce")
    cells = table.assign(**numbers).dropna().astype({"deaths": int})
    is_hidden = cells.deaths.between(1, LIMIT - 1)
    return cells.assign(published=cells.deaths.astype(str).mask(is_hidden, f"1-{LIMIT - 1}"))


def fit(response: str, cells: pd.DataFrame) -> tuple[bmb.Model, xr.DataTree]:
    model = bmb.Model(f"suppressed({response}) ~ {PREDICTORS}", cells, family=bb.Suppressed())
    return model, bb.fit(model, cores=1, random_seed=1, progressbar=False)


def errors(cells: pd.DataFrame, hidden: tuple, full: tuple, by: str) -> pd.DataFrame:
    """The standard is the whole table's population, at the ages that every group has."""
    sums = cells.groupby(["age_group", by])[["deaths", "population"]].sum()
    rates = (sums.deaths / sums.population).unstack()
    standard = cells.groupby("age_group").population.sum() * rates.notna().all(axis=1)
    direct = standard @ rates.fillna(0) / standard.sum()

    def estimate(fitted: tuple, of: str) -> pd.Series:
        table = bb.summarize(*fitted, by, standardize={"age_group": standard}, of=of)
        return table.set_index(by).estimate

    hidden_deaths = (cells.deaths * (cells.deaths < LIMIT)).groupby(cells[by]).sum()
    modelled = estimate(hidden, "population")
    shares = {
        "deaths hidden": hidden_deaths / cells.groupby(by).deaths.sum(),
        "against the same model": modelled / estimate(full, "population") - 1,
        "against direct rates": modelled / direct - 1,
        'the same, of="sample"': estimate(hidden, "sample") / direct - 1,
    }
    return pd.DataFrame(shares).map("{:.1%}".format).reset_index(names="group")


def main() -> None:
    if (path := reference_data("wonder_ami_2019.csv")) is None:
        return
    cells = printed_cells(pd.read_csv(path))
    fits = fit("published", cells), fit("deaths", cells)
    table = pd.concat(errors(cells, *fits, by) for by in ("sex", "hispanic_origin", "race"))
    hidden = cells.published.str.contains("-").sum()
    print_table(table, f"Relative errors, with {hidden} of {len(cells)} cells hidden")


if __name__ == "__main__":
    main()
