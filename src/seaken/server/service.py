"""Starting and stopping the service's threads."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from seaken.errors import SeakenError, prefix_errors
from seaken.files import PathLike
from seaken.pipelines.audit.setup import AuditSetup
from seaken.pipelines.live.backfill import audit_history
from seaken.pipelines.live.runtime import configure_interpreter
from seaken.pipelines.store.listen import Listener
from seaken.server.app import build_app
from seaken.server.config import ServiceConfig
from seaken.server.connections import HttpServer, bind_socket
from seaken.server.state import ServiceState
from seaken.store.store import Store

log = logging.getLogger(__name__)

DRAIN_TIMEOUT_S = 10.0


class RunningService(NamedTuple):
    url: str
    state: ServiceState


def run_service(store: PathLike, config: ServiceConfig, stop: threading.Event) -> None:
    """Serve until `stop` is set, or until recording fails."""
    with open_service(store, config, stop):
        wait_for_stop(stop)


def wait_for_stop(stop: threading.Event) -> None:
    """Wait with timeouts: a signal that another thread receives does not interrupt a plain wait."""
    while not stop.wait(0.5):
        pass


@contextmanager
def open_service(
    store: PathLike, config: ServiceConfig, stop: threading.Event, is_simulated: bool = False
) -> Iterator[RunningService]:
    """Validate all settings, then record, audit and serve in the background.

    Args:
        store: The store's directory or S3 URL. With a feed, it is created if it does not exist.
        config: From `load_config`.
        stop: Set when a feed cannot be recorded. The error is raised on leaving the context.
        is_simulated: Whether the application marks its data as simulated.
    """
    errors: list[Exception] = []

    def start_thread(name: str, target: Callable[[], object]) -> threading.Thread:
        def run_target() -> None:
            try:
                target()
            except Exception as error:
                errors.append(error)
                stop.set()

        thread = threading.Thread(target=run_target, name=name, daemon=True)
        thread.start()
        return thread

    with ExitStack() as stack:
        server_socket, policy = bind_socket(config)
        stack.enter_context(server_socket)
        setup = AuditSetup.open(config.station, None, config.weather, config.zones, config.terrain)
        if config.weather and not config.weather.exists():
            raise SeakenError(f"{config.weather}: no such file or directory. Correct --weather")
        silver = None if config.silver is None else config.silver.get_secret_value()
        listeners = list(_open_listeners(store, silver, config, stack))
        opened = listeners[0].store if listeners else Store(store, silver)
        opened.check_not_rebuilding()
        state = ServiceState(opened, listeners, setup, config, is_simulated)
        server = HttpServer(build_app(state, policy))

        stack.enter_context(configure_interpreter())
        state.monitor.start()
        stack.callback(state.monitor.stop, DRAIN_TIMEOUT_S)
        for listener in listeners:
            record = partial(listener.record_feed, stop, partial(state.add_batch, listener.feed))
            stack.callback(start_thread(f"feed {listener.feed}", record).join)
        if not listeners:
            start_thread("history", partial(audit_history, state.monitor, setup, stop))
        stack.callback(start_thread("http", partial(server.run, [server_socket])).join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(stop.set)

        host = f"[{config.host}]" if ":" in config.host else config.host
        url = f"http://{host}:{server_socket.getsockname()[1]}"
        log.info(f"serving {url}")
        yield RunningService(url, state)
    if errors:
        raise errors[0]


def _open_listeners(
    store: PathLike, silver: str | None, config: ServiceConfig, stack: ExitStack
) -> Iterator[Listener]:
    for name, feed in config.listen.items():
        options: dict[str, Any] = {"timezone": feed.timezone, "bbox": feed.bbox}
        with prefix_errors(f"feed {name}"):
            listener = Listener(feed.url, store, name, thin=feed.thin, silver=silver, **options)
        stack.callback(listener.source.close)
        yield listener
