"""Errors that name the label at fault and show the way out."""

from collections.abc import Iterable, Mapping

from bambi_binned.scales.text import quote


class Unreadable(ValueError):
    """One label is outside the grammar. The message continues a sentence about the label."""


def refusal(problem: str, labels: Iterable[str], unit: str | None = None) -> ValueError:
    """The error for `problem`, ending with the overrides that would settle it."""
    template = ", ".join(f"{label!r}: (lower, upper)" for label in list(labels)[:20])
    in_unit = f" (unit: {unit})" if unit else ""
    return ValueError(
        f"{problem}\nCorrect the labels, or give the bounds{in_unit} yourself: "
        f"Bins(labels, overrides={{{template}}}). "
        "Use float('inf') for an open end. In place of the pair, None marks a non-answer and "
        "'not applicable' people outside the population."
    )


def unreadable_labels(reasons: Mapping[str, str], unit: str | None = None) -> ValueError:
    lines = [f"The label {quote(label)} {reason}." for label, reason in reasons.items()]
    if len(lines) > 10:
        lines[10:] = ["More labels cannot be read either."]
    return refusal("\n".join(lines), reasons, unit)
