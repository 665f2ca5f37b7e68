"""Whether one more test could change the decision to treat."""

from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.diagnostic.post_test import Accuracy, joint_probabilities, probability_after
from evisyn.designs.diagnostic.study import Study
from evisyn.questions.voi.losses import choice_value


def next_test_rows(
    study: Study, accuracy: Accuracy, prevalence: Floats, threshold: float
) -> list[dict[str, Any]]:
    """One row for each pattern and each test that it leaves undone.

    Treating gains 1 if the patient has the disease and loses t / (1 - t) if not, so a value is
    in true positives per patient (the net benefit of Vickers and Elkin 2006).
    """
    harm = threshold / (1 - threshold)
    joint = joint_probabilities(study, accuracy, prevalence)
    chance, probability = joint.sum(axis=0), probability_after(0.5, joint)
    gain, treat = probability - (1 - probability) * harm, probability > threshold
    diseased, healthy = accuracy.cells[0] * prevalence, accuracy.cells[1] * (1 - prevalence)
    rows = []
    for now in np.argsort(study.done.sum(axis=1), kind="stable").tolist():
        for test in np.flatnonzero(~study.done[now] & (chance[now] > 0)).tolist():
            labels = {
                after: label
                for level, label in enumerate(study.levels[test])
                if chance[after := study.pattern_with(now, test, level)] > 0
            }
            results = list(labels)
            options = np.stack([gain[results], np.zeros(len(results))])
            value = float(choice_value(options, chance[results] / chance[now]))
            changes = [after for after in results if treat[after] != treat[now]]
            se = 0.0
            if changes:
                cells = np.flatnonzero(study.members[changes].sum(axis=0))
                within = np.flatnonzero(study.members[now])
                gains = (diseased[cells] - harm * healthy[cells]).sum(axis=0)
                terms = (-gains if treat[now] else gains) - value * (
                    diseased[within] + healthy[within]
                ).sum(axis=0)
                se = float(accuracy.mcse(terms[None] / chance[now])[0])
            rows.append(
                {
                    "results": study.patterns[now],
                    "probability": float(probability[now]),
                    "decision": "treat" if treat[now] else "do not treat",
                    "test": study.tests[test],
                    "changed_by": [labels[after] for after in changes],
                    "chance_of_change": float(chance[changes].sum() / chance[now]),
                    "value": value,
                    "se": se,
                }
            )
    return rows
