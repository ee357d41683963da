"""Recording a live feed."""

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from threading import Event
from typing import Unpack

from seaken.ais.counts import Counts
from seaken.ais.schema import Batch
from seaken.files import PathLike
from seaken.pipelines.io.ais_options import AisOptions
from seaken.pipelines.store.ingest import build_read_options
from seaken.store.bronze.feeds import check_feed
from seaken.store.live.backlog import Backlog
from seaken.store.live.journal import Journal
from seaken.store.live.publisher import Publisher
from seaken.store.live.senders import SenderTracker
from seaken.store.live.sources import IDLE_TIMEOUT_S, Source, open_source
from seaken.store.silver.receipts import Spans
from seaken.store.silver.tables import DEFAULT_FEED
from seaken.store.store import Store

log = logging.getLogger(__name__)

SEGMENT_BYTES = 8 << 20
"""Sealing a journal takes many times its size in memory, so it is smaller than a file's segment."""
TICK_S = 1.0
TICK_BYTES = 1 << 20
"""A buffer of this size is published before `TICK_S` has elapsed."""


def listen(
    address: str,
    store: PathLike,
    feed: str = DEFAULT_FEED,
    *,
    thin: int | None = None,
    silver: str | None = None,
    on_batch: Callable[[Batch], None] | None = None,
    stop: Event | None = None,
    **options: Unpack[AisOptions],
) -> Counts:
    """Record a live feed until it ends, `stop` is set, or Ctrl-C is pressed.

    Args:
        address: `tcp://HOST:PORT`, `udp://HOST:PORT`, or `-` for standard input.
        store: The store's directory or S3 URL. It is created if it does not exist.
        feed: The name of the station or network.
        thin: Silver keeps the first report per vessel and station in this many seconds.
        silver: A PostgreSQL URL to store silver at, instead of Delta Lake.
        on_batch: Called on a background thread with each second's rows, even if there are none.
            Recording does not wait for it: its backlog is queued in a temporary file.
        stop: Set it to end the recording.
        **options: As for `ingest`.

    Returns:
        The counts of the received lines: read, kept and rejected.
    """
    listener = Listener(address, store, feed, thin=thin, silver=silver, **options)
    if on_batch is None:
        return listener.record_feed(stop or Event())
    backlog = Backlog(listener.store.live_directory)
    with ThreadPoolExecutor(1) as pool:
        consumer = pool.submit(_run_callback, backlog, on_batch)
        try:
            counts = listener.record_feed(stop or Event(), partial(backlog.put_batch, feed))
        finally:
            backlog.close()
        consumer.result()
    return counts


def _run_callback(backlog: Backlog, on_batch: Callable[[Batch], None]) -> None:
    batches = chain.from_iterable(backlog.iter_batches())
    try:
        for _, batch in batches:
            on_batch(batch)
    except Exception as error:
        log.error(f"recording continues, but the on_batch callback failed: {error}")
        deque(batches, maxlen=0)  # discards the later batches, which would fill the disk
        raise


class Listener:
    """A feed whose settings are validated and whose source is open. Arguments: as for `listen`."""

    def __init__(
        self,
        address: str,
        store: PathLike,
        feed: str = DEFAULT_FEED,
        *,
        thin: int | None = None,
        silver: str | None = None,
        **options: Unpack[AisOptions],
    ) -> None:
        check_feed(feed, thin)
        self.feed, self._read_options = feed, build_read_options(options, store, feed)
        self.source = open_source(address, senders := SenderTracker())
        self.store = Store.open_or_create(store, silver)
        feeds = self.store.bronze.feeds
        feeds.register_feed(feed, thin, self._read_options.timezone)
        senders.has_several_hosts = feeds.read_settings(feed).has_several_hosts
        senders.on_several_hosts = partial(feeds.update_settings, feed, has_several_hosts=True)

    def record_feed(self, stop: Event, on_batch: Callable[[Batch], None] | None = None) -> Counts:
        """Record until the feed ends or `stop` is set. `on_batch` must not block."""
        with self.store.register_writer() as writer:
            journal = Journal(self.store, writer, self.feed, self.source.name, self._read_options)
            publisher = Publisher(self.store, writer, self.feed, self._read_options, on_batch)
            recorder = _Recorder(self.source, journal, publisher)
            try:
                with suppress(KeyboardInterrupt):
                    recorder.record_feed(stop)
            finally:
                last_lines = self.source.close()
            recorder.finish_recording(last_lines)
        log.info(publisher.counts)
        return publisher.counts


