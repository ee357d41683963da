"""Running tasks in this process, or on a Dask cluster."""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from seaken.errors import SeakenError, build_extra_error

log = logging.getLogger(__name__)


CONNECT_TIMEOUT_S = 10
MAX_BATCHES = 64
TASKS_PER_THREAD = 2
"""The maximum number of submitted tasks with unconsumed results, per worker thread."""


def map_tasks[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result]:
    """Like `map`, in order and in bounded memory, on the workers of `scheduler` if given.

    Dask reruns a task when its worker dies, so `function` must be idempotent.
    """
    return map(function, items) if scheduler is None else _map_on_dask(function, items, scheduler)


def split_into_batches[Item](items: Sequence[Item]) -> list[Sequence[Item]]:
    """Split `items` into at most `MAX_BATCHES` consecutive batches."""
    step = -(-len(items) // MAX_BATCHES) or 1
    return [items[start : start + step] for start in range(0, len(items), step)]


def _map_on_dask[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str
) -> Iterator[Result]:
    with connect_scheduler(scheduler) as client:
        futures = (client.submit(OpaqueTask(function, item), pure=False) for item in items)
        yield from iter_results(client, futures)


def iter_results(client: Any, futures: Iterable[Any]) -> Iterator[Any]:
    """Yield the results in order, drawing from the lazy `futures` only as workers become free."""
    running: deque[Any] = deque()
    for future in futures:
        running.append(future)
        if len(running) > TASKS_PER_THREAD * sum(client.nthreads().values()):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@contextmanager
def connect_scheduler(scheduler: str) -> Iterator[Any]:
    """Yield a Dask client, and report the cluster's failures as `SeakenError`."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise build_extra_error("cluster", "--scheduler") from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SeakenError(f"{scheduler}: cannot connect to a Dask scheduler ({error})") from None
    with client, warnings.catch_warnings():
        # Task inputs pass through the scheduler, which retains them for retries.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            if not client.nthreads():
                log.warning(f"{scheduler}: waiting for a worker")
            yield client
        except KilledWorker:
            raise SeakenError(
                f"{scheduler}: one task killed several workers. Give each at least 2 GB"
            ) from None
        except CancelledError, CommClosedError:
            raise SeakenError(
                f"{scheduler}: the scheduler was lost. Run the command again"
            ) from None


class OpaqueTask:
    """Opaque to Dask, which would otherwise search the arguments and print them in its logs."""

    __name__ = "seaken"

    def __init__(self, function: Callable[..., Any], item: object) -> None:
        self._function, self._item = function, item

    def __call__(self, *dependencies: object) -> object:
        return self._function(self._item, *dependencies)
