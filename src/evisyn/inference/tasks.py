"""Independent tasks, shared among threads or sent to an executor."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from threading import Event

from evisyn.errors import InputError, SamplingError
from evisyn.inference.settings import Settings
from evisyn.options.shared import silent

_MAX_BATCHES = 64


class _StoppedError(Exception):
    pass


def run_tasks[T](
    key: str, tasks: Mapping[str, Callable[[Settings], T]], settings: Settings, *, stage: str
) -> dict[str, T | SamplingError]:
    """Run independent tasks, each seeded by `key` and its name. `stage` labels the progress.

    A failed fit is returned, not raised.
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
    jobs = [(name, task, alone.for_task(f"{key}/{name}")) for name, task in tasks.items()]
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


def _run_batch[T](
    jobs: list[tuple[str, Callable[[Settings], T], Settings]],
) -> dict[str, T | SamplingError]:
    results: dict[str, T | SamplingError] = {}
    for name, task, settings in jobs:
        try:
            results[name] = task(settings)
        except SamplingError as error:
            results[name] = error.with_traceback(None)
    return results


def _finishing[T](
    futures: Collection[Future[T]], report: Callable[[], None]
) -> Iterator[Future[T]]:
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
