"""The posterior table of a model."""

import numpy as np

from evisyn.arrays import Ints
from evisyn.inference.checks.underflow import ADVICE
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.summary import summarise
from evisyn.inference.tilting import with_tails
from evisyn.options.shared import QuestionOptions
from evisyn.phrases import listed
from evisyn.questions.fit.answer import FitAnswer
from evisyn.subjects.model import ModelSubject

_MAX_ASKED = 200


def answer(subject: ModelSubject, options: QuestionOptions, settings: Settings) -> FitAnswer:
    subject, targets = subject.observing(options["findings"]).with_targets(options["targets"])
    return tabulated(subject.fitted(settings), targets, settings, everything=not options["targets"])


def tabulated(
    posterior: Posterior, targets: Ints, settings: Settings, *, everything: bool = False
) -> FitAnswer:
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
    tails, rest = with_tails(posterior, targets, settings), nodes[len(targets) :]
    # Quantities that nobody named are worth a second fit only if it is quick. No sampler can
    # follow exact draws to the limits of a float.
    asked = posterior.quick and 0 < len(rest) <= _MAX_ASKED and not posterior.draws.held.any()
    rest_tails = with_tails(posterior, rest, settings.for_task("rest")) if asked else None
    rows = summarise(posterior, targets, tails) + summarise(posterior, rest, rest_tails)
    messages = []
    if not tails.estimable.all() and posterior.diagnostics.reliable:
        messages.append(
            f"The mean and SD of {listed(model.names(targets[~tails.estimable]))} cannot be "
            f"estimated: {next(filter(None, tails.faults))}. Use the median, the interval and the "
            "robust SD, which is half the central 68% range."
        )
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
        sample=posterior,
        warnings=messages,
        nodes=nodes,
        rows=rows,
        headline=len(targets),
        tails=tails,
    )
