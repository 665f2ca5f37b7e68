"""The posterior table of a model."""

import numpy as np

from evisyn.arrays import Ints
from evisyn.inference.checks.underflow import ADVICE
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.summary import summarise
from evisyn.options.shared import QuestionOptions
from evisyn.phrases import listed
from evisyn.questions.fit.answer import FitAnswer
from evisyn.subjects.model import ModelSubject


def answer(subject: ModelSubject, options: QuestionOptions, settings: Settings) -> FitAnswer:
    subject, targets = subject.observing(options["findings"]).with_targets(options["targets"])
    return tabulated(subject.fitted(settings), targets, everything=not options["targets"])


def tabulated(posterior: Posterior, targets: Ints, *, everything: bool = False) -> FitAnswer:
    """The table of the targets and, with `everything`, of all other unknown nodes after them."""
    model, nodes = posterior.model, targets
    if everything:
        others = model.unknown & ~model.mask(targets)
        # Single nodes come before arrays, whose many rows would otherwise hide them.
        scalars = [variable.offset for variable in model.variables.values() if not variable.shape]
        single = model.mask(np.array(scalars, dtype=int))
        kinds = (
            others & size & kind
            for size in (single, ~single)
            for kind in (model.stochastic, ~model.stochastic)
        )
        nodes = np.concatenate([targets, *map(np.flatnonzero, kinds)])
    rows = summarise(posterior, nodes)
    messages = []
    undefined = [row["name"] for row in rows if np.isnan(row["median"])]
    if undefined and posterior.draws.held.any():
        messages.append(
            f"{listed(undefined)} cannot be given: some draws are undefined, or rest on numbers "
            f"nearer to 0 or 1 than can be stored. {ADVICE}"
        )
    elif undefined:
        messages.append(
            f"Some draws of {listed(undefined)} are undefined: a prior is improper, or a "
            "function or distribution gets an argument outside its range."
        )
    slow = [row["name"] for row in rows if not row["reliable"] and not np.isnan(row["median"])]
    if slow and posterior.diagnostics.reliable:
        messages.append(f"The draws of {listed(slow)} mix poorly. Ask for more draws.")
    return FitAnswer(
        sample=posterior, warnings=messages, nodes=nodes, rows=rows, headline=len(targets)
    )
