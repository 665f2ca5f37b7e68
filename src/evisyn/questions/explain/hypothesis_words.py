"""Rows and sentences about a hypothesis, shared by networks and events in sampled models."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan

import numpy as np

from evisyn.phrases import listed
from evisyn.questions.explain.measures import Subsets, Thresholds, WhatIf
from evisyn.report.parts import Row
from evisyn.report.words import chance

ROLE_COLUMNS = ("direction", "distance", "important", "redundant")
SUBSET_COLUMNS = (
    *("findings", "target", "state", "probability", "normalised_likelihood", "bayes_factor"),
    *("sufficient", "minimal"),
)
_DIRECTIONS = {1: "supports", -1: "opposes", 0: "neutral"}
_MAX_NAMED = 4


def roles(
    thresholds: Thresholds, direction: float, distance: float, error: float = 0
) -> dict[str, object]:
    return {
        "direction": None if isnan(direction) else _DIRECTIONS[int(direction)],
        "distance": distance,
        "important": thresholds.important(distance, error),
        "redundant": thresholds.almost_equal(distance, error),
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


def label(row: Row) -> str:
    return f"{row['finding']} = {row['value']}" if "value" in row else str(row["finding"])


def role_sentences(rows: Sequence[Row], claim: str) -> list[str]:
    """Which findings support and which oppose the hypothesis, from their rows in rank order."""
    sentences = []
    for direction, opening in (("supports", "In favour of"), ("opposes", "Against")):
        named = [
            f"{label(row)} ({chance(row['probability_without'])} without it)"
            for row in rows
            if row["direction"] == direction
        ]
        if named:
            sentences.append(f"{opening} {claim}: {listed(named, _MAX_NAMED)}.")
    verdicts = [
        f"{opening}: {listed(names, _MAX_NAMED)}."
        for role, opening in (("important", "Important"), ("redundant", "Redundant, one at a time"))
        if (names := [row["finding"] for row in rows if row[role]])
    ]
    if verdicts:
        sentences.append(" ".join(verdicts))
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
            }
