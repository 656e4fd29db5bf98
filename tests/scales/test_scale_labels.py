"""Scales as questionnaires spell them. Labels are separated by "|"; bounds are model-labelled."""

from math import inf

import numpy as np
import pytest

from bambi_binned import Bins

pytestmark = pytest.mark.filterwarnings("error")

# Labels from lowest to highest, their edges, and the unit.
PARTITIONS = [
    ("Under 18|18-24 years old|25 years or older", [-inf, 18, 25, inf], "year"),
    ("17 or younger|18 to 20|21 & up", [-inf, 18, 21, inf], None),
    ("Less than a year|1-2 years|3-5 years|More than 5 years", [-inf, 1, 3, 6, inf], "year"),
    ("Under half an hour|Half an hour to an hour|Over 1 hour", [-inf, 0.5, 1, inf], "hour"),
    ("Under 6 months|6 months to a year|1 to 3 years|3+ years", [-inf, 6, 12, 36, inf], "month"),
    ("0-5 minutes|5-60 minutes|1-6 hours", [0, 5, 60, 360], "minute"),
    ("15-29 min|30-59 min|1-2 hours|More than 2 hours", [15, 30, 60, 120, inf], "minute"),
    ("<30m|30m-1h|1h-1h30|1h30-2h|2h+", [-inf, 30, 60, 90, 120, inf], "minute"),
    ("<6m|6-12m|1-2y|2y or more", [-inf, 6, 12, 24, inf], "month"),
    ("0-7 days|8-31 days|1-2 months", [0, 8, 30.4375, 60.875], "day"),
    ("1-6 days|1-4 weeks|1-2 months", [1, 7, 30.4375, 60.875], "day"),
    ("1 hour(s) or less|2-3 hour(s)|4+ hour(s)", [-inf, 2, 4, inf], "hour"),
    ("Never|Once|Twice|3-5 times|More than 5 times", [0, 1, 2, 3, 6, inf], "times"),
    ("Never|1-2 times per week|3 or more times a week", [0, 1, 3, inf], "times/week"),
    ("Under an hour a day|1 to 2 hours a day|3 hours or more a day", [-inf, 1, 3, inf], "hour"),
    ("0 days|1 or 2 days|3 to 29 days|All 30 days", [0, 1, 3, 30, 31], "day"),
    ("No cars|1 car|2 cars|3+ cars", [0, 1, 2, 3, inf], "cars"),
    ("1 person|2 people|3-4 people", [1, 2, 3, 5], "people"),
    ("Less than £100|£100 and under £200|£200 and over", [-inf, 100, 200, inf], "£"),
    ("Up to £5,199|£5,200 and up to £10,399", [-inf, 5200, 10400], "£"),
    ("Under $25K|$25K–$49K|$50K+", [-inf, 25e3, 50e3, inf], "$"),
    ("<$10k|$10-20k|$20-500k|$500k-1M|>$1M", [-inf, 1e4, 2e4, 5e5, 1e6, inf], "$"),
    ("$0|$1-$10k|$10k-$50k|$50k+", [0, 0, 1e4, 5e4, inf], "$"),
    ("$100-500|$500-1k|$1-5k", [100, 500, 1000, 5000], "$"),
    ("0-10,000|10-20,000|20,000+", [0, 1e4, 2e4, inf], None),
    ("1-10|10-100|100-1,000|1,000-10,000", [1, 10, 100, 1000, 10000], None),
    ("0-10 (thousands)|10-20 (thousands)", [0, 1e4, 2e4], None),
    ("₹0-5L|₹5L-10L|₹10L-1Cr|₹1Cr+", [0, 5e5, 1e6, 1e7, inf], "₹"),
    ("Rs. 10,000 or less|Rs.10,001 - Rs.2,50,000", [-inf, 10001, 250001], "Rs"),
    ("Less than $15/hr|$15-$19.99 an hour|$20+/hr", [-inf, 15, 20, inf], "$"),
    ("Negative|Less than $5|$5 or more", [-inf, 0, 5, inf], "$"),
    ("-20--10|-10-0|0-10", [-20, -10, 0, 10], None),
    ("-10% to -6%|-5% to -1%|0%", [-10, -5, 0, 1], "%"),
    ("Under ½ mile|½ - 1 mile|1 - 1½ miles", [-inf, 0.5, 1, 1.5], "mile"),
    ("<500m|500m-1km|>1km", [-inf, 500, 1000, inf], "m"),
    ("""Under 5'0"|5'0" - 5'5"|5'6" or more""", [-inf, 60, 66, inf], "inch"),
    ("0.1-0.5|0.6-1.0|>1.0", [0.1, 0.6, 1.1, inf], None),
    ("Before 1950|1950-1979|1980 or later", [-inf, 1950, 1980, inf], None),
    ("Low: 0-3|Medium: 4-6|High: 7-10", [0, 4, 7, 11], None),
    ("A little (less than 1 hour)|A lot (1 hour or more)", [-inf, 1, inf], "hour"),
    ("Under 10|Under 15 (10 to under 15)|15+", [-inf, 10, 15, inf], None),
    ("[0-10)|[10-20)", [0, 10, 20], None),
    ("(0,5]|(5,360]|(360,1e+03]|(1e+03, Inf]", [0, 5, 360, 1000, inf], None),
    ("]0 ; 1,5]|]1,5 ; 3]", [0, 1.5, 3], None),
    ("0 < x ≤ 10|10 < x ≤ 20|x > 20", [0, 10, 20, inf], None),
    ("under_18|18_to_24|25_plus", [-inf, 18, 25, inf], None),
    ("a) Under 5|b) 5-9|c) 10+", [-inf, 5, 10, inf], None),
    ("1 - Under 20|2 - 20-29|3 - 30 or over", [-inf, 20, 30, inf], None),
    ("unter 18 Jahre|18 bis 29 Jahre|30 Jahre und älter", [-inf, 18, 30, inf], "year"),
    ("Unter 1.000 €|1.000 bis unter 2.000 €|2.000 € und mehr", [-inf, 1000, 2000, inf], "€"),
    ("bis 500,- €|501,- bis 1.000,- €|über 1.000,- €", [-inf, 501, 1001, inf], "€"),
    ("weniger als 0,5 Std.|0,5 bis 1,5 Std.", [-inf, 0.5, 1.5], "hour"),
    ("bis 2 Mio. €|über 2 bis 10 Mio. €|über 10 Mio. €", [-inf, 2e6, 1e7, inf], "€"),
    ("Weniger als CHF 4'000|CHF 4'000 - 5'999|CHF 6'000+", [-inf, 4000, 6000, inf], "CHF"),
    ("nie|1-2 mal pro Woche|3 mal pro Woche oder öfter", [0, 1, 3, inf], "mal/week"),
    ("bis 9 Mitarbeiter|10-49 Mitarbeiter|ab 50 Mitarbeitern", [-inf, 10, 50, inf], "Mitarbeiter"),
    ("unter 50 m²|50-79 m²|80 m2 und mehr", [-inf, 50, 80, inf], "m²"),
    ("Moins d'un an|Entre 1 et 3 ans|Plus de 3 ans", [-inf, 1, 3, inf], "year"),
    ("- de 25 ans|25-49 ans|+ de 50 ans", [-inf, 25, 50, inf], "year"),
    ("Moins de 30 mn|30 mn à 1 h|1 h et plus", [-inf, 30, 60, inf], "minute"),
    ("Moins de 20 k€|20 à 30 k€", [-inf, 2e4, 3e4], "€"),
    ("Moins de 20 000 $|20 000 $ à 39 999 $|40 000 $ et plus", [-inf, 2e4, 4e4, inf], "$"),
    ("Hasta $5,000|De $5,001 a $10,000|Más de $10,000", [-inf, 5001, 10001, inf], "$"),
    ("Menos de $500.000|Entre $500.000 y $1.000.000", [-inf, 5e5, 1e6], "$"),
    ("Menos de 500 mil|De 500 mil a 1 millón|De 1 a 2 millones", [-inf, 5e5, 1e6, 2e6], None),
    ("Ninguna|1 vez|2 veces|3 o más veces", [0, 1, 2, 3, inf], "veces"),
    ("De 18 a 64|65 y más años", [18, 65, inf], "year"),
    ("Até R$ 1.320,00|De R$ 1.320,01 a R$ 2.640,00", [-inf, 1320.01, 2640.01], "R$"),
    ("Até 1 salário mínimo|De 1 a 3 salários mínimos", [-inf, 1, 3], "salários mínimos"),
    ("Até 30 minutos|Mais de 30 minutos até 1 hora|Mais de 1 hora", [-inf, 30, 60, inf], "minute"),
    ("unter 500 T€|500 TEUR bis unter 1 Mio. €|1 Mio. € und mehr", [-inf, 5e5, 1e6, inf], "€"),
    ("Moins de 2 M€|2 M€ à 1 Md€", [-inf, 2e6, 1e9], "€"),
    ("Under $1 mil|$1-5 mill|$5 mil - $1 bil", [-inf, 1e6, 5e6, 1e9], "$"),
    ("Under 50 (000s)|50-100 ('000)", [-inf, 5e4, 1e5], None),
    ("Menos de mil euros|De mil a 2.000 euros", [-inf, 1000, 2000], "€"),
    ("Hasta S/ 930|De S/ 931 a S/ 1,500", [-inf, 931, 1501], "S/"),
    ("1-9 employees|10-999 employees|1k+", [1, 10, 1000, inf], "employees"),
    ("Under 1 calendar month|1-6 calendar months|6 months to 1 year", [-inf, 1, 6, 12], "month"),
    ("Moins de 2 j|2 à 7 j", [-inf, 2, 7], "day"),
    ("unter 2 J.|2 bis 7 J.", [-inf, 2, 7], "year"),
    ("Moins de 15 mn|15 à 30 mn", [-inf, 15, 30], "minute"),
    ("Less than a quarter of an hour|15-30 minutes", [-inf, 15, 30], "minute"),
    ("Weniger als eine Viertelstunde|15-30 Minuten", [-inf, 15, 30], "minute"),
    ("Weniger als ein halbes Jahr|6-12 Monate", [-inf, 6, 12], "month"),
    ("Under an hour and a half|1 and a half to 3 hours", [-inf, 1.5, 3], "hour"),
    ("Between 10 minutes and a half hour|30-60 minutes", [10, 30, 60], "minute"),
    ("Bajo - 0-3|Medio - 4-6", [0, 4, 7], None),
    ("($5,000)-$0|$0-$5,000", [-5000, 0, 5000], "$"),
    ("(500)-(100)|(100)-0|0-100", [-500, -100, 0, 100], None),
    ("(1) Under 5|(2) 5-9|(3) 10+", [-inf, 5, 10, inf], None),
    ("$1 to $2,499 or loss|$2,500 to $4,999", [-inf, 2500, 5000], "$"),
    ("None or less than 1 hour|1-3 hours", [-inf, 1, 3], "hour"),
    ("5 or 6|7, 8, or 9|10 or more", [5, 7, 10, inf], None),
    ("Within the past year|1-2 years ago", [-inf, 1, 2], "year"),
    ("Pre-1950|1950s|1960-79|Since 1980", [-inf, 1950, 1960, 1980, inf], None),
    ("Under twenty|20s|30s|Forty to forty-four", [-inf, 20, 30, 40, 45], None),
    ("vor 1949|1949 bis 1990|1991 und später", [-inf, 1949, 1991, inf], None),
    ("einmal|zwei- bis fünfmal|öfter als fünfmal", [1, 2, 6, inf], "mal"),
    ("-18 ans|18-24 ans|25/34 ans|+35 ans", [-inf, 18, 25, 35, inf], "year"),
    ("Menos del 10%|Entre el 10 y el 50%|Más del 50%", [-inf, 10, 50, inf], "%"),
    ("Dos 18 aos 24 anos|Dos 25 aos 34 anos", [18, 25, 35], "year"),
]

