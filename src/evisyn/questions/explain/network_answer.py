"""The result of evidence sensitivity analysis in a network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import exp, isnan

import numpy as np

from evisyn.model.network.findings import Case, Hypothesis, claim_of, stated
from evisyn.phrases import listed
from evisyn.questions.exact import NetworkAnswer
from evisyn.questions.explain import hypothesis_words as shared
from evisyn.questions.explain.measures import SPAN_IN_SDS, Subsets, entropy
from evisyn.questions.explain.network import Sensitivity, ranked_findings
from evisyn.report.parts import Chart, Row, Section, Table
from evisyn.report.words import chance, number

_MAX_SHOWN_SUBSETS, _MAX_SHOWN_VARIABLES = 32, 15
_COLUMNS = {
    "posterior": ("target", "state", "prior", "probability"),
    "findings": (
        *("finding", "value", "target", "state", "probability_without", "cost_of_omission"),
        *shared.ROLE_COLUMNS,
    ),
    "what_if": ("finding", "value", "target", "state", "probability", "observed"),
    "min_max": ("variable", "target", "state", "min", "current", "max"),
    "subsets": shared.SUBSET_COLUMNS,
}


@dataclass(frozen=True, eq=False)
class Explained:
    """One hypothesis. Tables cover all of its node's states; words and figures cover `focus`."""

    case: Case
    hypothesis: Hypothesis
    sensitivity: Sensitivity
    subsets: Subsets
    versus: Hypothesis | None

    @property
    def target(self) -> str:
        return self.case.network.names[self.hypothesis.node]

    @cached_property
    def posterior(self) -> list[float]:
        return [exp(x) for x in self.sensitivity.omissions.log_posterior]

    @cached_property
    def focus(self) -> int:
        """The state that the user named, or else the most probable."""
        state = self.hypothesis.state
        return int(np.argmax(self.posterior)) if state is None else state

    @property
    def states(self) -> dict[int, str]:
        return dict(enumerate(self.case.network.states[self.hypothesis.node]))

    @property
    def claim(self) -> str:
        return claim_of(self.case, Hypothesis(self.hypothesis.node, self.focus))

    @property
    def rival(self) -> str | None:
        return None if self.versus is None else claim_of(self.case, self.versus)

    @property
    def entropy(self) -> float:
        return float(entropy(self.sensitivity.omissions.log_posterior))

    def _posterior_rows(self, states: Mapping[int, str]) -> Iterator[Row]:
        for index, state in states.items():
            prior = exp(self.sensitivity.log_prior[index])
            cells = (self.target, state, prior, self.posterior[index])
            yield dict(zip(_COLUMNS["posterior"], cells, strict=True))

    def _finding_rows(self, states: Mapping[int, str]) -> Iterator[Row]:
        omissions = self.sensitivity.omissions
        for index in ranked_findings(omissions, self.hypothesis.state).tolist():
            for column, state in states.items():
                yield {
                    "finding": omissions.findings[index],
                    "value": self.case.findings[index].text,
                    "target": self.target,
                    "state": state,
                    "probability_without": exp(omissions.log_without[index, column]),
                    "cost_of_omission": float(omissions.costs[index]),
                    **shared.roles(
                        omissions.thresholds,
                        omissions.directions[index, column],
                        float(omissions.distances[index, column]),
                    ),
                }

    def _what_if_rows(self, states: Mapping[int, str]) -> Iterator[Row]:
        for what_if in self.sensitivity.what_ifs:
            yield from shared.what_if_rows(what_if, self.target, states)

    def _min_max_rows(self, states: Mapping[int, str]) -> Iterator[Row]:
        found = self.sensitivity.min_max
        for index in np.argsort((found.lowest - found.highest)[:, self.focus], kind="stable"):
            low, high = found.lowest[index].tolist(), found.highest[index].tolist()
            for k, state in states.items():
                cells = (found.variables[index], self.target, state, low[k], self.posterior[k])
                yield dict(zip(_COLUMNS["min_max"], (*cells, high[k]), strict=True))

    def rows(self) -> dict[str, Iterator[Row]]:
        """Of every state."""
        return {
            "posterior": self._posterior_rows(self.states),
            "findings": self._finding_rows(self.states),
            "what_if": self._what_if_rows(self.states),
            "min_max": self._min_max_rows(self.states),
            "subsets": shared.subset_rows(self.subsets, self.target, self.states),
        }

    @cached_property
    def views(self) -> dict[str, Table]:
        """The tables as people read them: for the state in focus."""
        one, claim, subsets = {self.focus: self.states[self.focus]}, self.claim, self.subsets
        shown = shared.telling_subsets(subsets, self.focus, _MAX_SHOWN_SUBSETS)
        count, left_out = (
            2 ** len(subsets.findings),
            len(self.case.findings) - len(subsets.findings),
        )
        subset_note = f"The Bayes factor is against {self.rival or 'its negation'}."
        if left_out:
            subset_note += f" The other {left_out} findings are left out of every subset."
        if len(shown) < count:
            subset_note += f" These are {len(shown)} of the {count:,} subsets; the JSON has all."
        continuous = any(isinstance(w.observed, float) for w in self.sensitivity.what_ifs)
        what_if_note = (
            f"A continuous node ranges {SPAN_IN_SDS} standard deviations around its mean, given "
            "the other findings."
        )
        likeliest = sorted(self.states.items(), key=lambda item: -self.posterior[item[0]])
        subset_rows = [
            {**row, "findings": row["findings"] or ["(none)"]}
            for row in shared.subset_rows(subsets, self.target, one, shown)
        ]
        contents = {
            "posterior": (
                f"Probabilities of {self.target}",
                self._posterior_rows(self.states if len(likeliest) < 8 else dict(likeliest)),
                f"The entropy is {number(self.entropy)} nats.",
            ),
            "findings": (
                f"P({claim}) with each finding left out",
                self._finding_rows(one),
                f"The cost of omission is in nats, over all the states of {self.target}. "
                + shared.threshold_note(subsets.thresholds),
            ),
            "what_if": (
                f"P({claim}) had a finding been different",
                self._what_if_rows(one),
                what_if_note if continuous else "",
            ),
            "min_max": (f"P({claim}) after one more observation", self._min_max_rows(one), ""),
            "subsets": (f"P({claim}) given subsets of the findings", subset_rows, subset_note),
        }
        tables = {}
        for key, (title, rows, note) in contents.items():
            hidden = ("target",) if key == "posterior" else ("target", "state")
            tables[key] = Table(title, [c for c in _COLUMNS[key] if c not in hidden], [*rows], note)
        return tables

    def sentences(self) -> list[str]:
        case, focus, claim = self.case, self.focus, self.claim
        now, before = self.posterior[focus], exp(self.sensitivity.log_prior[focus])
        decided = listed([stated(case, decision) for decision in case.decisions])
        opening = f"{f'With {decided}, the' if decided else 'The'} probability of {claim} is"
        if not case.findings:
            return [f"{opening} {chance(now)}. There are no findings.", *self._next_observation()]
        given = "the finding" if len(case.findings) == 1 else f"the {len(case.findings):,} findings"
        return [
            f"{opening} {chance(now)} given {given}, and was {chance(before)} before.",
            *shared.role_sentences(self.views["findings"].rows, claim),
            *self._subset_sentences(),
            *self._state_that_rose_most(),
            *self._reversals(),
            *self._next_observation(),
        ]

    def _state_that_rose_most(self) -> Iterator[str]:
        """Findings that barely move the commonest state can multiply a rare one's probability."""
        before = np.exp(self.sensitivity.log_prior)
        growth = np.divide(self.posterior, before, out=np.zeros(len(before)), where=before > 0)
        state = int(growth.argmax())
        if self.hypothesis.state is None and state != self.focus and growth[state] >= 2:
            other = claim_of(self.case, Hypothesis(self.hypothesis.node, state))
            yield (
                f"But {other} rose from {chance(before[state])} to "
                f"{chance(self.posterior[state])}. Make that the target to see what drives it."
            )

    def _subset_sentences(self) -> Iterator[str]:
        subsets, claim, rival = self.subsets, self.claim, self.rival
        sets, count = shared.minimal_sets(subsets, self.focus), len(subsets.findings)
        if sets == [0]:
            yield f"With no findings at all, {claim} is about as probable."
        elif sets:
            among = f" among the {count} examined" if count < len(self.case.findings) else ""
            more = f" It is one of {len(sets)} minimal sufficient sets." if len(sets) > 1 else ""
            yield (
                f"The smallest sufficient set{among} is {listed(subsets.members(sets[0]), 12)}, "
                f"which gives {chance(exp(subsets.log_probabilities[sets[0], self.focus]))}.{more}"
            )
        factor = float(subsets.bayes_factors[-1, self.focus])
        if rival is not None and count and not isnan(factor):
            leaning = claim if factor > 1 + 1e-9 else rival if factor < 1 - 1e-9 else "neither"
            yield (
                f"The Bayes factor of {claim} over {rival} is {number(factor)}, from "
                f"{listed(subsets.findings, 12)}: it favours {leaning}."
            )

    def _reversals(self) -> list[str]:
        """The changes to one finding that would make another state the most probable."""
        best, found = int(np.argmax(self.posterior)), []
        for what_if in self.sensitivity.what_ifs:
            chances = np.nan_to_num(what_if.probabilities)
            lead = chances.max(axis=1) - chances[:, best]
            if lead.max() > 1e-9 and what_if.finding != self.target:
                value = what_if.values[int(lead.argmax())]
                text = value if isinstance(value, str) else number(value)
                found.append((-lead.max(), f"{what_if.finding} = {text}"))
        if not found:
            return []
        changes = " or ".join(text for _, text in sorted(found)[:3])
        leader = f"{self.target} = {self.states[best]}"
        return [f"{leader} is the most probable state, but would not be with {changes}."]

    def _next_observation(self) -> list[str]:
        rows = self.views["min_max"].rows
        if not rows or not rows[0]["max"] - rows[0]["min"] > 1e-9:
            return []
        return [
            f"The observation that could move it furthest is of {rows[0]['variable']}: to between "
            f"{chance(rows[0]['min'])} and {chance(rows[0]['max'])}."
        ]

    def section(self, suffix: str) -> Section:
        from evisyn.questions.explain import hypothesis_figures

        views, claim, focus, now = self.views, self.claim, self.focus, self.posterior[self.focus]
        prior, ranges = exp(self.sensitivity.log_prior[focus]), views["min_max"].rows
        order = {row["finding"]: rank for rank, row in enumerate(views["findings"].rows)}
        what_ifs = sorted(self.sensitivity.what_ifs, key=lambda w: order.get(w.finding, -1))
        first = "the costliest" if self.hypothesis.state is None else "the one that moves it most"
        charts = {
            "findings": (
                f"P({claim}) with each finding left out, {first} first. Each arrow shows "
                "what the finding adds to all the others.",
                lambda: hypothesis_figures.findings_plot(views["findings"].rows, claim, prior, now),
            ),
            "posterior": (
                f"The states of {self.target} before and after the findings.",
                lambda: hypothesis_figures.posterior_plot(views["posterior"].rows, self.target),
            ),
            "what_if": (
                f"P({claim}) had one finding been different. Orange marks what was observed.",
                lambda: hypothesis_figures.what_if_plot(what_ifs, focus, claim, now),
            ),
            "min_max": (
                f"The lowest and highest P({claim}) that one more observation could give.",
                lambda: hypothesis_figures.min_max_plot(ranges[:_MAX_SHOWN_VARIABLES], claim, now),
            ),
            "subsets": (
                "The impact of subsets of the findings, and how they discriminate between the "
                "hypothesis and its rival. Dots mark the findings in a subset.",
                lambda: hypothesis_figures.subsets_plot(self.subsets, focus, claim, self.rival),
            ),
        }
        parts: list[Chart | Table] = []
        for key, (caption, draw) in charts.items():
            if views[key].rows and (key != "subsets" or self.subsets.findings):
                parts += [Chart(key + suffix, caption, draw), views[key]]
        return Section(f"Which evidence drives {claim}?", parts)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkExplainAnswer(NetworkAnswer):
    """How each hypothesis depends on the findings. Every number is exact."""

    explained: Sequence[Explained]

    def _tables(self) -> dict[str, Table]:
        # Two states of one node share their rows.
        by_node = {one.hypothesis.node: one for one in reversed(self.explained)}.values()
        rows = [one.rows() for one in reversed(by_node)]
        table = partial(_joined, rows)
        overview = [
            {
                "target": one.target,
                "state": one.states[one.focus],
                "probability": one.posterior[one.focus],
                "entropy": one.entropy,
                "log_evidence": one.sensitivity.log_evidence,
            }
            for one in self.explained
        ]
        return {
            "posterior": table("posterior", "Probabilities"),
            "findings": table("findings", "Each finding left out"),
            "what_if": table("what_if", "Had a finding been different"),
            "min_max": table("min_max", "After one more observation"),
            "subsets": table("subsets", "Subsets of the findings"),
            "hypotheses": Table("Hypotheses", list(overview[0]), overview),
        }

    def terminal_tables(self) -> list[Table]:
        return [table for one in self.explained for table in one.views.values()]

    def summary(self) -> list[str]:
        return [sentence for one in self.explained[:3] for sentence in one.sentences()]

    def sections(self) -> list[Section]:
        return [one.section(f"_{k + 1}" if k else "") for k, one in enumerate(self.explained)]


def _joined(rows: Sequence[Mapping[str, Iterator[Row]]], key: str, title: str) -> Table:
    return Table(title, _COLUMNS[key], [row for tables in rows for row in tables[key]])
