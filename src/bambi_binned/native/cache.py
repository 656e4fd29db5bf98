"""Machine code on disk, valid for exactly the sources that it was compiled from.

Numba's own cache looks only at the file of the cached function, and so misses a change to a
helper or a record in another file.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config
from numba.core.registry import cpu_target

_PACKAGE = Path(__file__).parent.parent


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _compiled_sources() -> Iterator[bytes]:
    """Shapes are plain functions. All other compiled code needs a decorator of this package."""
    for path in filter(Path.is_file, sorted(_PACKAGE.rglob("*.py"))):
        source = path.read_bytes()
        package = path.relative_to(_PACKAGE).parts[0]
        if package in ("latent", "native") or b"bambi_binned.native" in source:
            yield source


# Taken at import, because the files may be upgraded while this process still runs the old code.
_DIGEST = _digest(*_compiled_sources())


class _SourceCache(caching.FunctionCache):
    """A file's name says all that its code depends on.

    Numba writes its index first. If the code then cannot be written, the index must not point to
    an older file of the same name.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        processor = cpu_target.target_context.codegen().magic_tuple()
        compiler = numba.__version__, processor, vars(config)["BOUNDSCHECK"]
        name = f"{self._impl.filename_base}.{_DIGEST}.{_digest(repr(compiler).encode())}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, _DIGEST)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return None  # An entry has one signature.

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs only a later compilation.
            super().save_overload(signature, data)
            for path in Path(self._cache_path).glob("*.nb[ic]"):
                if _DIGEST not in path.name:
                    path.unlink()


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache of one of the package's functions. It keeps nothing if no folder is writable."""
    try:
        return _SourceCache(function)
    except RuntimeError:
        return caching.NullCache()