# Of those, the counts, whose edges lie half a unit lower unless the floor reading is asked for.
COUNTS = {
    "Never|Once|Twice|3-5 times|More than 5 times",
    "Never|1-2 times per week|3 or more times a week",
    "0 days|1 or 2 days|3 to 29 days|All 30 days",
    "No cars|1 car|2 cars|3+ cars",
    "1 person|2 people|3-4 people",
    "nie|1-2 mal pro Woche|3 mal pro Woche oder öfter",
    "bis 9 Mitarbeiter|10-49 Mitarbeiter|ab 50 Mitarbeitern",
    "Ninguna|1 vez|2 veces|3 o más veces",
    "1-9 employees|10-999 employees|1k+",
    "einmal|zwei- bis fünfmal|öfter als fünfmal",
}

# Labels, the one at fault, and words from the reason.
REFUSED = [
    ("1-5|Lots", "Lots", "states no number"),
    ("0-9|10-1|20+", "10-1", "runs backwards"),
    ("1.000-1.500|1.500-2.250", "1.000-1.500", "thousands or decimals"),
    ("Under 10.000|10.000-20,000", "Under 10.000", "both"),
    ("<1m|1-5m|5m+", "1-5m", "unit='minute'"),
    ("<15 mn|15-30 mn", "15-30 mn", "unit='minute'"),
    ("<$1 mil|$1-5 mil", "$1-5 mil", "a thousand or a million"),
    ("<1 j|1-5 j", "1-5 j", "days (jours) or years"),
    ("bis 1 Billion €|über 1 Billion €", "bis 1 Billion €", "million million"),
    ("1-2 business days|3-5 business days|6-8 weeks", "3-5 business days", "'business day'"),
    ("1-2 semesters|2-4 years", "1-2 semesters", "may be a unit"),
    ("Less than a couple of hours|2-4 hours", "Less than a couple of hours", "'couple hour'"),
    ("$1-5 zill|$1 billion+", "$1-5 zill", "or a multiplier"),
    ("5 zill - 1 billion|1 billion+", "5 zill - 1 billion", "or a multiplier"),
    ("£100-£199 pw|£200-£999 pm", "£200-£999 pm", "per week"),
    ("1-2|3+|None / Don't know", "None / Don't know", "joins the answer 'none'"),
    ("1-2|3-9|Too many to count, not sure", "Too many to count, not sure", "joins the answer"),
    ("1-4|5, 7 or 9", "5, 7 or 9", "one range"),
    ("vor 2 Jahren|3-5 Jahre", "vor 2 Jahren", "not understood"),
    ("Under $10|£10-£19", "£10-£19", "mixes currencies"),
    ("0-5 km|5-10 miles", "5-10 miles", "is in mile"),
    ("<15|15-30 min|1-2 hours", "<15", "names no unit"),
    ("1-3 times a month|4-5 times a week", "4-5 times a week", "per week"),
    ("1-2 days early|3-4 days late", "3-4 days late", "do not share"),
    ("Minder dan 5|5-10", "Minder dan 5", "not understood"),
    ("0-4|5-9|10 of meer", "10 of meer", "not understood"),
    ("Decreased by 1-10%|Increased by 11-20%", "Decreased by 1-10%", "'decreased'"),
    ("Loss ($1-$500)|$501+", "Loss ($1-$500)", "loss as a positive"),
    ("Never|Less than 1 year ago|1-2 years ago", "Never", "could mean zero"),
    ("55-59|60-64|Never", "Never", "could mean zero"),
    ("1-5|No limit", "No limit", "states no number"),
    ("Less than half|50-75%", "Less than half", "half of what"),
    ("1-5|Not sure but more than five", "Not sure but more than five", "not understood"),
    ("Under 10|10-20k|20-30k", "10-20k", "could start at 10 or at 10,000"),
    ("Less than 10k|Less than 20k|20k or more", "Less than 20k", "overlap"),
    ("18-30|25-40", "25-40", "overlap"),
    ("99-99.9|100-100.9|100+", "100+", "overlap"),
    ("1-5|1 to 5", "1 to 5", "same range"),
    ("15 min|30 min|45 min", "30 min", "no width"),
    ("-18|18-24|25-34", "-18", "single number"),
    ("1-2|2-3|3-4+", "3-4+", "one range"),
    ("0-49|50<", "50<", "both 'more' and 'less'"),
    ("(1e+04,1e+04]|(1e+04,2e+04]", "(1e+04,1e+04]", "is empty"),
    ("<5|05-Oct|11-20", "05-Oct", "spreadsheet probably made it from the range 5-10"),
    ("<1|2024-01-05 00:00:00", "2024-01-05 00:00:00", "from the range 1-5"),
    ("0|45296|11-20", "45296", "serial number of a date"),
]


