"""Whether one more test could change the decision to treat."""

from itertools import batched
from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.diagnostic.post_test import Accuracy, joint_probabilities, probability_after
from evisyn.designs.diagnostic.study import PatternCounts
from evisyn.questions.voi.losses import choice_value

_NUMBERS_AT_ONCE = 1_000_000


def next_test_rows(
    study: PatternCounts, accuracy: Accuracy, prevalence: Floats, threshold: float
) -> list[dict[str, Any]]:
    """One row for each pattern and each test that it leaves undone.

    Treating gains 1 if the patient has the disease and loses t / (1 - t) if not, so a value is
    in true positives per patient (the net benefit of Vickers and Elkin 2006).
    """
    found: dict[tuple[int, int], dict[str, Any]] = {}
    batch = max(_NUMBERS_AT_ONCE // accuracy.count, 1)
    harm = threshold / (1 - threshold)
    joint = joint_probabilities(study, accuracy, prevalence)
    chance, probability = joint.sum(axis=0), probability_after(0.5, joint)
    gain, treat = np.nan_to_num(probability - (1 - probability) * harm), probability > threshold
    diseased, healthy = accuracy.cells[0] * prevalence, accuracy.cells[1] * (1 - prevalence)
    by_cell = np.vstack([diseased - harm * healthy, diseased + healthy])
    patterns = np.arange(len(study.patterns)).reshape(study.counts.shape[1:])
    for test, levels in enumerate(study.levels):
        along = np.moveaxis(patterns, test, -1).reshape(-1, len(levels) + 1)
        along = along[chance[along[:, -1]] > 0]
        now, after = along[:, -1], along[:, :-1]
        shares = chance[after] / chance[now, None]
        values = choice_value(np.stack([gain[after], np.zeros(after.shape)], axis=1), shares)
        changes = (treat[after] != treat[now, None]) & (shares > 0)
        # The value is a ratio of two means; its error is that of numerator - value x denominator.
        signs = np.where(treat[now, None], -1, 1) * changes
        errors = np.zeros(len(now))
        for at in map(list, batched(np.flatnonzero(changes.any(axis=1)), batch, strict=False)):
            gained = np.einsum("rl,rlc->rc", signs[at], study.members[after[at]])
            weights = np.hstack([gained, -values[at, None] * study.members[now[at]]])
            errors[at] = accuracy.mcse(weights @ by_cell) / chance[now[at]]
        for pattern, changed, share, value, error in zip(
            *(x.tolist() for x in (now, changes, (shares * changes).sum(axis=1), values, errors)),
            strict=True,
        ):
            found[pattern, test] = {
                "results": study.patterns[pattern],
                "probability": float(probability[pattern]),
                "decision": "treat" if treat[pattern] else "do not treat",
                "test": study.tests[test],
                "changed_by": [label for label, does in zip(levels, changed, strict=True) if does],
                "chance_of_change": share,
                "value": value,
                "se": error,
            }
    tests_done = study.done.sum(axis=1)
    return [found[key] for key in sorted(found, key=lambda key: (tests_done[key[0]], key))]
