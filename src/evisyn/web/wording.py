"""The pages' words for the options that the library's messages name."""

from evisyn.phrases import respelled
from evisyn.registry import flag_of

FIELDS = {
    "better": "Which outcomes are better?",
    "columns": "Columns' roles",
    "cohort": "People in the cohort",
    "concentration": "Weight of the prior, in patients",
    "costs": "Columns of costs",
    "dependent": "Dependent pairs",
    "design": "Design",
    "dialect": "Read the model as",
    "disease": "Gold standard column",
    "draws": "Draws",
    "effect_prior": "Prior SD of the effects",
    "effects": "Columns of effects",
    "gold_standard": "There is no gold standard",
    "heterogeneity_prior": "Prior scale of heterogeneity",
    "levels": "Levels of graded tests",
    "net_benefit": "The options' net benefits",
    "pool": "Add up the studies",
    "positive": "Label for positive",
    "prevalence": "Pre-test probability",
    "priors": "Priors",
    "reference": "Compare with",
    "seed": "Seed",
    "targets": "Targets",
    "tests": "Tests to use",
    "threshold": "The most to pay for a unit of effect",
}
_OUTPUTS = {"to_json": "the JSON download", "save_report": "the downloaded report"}


def as_fields(key: str, value: str) -> str:
    # A meta-analysis has effects of another kind than a decision's.
    label = "Treatment effects" if (key, value) == ("effects", "fixed") else FIELDS.get(key)
    if label is None:
        return _OUTPUTS.get(key) or f"the command line's {flag_of(key)}"
    return f"“{value}” under “{label}”" if value not in ("", "True", "False") else f"“{label}”"


def for_pages(message: str) -> str:
    return respelled(message, as_fields)
