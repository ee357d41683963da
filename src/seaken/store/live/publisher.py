"""Writing a live feed to silver on background threads, so that recording does not block."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from seaken.ais.counts import Counts
from seaken.ais.schema import Batch
from seaken.errors import SeakenError
from seaken.store.bronze.segments import ReadOptions
from seaken.store.live.journal import recover_journals, seal_journal
from seaken.store.silver.decoder import create_decoder, filter_batch
from seaken.store.silver.transform import write_live_batch
from seaken.store.store import Store

log = logging.getLogger(__name__)

MIN_DELAY_S, MAX_DELAY_S = 2.0, 60.0
"""Bounds of the silver write interval, which is a quarter of the listener's running time."""
COMPACTION_INTERVAL_S = 3600.0
MAX_PENDING_CHUNKS = 300

_WRITE_LOCK = threading.Lock()
"""The feeds of one process write in turn, which bounds its memory and avoids commit conflicts."""
_WARM_UP_LINE = b"@1700000000000 !AIVDM,1,1,,A,139>Jh?0?w04Tv00TWh>4?v00000,0*78\n"
"""Decoding it loads the compiled code before the feed's first line arrives."""


class Publisher:
    """Writes rows before their journal is sealed. Sealing rewrites them, so none can be lost.

    `on_batch` runs on the decoding thread, so it must not block.
    """

    def __init__(
        self,
        store: Store,
        log_id: str,
        feed: str,
        read_options: ReadOptions,
        on_batch: Callable[[Batch], None] | None,
    ) -> None:
        self._store, self._log, self._feed = store, log_id, feed
        self._read_options, self._on_batch = read_options, on_batch
        self._decode_pool, self._writer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._decode_futures = deque([self._decode_pool.submit(self._create_decoder)])
        self._last_write: Future[None] = self._writer.submit(recover_journals, store)
        self._unwritten: list[Batch] = []
        self._unsealed: deque[Path] = deque()
        self._start_time = self._write_time = self._compact_time = time.monotonic()
        self.counts = Counts()

    def submit_lines(self, lines: bytes) -> None:
        """Queue the lines received since the last call, which may be empty."""
        self._decode_futures.append(self._decode_pool.submit(self._decode_lines, lines))
        while self._decode_futures and (
            self._decode_futures[0].done() or len(self._decode_futures) > MAX_PENDING_CHUNKS
        ):
            self._decode_futures.popleft().result()

    def enqueue_journal(self, journal: Path) -> None:
        self._unsealed.append(journal)

    def finish_writes(self, journal: Path) -> None:
        """Decode the queued lines and seal all journals."""
        self._decode_futures.append(self._decode_pool.submit(self._decode_lines, None))
        for future in self._decode_futures:
            future.result()
        self._writer.shutdown()
        self._decode_pool.shutdown()
        self._unsealed.append(journal)
        self._seal_journals()

    def _create_decoder(self) -> None:
        self._decoder = create_decoder(self._read_options)
        create_decoder(ReadOptions()).feed(_WARM_UP_LINE)

    def _decode_lines(self, lines: bytes | None) -> None:
        batch = Batch()
        try:
            if lines != b"":
                batch = self._decoder.finish() if lines is None else self._decoder.feed(lines)
        except SeakenError as error:
            log.warning(f"recorded, but not decoded: {error}")
        if lines != b"":
            batch = filter_batch(batch, self._read_options)
            self.counts.add(batch.counts)
            self._unwritten.append(batch)
        if self._on_batch:
            self._on_batch(batch)
        now = time.monotonic()
        delay_s = min(max((now - self._start_time) / 4, MIN_DELAY_S), MAX_DELAY_S)
        if lines is not None and now - self._write_time >= delay_s and self._last_write.done():
            self._last_write.result()
            self._last_write = self._writer.submit(self._write_batch, Batch.join(self._unwritten))
            self._unwritten, self._write_time = [], now
        del self._unwritten[:-MAX_PENDING_CHUNKS]

    def _write_batch(self, batch: Batch) -> None:
        try:
            self._seal_journals()
            with _WRITE_LOCK:
                write_live_batch(self._store, batch, self._feed, self._log)
            if time.monotonic() - self._compact_time > COMPACTION_INTERVAL_S:
                self._store.compact_files(immediate=False)
                self._compact_time = time.monotonic()
        except (OSError, SeakenError) as error:
            log.warning(f"silver write failed, and will be repeated from the journal: {error}")

    def _seal_journals(self) -> None:
        while self._unsealed:
            with _WRITE_LOCK:
                seal_journal(self._store, self._unsealed[0])
            self._unsealed.popleft()
