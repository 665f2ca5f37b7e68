"""`audit` for a sampled model."""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError
from evisyn.inference.alter.altered import for_each_omission, observed_sources
from evisyn.inference.settings import Settings
from evisyn.model.model import Model
from evisyn.phrases import listed, option
from evisyn.questions.audit.answer import AuditAnswer
from evisyn.questions.audit.options import AuditOptions
from evisyn.questions.fit.answer import FitAnswer
from evisyn.questions.fit.on_model import tabulated
from evisyn.registry import audited
from evisyn.report.parts import Section, Table
from evisyn.subjects.model import ModelSubject

_MAX_DEFAULT_TARGETS = 8
# The value of information needs more draws than a posterior table, and here they are cheap.
_SMALL_MODEL, _SMALL_MODEL_DRAWS = 30, 16_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelAudit(AuditAnswer):
    """The fit opens and closes the report. If it failed, nothing else is shown."""

    fit: FitAnswer

    def summary(self) -> list[str]:
        failed = "Nothing can be said about the sources until the model fits reliably."
        return super().summary() if self.reliable else [*self.fit.summary()[:1], failed]

    def terminal_tables(self) -> list[Table]:
        tables = super().terminal_tables() if self.reliable else self.fit.audit_tables()
        return [replace(table, note="") for table in tables]

    def sections(self) -> list[Section]:
        flagged = [name for part in self.parts.values() for name in part.flagged]
        body = super().sections() if self.reliable else self.fit.audit_sections()
        model, diagnostics = self.fit.closing_sections(self.fit.targets, flagged)
        return [model, *body, diagnostics]


def answer(subject: ModelSubject, options: AuditOptions, settings: Settings) -> ModelAudit:
    subject, named = subject.observing(options["findings"]).with_targets(options["targets"])
    model = subject.model
    targets = named if len(named) else _default_targets(model)
    sources = observed_sources(model) if model.observed.any() or not subject.analysis.file else []
    small = model.parameters.sum() <= _SMALL_MODEL and subject.posterior is None
    main = replace(settings, draws=settings.draws or (_SMALL_MODEL_DRAWS if small else None))
    fit = tabulated(subject.fitted(main), targets, settings, everything=True)
    begun = {question.name: work(subject, fit, settings) for question, work in audited("model")}
    asked = {name: part.omitted for name, part in begun.items() if part.omitted}
    found = for_each_omission(fit.sample, sources, asked, settings)
    parts = {"fit": fit} | {name: part.finish(found.get(name, {})) for name, part in begun.items()}
    warnings = [w for part in (parts.values() if fit.reliable else [fit]) for w in part.warnings]
    if not len(named):
        used = listed(model.names(targets), _MAX_DEFAULT_TARGETS)
        choose = f"Choose with {option('targets')}."
        warnings.append(f"No target was named, so these were used: {used}. {choose}")
    return ModelAudit(basis=fit.basis, warnings=warnings, parts=parts, fit=fit)


def _default_targets(model: Model) -> Ints:
    """The parameters of the smallest arrays, which are the population-level ones as a rule."""
    nodes = np.flatnonzero(model.parameters if model.parameters.any() else model.unknown)
    if not len(nodes):
        raise InputError("The data fix every node of the model, so there is nothing to estimate.")
    sizes = [model.variable_of(node).nodes.size for node in nodes[:5000].tolist()]
    return nodes[np.argsort(sizes, kind="stable")[:_MAX_DEFAULT_TARGETS]]
