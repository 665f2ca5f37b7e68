"""Analyses that answer a request: stopped if the page moves on, and remembered for a while."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Hashable
from threading import Event, Lock
from typing import Annotated

from fastapi import Depends, Request

from evisyn.options.shared import Progress


class AbandonedError(Exception):
    """Nobody is waiting for this answer any more."""


async def _while_wanted(request: Request) -> AsyncIterator[Progress]:
    gone = Event()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        gone.set()

    def progress(stage: str, done: float) -> None:
        if gone.is_set():
            raise AbandonedError

    watcher = asyncio.create_task(watch())
    try:
        yield progress
    finally:
        watcher.cancel()


WhileWanted = Annotated[Progress, Depends(_while_wanted)]


class Recent[T]:
    """The last few results, by everything that they depend on, so clients can share them."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, Lock()
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        value = self._values.get(key)
        if value is None:
            value = compute()
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            while len(self._values) > self._size:
                self._values.popitem(last=False)
        return value
