"""A queue of batches whose producer never waits and whose memory is bounded."""

import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from seaken.ais.schema import Batch

MAX_BUFFERED_ROWS = 300_000
MAX_BUFFERED_BATCHES = 2000


class Backlog:
    """Batches beyond the memory limits wait in an anonymous temporary file in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._changed = directory, threading.Condition()
        self._buffered: deque[tuple[str, Batch]] = deque()
        self._file: IO[bytes] | None = None
        self._buffered_rows = self._spilled_count = self._read_offset = self._write_offset = 0
        self._is_closed = False

    def __len__(self) -> int:
        return len(self._buffered) + self._spilled_count

    def put_batch(self, feed: str, batch: Batch) -> None:
        with self._changed:
            if (
                self._file
                or self._buffered_rows >= MAX_BUFFERED_ROWS
                or len(self._buffered) >= MAX_BUFFERED_BATCHES
            ):
                self._spill_batch(feed, batch)
            else:
                self._buffered.append((feed, batch))
                self._buffered_rows += len(batch.reports)
            self._changed.notify()

    def close(self) -> None:
        """Make `iter_batches` return once the queue is empty."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def iter_batches(self) -> Iterator[list[tuple[str, Batch]]]:
        """Yield the batches queued since the last iteration, in order, with their feed names."""
        while batches := self._take_batches():
            yield batches

    def _take_batches(self) -> list[tuple[str, Batch]]:
        with self._changed:
            self._changed.wait_for(lambda: len(self) or self._is_closed)
            if not self._buffered and self._file:
                self._read_spilled(self._file)
            batches = list(self._buffered)
            self._buffered.clear()
            self._buffered_rows = 0
            return batches

    def _spill_batch(self, feed: str, batch: Batch) -> None:
        self._file = self._file or tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
        self._file.seek(self._write_offset)
        pickle.dump((feed, batch), self._file)
        self._write_offset = self._file.tell()
        self._spilled_count += 1

    def _read_spilled(self, file: IO[bytes]) -> None:
        file.seek(self._read_offset)
        while self._spilled_count and self._buffered_rows < MAX_BUFFERED_ROWS:
            self._buffered.append(item := pickle.load(file))
            self._buffered_rows += len(item[1].reports)
            self._spilled_count -= 1
        self._read_offset = file.tell()
        if not self._spilled_count:
            file.close()
            self._file, self._read_offset, self._write_offset = None, 0, 0
