"""The library's messages name the command line's flags. The pages name their own fields."""

import re
from dataclasses import replace

from evisyn.report.parts import Chart, Listing, Table

FIELDS = {
    "--better": "Which outcomes are better?",
    "--costs": "Columns of costs",
    "--dependent": "Dependent pairs",
    "--design": "Design",
    "--dialect": "Read the model as",
    "--disease": "Gold standard column",
    "--draws": "Draws",
    "--effect-prior": "Prior SD of the effects",
    "--effects": "Columns of effects",
    "--heterogeneity-prior": "Prior scale of heterogeneity",
    "--levels": "Levels of graded tests",
    "--positive": "Label for positive",
    "--prevalence": "Pre-test probability",
    "--reference": "Compare with",
    "--seed": "Seed",
    "--target": "Targets",
    "--test": "Tests to use",
}
# Advice that takes more than a field's name.
_REWRITTEN = {
    r" \(in Python, [^)]*\)": "",
    r"--dialect bugs or --dialect jags": "--dialect",
    r"--design (cohort|case-control)": r'--design "\1"',
    r"--effects (fixed|random)": r"\1 treatment effects",
    r"--threshold (?=\d)": "",
    r"--net-benefit": "the options' net benefits",
    r"--costs FILE and --effects FILE": "costs and effects in an analysis file",
    r"--json( or --out)?": "the JSON download",
    r"--out\b": "the downloaded report",
    r"Choose one with --sheet": "Save the one that you want as a file of its own",
    r" To check without it, use conflict --without\.": "",
    r" Choose others with --subset\.": "",
}
_FLAG = re.compile(r'(?<![^\s(])(--[a-z][a-z-]*[a-z])(?: "([^"]*)")?')


def _field(flag: re.Match[str]) -> str:
    if flag[1] not in FIELDS:
        return f"the command line's {flag[0]}"
    return f"“{flag[2]}” under “{FIELDS[flag[1]]}”" if flag[2] else f"“{FIELDS[flag[1]]}”"


def for_pages(message: str) -> str:
    for pattern, words in _REWRITTEN.items():
        message = re.sub(pattern, words, message)
    return _FLAG.sub(_field, message)


def part_for_pages(part: str | Table | Chart | Listing) -> str | Table | Chart | Listing:
    if isinstance(part, Table):
        return replace(part, note=for_pages(part.note))
    return for_pages(part) if isinstance(part, str) else part
