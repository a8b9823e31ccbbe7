"""Map a function over items in this process, on local Dask workers or on a Dask scheduler."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from strainwise.errors import StrainwiseError, needs_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
_PATIENCE = 60  # seconds to wait for a scheduler's first worker


@dataclass(frozen=True)
class Pool:
    """Where work runs: on Dask if there is a client, else here."""

    client: Any = None

    @property
    def size(self) -> int:
        """How many items run at once."""
        return max(1, sum(self.client.nthreads().values())) if self.client else 1

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], *, ordered: bool = True
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order or else as each finishes.

        Items are drawn only when there is room for them, so they may depend on earlier results, and memory
        does not grow with their number. The work of a worker that dies is run again on another.
        """
        if not self.client:
            yield from map(function, items)
            return
        from concurrent.futures import CancelledError

        from distributed import KilledWorker, wait
        from distributed.comm import CommClosedError

        waiting = iter(items)
        running: deque[Any] = deque()
        try:
            room = self.size * (3 if ordered else 1)
            while True:
                for item in islice(waiting, room - len(running)):
                    running.append(self.client.submit(_Call(function, item), pure=False))
                if not running:
                    return
                done = running[0] if ordered else wait([*running], return_when="FIRST_COMPLETED").done.pop()
                running.remove(done)
                yield done.result()
        except KilledWorker as error:
            raise StrainwiseError(
                "One piece of work killed several workers in turn, probably for lack of memory. "
                "Use fewer workers, and run the command again."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise StrainwiseError(
                "The Dask scheduler has gone. Start it, and run the command again."
            ) from error


@dataclass(frozen=True)
class _Call:
    """Hides the item from Dask, which would search lists and tuples for tasks of its own."""

    function: Callable[[Any], Any]
    item: Any

    def __call__(self) -> Any:
        return self.function(self.item)


@contextmanager
def pool(workers: int | None = None, scheduler: str | None = None) -> Iterator[Pool]:
    """Start `workers` local processes, or connect to `scheduler`; with neither, work runs in this process."""
    if workers is not None and scheduler:
        raise StrainwiseError("Give --workers or --scheduler, not both.")
    if workers is not None and workers < 1:
        raise StrainwiseError(f"The number of workers must be 1 or more, not {workers}.")
    if workers is None and not scheduler:
        yield Pool()
        return
    with needs_extra("dask", "Running on several processes"):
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
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
        yield Pool(client)
