"""What `bmb.interpret` reports for our families, and what to call in its place."""

from collections.abc import Callable

import bambi as bmb
from bambi.interpret.utils import TargetInfo

from bambi_binned.host.family import HiddenFamily
from bambi_binned.spec.messages import log, warn

_INSTEAD = (
    "For medians, means and shares in the scale's units, call bb.curve, bb.slopes or "
    "bb.contrast(..., adjust=True)."
)


def resolve_target(
    original: Callable[[bmb.Model, str], TargetInfo], model: bmb.Model, target: str
) -> TargetInfo:
    """Every function of `bmb.interpret` starts here, with the quantity that it will average."""
    resolved = original(model, target)
    family = model.family
    if not isinstance(family, HiddenFamily) or family.law.latent.is_count:
        return resolved
    response = family.response
    axis = family.law.latent.axis
    if resolved.predict_kind == "response" and response.options and not response.is_table:
        warn(
            f"With target={target!r}, bmb.interpret averages the positions of the bins (0, 1, 2, "
            f"...), which is not the mean of {response.name!r}. {_INSTEAD}"
        )
    elif resolved.var_name == "mu" and not axis.is_linear:
        log.info(f"bmb.interpret reports the parameter mu, not the quantity itself. {_INSTEAD}")
    return resolved
