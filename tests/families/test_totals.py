"""Rows that are the totals of other rows: each person counts once, and no real group is lost."""

import warnings

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

AGES = ["Under 20", "20-34", "35-49", "50-64", "65+"]
PLACES = {
    "Wales": ["Cardiff", "Newport", "Bangor"],
    "Scotland": ["Dundee", "Perth", "Ayr", "Stirling"],
    "England": ["York", "Bath", "Leeds"],
}
TOWNS = [town for towns in PLACES.values() for town in towns]


def counts_of(groups, size=400, seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(size // 2, size * 2, len(groups))
    return pd.DataFrame(rng.multinomial(sizes, rng.dirichlet([30] * 5, len(groups))), groups, AGES)


def nested(order, top="Britain"):
    towns = counts_of(TOWNS)
    lands = pd.DataFrame({land: towns.loc[own].sum() for land, own in PLACES.items()}).T
    table = pd.concat([towns.sum().to_frame(top).T, lands, towns])
    outline = [top, *(name for land, own in PLACES.items() for name in (land, *own))]
    names = {"outline": outline, "below": outline[::-1], "sorted": sorted(outline)}
    return table.loc[names.get(order, table.index)], towns


def long(table):
    return table.rename_axis(index="place", columns="bin").stack().rename("n").reset_index()


def built(data, formula="binned(bin, count=n) ~ 1", **options):
    """The people counted in each row, the warnings, and the model."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        model = bmb.Model(formula, data, family=bb.Binned(AGES, "gamma", **options))
    answers = model.family.response.answers
    people = pd.Series(np.bincount(answers.row, answers.frequency), data.index)
    return people, " ".join(str(each.message) for each in said), model


def counted_places(data, **options):
    people, said, _ = built(data, **options)
    return set(data["place"][people > 0]), said


@pytest.mark.parametrize("order", ["outline", "below", "sorted", "by level"])
@pytest.mark.parametrize("has_top", [True, False])
def test_nested_totals_in_one_column(order, has_top):
    table = nested(order)[0].drop([] if has_top else "Britain")
    places, said = counted_places(long(table))
    assert places == set(TOWNS)
    assert "'Wales'" in said


def test_a_total_of_some_rows_that_are_listed_apart_from_it():
    table = counts_of(TOWNS)
    table.loc["Region"] = table.loc[["Cardiff", "Dundee", "Stirling", "Leeds"]].sum()
    assert counted_places(long(table))[0] == set(TOWNS)


def test_nested_totals_in_a_wide_table_without_labels():
    table, towns = nested("outline")
    people, *_ = built(table.reset_index(drop=True), f"{bb.Bins(AGES).counts(table)} ~ 1")
    assert people.sum() == towns.sum().sum()


def test_nested_totals_that_were_rounded_one_by_one():
    table = (nested("outline")[0] * 13.7).round(-1)
    assert counted_places(long(table))[0] == set(TOWNS)


def test_totals_that_share_a_label_with_their_parts_in_a_large_shuffled_table():
    parts = long(counts_of([f"p{number}" for number in range(600)]))
    parts["land"] = "L" + (parts.index // 5 % 12).astype(str)
    lands = parts.groupby(["land", "bin"], as_index=False)["n"].sum()
    top = parts.groupby("bin", as_index=False)["n"].sum().assign(land="Nation", place="Nation")
    data = pd.concat([parts, lands.assign(place=lands["land"]), top], ignore_index=True)
    data = data.sample(frac=1, random_state=1)
    assert counted_places(data)[0] == set(parts["place"])
    assert counted_places(data.drop(columns="land"))[0] == set(parts["place"])


def test_two_breakdowns_of_the_same_people_do_not_pass_silently():
    table = counts_of(["Young women", "Young men", "Old women", "Old men"])
    words = ["Young", "Old", " women", " men"]
    sums = {"Britain": table.sum()} | {
        word: table.filter(like=word, axis=0).sum() for word in words
    }
    assert "add up to 2 times 'Britain'" in counted_places(long(pd.DataFrame(sums).T))[1]


@pytest.mark.parametrize("top", ["Total", "ALL AREAS", "Britain, total"])
def test_a_named_total_whose_parts_are_incomplete(top):
    table = nested("outline", top)[0].loc[[top, *TOWNS[:6]]]
    places, said = counted_places(long(table))
    assert places == set(TOWNS[:6])
    assert "Not all their parts" in said


def test_an_unnamed_total_whose_parts_are_incomplete_does_not_pass_silently():
    table = nested("outline")[0].loc[["Britain", *TOWNS[:-1]]]
    assert "'Britain'" in counted_places(long(table))[1]


def test_nested_totals_whose_parts_are_incomplete_do_not_pass_silently():
    table = nested("outline", "Total")[0].drop("Perth")
    assert "more than once" in counted_places(long(table))[1]


def test_a_total_stays_in_a_year_that_has_no_parts():
    table = nested("outline", "Total")[0]
    years = {2001: ["Total"], 2011: ["Total", *PLACES], 2021: ["Total", *PLACES]}
    data = pd.concat(
        [long(table.loc[own] * (year - 2000)).assign(year=year) for year, own in years.items()],
        ignore_index=True,
    )
    people = built(data)[0].groupby(data["year"]).sum()
    assert people.tolist() == [table.loc["Total"].sum() * times for times in (1, 11, 21)]


def test_a_total_among_rounded_shares():
    table = nested("outline")[0].loc[["Britain", *PLACES]]
    data = long((100 * table.div(table.sum(axis=1), axis=0)).round())
    data["size"] = data["place"].map(table.sum(axis=1))
    formula = "binned(bin, share=n, size=size) ~ place"
    assert counted_places(data, formula=formula)[0] == set(PLACES)


@pytest.mark.parametrize(("groups", "size"), [(3, 20), (8, 10), (25, 6), (25, 3000), (400, 8)])
def test_real_groups_are_never_taken_for_totals(groups, size):
    for seed in range(4):
        data = long(counts_of([f"g{number}" for number in range(groups)], size, seed))
        data["land"] = "L" + (data.index // 15).astype(str)
        people, said, _ = built(data)
        assert people.equals(data["n"].astype(float))
        assert "Leaving out" not in said


def test_check_table_keeps_every_row():
    data = long(nested("outline")[0])
    people, said, _ = built(data, check_table=False)
    assert people.sum() == data["n"].sum()
    assert not said


@pytest.mark.parametrize("term", ["place", "C(place)"])
def test_a_total_is_not_the_reference_level(term):
    table = long(nested("outline", "All lands")[0].loc[["All lands", *PLACES]])
    formula = bmb.Formula(f"binned(bin, count=n) ~ {term}", f"alpha ~ {term}")
    draws = []
    for rows in (table, table.query("place != 'All lands'")):
        model = built(rows, formula)[2]
        idata = bb.fit(model, cores=1, random_seed=1, progressbar=False)
        wales = idata["posterior"][term].sel({f"{term}_dim": "Wales"})
        assert not bb.coefficients(model, idata)["term"].str.contains("All lands").any()
        draws.append([wales.mean(), wales.std()])
    np.testing.assert_allclose(*draws, atol=0.005)
