"""Events of the live audit, and their output as JSON lines."""

import json
import logging
import os
import sys
import threading
from collections import deque
from datetime import UTC, datetime
from typing import Any

log = logging.getLogger(__name__)

type Event = dict[str, Any]
"""Its `event` key is `behavior`, `finding` or `finding_update`."""

MAX_QUEUED_LINES = 50_000
STALL_TIMEOUT_S = 5.0


def format_timestamp(timestamp: datetime) -> str:
    return f"{timestamp.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def encode_json(value: object) -> str:
    """Serialize `value` on one line, with timestamps in ISO 8601."""
    return json.dumps(value, default=format_timestamp)


def print_event(event: Event) -> None:
    """Print one line of JSON to standard output."""
    print(encode_json(event), flush=True)


class EventPrinter:
    """Prints events from its own thread, so that a blocked or closed output stalls nothing.

    Beyond `MAX_QUEUED_LINES`, the oldest lines are dropped. Findings remain in the store.
    """

    def __init__(self) -> None:
        self._descriptor = sys.stdout.fileno()
        self._lines: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._submitted_count = self._printed_count = 0
        self._is_writing = self._is_broken = False
        threading.Thread(target=self._write_lines, name="stdout", daemon=True).start()

    def __call__(self, event: Event) -> None:
        if event["event"] == "finding_update":
            return
        with self._changed:
            self._submitted_count += 1
            if len(self._lines) >= MAX_QUEUED_LINES:
                self._lines.popleft()
            if not self._is_broken:
                self._lines.append(f"{encode_json(event)}\n".encode())
                self._changed.notify_all()

    def close(self) -> None:
        """Wait for the queued lines, unless the reader accepts none for `STALL_TIMEOUT_S`."""
        with self._changed:
            while (self._lines or self._is_writing) and self._changed.wait(STALL_TIMEOUT_S):
                pass
            if unprinted_count := self._submitted_count - self._printed_count:
                log.warning(
                    f"standard output was not read: {unprinted_count:,} events were not printed. "
                    "The findings are in the store"
                )

    def _write_lines(self) -> None:
        while not self._is_broken:
            with self._changed:
                self._changed.wait_for(lambda: self._lines)
                line, self._is_writing = self._lines.popleft(), True
            try:
                while (
                    line
                ):  # os.write holds no lock of sys.stdout, which the interpreter's exit needs
                    line = line[os.write(self._descriptor, line) :]
            except OSError as error:
                log.warning(f"standard output: {error.strerror}. Recording and auditing continue")
            with self._changed:
                self._is_writing, self._is_broken = False, bool(line)
                self._printed_count += not line
                if self._is_broken:
                    self._lines.clear()
                self._changed.notify_all()
