"""What every verb shares. It imports no engine, so that verbs without one start quickly."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from evisyn.errors import UnreliableWarning
from evisyn.report.result import Result

Names: TypeAlias = str | Sequence[str]
R = TypeVar("R", bound=Result)


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def announced(result: R) -> R:
    """The result without repeated warnings. An unreliable one also warns through Python."""
    if not result.reliable:
        warnings.warn(" ".join(result.warnings[:2]), UnreliableWarning, stacklevel=3)
    return replace(result, warnings=list(dict.fromkeys(result.warnings)))
