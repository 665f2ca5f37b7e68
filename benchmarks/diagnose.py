"""Times `evisyn diagnose` as a whole process, and the table reader beside pandas."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from evisyn.formats.tables import read_table


def patients(count: int, tests: int, missed: float = 0.0) -> pd.DataFrame:
    """One row for each patient. A shared severity makes the tests dependent."""
    rng = np.random.default_rng(1)
    diseased = rng.random(count) < 0.3
    score = 2 * diseased - 1 + 0.5 * rng.normal(size=count) + rng.normal(size=(tests, count))
    results = np.where(rng.random(score.shape) < missed, "", np.where(score > 0, "pos", "neg"))
    table = pd.DataFrame(results.T, columns=[f"test{t + 1}" for t in range(tests)])
    return table.assign(disease=np.where(diseased, "yes", "no"))


def _command(*arguments: str) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = used()
    command = [sys.executable, "-m", "evisyn", "diagnose", *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return used() - start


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
    with tempfile.TemporaryDirectory() as folder:
        whole, gaps, latent = (f"{folder}/{name}.csv" for name in ("whole", "gaps", "latent"))
        patients(100_000, 6).to_csv(whole, index=False)
        patients(100_000, 6, missed=0.05).to_csv(gaps, index=False)
        patients(5000, 4).drop(columns="disease").to_csv(latent, index=False)
        cases = [
            ("Two tests", "example:biliary", {"target": "under 1.5 s"}),
            ("Six tests on 100,000 patients", whole, {"target": "under 5 s"}),
            ("Six tests on 100,000 patients, 5% of results missing", gaps, {}),
            ("Two tests, no gold standard", "example:strongyloides", {}),
            ("Four tests on 5,000 patients, no gold standard", latent, {}),
        ]
        rows = [
            {"case": f"{case} (whole process)", "evisyn": _command(table), "clock": "cpu", **more}
            for case, table, more in cases
        ]
        return [*rows, _reader(Path(folder, "draws.csv"), 150_000 if quick else 1_500_000)]


if __name__ == "__main__":
    for row in run(quick="--quick" in sys.argv):
        print(row)