def pairs(bins):
    return list(zip(bins.lower.tolist(), bins.upper.tolist(), strict=True))


@pytest.mark.parametrize(("text", "edges", "unit"), PARTITIONS, ids=[row[0] for row in PARTITIONS])
def test_scale_is_read_in_either_order(text, edges, unit):
    for step in (1, -1):
        bins = Bins(text.split("|")[::step], recorded="floor")
        assert bins.lower.tolist()[::step] == edges[:-1]
        assert bins.upper.tolist()[::step] == edges[1:]
        assert bins.unit == unit
        usual = Bins(bins.labels)
        shift = 0.5 if text in COUNTS else 0
        assert (usual.upper + shift).tolist() == bins.upper.tolist()


@pytest.mark.parametrize(("text", "label", "reason"), REFUSED, ids=[row[0] for row in REFUSED])
def test_refusal_names_the_label_and_the_override(text, label, reason):
    with pytest.raises(ValueError, match="overrides=") as refusal:
        Bins(text.split("|"))
    assert f"{label!r}: (lower, upper)" in str(refusal.value)
    assert reason in str(refusal.value)


@pytest.mark.parametrize(
    "label",
    [
        "Don’t know",
        "Prefer not to say",
        "-9. Refused",
        "99 Refused",
        "Missing (-9)",
        "N/A",
        "-",
        "Weiß nicht",
        "k. A.",
        "Ne sait pas",
        "NS/NC",
        "Prefiro não responder",
    ],
)
def test_non_answers(label):
    assert np.isnan(Bins(["0-4", "5+", label]).lower).tolist() == [False, False, True]


