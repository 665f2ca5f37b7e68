"""Time every feature beside its peer, and print the tables of docs/methods/benchmarks.md.

python benchmarks/run.py [--quick] [AREA]...
"""

import argparse
import os
from importlib import import_module

AREAS = {
    "commands": "Whole commands",
    "sampling": "Sampling and omissions",
    "language": "Building a model",
    "discrete": "Discrete unknowns",
    "conflict": "Conflict checks",
    "nma": "Network meta-analysis",
    "voi": "Value of information",
    "networks": "Bayesian networks",
    "trial": "Trials",
    "diagnose": "Diagnostic tests, and reading a table",
    "web": "Web app",
}


def _seconds(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(rows: list[dict]) -> str:
    cells = [
        {
            "Case": row["case"],
            "Clock": row["clock"].replace("cpu", "CPU"),
            "evisyn (s)": _seconds(row["evisyn"]),
            "Peer": row.get("peer", ""),
            "Peer (s)": _seconds(row.get("peer_seconds")),
            "Times faster": _seconds(
                row.get("peer_seconds") and row["peer_seconds"] / row["evisyn"]
            ),
            "Target": row.get("target", ""),
            "Note": row.get("note", ""),
        }
        for row in rows
    ]
    columns = [name for name in (cells[0] if cells else ()) if any(row[name] for row in cells)]
    lines = [
        columns,
        ["---"] * len(columns),
        *([row[name] or "" for name in columns] for row in cells),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    arguments = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for area in arguments.areas or AREAS:
        print(
            f"## {AREAS[area]}\n\n{table(import_module(area).run(arguments.quick))}\n", flush=True
        )
