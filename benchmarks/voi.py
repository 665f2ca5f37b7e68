"""The value of information beside R's mgcv and earth, set as R's `voi` sets them."""

import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import evisyn

PEERS = """
args <- commandArgs(TRUE); draws <- as.integer(args[2]); inputs <- as.integer(args[3])
suppressMessages(library(args[4], character.only = TRUE))
d <- as.data.frame(matrix(readBin(args[1], "double", file.size(args[1]) / 8), draws))
x <- names(d)[1:inputs]; groups <- if (args[5] == "together") list(x) else as.list(x)
start <- sum(proc.time()[1:2])
for (group in groups) for (y in names(d)[-(1:inputs)]) {
  size <- if (length(group) >= 4) ", k = 4" else ""
  form <- sprintf("%s ~ te(%s, bs = 'cr'%s)", y, paste(group, collapse = ","), size)
  fit <- if (args[4] == "mgcv") gam(as.formula(form), data = d) else earth(d[group], d[[y]])
  var(fitted(fit))
}
cat(sum(proc.time()[1:2]) - start)
"""


def model_draws(draws, inputs, outputs):
    """Skewed and bounded inputs; outputs with curves, interactions and unexplained noise."""
    rng = np.random.default_rng(inputs)
    z = rng.standard_normal((inputs, draws))
    x = np.where(np.arange(inputs)[:, None] % 2, np.exp(z / 2), np.tanh(z))
    weights = rng.standard_normal((2, outputs, inputs)) / np.sqrt(inputs)
    y = np.exp(weights[0] @ x / 2) + np.sin(weights[1] @ x) + x[0] * x[-1] / 2
    return x, y + rng.standard_normal(y.shape) / 2


def analysis(x, y, together):
    names = [f"x[{i + 1}]" for i in range(len(x))]
    draws = {"x": x.T, "y": y.T}
    return partial(evisyn.voi, draws, targets="y", parameters=[names] if together else names)


def cpu_seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def peer_seconds(package, x, y, together):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "draws"), Path(folder, "peers.R")
        np.vstack([x, y]).tofile(data)
        script.write_text(PEERS)
        how = "together" if together else "alone"
        command = ["Rscript", script, data, str(x.shape[1]), str(len(x)), package, how]
        return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def run(quick: bool) -> list[dict]:
    has_r = shutil.which("Rscript") is not None
    analysis(*model_draws(1000, 2, 1), True)()
    x, y = model_draws(150_000, 15, 9)
    row = {"case": "EVPPI grid: 150,000 draws, 15 inputs, 9 outputs", "clock": "cpu"}
    row |= {"evisyn": cpu_seconds(analysis(x, y, False)), "target": "50 times the faster peer"}
    if has_r:
        part = (x[:3], y[:3]) if quick else (x, y)
        share = len(part[0]) * len(part[1]) / (len(x) * len(y))
        times = {name: peer_seconds(name, *part, False) / share for name in ("mgcv", "earth")}
        note = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in times.items())
        faster = min(times, key=times.get)
        row |= {"peer": f"R {faster}", "peer_seconds": times[faster]}
        row["note"] = note + ("; scaled up from 9 cells" if quick else "")
    rows = [row]
    for inputs in (2, 3, 4):
        x, y = model_draws(10_000, inputs, 1)
        row = {"case": f"EVPPI of a group of {inputs}: 10,000 draws", "clock": "cpu"}
        row |= {"evisyn": cpu_seconds(analysis(x, y, True)), "target": "twice as fast"}
        if has_r:
            row |= {"peer": "R mgcv", "peer_seconds": peer_seconds("mgcv", x, y, True)}
        rows.append(row)
    large = [("EVPPI of a group of 10", 100_000, 10, 1, True, "10 s and 1 GB")]
    if not quick:
        large += [
            ("EVPPI of a group of 10", 1_500_000, 10, 1, True, "linear"),
            ("EVPPI grid", 150_000, 15, 9, False, "linear"),
            ("EVPPI grid", 1_500_000, 15, 9, False, "linear"),
        ]
    for name, draws, inputs, outputs, together, target in large:
        work = analysis(*model_draws(draws, inputs, outputs), together)
        row = {"case": f"{name}: {draws:,} draws", "evisyn": cpu_seconds(work, 1), "clock": "cpu"}
        note = f"{peak_megabytes(work):,.0f} MB at most, beyond the draws"
        rows.append(row | {"target": target, "note": note})
    return rows


if __name__ == "__main__":
    for found in run(quick="--quick" in sys.argv):
        print(found)
