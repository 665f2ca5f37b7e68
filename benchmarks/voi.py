"""The value of information beside R's mgcv and earth, set as R's `voi` sets them."""

import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from measure import command

import evisyn

LARGE = 1_500_000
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


def seconds_and_megabytes(work):
    seconds = cpu_seconds(work, 1)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def peer_seconds(package, x, y, together):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "draws"), Path(folder, "peers.R")
        np.vstack([x, y]).tofile(data)
        script.write_text(PEERS)
        how = "together" if together else "alone"
        call = ["Rscript", script, data, str(x.shape[1]), str(len(x)), package, how]
        return float(subprocess.run(call, capture_output=True, text=True, check=True).stdout)


def grid(quick):
    x, y = model_draws(150_000, 15, 9)
    row = {"case": "EVPPI grid: 150,000 draws, 15 inputs, 9 outputs", "clock": "cpu"}
    row |= {"evisyn": cpu_seconds(analysis(x, y, False)), "target": "50 times the faster peer"}
    if shutil.which("Rscript"):
        # Each input takes R as long as the next, so the slower peer is given only some.
        given = {"mgcv": 1, "earth": 1} if quick else {"mgcv": 3, "earth": len(x)}
        times = {
            name: peer_seconds(name, x[:n], y, False) * len(x) / n for name, n in given.items()
        }
        note = ", ".join(
            f"{name} {times[name]:.0f} s (from {n} inputs)" for name, n in given.items()
        )
        faster = min(times, key=times.get)
        row |= {"peer": f"R {faster}", "peer_seconds": times[faster], "note": note}
    return row


def groups():
    samples = [model_draws(10_000, inputs, 1) for inputs in (2, 3, 4)]
    ours = np.array([cpu_seconds(analysis(x, y, True)) for x, y in samples])
    row = {"case": "EVPPI of a group of 2, 3 or 4: 10,000 draws", "clock": "cpu"}
    row |= {"evisyn": geometric_mean(ours), "target": "twice as fast"}
    if shutil.which("Rscript"):
        theirs = np.array([peer_seconds("mgcv", x, y, True) for x, y in samples])
        note = "geometric mean; {:.0f}, {:.0f} and {:.0f} times faster".format(*theirs / ours)
        row |= {"peer": "R mgcv", "peer_seconds": geometric_mean(theirs), "note": note}
    return row


def study():
    p = np.random.default_rng(0).beta([30, 20], [70, 80], (10_000, 2))
    trial = evisyn.Study(name="Trial", design="binary", parameters="p", sizes=[10, 1000])
    gain = 5000 * (p[:, 0] - p[:, 1]) - 400
    work = partial(evisyn.voi, {"p": p}, net_benefit=gain, studies=trial)
    case = "EVSI curve of a two-arm trial: 10,000 draws"
    return {"case": case, "evisyn": cpu_seconds(work), "clock": "cpu"}


def in_python(inputs, outputs, together, draws):
    return seconds_and_megabytes(analysis(*model_draws(draws, inputs, outputs), together))


def from_file(draws):
    """The grid from a CSV file, from process start to the table."""
    x, y = model_draws(draws, 15, 9)
    names = [*(f"x{i}" for i in range(len(x))), *(f"y[{i + 1}]" for i in range(len(y)))]
    line = ",".join(["%.6g"] * len(names)) + "\n"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "draws.csv")
        with path.open("w") as file:
            print(*names, sep=",", file=file)
            for rows in np.array_split(np.vstack([x, y]).T, 100):
                file.write(line * len(rows) % tuple(rows.ravel().tolist()))
        return command("voi", path, "--target", "y")[1:3]


def scaled(case, clock, measure, draws, quick, target=None):
    """A row for this many draws and, in full, one for 1.5 million with its growth."""
    seconds, memory = measure(draws)
    row = {"case": f"{case}: {draws:,} draws", "evisyn": seconds, "clock": clock}
    rows = [row | {"note": f"{memory:,.0f} MB"} | ({"target": target} if target else {})]
    if not quick:
        more_seconds, more_memory = measure(LARGE)
        note = f"{more_memory:,.0f} MB; {more_seconds / seconds:.1f} times the time and "
        note += f"{more_memory / memory:.1f} times the memory"
        row = {"case": f"{case}: {LARGE:,} draws", "evisyn": more_seconds, "clock": clock}
        rows.append(row | {"target": f"{LARGE // draws} times at most", "note": note})
    return rows


def run(quick: bool) -> list[dict]:
    """Memory in Python is what is taken beyond the draws; for a command, the whole process's."""
    analysis(*model_draws(1000, 2, 1), True)()
    one_group, whole_grid = partial(in_python, 10, 1, True), partial(in_python, 15, 9, False)
    seconds, memory = from_file(10_000)
    small = {"case": "`evisyn voi`, the grid from a CSV file: 10,000 draws", "evisyn": seconds}
    return [
        grid(quick),
        *scaled("EVPPI grid", "cpu", whole_grid, 150_000, quick)[1:],
        groups(),
        *scaled("EVPPI of a group of 10", "cpu", one_group, 100_000, quick, "10 s and 1 GB"),
        study(),
        small | {"clock": "wall", "note": f"{memory:,.0f} MB"},
        *scaled("`evisyn voi`, the grid from a CSV file", "wall", from_file, 150_000, quick),
    ]


if __name__ == "__main__":
    for found in run(quick="--quick" in sys.argv):
        print(found)
