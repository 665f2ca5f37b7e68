"""Network meta-analysis beside JAGS. Run with `python benchmarks/nma.py [--quick]`."""

import json
import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import JAGS_MODULES, Command, command, process
from scipy.special import expit

import evisyn


def simulated(trials: int, treatments: int, path: Path, seed: int = 1) -> Path:
    """A connected binary network, a tenth of whose trials have three arms."""
    rng = np.random.default_rng(seed)
    effects, lines = rng.normal(0, 0.4, treatments), ["study,treatment,events,n"]
    for trial in range(trials):
        arms = rng.choice(treatments, 2 + (rng.random() < 0.1), replace=False)
        if trial < treatments - 1:
            arms = np.array([rng.integers(trial + 1), trial + 1])
        eta = rng.normal(-1.3, 0.6) + effects[arms] + rng.normal(0, 0.3 / 2**0.5, len(arms))
        people = int(rng.lognormal(5, 0.7)) + 15
        for arm, events in zip(arms, rng.binomial(people, expit(eta)), strict=True):
            lines.append(f"S{trial},T{arm},{events},{people}")
    path.write_text("\n".join(lines) + "\n")
    return path


def _jags(*arguments: object) -> Command:
    return process("Rscript", Path(__file__).with_name("nma_jags.R"), *arguments)


def _command(*arguments: object) -> tuple[dict, float, float]:
    done = command("nma", *arguments, "--json")
    return json.loads(done.output), done.wall, done.cpu


def _thrombolytics(table: Path, folder: Path) -> dict:
    evisyn.nma("example:smoking", effects="fixed", splits=False, influence=False)  # Imports.
    start = time.process_time()
    result = evisyn.nma(table, effects="fixed", influence=False, workers=1)
    seconds = time.process_time() - start
    row = {
        "case": f"Thrombolytics: the fit and all {len(result.splits)} splits",
        "evisyn": seconds,
        "clock": "cpu",
        "target": "a tenth of JAGS",
        "note": f"smallest effective size {result.splits['ess'].min():,.0f}",
    }
    if shutil.which("Rscript"):
        result.splits.to_csv(folder / "pairs.csv")
        times = {}
        for module in JAGS_MODULES:
            output = _jags(table, "fixed", module, "splits", folder / "pairs.csv")[0]
            each, gaps = np.loadtxt(output.strip().splitlines()).T
            assert (abs(gaps - result.splits["difference"]) < result.splits["difference_sd"]).all()
            times[module] = float(each.sum())
        best = min(times, key=times.__getitem__)
        row |= {
            "peer": f"JAGS ({best}), effective size 1,000",
            "peer_seconds": times[best],
        }
    return row


def _whole_fit(table: Path, trials: int, target: str) -> dict:
    found, wall, cpu = _command(table, "--no-splits", "--no-influence")
    reference = found["effects"][0]["versus"]
    rows = [row for row in found["effects"] if row["versus"] == reference] + found["heterogeneity"]
    ess = min(row["ess"] for row in rows)
    row = {
        "case": f"`evisyn nma`, {trials} trials, process start to table",
        "evisyn": wall,
        "clock": "wall",
        "target": target,
        "note": f"effective size {ess:,.0f}; CPU {cpu:.1f} s",
    }
    if shutil.which("Rscript"):
        # The time spent sampling is scaled to our effective size, and the rest is not.
        length, times = 6000 if trials < 100 else 2000, {}
        for module in JAGS_MODULES:
            done = _jags(table, "random", module, "fit", length)
            sampling, reached = map(float, done.output.split())
            times[module] = np.add([done.wall, done.cpu], sampling * (ess / reached - 1))
        best = min(times, key=lambda module: times[module][0])
        row |= {"peer": f"Rscript with rjags ({best})", "peer_seconds": float(times[best][0])}
        row["note"] += f" against {times[best][1]:.1f} s; JAGS is scaled from {length:,} iterations"
    return row


def _everything(table: Path) -> dict:
    found, wall, cpu = _command(table)
    splits = [row for row in found["splits"] if row["p"] is not None]
    refits = sum(row["method"] == "refit" for row in splits + found["influence"])
    return {
        "case": "500 trials, 30 treatments: the fit, all splits and every trial's influence",
        "evisyn": wall,
        "clock": "wall",
        "target": "10 minutes on two cores",
        "note": f"{len(splits)} of {len(found['splits'])} splits, with effective size "
        f"{min(row['ess'] for row in splits):,.0f} or more; {refits} refits; CPU {cpu:.0f} s",
    }


def run(quick: bool) -> list[dict]:
    rows = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        if public := os.environ.get("EVISYN_PUBLIC_DATA"):
            rows.append(_thrombolytics(Path(public) / "nma/thrombolytics.csv", folder))
        rows.append(_whole_fit(simulated(50, 8, folder / "small.csv"), 50, "no slower than JAGS"))
        if not quick:
            large = simulated(500, 30, folder / "large.csv")
            rows += [_whole_fit(large, 500, "a fifth of JAGS"), _everything(large)]
    return rows


if __name__ == "__main__":
    for found in run("--quick" in sys.argv):
        print(found)
