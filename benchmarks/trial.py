"""The preview and the whole `trial` command, and sampling against JAGS on the exported model."""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import process

import evisyn
from evisyn.designs.trial.checks import parse_trial
from evisyn.designs.trial.export import bugs_files
from evisyn.designs.trial.fits import DEFAULT_DRAWS, fit
from evisyn.designs.trial.outputs import preview
from evisyn.inference.settings import Settings

EVERY_CONCERN = """
outcome = "hearing loss"
control_is_baseline_care = true
[experimental]
name = "sodium thiosulfate"
n = 610
events = 140
odds_ratio_if_lost = "about 1, surely under 4"
withdrew = { n = 80, events = 30, lost = { n = 20 } }
crossed_over = { n = 10, events = 3 }
lost = { n = 100 }
[control]
name = "observation"
n = 640
events = 210
odds_ratio_if_lost = "about 1, surely under 4"
crossed_over = { n = 40, events = 9 }
lost = { n = 90 }
[misclassification]
sensitivity = "about 90%, surely over 80%"
specificity = "about 95%, surely over 90%"
[selection]
risk_odds_ratio = "between 0.5 and 1.2"
effect_ratio = "between 0.8 and 1.25"
[imbalance]
factor = "age under 5"
experimental = "30%"
control = "36%"
odds_ratio = "about 2, surely under 3"
[credibility]
bias = "about 0.9, surely over 0.7"
[patient]
baseline_risk = "about 50%, surely under 70%"
important_difference = "5%"
"""


def _cpu(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times)


def _jags(trial, estimand, folder):
    for name, text in bugs_files(trial, estimand).items():
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "script").write_text(
        f'model in "{estimand}.bug"\ndata in "{estimand}-data.R"\ncompile, nchains(4)\ninitialize\n'
        f"update 500\nmonitor risk_difference\nupdate {DEFAULT_DRAWS // 4}\ncoda *\nexit\n"
    )
    seconds = process("jags", "script", folder=folder).cpu
    (folder / "CODAchain4.txt").unlink()  # JAGS exits with 0 even when it fails.
    return seconds


def _rows(name, trial, folder, repeats):
    def row(what, seconds, **more):
        return {"case": f"{name}: {what}", "evisyn": seconds, "clock": "cpu", **more}

    evisyn.write_trial(trial, folder / "trial.toml")
    command = [sys.executable, "-m", "evisyn", "trial", "trial.toml"]
    yield row("preview", _cpu(lambda: preview(trial), 5 * repeats), target="under 30 ms")
    # The seed decides whether a chain sticks and must be run again.
    seeds = range(1, repeats + 1)
    times = [process(*command, "--seed", str(seed), folder=folder).cpu for seed in seeds]
    python = _cpu(lambda: evisyn.trial(trial).to_dict(), 1)
    report = process(*command, "--out", "report.html", folder=folder).cpu - times[0]
    note = (
        f"median of {repeats} seeds, slowest {max(times):.2g} s; {python:.2g} s in Python; "
        f"a report adds {report:.2g} s"
    )
    yield row("command", median(times), target="under 3 s", note=note)
    if shutil.which("jags"):
        seconds = _cpu(lambda: fit(trial, "thomas", Settings()), repeats)
        peer = {"peer": "JAGS", "peer_seconds": _jags(trial, "thomas", folder)}
        yield row(f"{DEFAULT_DRAWS:,} draws of one model", seconds, **peer)


def run(quick: bool) -> list[dict]:
    trials = {
        "Vitamin A": evisyn.read_trial("example:vitamin-a"),
        "Every concern": parse_trial(EVERY_CONCERN),
    }
    with tempfile.TemporaryDirectory() as folder:
        repeats = 3 if quick else 5
        return [row for item in trials.items() for row in _rows(*item, Path(folder), repeats)]


if __name__ == "__main__":
    print(*run(quick=True), sep="\n")
