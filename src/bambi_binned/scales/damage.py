"""What spreadsheets and `read_csv` do to labels on the way in."""

import re

from bambi_binned.scales.text import fold
from bambi_binned.scales.words import MONTHS

# The text that pandas.read_csv turns into NaN by default.
READ_AS_NAN = frozenset(
    {"#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"}
    | {"<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null", ""}
)
DATE_FIX = "Restore the ranges in the file, and import that column into the spreadsheet as text"

_MONTH = "|".join(sorted(MONTHS))
_NAMED_MONTH = (
    re.compile(rf"(?P<number>\d\d?)(?:[-/ ]|\. ?)(?P<month>{_MONTH})\.?(?:[-/ ]\d{{2,4}})?"),
    re.compile(rf"(?P<month>{_MONTH})\.?[-/ ](?P<number>\d\d?)"),
)
_NUMERIC = (
    re.compile(r"(?:19|20)\d\d-(\d\d)-(\d\d)(?:[ t]\d\d:[\d:.+]+)?"),
    re.compile(r"(\d\d?)[/.](\d\d?)[/.](?:19|20)\d\d(?: [\d:]+)?"),
    re.compile(r"(\d\d?)/(\d\d?)/\d\d"),
)


def as_spreadsheet_date(text: str) -> str | None:
    """If `text` is a date, a phrase that says so and guesses the range it was."""
    text = fold(text)
    for pattern in _NAMED_MONTH:
        if match := pattern.fullmatch(text):
            return _describe(int(match["number"]), MONTHS[match["month"]])
    for pattern in _NUMERIC:
        if match := pattern.fullmatch(text):
            return _describe(int(match[1]), int(match[2]))
    return None


def _describe(*ends: int) -> str:
    return f"is a date: a spreadsheet probably made it from the range {min(ends)}-{max(ends)}"


def is_date_serial(value: float) -> bool:
    """Whether a spreadsheet would store a day between 1995 and 2050 as this number."""
    return 34_700 <= value <= 55_000 and value == int(value)
