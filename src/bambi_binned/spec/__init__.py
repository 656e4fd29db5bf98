"""A model as plain immutable records. Nothing here or in the layers that take it knows Bambi."""

from bambi_binned.spec.model import Spec

__all__ = ["Spec"]
