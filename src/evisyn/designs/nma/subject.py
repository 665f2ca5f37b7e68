"""A table of trials as a subject."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evisyn.designs.nma.bugs import MEASURES, Priors, compiled, scaled_priors
from evisyn.designs.nma.columns import TRIALS
from evisyn.designs.nma.estimates import goodness_of_fit
from evisyn.designs.nma.network import TrialNetwork
from evisyn.designs.nma.table import read_trials
from evisyn.formats.project.analysis import Analysis
from evisyn.formats.tables.user_table import UserTable
from evisyn.formats.text import input_read
from evisyn.inference.posterior import Posterior
from evisyn.phrases import counted
from evisyn.provenance import InputRead
from evisyn.questions.conflict.deviance import Deviance
from evisyn.subjects.base import Subject
from evisyn.subjects.model import ModelSubject


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialsModel(ModelSubject):
    """The trials' model, which any question can be asked."""

    network: TrialNetwork

    def deviance(self, posterior: Posterior) -> Deviance:
        return goodness_of_fit(self.network, posterior)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialsSubject(Subject):
    """After `nma`, it has that analysis's priors, reference and fit, and its `cautions`."""

    kind = "trials"

    network: TrialNetwork
    priors: Priors | None = None
    reference: int = 0
    posterior: Posterior | None = None
    cautions: tuple[str, ...] = ()

    def as_model(self) -> ModelSubject:
        from evisyn.designs.nma.files import analysis_file

        network = self.network
        priors = self.priors or scaled_priors(network, random=True, effect_sd=None, tau_scale=None)
        file = analysis_file(network, priors, self.reference, self.title)
        numbered = "; ".join(f"{j} is {name}" for j, name in enumerate(network.treatments, 1))
        made = InputRead(
            "the model made from it",
            "a fixed-effect model" if priors.tau_scale is None else "a random-effects model",
            f"effect[j] is the {MEASURES[network.outcome]} of treatment j against "
            f"{network.treatments[self.reference]}, where {numbered}",
        )
        model = replace(compiled(network, priors, self.reference), inputs=(*self.inputs, made))
        analysis = Analysis(model, self.title, tuple(file.targets), file).with_sources(file.sources)
        design = replace(self, notes=(*self.notes, *self.cautions))
        plain = ModelSubject.of(analysis, design, self.posterior)
        return TrialsModel(**vars(plain), network=network)


def open_trials(table: UserTable, options: Mapping[str, Any]) -> TrialsSubject:
    layouts = tuple(one for one in TRIALS.layouts if options.get("outcome") in (None, one.name))
    roles = replace(TRIALS, layouts=layouts).read(table, options.get("columns"), by="outcome")
    network, notes = read_trials(roles)
    has_people = network.outcome == "binary"
    people = f" of {counted(int(network.size.sum()), 'patient')}" if has_people else ""
    detail = (
        f"{network.outcome} data on {counted(len(network.treatments), 'treatment')} from "
        f"{counted(len(network.studies), 'study', 'studies')}{people}; {roles.described()}"
    )
    source = table.source
    return TrialsSubject(
        title="Network meta-analysis" + (f" of {source.name}" if isinstance(source, Path) else ""),
        inputs=(input_read(source, "a table of trials", detail),),
        notes=tuple(notes),
        network=network,
    )
