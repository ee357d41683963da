"""Graceful shutdown of the commands that run until they are interrupted."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    """Yield an event that the first SIGINT or SIGTERM sets. A second gets the previous handler."""
    stop = Event()
    previous_handlers = {
        signal_number: signal.getsignal(signal_number)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }

    def request_stop(*_: object) -> None:
        stop.set()
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)

    for signal_number in previous_handlers:
        signal.signal(signal_number, request_stop)
    try:
        yield stop
    finally:
        request_stop()
