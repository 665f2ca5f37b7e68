"""How an analysis is run: its seed, its size and its workers."""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from evisyn.options.shared import DEFAULT_SEED, Progress, silent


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

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Settings:
        return cls(**{field.name: options[field.name] for field in fields(cls)})

    @property
    def cores(self) -> int:
        return self.workers or os.cpu_count() or 1

    def for_task(self, name: str) -> Settings:
        """The same settings with a seed of the task's own."""
        digest = hashlib.sha256(f"{self.seed}/{name}".encode()).digest()
        return replace(self, seed=int.from_bytes(digest[:8]))

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(self.for_task(purpose).seed)