class _Recorder:
    def __init__(self, source: Source, journal: Journal, publisher: Publisher) -> None:
        self._source, self._journal, self._publisher = source, journal, publisher
        self._uptime, self._buffer = UptimeTracker(time.time()), bytearray()

    def record_feed(self, stop: Event) -> None:
        deadline = time.monotonic()
        while not (stop.is_set() or self._source.has_ended):
            self._record_lines(self._source.receive_lines())
            if time.monotonic() >= deadline or len(self._buffer) >= TICK_BYTES:
                deadline = time.monotonic() + TICK_S
                self._flush_buffer()
                is_new_day = datetime.now(UTC).date() != self._journal.started_at.date()
                if is_new_day or self._journal.size >= SEGMENT_BYTES:
                    self._publisher.enqueue_journal(self._journal.close(is_last=False))
                    self._uptime.reset_spans()
        deadline = time.monotonic() + TICK_S  # to drain data that has already arrived
        while self._source.is_connected and (lines := self._source.receive_lines()):
            self._record_lines(lines)
            if time.monotonic() > deadline:
                break

    def finish_recording(self, last_lines: list[bytes]) -> None:
        if last_lines:
            self._record_lines(last_lines)
        self._flush_buffer()
        self._publisher.finish_writes(self._journal.close(is_last=True))

    def _record_lines(self, lines: list[bytes]) -> None:
        now = time.time()
        self._uptime.record_poll(now, self._source.is_connected, bool(lines))
        if lines:
            prefix = b"@%013d%b" % (now * 1000, self._source.separator)
            data = prefix + (b"\n" + prefix).join(lines) + b"\n"
            self._journal.append_lines(data)
            self._buffer += data

    def _flush_buffer(self) -> None:
        self._publisher.submit_lines(bytes(self._buffer))
        self._buffer.clear()
        self._journal.sync_files(self._uptime.get_spans())


class UptimeTracker:
    """Tracks the intervals in which a feed was connected and within `IDLE_TIMEOUT_S` of data."""

    def __init__(self, now: float) -> None:
        self._start_time = self._now = self._last_data_time = now
        self._closed_spans: Spans = []
        self._up_since: float | None = None

    def record_poll(self, now: float, is_connected: bool, has_data: bool) -> None:
        if now - self._last_data_time > IDLE_TIMEOUT_S:  # also after a system suspend
            self._close_span(self._last_data_time)
        if not is_connected:
            self._close_span(self._now)
        self._now, self._last_data_time = now, now if has_data else self._last_data_time
        if self._up_since is None and is_connected and now - self._last_data_time <= IDLE_TIMEOUT_S:
            self._up_since = (
                now if self._closed_spans or now - self._start_time > TICK_S else self._start_time
            )

    def get_spans(self) -> Spans:
        """Return the intervals. Zero-length ones mark the start and end of the observation."""
        current = [self._now if self._up_since is None else self._up_since, self._now]
        return [[self._start_time, self._start_time], *self._closed_spans, current]

    def reset_spans(self) -> None:
        """Drop the intervals so far, which a closed journal has recorded."""
        self._start_time, self._closed_spans = self._now, []
        self._up_since = None if self._up_since is None else self._now

    def _close_span(self, end: float) -> None:
        if self._up_since is not None:
            self._closed_spans.append([self._up_since, max(self._up_since, end)])
        self._up_since = None
