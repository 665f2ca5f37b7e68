"""A BUGS model as a subject, with its fit if it has one already."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError
from evisyn.formats.bugs.events import with_events
from evisyn.formats.project.analysis import Analysis
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.model.model import Model
from evisyn.options.shared import Findings
from evisyn.subjects.base import Subject


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelSubject(Subject):
    kind = "model"

    analysis: Analysis
    posterior: Posterior | None = None

    @classmethod
    def of(
        cls, analysis: Analysis, design: Subject | None = None, posterior: Posterior | None = None
    ) -> Self:
        """A design's model keeps all that the design says of itself."""
        kept = {f.name: getattr(design, f.name) for f in fields(Subject)} if design else {}
        kept |= {"title": analysis.title, "inputs": analysis.model.inputs}
        return cls(analysis=analysis, posterior=posterior, **kept)

    @property
    def model(self) -> Model:
        return self.analysis.model

    def altered(self, model: Model) -> Self:
        return replace(self, analysis=replace(self.analysis, model=model), posterior=None)

    def with_targets(self, names: Sequence[str]) -> tuple[Self, Ints]:
        """With a node for each event among the names, or else among the file's own targets."""
        model, nodes = with_events(self.model, names or self.analysis.targets)
        return replace(self, analysis=replace(self.analysis, model=model)), nodes

    def observing(self, findings: Findings | None) -> Self:
        if not findings:
            return self
        model = self.model
        stated: dict[int, float] = {}
        named = isinstance(findings, Mapping)
        for name, value in findings.items() if named else (f.partition("=")[::2] for f in findings):  # type: ignore[union-attr]
            try:
                numbers = np.asarray(value, dtype=float)
            except TypeError, ValueError:
                raise InputError(f"Write the finding on {name} as {name}=NUMBER.") from None
            model, nodes = model.observe(name, numbers), model.nodes(name)
            for node, new in zip(nodes.tolist(), model.data[nodes].tolist(), strict=True):
                if (old := stated.setdefault(node, new)) != new:
                    twice = f"is given twice, as {old:g} and as {new:g}."
                    raise InputError(f"{model.name(node)} {twice}")
        return self.altered(model)

    def fitted(self, settings: Settings) -> Posterior:
        """The earlier fit is reused, unless another seed or number of draws is asked for."""
        posterior = self.posterior
        if (
            posterior is None
            or posterior.fit_seed != settings.seed
            or settings.draws not in (None, posterior.draws.count)
        ):
            posterior = sample(self.model, settings)
        return replace(posterior, model=self.model).completed()

    def after(self, posterior: Posterior) -> Self:
        return replace(self.altered(posterior.model), posterior=posterior)
