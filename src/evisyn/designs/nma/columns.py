"""The layouts of a table of trials."""

from evisyn.formats.tables.schema import Chosen, Layout, Schema
from evisyn.formats.tables.user_table import UserTable

_ARM = ("study", "treatment")
_RATIOS = ("HR", "OR", "RR", "IRR", "hazard ratio", "odds ratio", "risk ratio", "relative risk")


def _limit(side: str, *others: str) -> tuple[str, ...]:
    nouns = ("CI", "CL", "limit", "bound", "95", "95%", "95% CI", "TE")
    return (*others, *(name for noun in nouns for name in (f"{side} {noun}", f"{noun} {side}")))


# The aliases are the names of gemtc, netmeta, MetaInsight and metafor.
TRIALS = Schema(
    (
        Layout("binary", (*_ARM, "events", "n"), ("year",)),
        Layout("rate", (*_ARM, "events", "exposure"), ("year",)),
        Layout("continuous", (*_ARM, "mean"), ("se", "sd", "n", "year")),
        Layout(
            "contrast",
            (*_ARM, "versus", "effect", "se"),
            ("baseline_se", "year", "measure", "ratio", "lower", "upper"),
        ),
    ),
    {
        "study": ("trial", "studlab", "study id", "study name"),
        "treatment": ("treat", "trt", "t", "treat1"),
        "versus": ("treat2", "comparator"),
        "events": ("event", "r", "responders", "xi"),
        "n": ("total", "sample size", "ni"),
        "exposure": ("person years", "person time"),
        "sd": ("std.dev",),
        "se": ("std.err", "seTE"),
        "effect": ("TE", *(f"{log} {ratio}" for log in ("log", "ln") for ratio in _RATIOS)),
        "year": ("publication year",),
        "measure": ("effect measure", "effect type", "sm", "metric", "statistic", "estimand"),
        "ratio": _RATIOS,
        "lower": _limit("lower", "low", "conf.low", "ci.lb", "lcl", "lci", "ll", "lb", "2.5%"),
        "upper": _limit("upper", "high", "conf.high", "ci.ub", "ucl", "uci", "ul", "ub", "97.5%"),
    },
)


def holds_trials(table: UserTable, chosen: Chosen | None = None) -> bool:
    return bool(TRIALS.fitting(table, chosen))
