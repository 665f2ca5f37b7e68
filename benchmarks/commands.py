"""Whole commands, from process start to output. Run with `python benchmarks/commands.py`."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import EVISYN, JAGS_MODULES, command, jags
from sampling_models import network

import evisyn
from evisyn.numerics.convergence import convergence
from evisyn.report.result import answer_of


def _timed(target: str, *arguments: object, repeats: int = 1) -> dict:
    _, seconds, memory, _ = min((command(*arguments) for _ in range(repeats)), key=lambda r: r.wall)
    words = " ".join(Path(a).name if isinstance(a, Path) else a for a in arguments)
    note = f"{memory:.0f} MB"
    return {
        "case": f"`evisyn {words}`",
        "evisyn": seconds,
        "clock": "wall",
        "target": target,
        "note": note,
    }


def _whole_fit(trials: int, target: str, folder: Path) -> dict:
    text, data = network(trials, max(8, min(trials // 16, 30)))
    files = folder / "network.bug", folder / "network.json"
    lists = {name: np.where(np.isnan(x), None, x).tolist() for name, x in data.items()}
    files[0].write_text(text)
    files[1].write_text(json.dumps(lists))
    output, seconds, memory, _ = command("fit", *files, "--target", "d", "--target", "sd", "--json")
    ess = min(row["ess"] for row in json.loads(output)["posterior"] if row["ess"])
    row = {
        "case": f"`evisyn fit`, a network of {trials:,} trials",
        "evisyn": seconds,
        "clock": "wall",
    }
    row |= {"target": target, "note": f"effective size {ess:,.0f}; {memory:.0f} MB"}
    if trials > 500:
        return row
    costs = {}
    for module in JAGS_MODULES:
        start = time.perf_counter()
        found = jags(text, data, module, 100_000 // trials + 800, ["d", "sd"])
        starting = time.perf_counter() - start - found.setup - found.sampling
        costs[module] = starting + found.seconds_for(ess)
    best = min(costs, key=costs.__getitem__)
    return row | {"peer": f"Rscript with rjags ({best})", "peer_seconds": costs[best]}


def _ridge() -> dict:
    evisyn.fit("example:hiv-pregnancy")  # Imports.
    start = time.process_time()
    posterior = answer_of(evisyn.fit("example:hiv", targets="mu_U", draws=40_000, workers=1)).sample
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
