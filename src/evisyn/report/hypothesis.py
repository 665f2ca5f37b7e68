"""Rows and sentences about a hypothesis, shared by networks and events in sampled models."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import exp, isnan

import numpy as np

from evisyn.questions.explain.measures import Omissions, Subsets, Thresholds, WhatIf
from evisyn.report.parts import Row
from evisyn.report.words import listed, number

ROLE_COLUMNS = ("direction", "distance", "important", "redundant")
SUBSET_COLUMNS = (
    *("findings", "target", "state", "probability", "normalised_likelihood", "bayes_factor"),
    *("sufficient", "minimal"),
)
_DIRECTIONS = {1: "supports", -1: "opposes", 0: "neutral"}
_MAX_NAMED = 4


def chance(probability: float) -> str:
    """With enough digits to tell a probability near 1 from certainty."""
    if 0.995 < probability < 1:
        digits = 2 - int(np.log10(1 - probability))
        return f"{probability:.{digits}f}" if digits < 9 else "almost 1"
    return number(probability)


def roles(omissions: Omissions, index: int, state: int) -> dict[str, object]:
    distance, limits = float(omissions.distances[index, state]), omissions.thresholds
    known = not isnan(distance)
    return {
        "direction": _DIRECTIONS[int(omissions.directions[index, state])] if known else None,
        "distance": distance,
        "important": bool(omissions.important[index, state]) if known else None,
        "redundant": distance < limits.sufficiency if known else None,
    }


def threshold_note(thresholds: Thresholds) -> str:
    return (
        "Distance is |without / with - 1|: a finding is important above "
        f"{thresholds.importance:g} and redundant below {thresholds.sufficiency:g}."
    )


def subset_rows(
    subsets: Subsets, target: str, states: Mapping[int, str], order: Sequence[int] | None = None
) -> Iterator[Row]:
    columns = [
        values.tolist()
        for values in (
            np.exp(subsets.log_probabilities),
            subsets.normalised_likelihoods,
            subsets.bayes_factors,
            subsets.sufficient,
            subsets.minimal,
        )
    ]
    for row in subsets.by_size() if order is None else order:
        members = subsets.members(row)
        for index, state in states.items():
            cells = (members, target, state, *(column[row][index] for column in columns))
            yield dict(zip(SUBSET_COLUMNS, cells, strict=True))


def minimal_sets(subsets: Subsets, state: int) -> list[int]:
    return sorted(np.flatnonzero(subsets.minimal[:, state]).tolist(), key=int.bit_count)


def telling_subsets(subsets: Subsets, state: int, most: int) -> list[int]:
    """The subsets to show: all or, of many, the whole, the extremes, singles and minimal sets."""
    rows = subsets.by_size()
    if len(rows) <= most:
        return rows
    likelihoods = np.nan_to_num(subsets.normalised_likelihoods[rows, state], nan=1)
    extremes = [rows[int(likelihoods.argmax())], rows[int(likelihoods.argmin())]]
    singles = rows[1 : len(subsets.findings) + 1]
    wanted = dict.fromkeys([rows[-1], *extremes, *singles, *minimal_sets(subsets, state)])
    return sorted(list(wanted)[:most], key=lambda row: (row.bit_count(), row))


def direction_sentences(
    omissions: Omissions, state: int, claim: str, stated: Sequence[str]
) -> list[str]:
    """Which findings support and which oppose the hypothesis. `stated` has each one in words."""
    ranked = np.argsort(-np.nan_to_num(omissions.costs, nan=-1), kind="stable").tolist()
    sentences = []
    for direction, opening in ((1, "In favour of"), (-1, "Against")):
        named = [
            f"{stated[index]} ({chance(exp(omissions.log_without[index, state]))} without it)"
            for index in ranked
            if omissions.directions[index, state] == direction
        ]
        if named:
            sentences.append(f"{opening} {claim}: {listed(named, _MAX_NAMED)}.")
    verdicts = []
    for role, holds in (("important", omissions.important), ("redundant", omissions.redundant)):
        names = [omissions.findings[index] for index in ranked if holds[index, state]]
        if len(names) == 1:
            verdicts.append(f"{names[0]} is {role}")
        elif names:
            each = " each" if role == "redundant" else ""
            verdicts.append(f"{listed(names, _MAX_NAMED)} are{each} {role}")
    if verdicts:
        sentences.append(f"For {claim}, {'; '.join(verdicts)}.")
    return sentences


def subset_sentences(subsets: Subsets, state: int, claim: str, versus: str | None) -> list[str]:
    sentences, sets = [], minimal_sets(subsets, state)
    if not subsets.findings:
        return []
    if sets == [0]:
        sentences.append(f"Without {listed(subsets.findings)}, {claim} is about as probable.")
    elif sets:
        names = subsets.members(sets[0])
        more = f" It is one of {len(sets)} minimal sufficient sets." if len(sets) > 1 else ""
        sentences.append(
            f"The smallest sufficient set is {listed(names, 12)}, which gives "
            f"{chance(exp(subsets.log_probabilities[sets[0], state]))}.{more}"
        )
    factor = float(subsets.bayes_factors[-1, state])
    if versus is not None and not isnan(factor):
        leaning = claim if factor > 1 + 1e-9 else versus if factor < 1 - 1e-9 else "neither"
        sentences.append(
            f"The Bayes factor of {claim} over {versus} is {number(factor)}, from "
            f"{listed(subsets.findings, 12)}: it favours {leaning}."
        )
    return sentences


def what_if_rows(what_if: WhatIf, target: str, states: Mapping[int, str]) -> Iterator[Row]:
    for index, value in enumerate(what_if.values):
        for column, state in states.items():
            yield {
                "finding": what_if.finding,
                "value": value,
                "target": target,
                "state": state,
                "probability": float(what_if.probabilities[index, column]),
                "observed": value == what_if.observed,
                "mcse": None if what_if.mcse is None else float(what_if.mcse[index]),
            }
