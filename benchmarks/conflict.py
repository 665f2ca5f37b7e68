"""Conflict checks, beside JAGS. Run with `python benchmarks/conflict.py [--quick]`."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import command
from scipy.special import expit

import evisyn
from evisyn.report.result import answer_of

CENTRES = """model {
  mu ~ dnorm(0, 0.01)
  sigma ~ dunif(0, 5)
  for (i in 1:centres) {
    theta[i] ~ dnorm(mu, pow(sigma, -2))
    y[i] ~ dbin(ilogit(theta[i]), n[i])
  }
}"""


def centres(count: int) -> dict:
    rng = np.random.default_rng(count)
    n = rng.integers(30, 600, count)
    y = rng.binomial(n, expit(rng.normal(-2, 0.5, count)))
    return {"centres": count, "n": n.tolist(), "y": y.tolist()}


def _row(case: str, *inputs: object, **options: object) -> dict:
    start = time.process_time()
    result = evisyn.conflict(*inputs, workers=1, **options)
    seconds, note = (
        time.process_time() - start,
        f"{len(answer_of(result).ranked)} checks, with the main fit",
    )
    return {"case": case, "evisyn": seconds, "clock": "cpu", "note": note}


def _beside_jags(case: str, text: str, data: dict) -> dict:
    row = _row(case, text, data, method="source")
    if not shutil.which("Rscript"):
        return row
    with TemporaryDirectory() as folder:
        files = Path(folder, "model.bug"), Path(folder, "data.json")
        files[0].write_text(text)
        files[1].write_text(json.dumps(data))
        command = ["Rscript", Path(__file__).with_name("conflict_jags.R"), *files]
        seconds = float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])
    return row | {"peer": "JAGS (base), one refit a source", "peer_seconds": seconds}


def _command_row(example: str) -> dict:
    with TemporaryDirectory() as folder:
        _, seconds, memory, _ = command("conflict", example, "--out", Path(folder, "report.html"))
    case = f"`evisyn conflict {example} --out report.html`"
    return {"case": case, "evisyn": seconds, "clock": "wall", "note": f"{memory:.0f} MB"}


def run(quick: bool) -> list[dict]:
    evisyn.conflict("example:exchangeable", nodes="theta[1]")  # Imports.
    hiv = evisyn.load("example:hiv-pregnancy")
    counts = {name: hiv.model.data[hiv.model.nodes(name)].tolist() for name in ("y", "n", "flat")}
    # JAGS's time grows with the square of the number of centres.
    few, many = (30, 30) if quick else (50, 120)
    rows = [
        _beside_jags("HIV in pregnancy: each source predicted", hiv.text, counts),
        _beside_jags(f"{few} centres: each source predicted", CENTRES, centres(few)),
        _row(f"{many} centres: every check", CENTRES, centres(many)),
        _command_row("example:exchangeable-20"),
    ]
    if not quick:
        band = _row(
            "Influenza: one source predicted",
            "example:influenza",
            method="source",
            nodes="y_icu[2]",
        )
        band["note"] = "the main fit and one refit; every check takes 51 such refits"
        rows += [band, _command_row("example:hiv")]
    return rows


if __name__ == "__main__":
    for found in run("--quick" in sys.argv):
        print(json.dumps(found))
