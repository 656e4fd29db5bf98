"""Units of measure and currencies, with their spellings."""

from fractions import Fraction

from bambi_binned.scales.text import fold
from bambi_binned.scales.words import entries, meanings

# A month is a twelfth of a Julian year, so that 12 months are exactly one year.
TIME_UNITS: dict[str, float] = {
    "millisecond": 0.001,
    "second": 1,
    "minute": 60,
    "hour": 3_600,
    "day": 86_400,
    "week": 604_800,
    "month": 2_629_800,
    "year": 31_557_600,
}
CALENDAR_UNITS = frozenset({"month", "year"})

# Units convert within a row only.
_SIZES: list[dict[str, float]] = [
    TIME_UNITS,
    {"nm": 1e-6, "µm": 0.001, "mm": 1, "cm": 10, "m": 1_000, "km": 1_000_000},
    {"inch": 1, "foot": 12, "yard": 36, "mile": 63_360},
    {"ng": 1e-6, "µg": 0.001, "mg": 1, "g": 1_000, "kg": 1_000_000},
    {"oz": 1, "lb": 16, "stone": 224},
    {"ml": 1, "litre": 1_000},
]


def _by_spelling(table: dict[str, str]) -> dict[str, str]:
    return {word: name for name, row in table.items() for word in entries(name, row)}


MEASURES = _by_spelling(
    {
        "millisecond": "milliseconds, ms, msec",
        "second": "seconds, s, sec, secs, sekunde, sekunden, seconde, secondes, segundo,"
        "segundos, seg",
        "minute": "minutes, min, mins, minuten, minuto, minutos",
        "hour": "hours, h, hr, hrs, std, stunde, stunden, heure, heures, hora, horas",
        "day": "days, d, tag, tage, tagen, jour, jours, día, días",
        "week": "weeks, w, wk, wks, woche, wochen, semaine, semaines, semana, semanas",
        "month": "months, mo, mos, mth, mths, mon, monat, monate, monaten, mois, mes, meses",
        "year": "years, yr, yrs, yo, y/o, annum, jahr, jahre, jahren, ans, année, années, año,años",
        "nm": "nanometres, nanometers",
        "µm": "micron, microns, micrometres, micrometers",
        "mm": "millimetre, millimetres, millimeter, millimeters",
        "cm": "centimetre, centimetres, centimeter, centimeters",
        "m": "metre, metres, meter, meters, metern, metro, metros",
        "km": "kms, kilometre, kilometres, kilometer, kilometers, kilometern, kilómetro,"
        "kilómetros, quilômetro, quilômetros",
        "inch": "inches, \", ''",
        "foot": "feet, ft, '",
        "yard": "yards, yd, yds",
        "mile": "miles, mi",
        "ng": "nanograms",
        "µg": "ug, mcg, micrograms",
        "mg": "milligram, milligrams",
        "g": "gram, grams, gramm, grammes, gramos, gramas",
        "kg": "kgs, kilo, kilos, kilogram, kilograms, kilogramm",
        "oz": "ounce, ounces",
        "lb": "lbs",
        "stone": "stones",
        "ml": "millilitres, milliliters",
        "litre": "litres, liter, liters, litro, litros, l",
        "m²": "qm, sqm, sq m, square metres, square meters, quadratmeter",
        "sq ft": "sqft, ft², square feet, sq. ft",
        "km/h": "kmh, kph",
        "mph": "miles per hour",
        "%": "percent, per cent, pct, prozent, pour cent, por ciento, por cento",
        "°C": "° c, celsius, degrees celsius, degrees c",
        "°F": "° f, fahrenheit, degrees fahrenheit, degrees f",
        "°": "degree, degrees, grad, degrés, grados, graus",
        "cent": "cents, ¢, ct, p, pence, centavos, centimes, céntimos",
    }
)
CURRENCIES = _by_spelling(
    {
        "$": "dollar, dollars, dólares",
        "US$": "usd, us dollars",
        "A$": "aud, au$",
        "C$": "cad, ca$",
        "NZ$": "nzd",
        "HK$": "hkd",
        "S$": "sgd",
        "pesos": "peso, mxn, cop, clp, ars",
        "S/": "soles",
        "R$": "brl, reais",
        "€": "eur, euro, euros",
        "£": "gbp",
        "¥": "jpy, yen, cny, rmb, yuan",
        "₹": "inr",
        "Rs": "rupee, rupees",
        "kr": "sek, nok, dkk, kronor, kroner",
        "CHF": "fr, sfr, franken, francs",
        "zł": "pln",
        "R": "zar, rand",
        "RM": "myr",
        "Rp": "idr",
        "₦": "ngn, naira",
        "₱": "php",
        "KSh": "kes",
        "AED": "dirhams",
    }
)
# A scale may write one currency by a shared sign here and by its own name there.
SHARED_SIGNS = {
    "$": {"US$", "A$", "C$", "NZ$", "HK$", "S$", "pesos"},
    "₹": {"Rs"},
}
PERIODS = meanings(
    {
        "hour": "hourly",
        "day": "daily, täglich, diarios, diarias",
        "week": "weekly, pw, wöchentlich, semanales, semanais",
        "month": "monthly, pcm, pm, monatlich, mtl, mensuels, mensuales, mensais",
        "year": "yearly, annually, pa, p.a, jährlich, annuels, anuales, anuais",
    }
)


def conversion(source: str | None, target: str | None) -> Fraction | None:
    """How many of `target` make one `source`, or None if they measure different things."""
    if source == target:
        return Fraction(1)
    for sizes in _SIZES:
        if source in sizes and target in sizes:
            return Fraction(str(sizes[source])) / Fraction(str(sizes[target]))
    return None


def canonical_unit(unit: str | None) -> str | None:
    """The name under which a unit is kept: "hour" for "hrs". Unknown units stay as they are."""
    if unit is None:
        return None
    if not isinstance(unit, str) or not unit.strip():
        raise ValueError(f"unit= must be a name such as 'minute' or '$', not {unit!r}.")
    return MEASURES.get(fold(unit)) or CURRENCIES.get(fold(unit)) or unit.strip()
