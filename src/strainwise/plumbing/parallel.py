"""Map a function over items in this process, on local Dask workers or on a Dask scheduler."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from strainwise.errors import StrainwiseError, command_line, needs_extra, on_command_line, option, warn
from strainwise.errors import collected_warnings as collected_warnings
from strainwise.plumbing.blas import one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
# Ctrl-C reaches every process of a terminal. Only the command itself should answer it.
_NO_INTERRUPT = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
_LOCAL = {
    # Dask's own threshold hands every large array back to the system, which costs more than the arithmetic.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}
_PATIENCE = 60.0  # seconds to wait while a scheduler has no worker
# PyTorch has one seed and one thread count for a whole process, so a worker's threads take turns.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Pool:
    """Where work runs: on Dask if there is a client, else here."""

    client: Any = None

    @property
    def size(self) -> int:
        """How many items run at once: one on each worker."""
        return max(1, len(self.client.nthreads())) if self.client else 1

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        ordered: bool = True,
        threads: int = 1,
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order or else as each finishes.

        Items are drawn only when there is room for them, so they may depend on earlier results, and memory
        does not grow with their number. The work of a worker that dies is run again on another.
        `threads` applies where there is no client, and the results are then always in order.
        """
        if not self.client:
            yield from map(function, items) if threads == 1 else _on_threads(function, items, threads)
            return
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        waiting = iter(items)
        running: deque[Any] = deque()
        try:
            room = self.size * (3 if ordered else 1)
            while True:
                for item in islice(waiting, room - len(running)):
                    running.append(self.client.submit(_Call(function, item, on_command_line()), pure=False))
                if not running:
                    return
                done = self._first_done([running[0]] if ordered else [*running])
                running.remove(done)
                result, messages = done.result()
                for message in messages:
                    warn(message)
                yield result
        except KilledWorker as error:
            raise StrainwiseError(
                "One piece of work killed several workers in turn, probably for lack of memory. "
                "Use fewer workers, and run the command again."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise StrainwiseError(
                "The Dask scheduler has gone. Start it, and run the command again."
            ) from error

    def _first_done(self, futures: list[Any]) -> Any:
        """Dask itself would wait for ever once the last worker has gone."""
        from distributed import wait

        seen = time.monotonic()
        while time.monotonic() - seen < _PATIENCE:
            with suppress(TimeoutError):
                return wait(futures, _PATIENCE / 10, return_when="FIRST_COMPLETED").done.pop()
            if self.client.nthreads():
                seen = time.monotonic()
        raise StrainwiseError(
            f"The Dask scheduler has had no worker for {_PATIENCE:g} s. Start one, and run the command again."
        )


def _on_threads(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    waiting = iter(items)
    running: deque[Future[Result]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(threads) as executor:
        while True:
            running += (
                executor.submit(copy_context().run, function, item)
                for item in islice(waiting, threads + 1 - len(running))
            )
            if not running:
                return
            yield running.popleft().result()


@dataclass(frozen=True)
class _Call:
    """Brings warnings home from a worker. It also hides the item, which Dask would search for tasks."""

    function: Callable[[Any], Any]
    item: Any
    from_command: bool

    def __call__(self) -> tuple[Any, list[str]]:
        with (
            _ONE_AT_A_TIME,
            command_line() if self.from_command else nullcontext(),
            collected_warnings() as messages,
        ):
            return self.function(self.item), messages


@contextmanager
def pool(workers: int | None = None, scheduler: str | None = None) -> Iterator[Pool]:
    """Start `workers` local processes, or connect to `scheduler`; with neither, work runs in this process."""
    if workers is not None and scheduler:
        raise StrainwiseError(f"Give {option('workers')} or {option('scheduler')}, not both.")
    if workers is not None and workers < 1:
        raise StrainwiseError(f"The number of workers must be 1 or more, not {workers}.")
    if workers is None and not scheduler:
        yield Pool()
        return
    with needs_extra("dask", "Running on several processes"):
        import dask.config
        from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if scheduler:
            try:
                client = stack.enter_context(Client(scheduler, timeout=10))
                client.wait_for_workers(1, timeout=_PATIENCE)
            except (OSError, ValueError) as error:
                raise StrainwiseError(
                    f"Found no Dask scheduler with a worker at {scheduler}. Check the address, such as "
                    f"tcp://127.0.0.1:8786, and that a worker is running. ({error})"
                ) from error
        else:
            stack.enter_context(dask.config.set(_LOCAL))
            # Whoever can reach a scheduler can run code on it, so every port is on loopback.
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                worker_dashboard_address="127.0.0.1:0",
                memory_limit=None,
                silence_logs=logging.CRITICAL,
                env=_ONE_THREAD,
                preload=[_NO_INTERRUPT],
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
        yield Pool(client)


def reuse_memory() -> None:
    """Work in pieces frees arrays of a few MB and soon wants them again, and fresh pages are slow to get.

    Once glibc has seen a block of this size freed, it keeps smaller ones for reuse: see mallopt(3).
    """
    np.empty(30 * 2**20, np.uint8)
