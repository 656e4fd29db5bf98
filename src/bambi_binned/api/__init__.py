"""The public functions. Each reads the user's model into a Spec and hands that down."""

from bambi_binned.host.reading import read_spec

__all__ = ["read_spec"]
