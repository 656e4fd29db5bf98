"""Running many refits, here or on joblib's workers."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

_WORKER_START_SECONDS = 5.0
"""About how long a new process takes to import Bambi."""


def seeds(random_seed: Any, count: int) -> list[int]:
    """A seed for each task, which depends on its number but not on how many there are."""
    return np.random.default_rng(random_seed).integers(2**63, size=count).tolist()


def run_all[Result](
    function: Callable[[Any], Result],
    tasks: Sequence[Any],
    description: str,
    n_jobs: int | None,
    progressbar: bool,
) -> tuple[dict[int, Result], dict[int, str]]:
    """The results, and the errors of the tasks that failed, by task number and in that order.

    An interrupt keeps what has finished. Failures warn, and raise if nothing succeeded.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    results, errors = {}, {}
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=Console(stderr=True), disable=not progressbar)
    try:
        with bar, closing(_outcomes(function, tasks, n_jobs)) as outcomes:
            for number, result, error in bar.track(outcomes, len(tasks), description=description):
                if error:
                    errors[number] = error
                else:
                    results[number] = result
    except KeyboardInterrupt:
        if not results:
            raise
        done = len(results) + len(errors)
        warnings.warn(f"Interrupted: keeping {done} of {len(tasks)} fits.", stacklevel=3)
    if errors:
        message = f"{len(errors)} of {len(tasks)} fits failed, the first with {errors[min(errors)]}"
        if not results:
            raise RuntimeError(message)
        warnings.warn(message, stacklevel=3)
    return dict(sorted(results.items())), dict(sorted(errors.items()))


def _outcomes(function: Callable[[Any], Any], tasks: Sequence[Any], n_jobs: int | None) -> Any:
    import cloudpickle
    import joblib

    numbered = list(enumerate(tasks))
    backend, configured = joblib.parallel.get_active_backend()
    is_default = isinstance(backend, joblib.parallel.LokyBackend) and configured is None
    n_jobs = n_jobs or configured or (None if is_default else -1)
    if n_jobs is None:
        yield from _while_quick(function, numbered)
    if n_jobs == 1 or (is_default and joblib.effective_n_jobs(n_jobs or -1) == 1):
        yield from (_attempt(function, *task) for task in numbered)
    elif numbered:
        # Pickled once, and unpickled once by each worker.
        packed = cloudpickle.dumps(function)
        streams = backend.supports_return_generator
        parallel = joblib.Parallel(
            n_jobs or -1, return_as="generator_unordered" if streams else "list"
        )
        yield from parallel(joblib.delayed(_attempt_packed)(packed, *task) for task in numbered)


def _while_quick(function: Callable[[Any], Any], numbered: list[Any]) -> Iterator[Any]:
    """Take tasks off the list and run them here, until it is clear that workers would pay."""
    quickest, done = np.inf, 0
    # The first may be slow only because it loads the sampler.
    while numbered and (done < 2 or quickest * len(numbered) < 2 * _WORKER_START_SECONDS):
        start = time.perf_counter()
        yield _attempt(function, *numbered.pop(0))
        quickest, done = min(quickest, time.perf_counter() - start), done + 1


def _attempt(function: Callable[[Any], Any], number: int, task: Any) -> tuple[int, Any, str]:
    try:
        return number, function(task), ""
    except Exception as error:
        return number, None, f"{type(error).__name__}: {error}"


def _attempt_packed(packed: bytes, number: int, task: Any) -> tuple[int, Any, str]:
    return _attempt(_unpack(packed), number, task)


@lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Callable[[Any], Any]:
    import cloudpickle

    return cloudpickle.loads(packed)
