"""The thread that stanli lives on.

stanli sets up Stan's autodiff tape only on the thread that loads it, and on the threads that it
starts for parallel chains. A gradient taken on any other thread can kill the process. So one
thread of our own loads it and takes every gradient, whichever thread or forked process asks.
"""

import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from importlib import import_module, util
from pathlib import Path
from tempfile import mkdtemp
from threading import local
from types import ModuleType

_this_thread = local()


def _new_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "stan", lambda: setattr(_this_thread, "is_stan", True))


def on_stan_thread[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Also worth putting around a loop of gradients, which then changes thread only once."""

    @wraps(function)
    def moved(*args: P.args, **kwargs: P.kwargs) -> T:
        if getattr(_this_thread, "is_stan", False):
            return function(*args, **kwargs)
        return _thread.submit(function, *args, **kwargs).result()

    return moved


@cache
def _loaded() -> ModuleType:
    if "stanli" not in sys.modules:
        return import_module("stanli")
    from multiprocessing.util import Finalize

    # Its tape belongs to another thread, perhaps one lost in a fork, so this one needs a copy.
    # On Windows the compiler is a program in that copy, so it must last as long as the process.
    folder, owner = mkdtemp(prefix="evisyn-"), os.getpid()
    # Unlike atexit, this also runs in a forked worker. It does nothing in the worker's children.
    Finalize(None, shutil.rmtree, (folder, True), exitpriority=0)
    copy = shutil.copytree(sys.modules["stanli"].__path__[0], Path(folder, "stanli"))
    spec = util.spec_from_file_location(f"stanli_{owner}", Path(copy, "__init__.py"))
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


stanli = on_stan_thread(_loaded)


def _after_fork() -> None:
    global _thread
    _thread = _new_thread()
    _loaded.cache_clear()


_thread = _new_thread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
