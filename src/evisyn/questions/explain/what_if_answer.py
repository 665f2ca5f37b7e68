"""What-if for a sampled model, in the same terms as for a network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan, nan

import numpy as np

from evisyn.formats.bugs.events import is_event
from evisyn.questions.explain.measures import WhatIf
from evisyn.questions.explain.subsets import MOMENTS, cells_of, column_of
from evisyn.questions.explain.what_if import Reobserved
from evisyn.report.parts import Chart, Section, Table
from evisyn.report.words import number

_WHAT_IF_COLUMNS = ("finding", "value", "target", "probability", *MOMENTS, "observed", "method")
_TIPPING_COLUMNS = (
    *("finding", "target", "observed", "level", "value", "mcse", "searched_from", "searched_to"),
)


@dataclass(frozen=True, eq=False)
class Reobservations:
    targets: Sequence[str]
    level: float
    varied: Sequence[Reobserved]

    def tables(self) -> dict[str, Table]:
        points = [
            {
                "finding": one.observation.name,
                "value": _shown(one, value),
                **cells_of(found, name, position),
                "observed": value == one.observation.observed,
            }
            for position, name in enumerate(self.targets)
            for one in self.varied
            for value, found in one.points.items()
        ]
        tips = [
            {
                "finding": one.observation.name,
                "target": self.targets[tip.position],
                "observed": _shown(one, one.observation.observed),
                "level": self.level,
                "value": _shown(one, tip.value),
                "mcse": tip.mcse,
                "searched_from": _shown(one, usable[0] if usable else nan),
                "searched_to": _shown(one, usable[-1] if usable else nan),
            }
            for one in self.varied
            for tip in one.tips
            for usable in [[x for x, m in one.points.items() if not isnan(m.mean[tip.position])]]
        ]
        shown = [column for column in _WHAT_IF_COLUMNS if column != "probability"]
        note = "For an event, the mean is its probability."
        return {
            "what_if": Table("Had an observation differed", _WHAT_IF_COLUMNS, points, note, shown),
            "tipping": Table("Where the probability crosses the level", _TIPPING_COLUMNS, tips),
        }

    def sentences(self) -> Iterator[str]:
        for row in self.tables()["tipping"].rows[:4]:
            chance, name = f"The probability of {row['target']}", row["finding"]
            if isnan(row["value"]):
                ends = " to ".join(_text(row[end]) for end in ("searched_from", "searched_to"))
                yield f"{chance} does not cross {self.level:g} as {name} goes from {ends}."
            else:
                yield (
                    f"{chance} would cross {self.level:g} had {name} been {_text(row['value'])} "
                    f"(MCSE {number(row['mcse'], 2)}) in place of {_text(row['observed'])}."
                )

    def section(self) -> Section:
        from evisyn.questions.explain import hypothesis_figures

        charts = []
        for position, name in enumerate(self.targets[:3]):
            curves = [_curve(one, position, is_event(name)) for one in self.varied]
            first = self.varied[0]
            now = float(first.points[first.observation.observed].mean[position])
            subject = f"The probability of {name}" if is_event(name) else name
            bars = "two Monte Carlo errors" if is_event(name) else "95% intervals"
            charts.append(
                Chart(
                    f"what_if_{position + 1}" if position else "what_if",
                    f"{subject} had one observation been different. Orange marks what was "
                    f"observed, and bars show {bars}.",
                    partial(
                        hypothesis_figures.what_if_plot,
                        curves,
                        0,
                        name,
                        now,
                        self.level,
                        is_event(name),
                    ),
                )
            )
        tables = self.tables()
        parts: list[Chart | Table] = [*charts, tables["tipping"], tables["what_if"]]
        return Section("What if an observation had been different?", parts)


def _shown(one: Reobserved, value: float) -> float:
    return int(value) if one.observation.whole and not isnan(value) else value


def _text(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else number(value)


def _curve(one: Reobserved, position: int, event: bool) -> WhatIf:
    mean, mcse, _, lower, upper = (column_of([*one.points.values()], f, position) for f in MOMENTS)
    bounds = np.array([mean - 2 * mcse, mean + 2 * mcse] if event else [lower, upper])
    observation = one.observation
    return WhatIf(observation.name, observation.observed, [*one.points], mean[:, None], bounds)
