"""Machine code on disk, valid for exactly the sources that it was compiled from.

Numba's own cache looks only at the file of the cached function, and so misses a change to a
helper or a record in another file.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, config

_PACKAGE = Path(__file__).parent.parent


def _digest_of_compiled_sources() -> str:
    """Shapes are plain functions. All other compiled code needs a decorator of this package."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, sorted(_PACKAGE.rglob("*.py"))):
        source = path.read_bytes()
        if path.is_relative_to(_PACKAGE / "latent") or b"bambi_binned.native" in source:
            digest.update(source)
    return digest.hexdigest()


# Taken at import, because the files may be upgraded while this process still runs the old code.
_DIGEST = _digest_of_compiled_sources()


class _SourceCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base + (".checked" if vars(config)["BOUNDSCHECK"] else "")
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, _DIGEST)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # The processor's features. Types stay out: those of an older version may not unpickle.
        return codegen.magic_tuple()

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs only a later compilation.
            super().save_overload(signature, data)


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache of one of the package's functions. It keeps nothing if no folder is writable."""
    try:
        return _SourceCache(function)
    except RuntimeError:
        return caching.NullCache()
