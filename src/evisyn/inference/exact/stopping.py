"""A way to stop a long calculation from another thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

checkpoint: ContextVar[Callable[[], None]] = ContextVar("checkpoint", default=lambda: None)


@contextmanager
def stopped_by(check: Callable[[], None]) -> Iterator[None]:
    """Within this, `check` is called before each plan and each product of tables. It may raise."""
    token = checkpoint.set(check)
    try:
        yield
    finally:
        checkpoint.reset(token)
