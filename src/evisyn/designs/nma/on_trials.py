"""A network meta-analysis from start to end."""

from evisyn.designs.nma.answer import NmaAnswer
from evisyn.designs.nma.bugs import compiled, scaled_priors
from evisyn.designs.nma.estimates import ranks, relative_effects
from evisyn.designs.nma.fitted import Effects, Fitted
from evisyn.designs.nma.freeing import Freeing
from evisyn.designs.nma.influence import influences
from evisyn.designs.nma.labels import spelling
from evisyn.designs.nma.network import TrialNetwork
from evisyn.designs.nma.options import NmaOptions
from evisyn.designs.nma.splits import split_all
from evisyn.designs.nma.subject import TrialsSubject
from evisyn.designs.nma.tables import Synthesis, cautions
from evisyn.errors import InputError
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.phrases import did_you_mean, listed


def answer(subject: TrialsSubject, options: NmaOptions, settings: Settings) -> NmaAnswer:
    network, splits, influence = subject.network, options["splits"], options["influence"]
    reference = _reference(network, options["reference"])
    priors = scaled_priors(
        network,
        random=options["effects"] == "random",
        effect_sd=options["effect_prior"],
        tau_scale=options["heterogeneity_prior"],
    )
    fit = Fitted(network, priors, sample(compiled(network, priors), settings))
    main = Effects.of(fit.posterior)
    freeing = Freeing(fit) if fit.posterior.diagnostics.reliable and (splits or influence) else None
    synthesis = Synthesis(
        fit=fit,
        reference=reference,
        better=options["better"],
        main=main,
        effects=relative_effects(main, settings.rng("a new trial")),
        ranks=ranks(main),
        splits=split_all(fit, freeing, settings) if freeing and splits else None,
        influences=influences(fit, freeing, settings) if freeing and influence else None,
    )
    return NmaAnswer(basis=fit.posterior.basis, warnings=cautions(synthesis), synthesis=synthesis)


def _reference(network: TrialNetwork, name: str | int | None) -> int:
    if name is None or name == "":
        return 0
    names = network.treatments
    for number, treatment in enumerate(names):
        if spelling(treatment) == spelling(str(name)):
            return number
    hint = did_you_mean(str(name), names) or f" It has: {listed(names, 20)}."
    raise InputError(f"The network has no treatment called {name}.{hint}")
