"""`evisyn diagnose` as a command and in Python, beside JAGS; and the table reader beside pandas."""

import shutil
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from measure import process

import evisyn
from evisyn.formats.tables.reading import read_table
from evisyn.numerics.convergence import convergence

EFFECTIVE_DRAWS = 10_000


def patients(count: int, tests: int, missed: float = 0.0, had: int = 8) -> pd.DataFrame:
    """One row for each patient. A shared severity links the tests, of which each `had` some."""
    rng = np.random.default_rng(1)
    diseased = rng.random(count) < 0.3
    score = 2 * diseased - 1 + 0.5 * rng.normal(size=count) + rng.normal(size=(tests, count))
    luck = rng.random(score.shape)
    results = np.where(
        (luck < missed) | (luck.argsort(axis=0) >= had), "", np.where(score > 0, "pos", "neg")
    )
    table = pd.DataFrame(results.T, columns=[f"test{t + 1}" for t in range(tests)])
    return table.assign(disease=np.where(diseased, "yes", "no"))


def _row(case: str, table: str, folder: Path, **more: str) -> dict:
    seconds = process(sys.executable, "-m", "evisyn", "diagnose", table, folder=folder).cpu
    start = process_time()
    evisyn.diagnose(table if table.startswith("example:") else folder / table).to_dict()
    note = f"{process_time() - start:.2g} s in Python"
    return {"case": f"Command: {case}", "evisyn": seconds, "clock": "cpu", "note": note, **more}


def _beside_jags(case: str, table: str | pd.DataFrame, folder: Path) -> dict:
    """The same BUGS text, scaled to one effective size for the worst of the estimates."""
    start = process_time()
    fit = evisyn.diagnose(table, draws=10_000, workers=1).fit
    seconds, names = process_time() - start, ("prev", "se", "sp")
    ours = np.vstack([fit.draws(name) for name in names])
    (folder / "model.bug").write_text(fit.text)
    with (folder / "data.R").open("w") as file:
        for name, values in fit.data.items():
            cells = ", ".join(map(str, values.ravel(order="F"))).replace("nan", "NA")
            shape = ", ".join(map(str, values.shape or [1]))
            file.write(f"{name} <- structure(c({cells}), .Dim = c({shape}))\n")
    monitors = "".join(f"monitor {name}\n" for name in names)
    (folder / "script").write_text(
        'model in "model.bug"\ndata in "data.R"\ncompile, nchains(4)\ninitialize\nupdate 1000\n'
        f"{monitors}update 5000\ncoda *\nexit\n"
    )
    peer = process("jags", "script", folder=folder).cpu
    chains = [np.loadtxt(folder / f"CODAchain{i}.txt")[:, 1] for i in range(1, 5)]
    theirs = np.reshape(chains, (4, len(ours), -1)).swapaxes(0, 1)
    sizes = [
        convergence(x)[0].min() for x in (ours.reshape(len(ours), fit.posterior.chains, -1), theirs)
    ]
    return {
        "case": f"{EFFECTIVE_DRAWS:,} effective draws, no gold standard: {case}",
        "evisyn": seconds * EFFECTIVE_DRAWS / sizes[0],
        "peer": "JAGS",
        "peer_seconds": peer * EFFECTIVE_DRAWS / sizes[1],
        "clock": "cpu",
        "note": f"scaled from effective sizes of {sizes[0]:,.0f} and {sizes[1]:,.0f}",
    }


def _reader(path: Path, rows: int) -> dict:
    block = pd.DataFrame(np.random.default_rng(1).normal(size=(10_000, 25))).add_prefix("x")
    header, body = block.to_csv(index=False, float_format="%.9g").split("\n", 1)
    with path.open("w") as file:
        file.writelines([header, "\n", *[body] * (rows // len(block))])
    start = process_time()
    table = read_table(path)
    for column in table.columns:
        table.numbers(column)
    middle = process_time()
    pd.read_csv(path)
    return {
        "case": f"Read a CSV of {rows:,} draws by 25 columns",
        "evisyn": middle - start,
        "peer": "pandas.read_csv",
        "peer_seconds": process_time() - middle,
        "clock": "cpu",
    }


def run(quick: bool) -> list[dict]:
    latent = patients(5000, 4).drop(columns="disease")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        patients(100_000, 6).to_csv(folder / "whole.csv", index=False)
        patients(100_000, 6, missed=0.05).to_csv(folder / "gaps.csv", index=False)
        patients(3000, 6, had=2).to_csv(folder / "pairs.csv", index=False)
        latent.to_csv(folder / "latent.csv", index=False)
        evisyn.diagnose("example:strongyloides", draws=400)  # Loads what Python's times leave out.
        rows = [
            _row("two tests", "example:biliary", folder, target="under 1.5 s"),
            _row("six tests on 100,000 patients", "whole.csv", folder, target="under 5 s"),
            _row("the same with 5% of results missing", "gaps.csv", folder),
            _row("six tests on 3,000 patients who each had two", "pairs.csv", folder),
            _row("four tests on 5,000 patients, no gold standard", "latent.csv", folder),
        ]
        if shutil.which("jags"):
            rows.append(_beside_jags("Strongyloides", "example:strongyloides", folder))
            rows.append(_beside_jags("four tests on 5,000 patients", latent, folder))
        return [*rows, _reader(folder / "draws.csv", 150_000 if quick else 1_500_000)]


if __name__ == "__main__":
    for row in run(quick="--quick" in sys.argv):
        print(row)
