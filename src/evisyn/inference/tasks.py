"""How an analysis is run: its seed, its size, and the workers that share its tasks."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from threading import Event
from typing import TypeAlias, TypeVar

import numpy as np

from evisyn.errors import InputError, SamplingError

DEFAULT_SEED = 1
MIN_DRAWS, MAX_DRAWS = 100, 5_000_000
_MAX_BATCHES = 64

T = TypeVar("T")
Progress: TypeAlias = Callable[[str, float], None]
"""Told a stage's name and the share of it that is done. It may raise to stop the analysis."""


def silent(stage: str, done: float) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`draws` is the number of kept draws of all chains together; None lets the sampler choose.

    No result depends on `workers` or `executor`.
    """

    seed: int = DEFAULT_SEED
    draws: int | None = None
    workers: int | None = None
    executor: Executor | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        if self.draws is not None and not MIN_DRAWS <= self.draws <= MAX_DRAWS:
            limits = f"between {MIN_DRAWS} and {MAX_DRAWS:,}"
            raise InputError(f"The number of draws is {self.draws}, but must be {limits}.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"The number of workers is {self.workers}, but must be 1 or more.")

    @property
    def cores(self) -> int:
        return self.workers or os.cpu_count() or 1

    def for_task(self, name: str) -> "Settings":
        """The same settings with a seed of the task's own."""
        digest = hashlib.sha256(f"{self.seed}/{name}".encode()).digest()
        return replace(self, seed=int.from_bytes(digest[:8]))

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(self.for_task(purpose).seed)


class _StoppedError(Exception):
    pass


def run_tasks(
    stage: str, tasks: Mapping[str, Callable[[Settings], T]], settings: Settings
) -> dict[str, T | SamplingError]:
    """Run independent tasks, each seeded by its name. A failed fit is returned, not raised.

    A task must be picklable, such as a `functools.partial` of a module's function.
    """
    stop = Event()

    def check(stage: str, done: float) -> None:
        if stop.is_set():
            raise _StoppedError

    own_threads = settings.executor is None
    executor = settings.executor or ThreadPoolExecutor(settings.cores)
    # Chains that are not parallel all queue for one thread, so each task asks for two.
    alone = Settings(
        seed=settings.seed,
        draws=settings.draws,
        workers=min(settings.cores, 2),
        progress=check if own_threads else silent,
    )
    jobs = [(name, task, alone.for_task(f"{stage}/{name}")) for name, task in tasks.items()]
    # Tasks share the main fit, which is large, and is sent to another process once a batch.
    batches = len(jobs) if own_threads else min(len(jobs), _MAX_BATCHES)
    results: dict[str, T | SamplingError] = {}
    futures: dict[Future[dict[str, T | SamplingError]], list[str]] = {}

    def report() -> None:
        settings.progress(stage, len(results) / len(tasks))

    try:
        for batch in (jobs[start::batches] for start in range(batches)):
            futures[executor.submit(_run_batch, batch)] = [name for name, _, _ in batch]
        for future in _finishing(futures, report):
            error = future.exception()
            if error is None or own_threads or isinstance(error, InputError):
                results |= future.result()
            else:
                results |= dict.fromkeys(
                    futures[future], SamplingError(f"Its worker failed: {error!r}")
                )
    finally:
        stop.set()
        for future in futures:
            future.cancel()
        if own_threads:
            executor.shutdown(wait=False)
    return {name: results[name] for name in tasks}


def _run_batch(
    jobs: list[tuple[str, Callable[[Settings], T], Settings]],
) -> dict[str, T | SamplingError]:
    results: dict[str, T | SamplingError] = {}
    for name, task, settings in jobs:
        try:
            results[name] = task(settings)
        except SamplingError as error:
            results[name] = error.with_traceback(None)
    return results


def _finishing(futures: Collection[Future[T]], report: Callable[[], None]) -> Iterator[Future[T]]:
    """Futures as they finish. Reporting while waiting lets a caller cancel a long task."""
    pending = set(futures)
    while pending:
        report()
        try:
            for future in as_completed(set(pending), timeout=0.25):
                pending.remove(future)
                yield future
                report()
        except TimeoutError:
            continue
