"""A posterior row and a fit's diagnostics, in the words that every result uses."""

from evisyn.inference.checks.verdict import Diagnostics
from evisyn.report.parts import Row, Section
from evisyn.report.words import cell


def estimate(row: Row) -> str:
    """A posterior row in words."""
    median, lower, upper = (cell(key, row[key], row) for key in ("median", "lower", "upper"))
    caveat = "" if row.get("reliable", True) else "; not reliable"
    return f"{median} (95% interval {lower} to {upper}{caveat})"


def diagnostics_section(diagnostics: Diagnostics) -> Section:
    if diagnostics.min_ess is None:
        return Section(
            "Diagnostics", ["The draws are independent, so there is no chain to diagnose."]
        )
    verdict = "passed" if diagnostics.reliable else "FAILED"
    sentence = (
        f"The fit {verdict} its diagnostics. Stan's No-U-Turn sampler ran four chains for "
        f"{diagnostics.iterations:,} iterations in all, after warm-up, and "
        f"{diagnostics.divergences:,} diverged. Over all parameters the "
        f"smallest bulk effective sample size is {diagnostics.min_ess:,.0f} and the largest R-hat "
        f"is {diagnostics.max_rhat:.3f}."
    )
    return Section("Diagnostics", [sentence, *diagnostics.problems, *diagnostics.notes])
