"""A trial's appraisal, from start to end."""

from evisyn.designs.trial.answer import TrialAnswer
from evisyn.designs.trial.appraisal import appraise
from evisyn.designs.trial.estimands import ESTIMANDS
from evisyn.designs.trial.subject import TrialSubject
from evisyn.inference.settings import Settings
from evisyn.options.shared import RunOptions
from evisyn.provenance import Basis


def answer(subject: TrialSubject, options: RunOptions, settings: Settings) -> TrialAnswer:
    found = appraise(subject.trial, settings)
    problems = tuple(
        f"{ESTIMANDS[name]}: {problem}"
        for name, fit in found.fits.items()
        for problem in fit.diagnostics.problems
    )
    basis = Basis(problems=problems, seed=settings.seed, draws=found.fits["itt"].free.shape[1])
    return TrialAnswer(basis=basis, warnings=found.warnings, appraisal=found)
