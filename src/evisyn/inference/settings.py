"""How an analysis is run: its seed, its size and its workers."""

import hashlib
import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from evisyn.errors import InputError

DEFAULT_SEED = 1
MIN_DRAWS, MAX_DRAWS = 100, 5_000_000
Progress: TypeAlias = Callable[[str, float], None]
"""Told a stage's name and the share of it that is done. It may raise to stop the analysis."""


def silent(stage: str, done: float) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`draws` is the number of kept draws of all chains together; None lets the sampler choose.

    No result depends on `workers` or `executor`.
    """

    seed: int = DEFAULT_SEED
    draws: int | None = None
    workers: int | None = None
    executor: Executor | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        if self.draws is not None and not MIN_DRAWS <= self.draws <= MAX_DRAWS:
            limits = f"between {MIN_DRAWS} and {MAX_DRAWS:,}"
            raise InputError(f"The number of draws is {self.draws}, but must be {limits}.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"The number of workers is {self.workers}, but must be 1 or more.")

    @property
    def cores(self) -> int:
        return self.workers or os.cpu_count() or 1

    def for_task(self, name: str) -> "Settings":
        """The same settings with a seed of the task's own."""
        digest = hashlib.sha256(f"{self.seed}/{name}".encode()).digest()
        return replace(self, seed=int.from_bytes(digest[:8]))

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(self.for_task(purpose).seed)
