"""One model through the public functions, with each number set beside its exact value."""

import warnings

import numpy as np

import evisyn

from .exact import Case
from .families import HEAVY_TAILED, case_of, family_of


def number(kind, name, row, value, error, exact):
    """A heavy-tail note marks the moments, but offers the interval in their place."""
    stated = [np.nan if row.get(key) is None else float(row[key]) for key in (value, error)]
    noted = "heavy tail" in (row.get("note") or "") and "interval" not in kind
    return {
        "kind": kind,
        "name": name,
        "value": stated[0],
        "error": stated[1],
        "exact": float(exact),
        "marked": bool(noted or not row.get("reliable") or np.isnan(stated).any()),
    }


def rows_by(result, table, key):
    return {row[key]: row for row in result.table(table).to_dict("records")}


def ask(case: Case, seed):
    """Rows by source or parameter. A source for each study fixes what an omission means."""
    sources = {f"y[{i + 1}]": [f"y[{i + 1}]"] for i in range(len(case.data["y"]))}
    model = evisyn.load(case.text, case.data, sources=sources)
    asked = {"targets": case.target, "workers": 1}
    fit = evisyn.fit(model, seed=seed, **asked)
    voi = evisyn.voi(fit, parameters=list(case.evppi) or [case.target], **asked)
    evppi = voi.table("evppi").to_dict("records")
    return (
        rows_by(fit, "posterior", "name")[case.target],
        rows_by(evisyn.explain(fit, **asked), "findings", "finding"),
        rows_by(evisyn.conflict(fit, method="source", workers=1), "conflicts", "name"),
        rows_by(voi, "evpi", "target").get(case.target, {}),
        {row["parameters"][0]: row for row in evppi if row["target"] == case.target},
    )


def compared(case: Case, posterior, findings, conflicts, evpi, evppi):
    studies = np.arange(len(case.data["y"]))
    full, target = case.posterior(studies >= 0), case.target
    yield number("mean", target, posterior, "mean", "mcse", full.mean)
    yield number("SD", target, posterior, "sd", "sd_mcse", np.sqrt(full.variance))
    for end in ("lower", "upper"):
        yield number("interval end", end, posterior, end, f"{end}_mcse", getattr(full, end))
    yield number("EVPI", target, evpi, "value", "se", full.variance)
    for name, exact in case.evppi.items():
        yield number("EVPPI", name, evppi.get(name, {}), "value", "se", exact)
    for i in studies:
        name, rest, below = f"y[{i + 1}]", case.posterior(studies != i), case.below(i)
        yield number(
            "p-value", name, conflicts.get(name, {}), "p", "mcse", 2 * min(below, 1 - below)
        )
        for kind, value, error, exact in (
            ("mean", "mean_without", "mcse", rest.mean),
            ("SD", "sd_without", "sd_mcse", np.sqrt(rest.variance)),
            ("interval end", "lower_without", "lower_mcse", rest.lower),
            ("interval end", "upper_without", "upper_mcse", rest.upper),
            ("shift", "shift", "shift_mcse", rest.mean - full.mean),
            (
                "variance ratio",
                "variance_ratio",
                "variance_ratio_mcse",
                rest.variance / full.variance,
            ),
        ):
            row = findings.get(name, {})
            yield number(f"omission: {kind}", f"{name} {value}", row, value, error, exact)


def run(seed):
    """If the model cannot be sampled, all its numbers count as marked."""
    case, family, failure = case_of(seed), family_of(seed), ""
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        warnings.simplefilter("ignore", evisyn.UnreliableWarning)
        try:
            answers = ask(case, seed)
        except evisyn.SamplingError as error:
            answers, failure = [{}] * 5, str(error)
        numbers = list(compared(case, *answers))
    return {
        "seed": seed,
        "family": family.__name__,
        "heavy_tailed": family in HEAVY_TAILED,
        "studies": len(case.data["y"]),
        "failure": failure,
        "numbers": numbers,
    }