@pytest.mark.parametrize("zero", ["None", "0", "No income", "Never", "Keine"])
def test_zero_beside_a_bin_that_reaches_it_is_a_point(zero):
    assert pairs(Bins([zero, "Under 1", "1-2", "3-4"])) == [(0, 0), (-inf, 1), (1, 3), (3, 5)]
    assert pairs(Bins([zero, "More than 0 up to 2", "3-4"])) == [(0, 0), (0, 3), (3, 5)]


def test_a_coarse_answer_may_cover_finer_ones():
    bins = Bins(["0-9", "10-19", "20-49", "50+", "Under 20", "20 and over"])
    assert pairs(bins)[4:] == [(-inf, 20), (20, inf)]


def test_wide_gap_is_kept_with_a_warning():
    with pytest.warns(UserWarning, match="No label covers 20 to 25, between '10-20' and '25-35'"):
        bins = Bins(["10-20", "25-35"])
    assert pairs(bins) == [(10, 20), (25, 35)]
    assert "No label covers" in repr(bins)


def test_gap_rule_leaves_interval_notation_alone():
    with pytest.warns(UserWarning, match="No label covers 1 to 2"):
        assert pairs(Bins(["(0, 1]", "(2, 3]"])) == [(0, 1), (2, 3)]


def test_value_in_neither_label_is_reported():
    with pytest.warns(UserWarning, match="includes 18"):
        assert pairs(Bins(["Under 18", "19-24"])) == [(-inf, 19), (19, 25)]


