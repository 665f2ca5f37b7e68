"""Long analyses. Each has a process, so it cannot slow the pages and can be stopped at once."""

import multiprocessing
import os
import secrets
import signal
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from threading import Event, Lock
from typing import Any, Literal, get_args

from evisyn.errors import InputError, SamplingError, UnreliableWarning
from evisyn.options.shared import Progress
from evisyn.report.answer import Answer
from evisyn.report.result import Result
from evisyn.web.downloads import Format, content_of
from evisyn.web.render import draw_each_chart_once, findings_html, on_pages, section_html

MAX_WAITING, MAX_KEPT = 32, 64
_POLL_SECONDS = 0.1
_CRASHED = (
    "The analysis stopped unexpectedly, perhaps for lack of memory. The terminal that runs evisyn "
    "may say why."
)


@dataclass(frozen=True)
class Finished:
    """A result as the page needs it: HTML for its sections, and files by their format."""

    title: str
    sections: dict[str, str]
    files: dict[str, bytes]


@dataclass
class Job:
    """The HTML of the `findings` comes before the figures. `outcome` is text if the job failed."""

    stage: str = "Waiting for other analyses"
    done: float = 0.0
    findings: str = ""
    outcome: Finished | str | None = None
    cancelled: Event = field(default_factory=Event)

    @property
    def status(self) -> Literal["running", "finished", "failed", "cancelled"]:
        if self.outcome is None:
            return "cancelled" if self.cancelled.is_set() else "running"
        return "finished" if isinstance(self.outcome, Finished) else "failed"


def _finished(result: Result[Answer], progress: Progress) -> Finished:
    draw_each_chart_once()
    sections, rendered = on_pages(result).sections(), {}
    for number, section in enumerate(sections):
        progress("Drawing the figures", number / len(sections))
        rendered[section.title] = section_html(section)
    files = {format: content_of(result, format) for format in get_args(Format.__value__)}
    return Finished(result.title, rendered, files)


def _work(analyse: Callable[[Progress], Result[Answer]], pipe: Connection[Any, Any]) -> None:
    """Sends changes to the fields of its `Job`."""
    # Ctrl-C reaches the server too, which then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(4)  # Previews come first.
    warnings.simplefilter("ignore", UnreliableWarning)
    lock = Lock()

    def tell(**changes: object) -> None:
        with lock:
            try:
                pipe.send(changes)
            except BrokenPipeError:
                os._exit(1)  # The server has gone.

    def progress(stage: str, done: float) -> None:
        tell(stage=stage, done=done)

    try:
        result = analyse(progress)
        tell(findings=findings_html(result))
        tell(outcome=_finished(result, progress))
    except (InputError, SamplingError) as error:
        tell(outcome=str(error))


def _supervise(job: Job, analyse: Callable[[Progress], Result[Answer]]) -> None:
    if job.cancelled.is_set():
        return
    job.stage = "Starting"
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(analyse, sender), daemon=True)
    try:
        with sender:
            process.start()
        while job.status == "running":
            if receiver.poll(_POLL_SECONDS):
                vars(job).update(receiver.recv())
    except EOFError, OSError:
        job.outcome = _CRASHED
    finally:
        receiver.close()
        if process.pid is not None:
            process.kill()
            process.join()


class Jobs:
    """Jobs by an id that cannot be guessed. The oldest that have ended are forgotten."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock = Lock()
        self._supervisors = ThreadPoolExecutor(max(2, (os.cpu_count() or 1) // 4))

    def start(self, analyse: Callable[[Progress], Result[Answer]]) -> str:
        """`analyse` must be picklable."""
        id, job = secrets.token_hex(16), Job()
        with self._lock:
            ended = [key for key, other in self._jobs.items() if other.status != "running"]
            if len(self._jobs) - len(ended) >= MAX_WAITING:
                raise InputError(f"{MAX_WAITING} analyses are waiting already. Try again later.")
            for key in ended[:-MAX_KEPT]:
                del self._jobs[key]
            self._jobs[id] = job
        self._supervisors.submit(_supervise, job, analyse)
        return id

    def get(self, id: str) -> Job | None:
        return self._jobs.get(id)

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancelled.set()
        self._supervisors.shutdown()
