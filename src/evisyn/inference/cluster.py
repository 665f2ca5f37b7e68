"""Sending tasks to a Dask cluster."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib import import_module

from evisyn.errors import InputError


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """An executor on the scheduler at `address`, whose workers must have evisyn installed."""
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise InputError(
            "A scheduler needs Dask. Install evisyn with its `cluster` extra."
        ) from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield client.get_executor(pure=False)
