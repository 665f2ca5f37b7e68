"""From a model's text and data file to a program that is ready to sample."""

import shutil
import subprocess
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

import numpy as np
from measure import command

import evisyn
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.stan.engine import Engine
from evisyn.inference.stan.program import lower

MODEL = """model {
  for (i in 1:N) {
    r[i] ~ dbin(p[i], n[i])
    logit(p[i]) <- a[site[i]] + b * (x[i] - mean(x[])) + e[i]
    e[i] ~ dnorm(0, tau)
  }
  for (j in 1:100) { a[j] ~ dnorm(0, 0.1) }
  b ~ dnorm(0, 0.1)
  sd ~ dunif(0, 5)
  tau <- pow(sd, -2)
}"""


def _write(folder, size):
    rng = np.random.default_rng(size)
    n = rng.integers(5, 50, size)
    data = {"N": [size], "n": n, "r": rng.binomial(n, 0.3), "x": rng.normal(size=size).round(4)}
    data["site"] = rng.integers(1, 101, size)
    lines = (f'"{name}" <- c({", ".join(map(str, values))})\n' for name, values in data.items())
    (folder / "data.R").write_text("".join(lines))
    (folder / "model.bug").write_text(MODEL)


def _ours(folder):
    start = time.process_time()
    model = evisyn.load(folder / "model.bug", folder / "data.R").model
    Engine(lower(sampling_form(model)))
    return time.process_time() - start


def _jags(folder):
    # JAGS's time for `mean(x[])` inside the loop grows with the square of N, so it gets it outside.
    hoisted = MODEL.replace("mean(x[])", "centre").replace("{", "{ centre <- mean(x[])", 1)
    (folder / "jags.bug").write_text(hoisted)
    (folder / "run").write_text("model in jags.bug\ndata in data.R\ncompile\ninitialize\nexit\n")
    before = getrusage(RUSAGE_CHILDREN)
    subprocess.run(["jags", "run"], cwd=folder, check=True, capture_output=True)
    after = getrusage(RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _whole_command(folder, size):
    """With a conjugate model, so that the time is that of reading, building and reporting."""
    _write(folder, size)
    pooled = "for (i in 1:N) { r[i] ~ dbin(p[site[i]], n[i]) }"
    priors = "for (j in 1:100) { p[j] ~ dbeta(1, 1) }"
    (folder / "model.bug").write_text(f"model {{ {pooled} {priors} }}")
    seconds = command("fit", folder / "model.bug", folder / "data.R")[1]
    case = f"`evisyn fit`, {size:,} observations with exact draws"
    return {"case": case, "evisyn": seconds, "clock": "wall"}


def run(quick: bool) -> list[dict]:
    rows = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        _write(folder, 10)
        _ours(folder)
        for size in (500, 5_000) if quick else (500, 50_000, 200_000):
            _write(folder, size)
            row = {"case": f"Build {size:,} observations with random effects", "clock": "cpu"}
            row["evisyn"] = _ours(folder)
            if size == 50_000:
                row["target"] = "5 s"
            if shutil.which("jags") and size <= 50_000:
                row |= {"peer": "JAGS, one chain", "peer_seconds": _jags(folder)}
            rows.append(row)
        rows += (_whole_command(folder, size) for size in (500, 50_000))
    return rows


if __name__ == "__main__":
    print(*run(quick=True), sep="\n")
