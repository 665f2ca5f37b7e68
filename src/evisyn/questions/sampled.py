"""What the answers about a sampled model share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evisyn.arrays import Ints
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model.sources import Source
from evisyn.provenance import Basis
from evisyn.report.answer import Answer
from evisyn.report.estimates import diagnostics_section
from evisyn.report.parts import Chart, Listing, Section
from evisyn.subjects.base import Subject
from evisyn.subjects.model import ModelSubject


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledAnswer(Answer):
    """Its warnings, reliability, seed and alterations come from the posterior itself."""

    sample: Posterior
    basis: Basis = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", self.sample.basis)

    def subject_after(self, subject: Subject) -> Subject:
        assert isinstance(subject, ModelSubject)
        return subject.after(self.sample)

    def closing_sections(self, targets: Ints, flagged: Sequence[str] = ()) -> list[Section]:
        """The model, with the `flagged` sources or nodes marked as conflicting; and diagnostics."""
        from evisyn.report.graph_figure import model_graph

        model = self.sample.model
        caption = (
            "How the sources bear on the parameters. Arrows run from a quantity to those that it "
            "helps to determine. Derived quantities that only pass a value on are left out."
        )
        graph = Chart("graph", caption, partial(model_graph, model, flagged, targets))
        listings = [Listing("The model in BUGS", model.text)] if model.text else []
        diagnostics = diagnostics_section(self.sample.diagnostics)
        return [Section("The model", [graph, *listings]), diagnostics]


@dataclass(frozen=True)
class AuditPart:
    """A question's work in an audit, where all the questions share one fit without each source.

    `omitted` is asked of each of those fits, and `finish` gets what it found, by source.
    """

    finish: Callable[[Mapping[str, Any]], Answer]
    omitted: Callable[[Posterior, Source, Settings], object] | None = None
