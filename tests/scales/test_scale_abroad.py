"""Scales from other countries and fields, each read rightly or refused. All are model-labelled."""

from math import inf

import numpy as np
import pytest

from bambi_binned import Bins

pytestmark = pytest.mark.filterwarnings("error")

# Labels from lowest to highest, their upper bounds, and the unit.
READ = [
    ("<3 tys. zł|3-6 tys. zł|>6 tys. zł", [3, 6, inf], "tys. zł"),
    ("< Rp 2 juta|Rp 2-4 juta|> Rp 4 juta", [2, 4, inf], "juta Rp"),
    ("<20 mila €|20-35 mila €|>35 mila €", [20, 35, inf], "mila €"),
    ("<5 triệu|5-10 triệu|>10 triệu", [5, 10, inf], "triệu"),
    ("<300万円|300-500万円|>500万円", [300, 500, inf], "万円"),
    ("< Kč 20 000|Kč 20 000 - Kč 39 999|Kč 40 000+", [2e4, 4e4, inf], "Kč"),
    ("18-39 let|40-64 let|65 a více let", [40, 65, inf], "let"),
    ("18-34 lat|35-54 lat|55 lat i więcej", [35, 55, inf], "lat"),
    ("0-17 jaar|18-64 jaar|65+ jaar", [18, 65, inf], "jaar"),
    ("15-24 anni|25-54 anni|55-74 anni", [25, 55, 75], "anni"),
    ("16–29 år|30–49 år|50–64 år", [30, 50, 65], "år"),
    ("0-14 éves|15-64 éves|65+ éves", [15, 65, inf], "éves"),
    ("<25L|25L-75L|75L-2Cr|>2Cr", [25e5, 75e5, 2e7, inf], None),
    ("Below KSh 10,000|KSh 10,000-29,999|KSh 30,000+", [1e4, 3e4, inf], "KSh"),
    ("No income|R1 - R4 800|R4 801 - R9 600|R9 601 or more", [0, 4801, 9601, inf], "R"),
    ("Loss|Zero income|$1-$5,000|$5,001 or more", [0, 0, 5001, inf], "$"),
    ("No taxable income|$1 under $25,000|$25,000 or more", [0, 25e3, inf], "$"),
    ("No savings|£1-£499|£500-£1,999|£2,000+", [0, 500, 2000, inf], "£"),
    (
        "Sem rendimento|Até 1 salário mínimo|Mais de 1 a 2 salários mínimos",
        [0, 1, 2],
        "salários mínimos",
    ),
    ("Under $10,000 (incl. losses)|$10,000 and over", [1e4, inf], "$"),
    ("Y_LT15|Y15-29|Y30-84|Y_GE85", [15, 30, 85, inf], "year"),
    (
        "Under 5 years|5 to 17 years|18 and 19 years|20 years|21 years and over",
        [5, 18, 20, 21, inf],
        "year",
    ),
    ("Under 1 year|1 year|2 years|3 years and over", [1, 2, 3, inf], "year"),
    ("(,0)|[0,100)|[100,)", [0, 100, inf], None),
    ("<2 μm|2-63 μm|0.063-2 mm|>2 mm", [2, 63, 2000, inf], "µm"),
    ("<100 nm|100-1000 nm|1-2.5 µm", [100, 1000, 2500], "nm"),
    ("<500 µg|0.5-2 mg|>2 mg", [500, 2000, inf], "µg"),
    ("Under 1,500 g|1,500-2,499 g|2,500 g or more", [1500, 2500, inf], "g"),
    ("<55 dB|55-59 dB|60-64 dB|≥65 dB", [55, 60, 65, inf], "dB"),
    ("<200 mg/dL|200-239 mg/dL|≥240 mg/dL", [200, 240, inf], "mg/dl"),
    ("pH <5.5|pH 5.5-7|pH >7", [5.5, 7, inf], "pH"),
    ("<2 ha|2-4.9 ha|5-9.9 ha|10+ ha", [2, 5, 10, inf], "ha"),
    ("<1000 kWh|1000-2499 kWh|≥2500 kWh", [1000, 2500, inf], "kWh"),
    ("<=0.015|0.03|0.06|0.12|0.25|>0.25", [0.015, 0.03, 0.06, 0.12, 0.25, inf], None),
    ("≤0.5 µg/mL|1 µg/mL|2 µg/mL|≥4 µg/mL", [0.5, 1, 2, inf], "µg/ml"),
    ("≤0,5|1|2|>2", [0.5, 1, 2, inf], None),
    ("<63 um|63-500 um|0.5-2 mm", [63, 500, 2000], "µm"),
    ("Under £15,000 (before tax)|£15,000+ (before tax)", [15e3, inf], "£"),
    ("1-3 days|4-7 days|8+ days", [3.5, 7.5, inf], "day"),
    ("0-6 days|7-27 days|28-364 days", [7, 28, 365], "day"),
    ("<=4|8|>8", [4, 8, inf], None),
    ("<=1 mg/L|2 mg/L|>2 mg/L", [1, 2, inf], "mg/litre"),
    ("<1:8|1:8|1:16|1:32|>1:32", [8, 16, 32, 64, inf], None),
    ("<50|50|150|450|1350", [50, 150, 450, 1350, 4050], None),
    ("1 room|2 rooms|3 rooms|4 or 5 rooms|6 or more rooms", [1.5, 2.5, 3.5, 5.5, inf], "rooms"),
    ("No bedroom|1 bedroom|2 bedrooms|3 or more bedrooms", [0.5, 1.5, 2.5, inf], "bedrooms"),
    ("1 Person|2 Personen|3 Personen und mehr", [1.5, 2.5, inf], "Personen"),
    ("1|2|3|4|5+", [1.5, 2.5, 3.5, 4.5, inf], None),
    ("1 or fewer children|2 children|More than 2 children", [1.5, 2.5, inf], "children"),
    (
        "0 hours|1-15 hours|16-39 hours|40 hours|41 hours and over",
        [0, 15.5, 39.5, 40.5, inf],
        "hour",
    ),
    ("5 hours or less|6 hours|7 hours|8 hours or more", [5.5, 6.5, 7.5, inf], "hour"),
    ("None|Less than 1 hour|1 hour|2 hours|3 hours or more", [0, 1, 1.5, 2.5, inf], "hour"),
    (
        "Under 37 weeks|37-38 weeks|39 weeks|40 weeks|41+ weeks",
        [36.5, 38.5, 39.5, 40.5, inf],
        "week",
    ),
    ("1-9 cattle|10-49 cattle|50+ cattle", [10, 50, inf], "cattle"),
    ("1-2 flights|3-5 flights|6+ flights", [2.5, 5.5, inf], "flights"),
    ("No employees|1-4 employees|5-19 employees|20+ employees", [0, 4.5, 19.5, inf], "employees"),
    ("≤0.1|0.2|0.3|≥0.4", [0.15, 0.25, 0.35, inf], None),
]