@pytest.mark.parametrize(
    ("unit", "name", "top"),
    [
        ("min", "minute", 5),
        ("months", "month", 5),
        ("metre", "m", 5),
        ("hour", "hour", 5 / 60),
        ("$", "$", 5000000.0),
        ("million", None, 5000000.0),
    ],
)
def test_unit_settles_m(unit, name, top):
    bins = Bins(["<1m", "1-5m"], unit=unit)
    assert (bins.unit, bins.upper[1]) == (name, top)


@pytest.mark.parametrize(
    ("labels", "unit", "top"),
    [
        (["<$1 mil", "$1-5 mil"], "million", 5e6),
        (["<$1 mil", "$1-5 mil"], "thousand", 5e3),
        (["<1 j", "1-5 j"], "day", 5),
    ],
)
def test_unit_settles_a_word_when_the_language_does_not(labels, unit, top):
    assert Bins(labels, unit=unit).upper[-1] == top


def test_unit_converts_after_the_gap_rule():
    assert pairs(Bins(["0-29 min", "30-59 min"], unit="hours")) == [(0, 0.5), (0.5, 1)]


@pytest.mark.parametrize(("labels", "unit"), [(["0-5 min"], "km"), (["$0-$5"], "€")])
def test_unit_that_does_not_fit(labels, unit):
    with pytest.raises(ValueError, match="cannot be converted"):
        Bins(labels, unit=unit)


def test_overrides():
    overrides = {"just me": (1, 2), "Lots": (50, inf), "Other": None}
    bins = Bins(["Just me", "2-49", "Lots", "Other"], overrides=overrides)
    assert pairs(bins)[:3] == [(1, 2), (2, 50), (50, inf)]
    assert np.isnan(bins.lower[3])


def test_overriding_the_smallest_unit_keeps_it():
    bins = Bins(["5-60 min", "1-2 hours"], overrides={"5-60 min": (0, 60)})
    assert (pairs(bins), bins.unit) == ([(0, 60), (60, 120)], "minute")
