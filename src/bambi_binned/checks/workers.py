"""Running many refits, here or on joblib's workers."""

import pickle
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import cloudpickle
import numpy as np
import xarray as xr

from bambi_binned.estimates.arguments import whole_number
from bambi_binned.estimates.target import Seed
from bambi_binned.sampling import sample
from bambi_binned.sampling.fitting import thread_pools
from bambi_binned.spec import Spec
from bambi_binned.spec.messages import warn
from bambi_binned.spec.progress import Progress

type Outcome = tuple[int, Any, str]
"""A task's number, its result, and its error or ""."""

_WORKER_START_SECONDS = 8.0
"""About how long a new process takes to import Bambi and load the sampler."""

_TRIAL_SECONDS = 2.0

_unpacked: dict[str, Callable[[Any], Any]] = {}
"""In a worker, the function of the latest job."""


@dataclass(frozen=True, kw_only=True)
class Refits:
    """How long each of many fits is, and where they run. `bb.sbc` describes the fields."""

    draws: int
    tune: int | None
    chains: int
    n_jobs: int | None
    progressbar: bool

    def __post_init__(self) -> None:
        whole_number(self.draws, "draws", least=1)
        whole_number(self.chains, "chains", least=1)
        if self.tune is not None:
            whole_number(self.tune, "tune", least=1)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(
                f"n_jobs must be a number of workers, or -1 for all, not {self.n_jobs!r}."
            )

    def sample(self, spec: Spec, random_seed: Seed, cores: int | None = 1) -> xr.DataTree:
        return sample(
            spec,
            draws=self.draws,
            tune=self.tune,
            chains=self.chains,
            cores=cores,
            random_seed=random_seed,
        )


def seeds(random_seed: Seed, count: int) -> list[int]:
    return np.random.default_rng(random_seed).integers(2**63, size=count).tolist()


def run_all[Result](
    function: Callable[[Any], Result],
    tasks: Sequence[Any],
    description: str,
    refits: Refits,
) -> tuple[dict[int, Result], dict[int, str]]:
    """The results, and the errors of the tasks that failed, by task number and in that order.

    An interrupt keeps what has finished. Failures warn, and raise if nothing succeeded.
    """
    results = {}
    errors = {}
    bar = Progress(description, len(tasks), shown=refits.progressbar)
    try:
        with bar, closing(_outcomes(function, list(enumerate(tasks)), refits.n_jobs)) as outcomes:
            for number, result, error in outcomes:
                bar.advance()
                if error:
                    errors[number] = error
                else:
                    results[number] = result
    except KeyboardInterrupt:
        if not results:
            raise
        done = len(results) + len(errors)
        warn(f"Interrupted: keeping {done} of {len(tasks)} fits.")
    if errors:
        message = f"{len(errors)} of {len(tasks)} fits failed, the first with {errors[min(errors)]}"
        if not results:
            raise RuntimeError(message)
        warn(message)
    return dict(sorted(results.items())), dict(sorted(errors.items()))


def _outcomes(
    function: Callable[[Any], Any], waiting: list[Any], n_jobs: int | None
) -> Generator[Outcome, None, None]:
    import joblib

    backend, configured = joblib.parallel.get_active_backend()
    is_local = isinstance(backend, joblib.parallel.LokyBackend)
    n_jobs = n_jobs or configured
    if is_local and n_jobs is None:
        yield from _while_quick(function, waiting)
    if is_local and joblib.effective_n_jobs(n_jobs or -1) == 1:
        yield from (_attempt(function, *task) for task in waiting)
    elif waiting:
        # As an array it goes to each worker once: joblib maps it into memory, or Dask scatters it.
        job = uuid.uuid4().hex, np.frombuffer(cloudpickle.dumps(function), dtype=np.uint8)
        form = "generator_unordered" if backend.supports_return_generator else "list"
        calls = (joblib.delayed(_attempt_packed)(*job, *task) for task in waiting)
        yield from joblib.Parallel(n_jobs or -1, return_as=form)(calls)


def _while_quick(function: Callable[[Any], Any], waiting: list[Any]) -> Iterator[Outcome]:
    """Take tasks off the list and run them here, until it is clear that workers would pay."""
    seconds: list[float] = []
    while waiting:
        # The first also loads the sampler, and a few quick ones say little about the rest.
        typical = np.mean(seconds[1:]) if sum(seconds[1:]) > _TRIAL_SECONDS else 0.0
        if len(waiting) > 1 and typical * len(waiting) > 2 * _WORKER_START_SECONDS:
            return
        start = time.perf_counter()
        yield _attempt(function, *waiting.pop(0))
        seconds.append(time.perf_counter() - start)


def _attempt(function: Callable[[Any], Any], number: int, task: Any) -> Outcome:
    try:
        # Sums split over threads round differently, and a sampler magnifies any difference.
        with thread_pools().limit(limits=1):
            return number, function(task), ""
    except Exception as error:
        return number, None, f"{type(error).__name__}: {error}"


def _attempt_packed(job: str, packed: np.ndarray, number: int, task: Any) -> Outcome:
    if (function := _unpacked.get(job)) is None:
        _unpacked.clear()
        function = _unpacked[job] = pickle.loads(packed.data)
    return _attempt(function, number, task)