# Labels, and the one that the refusal must name.
REFUSED = [
    ("18-39 let|40-64 let|65 let a starší", "65 let a starší"),
    ("15-44|45-64|65 a starší", "65 a starší"),
    ("fino a 14 anni|15-64 anni|65 anni e oltre", "fino a 14 anni"),
    ("alle 20 vuotta|20-39 vuotta|yli 40 vuotta", "alle 20 vuotta"),
    ("до 18 лет|18-59 лет|60 лет и старше", "до 18 лет"),
    ("20歳未満|20-39歳|40歳以上", "20歳未満"),
    ("<500 ribu|500 ribu - 1 juta|1-2 juta", "500 ribu - 1 juta"),
    ("0-5|5-10|10-20 bin|20+ bin", "10-20 bin"),
    ("<500 zł|500-999 zł|1-2 tys. zł", "1-2 tys. zł"),
    ("Verlies 1-5|Winst 6-10", "Verlies 1-5"),
    ("1 osoba|2 osoby|5 osób", "2 osoby"),
    ("No stated income|$1-$99|$100+", "No stated income"),
    ("No fixed income|$1-$99|$100+", "No fixed income"),
    ("<0.25|0.5|1|2", "0.5"),
    ("0.5|1|2|4", "0.5"),
    ("1-49%|50-99%|Total loss", "Total loss"),
    ("All day|1-2 hours|3-4 hours", "All day"),
]


@pytest.mark.parametrize(("text", "upper", "unit"), READ, ids=[row[0] for row in READ])
def test_scale_is_read_in_either_order(text, upper, unit):
    for step in (1, -1):
        bins = Bins(text.split("|")[::step])
        np.testing.assert_allclose(bins.upper[::step], upper)
        # Each bin starts where the one before ends, or is open below beside an exact zero.
        lower = bins.lower[::step][1:]
        np.testing.assert_allclose(np.where(np.isinf(lower), 0, lower), upper[:-1])
        assert bins.unit == unit


@pytest.mark.parametrize(("text", "label"), REFUSED, ids=[row[0] for row in REFUSED])
def test_scale_is_refused_by_name(text, label):
    with pytest.raises(ValueError, match="overrides=") as refusal:
        Bins(text.split("|"))
    assert f"{label!r}: (lower, upper)" in str(refusal.value)
