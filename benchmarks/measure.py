"""Running a command or JAGS, and measuring it."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from evisyn.numerics.convergence import convergence

EVISYN = Path(sys.executable).with_name("evisyn")
JAGS_MODULES = ("base", "glm")
# JAGS cannot start the London HIV model by itself.
_JAGS_STARTS = {"log_mu_pop": 14.5}
# A process inherits its parent's peak memory, so a small parent starts and measures each command.
_LAUNCHER = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
sys.exit(bool(status))"""


class Command(NamedTuple):
    output: str
    wall: float
    megabytes: float
    cpu: float


def process(*words: object, folder: Path | None = None) -> Command:
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, words)]
    printed = subprocess.check_output(launcher, stderr=subprocess.DEVNULL, text=True, cwd=folder)
    output, _, figures = printed.rstrip().rpartition("\n")
    return Command(output, *map(float, figures.split()))


def command(*arguments: object, folder: Path | None = None) -> Command:
    return process(EVISYN, *arguments, folder=folder)


class JagsRun(NamedTuple):
    """CPU seconds to compile and warm up, and then to draw; draws are (nodes, chains, draws)."""

    setup: float
    sampling: float
    draws: np.ndarray

    @property
    def ess(self) -> float:
        """The smallest bulk effective size."""
        return float(np.nanmin(convergence(self.draws)[0]))

    def seconds_for(self, ess: float) -> float:
        return self.setup + self.sampling * ess / self.ess


def jags(
    text: str,
    data: dict,
    module: str,
    iterations: int,
    monitored: Sequence[str],
    starts: dict | None = None,
) -> JagsRun:
    """Four chains, each with 1,000 iterations of warm-up."""
    with TemporaryDirectory() as folder:
        lists = {k: np.where(np.isnan(v), None, v).tolist() for k, v in data.items()}
        starts = starts or {name: value for name, value in _JAGS_STARTS.items() if name in text}
        Path(folder, "model.bug").write_text(text)
        Path(folder, "data.json").write_text(json.dumps(lists))
        Path(folder, "inits.json").write_text(json.dumps(starts, default=np.ndarray.tolist))
        script = Path(__file__).with_name("sampling_jags.R")
        arguments = ["Rscript", script, folder, module, str(iterations), *monitored]
        printed = subprocess.check_output(arguments, stderr=subprocess.DEVNULL)
        draws = np.fromfile(Path(folder, "draws.bin")).reshape(-1, 4, iterations)
    setup, total = map(float, printed.split()[-2:])
    return JagsRun(setup, total - setup, draws[np.isfinite(draws[:, 0, 0])])
