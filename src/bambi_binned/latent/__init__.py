"""Distributions of the hidden quantity, in Numba and NumPy."""

from difflib import get_close_matches
from importlib import import_module
from pkgutil import iter_modules

from bambi_binned.latent import shapes
from bambi_binned.latent.axis import Axis
from bambi_binned.latent.record import Latent, Parameter
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.values import LogDensity, Tail

__all__ = ["LATENTS", "Axis", "Latent", "LogDensity", "Parameter", "Shape", "Tail", "find_latent"]

LATENTS: dict[str, Latent] = {
    family.name: family
    for module in iter_modules(shapes.__path__)
    for family in getattr(import_module(f"{shapes.__name__}.{module.name}"), "FAMILIES", ())
}
_OTHER_NAMES = {"gaussian": "normal", "studentt": "t", "negbin": "negativebinomial"}


def find_latent(latent: str | Latent) -> Latent:
    """Look a family up by name, whatever its case, spaces and hyphens."""
    if isinstance(latent, Latent):
        return latent
    name = "".join(filter(str.isalnum, str(latent))).lower()
    if name in LATENTS:
        return LATENTS[name]
    near = get_close_matches(_OTHER_NAMES.get(name, name), LATENTS, n=1)
    guess = f" Did you mean {near[0]!r}?" if near else ""
    raise ValueError(
        f"There is no latent family {latent!r}.{guess} Choose from: {', '.join(sorted(LATENTS))}."
    )
