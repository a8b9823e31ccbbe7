"""Keep BLAS to one thread while ours work: its idle threads spin on the cores that they need."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_lock, _limit = threading.Lock(), ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """The search takes milliseconds, and only an import can bring a new library."""
    return ThreadpoolController()
