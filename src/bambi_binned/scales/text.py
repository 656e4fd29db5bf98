"""Spelling differences that never change what a label means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

MAX_LABELS = 2_000
MAX_LABEL_LENGTH = 300

_PLAIN = str.maketrans(
    dict.fromkeys("‐‑‒–—―−﹘﹣－\x96\x97", "-")
    | dict.fromkeys("‘’‚′´`ʼ\x92", "'")
    | dict.fromkeys("“”„″", '"')
    | dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\xad", "")
    | dict.fromkeys("≤≦⩽", "<=")
    | dict.fromkeys("≥≧⩾", ">=")
    | {"½": " 1/2", "¼": " 1/4", "¾": " 3/4", "⅓": " 1/3", "⅔": " 2/3", "º": "°", "〜": "~"}
)


def fold(text: str) -> str:
    """Lower case, without accents, with one kind of space, dash and apostrophe."""
    if not text.isascii():
        text = "".join(map(_plain_character, text.translate(_PLAIN)))
    return " ".join(text.casefold().replace("`", "'").split())


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "No":  # 10² is not 102
        return character
    if category == "Mn":
        return ""
    if category.startswith("L"):
        parts = unicodedata.normalize("NFKD", character)
        return "".join(part for part in parts if not unicodedata.combining(part))
    return unicodedata.normalize("NFKC", character)


def spelling_key(text: str) -> str:
    """Equal for two spellings of a label. Only a space between digits is significant."""
    return re.sub(r"(?<!\d) | (?!\d)", "", fold(text))


def nearest(text: str, labels: Iterable[str]) -> str:
    """The label that looks most like `text`."""
    matcher = difflib.SequenceMatcher(b=fold(text[:80]), autojunk=False)

    def likeness(label: str) -> float:
        matcher.set_seq1(fold(label[:80]))
        return matcher.ratio()

    return max(labels, key=likeness)


def quote(value: object) -> str:
    """A value as it appears in a message, cut short if it is long."""
    if not isinstance(value, str):
        return str(value)[:80]
    return repr(str(value) if len(value) <= 80 else value[:77] + "...")


def quote_all(values: Iterable[object], most: int = 6) -> str:
    shown = [quote(value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
