"""A diagnostic analysis from start to end, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evisyn.arrays import Floats
from evisyn.designs import beliefs
from evisyn.designs.beliefs import Belief
from evisyn.designs.diagnostic.gold_standard import GoldStandard
from evisyn.designs.diagnostic.post_test import Accuracy, likelihood_ratio_rows, post_test_rows
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.errors import InputError
from evisyn.inference.settings import Settings

if TYPE_CHECKING:
    from evisyn.designs.diagnostic.latent import LatentFit

type Rows = list[dict[str, Any]]

MAX_CELL_DRAWS = 25_000_000
_MAX_NOISE = 0.01  # Imputation may cost a tenth of a posterior standard deviation.


@dataclass(frozen=True, eq=False)
class Assessment:
    """`pre_test` holds draws of the pre-test probability: the user's, under the name "", or else
    each population's own. `headline` names the model to rely on."""

    study: PatternCounts
    models: Mapping[str, Accuracy]
    headline: str
    pre_test: Mapping[str, Floats]
    prevalence: Belief | None
    threshold: float | None
    post_test: Rows
    likelihood_ratios: Rows
    next_test: Rows
    reliable: bool


def with_gold_standard(
    gold: GoldStandard, prevalence: Belief | None, threshold: float | None, settings: Settings
) -> Assessment:
    study = gold.study
    count = settings.draws or min(max(2_000_000 // len(study.patterns), 4000), 200_000)
    most = MAX_CELL_DRAWS // study.members.shape[1]
    if count > most:
        raise InputError(f"With these tests the limit is {most:,} draws, not {count:,}.")
    models = gold.models(count)
    belief = gold.prevalence if prevalence is None else prevalence
    sizes = gold.stratum_sizes
    plug_in = sizes[0] / sizes.sum() if prevalence is None else beliefs.mean_of(prevalence)
    pre_test = {"": beliefs.draw(belief, count, settings.rng("prevalence"))}
    reliable = {name: model.noise <= _MAX_NOISE for name, model in models.items()}
    return _findings(
        study, models, gold.headline, pre_test, plug_in, prevalence, threshold, reliable, settings
    )


def with_latent_classes(
    fit: LatentFit, prevalence: Belief | None, threshold: float | None, settings: Settings
) -> Assessment:
    study, accuracy = fit.design.study, fit.accuracy
    name = "dependent" if fit.design.pairs else "independent"
    if prevalence is not None:
        pre_test = {"": beliefs.draw(prevalence, accuracy.count, settings.rng("prevalence"))}
    else:
        names = study.groups if len(study.groups) > 1 else [""]
        pre_test = dict(zip(names, fit.draws("prev"), strict=True))
    reliable = {name: fit.posterior.diagnostics.reliable}
    return _findings(
        study, {name: accuracy}, name, pre_test, 0.5, prevalence, threshold, reliable, settings
    )


def _findings(
    study: PatternCounts,
    models: Mapping[str, Accuracy],
    headline: str,
    pre_test: Mapping[str, Floats],
    plug_in: float,
    prevalence: Belief | None,
    threshold: float | None,
    reliable: Mapping[str, bool],
    settings: Settings,
) -> Assessment:
    ratios, post_test, next_test = {}, [], []
    for i, (name, model) in enumerate(models.items()):
        settings.progress("Post-test probabilities", i / len(models))
        ratios[name] = likelihood_ratio_rows(study, model)
    for population, draws in pre_test.items():
        by_model = {name: post_test_rows(study, m, draws, plug_in) for name, m in models.items()}
        post_test += _labelled(study, by_model, headline, reliable, population)
        if threshold is not None:
            from evisyn.designs.diagnostic.next_test import next_test_rows

            labels = {"model": headline, "population": population or None}
            next_test += [
                {**row, **labels, "reliable": reliable[headline]}
                for row in next_test_rows(study, models[headline], draws, threshold)
            ]
    return Assessment(
        study,
        models,
        headline,
        pre_test,
        prevalence,
        threshold,
        post_test,
        _labelled(study, ratios, headline, reliable, ""),
        next_test,
        reliable[headline],
    )


def _labelled(
    study: PatternCounts,
    by_model: Mapping[str, Sequence[Mapping[str, Any]]],
    headline: str,
    reliable: Mapping[str, bool],
    population: str,
) -> Rows:
    patients = study.patients[[study.groups.index(population)]] if population else study.patients
    return [
        {
            "population": population or None,
            "results": study.patterns[pattern],
            "tests_done": int(study.done[pattern].sum()),
            "model": model,
            "headline": model == headline,
            "patients": int(patients[:, pattern].sum()),
            "diseased": int(patients[0, pattern]) if study.gold_standard else None,
            "reliable": reliable[model],
            **rows[i],
        }
        for i, pattern in enumerate(study.reading_order)
        for model, rows in by_model.items()
    ]
