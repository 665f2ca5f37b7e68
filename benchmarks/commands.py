"""Whole commands, from process start to output. Run with `python benchmarks/commands.py`."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sampling import jags
from sampling_models import network

import evisyn
from evisyn.inference.diagnostics import convergence

EVISYN = Path(sys.executable).with_name("evisyn")


def command(*arguments: object) -> tuple[str, float, float]:
    """The output, the wall-clock seconds and the peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(
        [EVISYN, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return output, time.perf_counter() - start, usage.ru_maxrss / 1024


def _timed(target: str, *arguments: object, repeats: int = 1) -> dict:
    _, seconds, memory = min((command(*arguments) for _ in range(repeats)), key=lambda run: run[1])
    words = " ".join(Path(a).name if isinstance(a, Path) else a for a in arguments)
    note = f"{memory:.0f} MB"
    return {
        "case": f"`evisyn {words}`",
        "evisyn": seconds,
        "clock": "wall",
        "target": target,
        "note": note,
    }


def _network_files(trials: int, folder: Path) -> tuple[Path, Path]:
    text, data = network(trials, max(8, min(trials // 16, 30)))
    (folder / "network.bug").write_text(text)
    (folder / "network.json").write_text(
        json.dumps({k: np.array(v).tolist() for k, v in data.items()})
    )
    return folder / "network.bug", folder / "network.json"


def _whole_fit(trials: int, target: str, folder: Path) -> dict:
    files = _network_files(trials, folder)
    output, seconds, memory = command("fit", *files, "--target", "d", "--target", "sd", "--json")
    ess = min(row["ess"] for row in json.loads(output)["posterior"] if row["ess"])
    row = {
        "case": f"`evisyn fit`, a network of {trials:,} trials",
        "evisyn": seconds,
        "clock": "wall",
    }
    row |= {"target": target, "note": f"effective size {ess:,.0f}; {memory:.0f} MB"}
    if trials > 500:
        return row
    case = (
        files[0].read_text(),
        {k: np.array(v) for k, v in json.loads(files[1].read_text()).items()},
    )
    costs = {}
    for module in ("base", "glm"):
        start = time.perf_counter()
        setup = jags(case, module, 4, ["d", "sd"])[0]
        fixed = time.perf_counter() - start
        total, reached = jags(case, module, 100_000 // trials + 800, ["d", "sd"])
        costs[module] = fixed + (total - setup) * ess / reached
    best = min(costs, key=costs.__getitem__)
    return row | {"peer": f"Rscript with rjags ({best})", "peer_seconds": costs[best]}


def _ridge() -> dict:
    evisyn.fit("example:hiv-pregnancy")  # Imports.
    start = time.process_time()
    posterior = evisyn.fit("example:hiv", targets="mu_U", draws=40_000, workers=1).sample
    seconds = time.process_time() - start
    values = posterior.draws.only(posterior.model.parameters).values
    ess = convergence(values.reshape(len(values), 4, -1))[0].min()
    case = "1,500 effective draws of `example:hiv`, in a run of 40,000"
    note = f"{ess / seconds:,.0f} a CPU second"
    return {
        "case": case,
        "evisyn": 1500 * seconds / ess,
        "clock": "cpu",
        "target": "1 s",
        "note": note,
    }


def _interrupt() -> dict:
    running = subprocess.Popen([EVISYN, "audit", "example:hiv"], stderr=subprocess.DEVNULL)
    time.sleep(4)
    start = time.perf_counter()
    running.send_signal(signal.SIGINT)
    assert running.wait() == 130
    seconds = time.perf_counter() - start
    return {"case": "Ctrl-C during refits", "evisyn": seconds, "clock": "wall", "target": "2 s"}


def run(quick: bool) -> list[dict]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            _timed("0.3 s", "--help", repeats=3),
            _timed("10 s", "audit", "example:hiv-pregnancy", "--out", folder / "report.html"),
            _timed("45 s, 1 GB", "audit", "example:hiv", "--out", folder / "report.html"),
            _interrupt(),
            _whole_fit(50, "no slower", folder),
        ]
        if not quick:
            rows += [_ridge(), _whole_fit(500, "5 times", folder), _whole_fit(5000, "", folder)]
    return rows


if __name__ == "__main__":
    for found in run("--quick" in sys.argv):
        print(found)
