"""The subsets of a sampled model's sources, in the same terms as for a network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import isnan, nan

import numpy as np

from evisyn.arrays import Floats
from evisyn.formats.bugs.events import is_event
from evisyn.phrases import listed
from evisyn.questions.explain import measures
from evisyn.questions.explain.measures import Subsets, Thresholds
from evisyn.questions.explain.subsets import MOMENTS, Moments, cells_of, column_of
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import number

_RESOLVED_ERRORS = 3
_SUBSET_COLUMNS = (
    *("findings", "target", "probability", *MOMENTS, "normalised_likelihood"),
    *("normalised_likelihood_mcse", "bayes_factor", "bayes_factor_mcse", "distance"),
    *("distance_mcse", "sufficient", "minimal", "method"),
)
_SUBSET_SHOWN = (
    *("subset", "target", "mean", "mcse", "sd", "normalised_likelihood", "bayes_factor"),
    *("bayes_factor_mcse", "sufficient", "minimal"),
)


@dataclass(frozen=True, eq=False)
class SourceSubsets:
    """Each of `posteriors` has the `targets` and then, if there is one, the `rival` event."""

    sources: Sequence[str]
    others: bool
    targets: Sequence[str]
    rival: str | None
    posteriors: Sequence[Moments]
    thresholds: Thresholds

    def _distances(self, position: int) -> tuple[Floats, Floats]:
        """From the posterior with every source, which is the last; and their errors."""
        mean, mcse, sd, sd_mcse = (
            column_of(self.posteriors, field, position)
            for field in ("mean", "mcse", "sd", "sd_mcse")
        )
        shift_error, sd_error = np.hypot(mcse, mcse[-1]), np.hypot(sd_mcse, sd_mcse[-1])
        shift_error[-1] = sd_error[-1] = 0
        if is_event(self.targets[position]):
            return measures.event_distance(mean[-1], mean, shift_error)
        return measures.moment_distance(sd[-1], mean - mean[-1], shift_error, sd, sd_error)

    def _resolved_logs(self, position: int) -> Floats:
        """A probability that rests on a handful of draws is missing, lest a ratio magnify it."""
        chance, error = (column_of(self.posteriors, field, position) for field in ("mean", "mcse"))
        logs = measures.event_logs(chance)
        return np.where(np.exp(logs) > _RESOLVED_ERRORS * error[:, None] + 1e-12, logs, nan)

    def _of_event(self, position: int) -> Subsets:
        logs, rival = self._resolved_logs(position), self._resolved_logs(-1)[:, 0]
        errors = self._distances(position)[1][:, None]
        versus = None if self.rival is None else rival
        return Subsets(self.sources, logs, logs[-1], self.thresholds, versus, errors)

    def _ratios(self, position: int) -> dict[str, Floats]:
        """With errors by the delta method."""
        subsets = self._of_event(position)
        chance, error = (column_of(self.posteriors, field, position) for field in ("mean", "mcse"))
        other, other_error = 1 - chance, error
        if self.rival is not None:
            other, other_error = (
                column_of(self.posteriors, field, -1) for field in ("mean", "mcse")
            )
        found = {}
        with np.errstate(all="ignore"):
            for name, ratios, relative in (
                ("normalised_likelihood", subsets.normalised_likelihoods, error / chance),
                ("bayes_factor", subsets.bayes_factors, error / chance + other_error / other),
            ):
                found[name] = ratios[:, 0]
                found[f"{name}_mcse"] = found[name] * np.hypot(relative, relative[0])
                found[f"{name}_mcse"][0] *= 0
        return found

    @cached_property
    def _rows(self) -> list[list[Row]]:
        found: list[list[Row]] = []
        for position, name in enumerate(self.targets):
            distances, errors = self._distances(position)
            columns = {"distance": distances, "distance_mcse": errors}
            columns |= self._ratios(position) if is_event(name) else {}
            verdicts = [*map(self.thresholds.almost_equal, distances, errors, strict=True)]
            minimal = measures.minimal_sets(np.array(verdicts, dtype=bool)[:, None])[:, 0]
            found.append(
                [
                    {
                        "findings": measures.members(self.sources, row),
                        "subset": measures.members(self.sources, row) or "(none)",
                        **cells_of(self.posteriors[row], name, position),
                        **{column: float(values[row]) for column, values in columns.items()},
                        "sufficient": verdicts[row],
                        "minimal": verdicts[row] and bool(minimal[row]),
                    }
                    for row in sorted(range(len(self.posteriors)), key=int.bit_count)
                ]
            )
        return found

    def tables(self) -> dict[str, Table]:
        note = (
            f"{'The other sources stay in every subset. ' if self.others else ''}For an event, the "
            "mean is its probability, ratios are relative to the empty subset, and the Bayes "
            f"factor is against {self.rival or 'its negation'}. A ratio or verdict that the draws "
            "leave open is n/a."
        )
        rows = [row for rows in self._rows for row in rows]
        return {
            "subsets": Table("Subsets of the sources", _SUBSET_COLUMNS, rows, note, _SUBSET_SHOWN)
        }

    def sentences(self) -> Iterator[str]:
        beside = "Beside the other sources" if self.others else "Of all the sources"
        for name, rows in zip(self.targets[:2], self._rows, strict=False):
            smallest = next((row["findings"] for row in rows if row["minimal"]), None)
            if smallest == []:
                yield f"Without {listed(self.sources, 8)}, {name} is about the same."
            elif smallest:
                names = listed(smallest, 8)
                yield f"{beside}, the smallest set shown to suffice for {name} is {names}."
            factor = rows[-1].get("bayes_factor", nan)
            if not isnan(factor):
                yield (
                    f"The Bayes factor of {name} over {self.rival or 'its negation'} is "
                    f"{number(factor)} (MCSE {number(rows[-1]['bayes_factor_mcse'], 2)}), from "
                    f"{listed(self.sources, 8)}."
                )

    def section(self) -> Section:
        from evisyn.questions.explain import hypothesis_figures

        charts = []
        for position, name in enumerate(self.targets[:3]):
            ratios = self._ratios(position) if is_event(name) else {}
            if not ratios or np.isnan(ratios["bayes_factor"][1:]).all():
                continue
            errors = np.array([ratios["normalised_likelihood_mcse"], ratios["bayes_factor_mcse"]])
            caption = (
                f"The impact of each subset of the sources on {name}. Dots mark its members. "
                "Grey: within Monte Carlo error of 1."
            )
            draw = partial(
                hypothesis_figures.subsets_plot,
                self._of_event(position),
                0,
                name,
                self.rival,
                errors,
            )
            charts.append(
                Chart(f"subsets_{position + 1}" if position else "subsets", caption, draw)
            )
        return Section("Which sources are enough?", [*charts, self.tables()["subsets"]])
