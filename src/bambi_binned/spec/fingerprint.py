"""What a fit records of its model, so that it is never read as the fit of another.

Saved fits hold these attributes, so their form must not change.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from bambi_binned.spec.model import Spec

_IDENTITY = "bambi_binned_model"
_CHECKSUMS = "bambi_binned_checksums"
_RELEASE = "bambi_binned_release"
_HASHED_FIELDS = ("row", "lower", "upper", "frequency", "option")
_TOLERANCE = 1e-7
"""Of a checksum, relative to the size of its values. Machines differ in the last digits."""

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class OtherModel(ValueError):
    """The fit is not that of the model that came with it."""

    def __init__(self, reason: str, fix: str = "") -> None:
        fix = (
            fix or "Pass the model that was fitted, rebuilt from the same formula, data and family."
        )
        super().__init__(f"This fit does not belong to the model: {reason}. {fix}")


def fingerprint(spec: Spec) -> dict[str, str]:
    """Attributes for the posterior. Priors stay out: they do not change what a draw means."""
    return {
        _IDENTITY: _identity(spec),
        _CHECKSUMS: json.dumps(_checksums(spec)),
        _RELEASE: "{}.{}".format(*spec.family.release),
    }


def release_of(attrs: Mapping[Any, Any]) -> tuple[int, int] | None:
    """The release that made a posterior, if its attributes tell."""
    if _RELEASE in attrs:
        major, minor = attrs[_RELEASE].split(".")
        return int(major), int(minor)
    if _IDENTITY in attrs:
        return (0, 2) if _CHECKSUMS in attrs else (0, 1)
    return None


def has_fingerprint(attrs: Mapping[Any, Any]) -> bool:
    return _IDENTITY in attrs


def check_fingerprint(spec: Spec, attrs: Mapping[Any, Any]) -> None:
    """Raise if a posterior's attributes speak of another model. Older fits say less."""
    _refuse_centred_draws(spec, attrs)
    if _IDENTITY in attrs and (theirs := attrs[_IDENTITY]) != (ours := _identity(spec)):
        latent = theirs.partition(" [")[0]
        fix = ""
        if latent != spec.law.latent.name:
            fix = f'Pass "{latent}" to the family, as in latent="{latent}".'
        elif _CHECKSUMS not in attrs:
            fix = (
                "Rebuild the model from the same formula, data and family. The fit is from "
                "version 0.1: the changelog says how to read labels as that did."
            )
        raise OtherModel(f"it was made with {theirs}, and the model has {ours}", fix)
    if _CHECKSUMS in attrs:
        saved = json.loads(attrs[_CHECKSUMS])
        for name, checksum in _checksums(spec).items():
            tolerance = _TOLERANCE * checksum[0]
            if not np.allclose(saved.get(name, checksum), checksum, rtol=0, atol=tolerance):
                raise OtherModel(f"it was made with other values of {name}")


def _refuse_centred_draws(spec: Spec, attrs: Mapping[Any, Any]) -> None:
    """Only Bambi's fits and ours move an intercept from the predictors' means back to zero."""
    is_raw = "inference_library" in attrs and not {"modeling_interface", _IDENTITY} & attrs.keys()
    if is_raw and any(term.mean is not None and term.mean.any() for term in spec.design.terms):
        raise ValueError(
            "These draws come straight from PyMC, as those of pm.sample and "
            'inference_method="vi" do, so their intercept is for centred predictors. Use '
            "bb.fit(model), or make the model with center_predictors=False and draw again."
        )


def _identity(spec: Spec) -> str:
    """Only whole numbers and rounded bounds are hashed, so that every machine agrees."""
    design = spec.design
    answers = spec.answers
    digest = hashlib.sha256(design.pattern.astype("<i8").tobytes())
    for values in (answers.lower, answers.upper, answers.frequency):
        digest.update(values.astype("<f4").tobytes())
    terms = sorted([*(term.source for term in design.terms), *design.fixed])
    return f"{spec.law.latent.name} [{', '.join(terms)}] on data {digest.hexdigest()[:12]}"


def _checksums(spec: Spec) -> dict[str, list[float]]:
    """Of the numbers that are worked out in floating point, by what a message calls them."""
    design = spec.design
    law = spec.law
    values: dict[str, Any] = {}
    for term in (term for term in design.terms if not term.recode):
        values[f"the predictor {term.source}"] = term.x
        if term.level is not None:
            values[f"the groups of {term.source}"] = term.level
    for column, parameter in enumerate(design.links):
        if parameter in design.sources:
            values[f"the offset of {parameter}"] = design.offset[:, column]
        else:
            fixed = [1.0, design.fixed[parameter]] if parameter in design.fixed else []
            values[f"the fixed parameter {parameter}"] = fixed
    for field in fields(spec.answers):
        if field.name not in _HASHED_FIELDS:
            column = getattr(spec.answers, field.name)
            # One replicate tells a set of them from another.
            values[f"the answers' {field.name}"] = column if column.ndim == 1 else column[:, :1]
    values["the ends of the scale"] = law.bounds()
    return {name: _checksum(x) for name, x in values.items()}


def _checksum(values: Any) -> list[float]:
    """The Euclidean norm, and a sum with uneven weights that notices a change of order."""
    flat = np.ravel(values).astype(float)
    places = np.flatnonzero(np.isfinite(flat) & (flat != 0))
    turns = places * _GOLDEN_RATIO
    weights = 1 + turns - np.floor(turns)
    return [float(np.linalg.norm(flat[places])), float(weights @ flat[places])]
