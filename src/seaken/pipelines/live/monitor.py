"""The live audit of a store's feeds, on threads of its own, with recovery and alerts."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from threading import Event as Flag
from typing import Any

from seaken.ais.schema import Batch
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.pipelines.audit.live import RETENTION, AuditEngine, AuditSnapshot
from seaken.pipelines.audit.setup import AuditSetup
from seaken.pipelines.live.alerts import AlertSender, Webhook
from seaken.pipelines.live.database import Database, get_service_directory
from seaken.pipelines.live.events import Event, EventPrinter
from seaken.pipelines.live.feed_health import FEED_TIMEOUT_S, FeedHealth
from seaken.pipelines.live.finding_store import Finding, FindingStore
from seaken.pipelines.live.history import get_time_span, limit_query, read_batches
from seaken.pipelines.live.jump_screen import warm_up_checks
from seaken.pipelines.live.runtime import configure_interpreter, release_free_memory
from seaken.pipelines.store.listen import Listener
from seaken.store.live.backlog import Backlog
from seaken.store.silver.tables import DEFAULT_FEED, Query
from seaken.store.store import Store

log = logging.getLogger(__name__)

HEALTH_INTERVAL_S = 1.0


class Monitor:
    """Audits the batches given to `submit_batch`, which never blocks.

    Args:
        store: Holds the findings, the alert queue, and the reports from which a restart recovers.
        feeds: The names of the live feeds.
        setup: The audit's inputs.
        webhooks: The destinations of alerts.
        on_event: Called with each event, from several threads. It must not block.
        on_snapshot: Called with the result of each full audit.
        feed_timeout_s: The time without a line after which a feed is down.

    Attributes:
        last_error: The failure of the latest full audit or of a later step, or None.
        unaudited_weeks: The weeks that `audit_history` has yet to check.
    """

    def __init__(
        self,
        store: Store,
        feeds: Sequence[str],
        setup: AuditSetup,
        webhooks: Sequence[Webhook] = (),
        on_event: Callable[[Event], object] = lambda _: None,
        on_snapshot: Callable[[AuditSnapshot], object] = lambda _: None,
        feed_timeout_s: float = FEED_TIMEOUT_S,
    ) -> None:
        self.store, self.on_event, self._on_snapshot = store, on_event, on_snapshot
        self.findings = FindingStore(Database.from_store(store))
        self.senders = [AlertSender(self.findings, webhook) for webhook in webhooks]
        self.findings.on_change = self._enqueue_alerts
        self.feeds = {name: FeedHealth(name, self.findings, feed_timeout_s) for name in feeds}
        self.backlog = Backlog(get_service_directory(store))
        self.last_error: str | None = None
        self.error_count = self.unaudited_weeks = 0
        self._audit_pool = ThreadPoolExecutor(1, "audit")
        self.engine = AuditEngine(
            setup,
            self.findings,
            on_event,
            on_snapshot=self._record_snapshot,
            submit=lambda audit: self._audit_pool.submit(self._run_logged, audit),
            store=store,
        )
        self._checkpoint_key = f"audited {' '.join(sorted(feeds))}"
        self._query = Query(allowed_values={"feed": list(feeds)})
        self._stopping, self._abandoned = Flag(), Flag()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        for sender in self.senders:
            sender.start()
        if not self.feeds:
            return
        checkpoint = self._load_checkpoint()
        for target in (partial(self._audit_feeds, checkpoint), self._watch_feeds):
            self._threads.append(threading.Thread(target=target, name="monitor", daemon=True))
            self._threads[-1].start()

    def stop(self, timeout_s: float | None = None) -> None:
        """Audit the backlog for at most `timeout_s`. The next start recovers the remainder."""
        self._stopping.set()
        self.backlog.close()
        for thread in self._threads:
            thread.join(timeout_s)
        self._abandoned.set()
        for thread in self._threads:
            thread.join()
        self._audit_pool.shutdown()
        for sender in self.senders:
            sender.stop()

    def submit_batch(self, feed: str, batch: Batch) -> None:
        self.feeds[feed].record_counts(batch.counts)
        self.backlog.put_batch(feed, batch)

    def _load_checkpoint(self) -> datetime:
        """Return the time up to which the feeds are audited: at the first start, their end."""
        database = self.findings.database
        if (seconds := database.read_checkpoint(self._checkpoint_key)) is None:
            span, now = get_time_span(self.store, self._query), datetime.now(UTC)
            is_stale = span and span[1] < now - RETENTION
            end = span and (span[1] + RETENTION if is_stale else min(span[1], now))
            seconds = (end.timestamp() if end else 0) + 0.001
            database.write_checkpoint(self._checkpoint_key, seconds)
        return datetime.fromtimestamp(seconds, UTC)

    def _audit_feeds(self, checkpoint: datetime) -> None:
        self._run_logged(warm_up_checks)
        self._run_logged(partial(self._restore_state, checkpoint))
        for batches in self.backlog.iter_batches():
            for feed, batch in batches:
                if self._abandoned.is_set():
                    return
                self._run_logged(partial(self.engine.add_batch, name_station(batch, feed), feed))
            self._run_logged(self.engine.run_due_checks)
        self._run_logged(self.engine.finish)

    def _restore_state(self, checkpoint: datetime) -> None:
        """Refill the window from the store, and audit the reports recorded after `checkpoint`."""
        requested = Query(checkpoint - RETENTION, allowed_values=self._query.allowed_values)
        query = limit_query(self.store, requested)
        if query.start and query.start > checkpoint:
            log.warning(f"resuming the audit at {query.start:%F %R}. Run seaken audit for earlier")
        with self.engine.resume_from(checkpoint) as add_stored_batch:
            for batch in read_batches(self.store, query):
                if not self._abandoned.is_set():
                    add_stored_batch(batch)

    def _watch_feeds(self) -> None:
        while not self._stopping.wait(HEALTH_INTERVAL_S):
            self._run_logged(self._check_feeds)

    def _check_feeds(self) -> None:
        if findings := [f for feed in self.feeds.values() for f in feed.check_feed()]:
            for event in self.findings.merge_findings(findings):
                if event["event"] == "finding":
                    log.warning(event["reason"])
                self.on_event(event)

    def _enqueue_alerts(self, finding: Finding) -> None:
        for sender in self.senders:
            sender.enqueue_finding(finding)

    def _record_snapshot(self, snapshot: AuditSnapshot) -> None:
        self.findings.database.write_checkpoint(self._checkpoint_key, snapshot.latest.timestamp())
        self.last_error = None
        self._on_snapshot(snapshot)
        release_free_memory()

    def _run_logged(self, step: Callable[[], object]) -> None:
        """Run `step`. A failure is logged once, and does not end the audit."""
        try:
            step()
        except Exception as error:
            message = f"{type(error).__name__}: {error}"
            if message != self.last_error:
                is_expected = isinstance(error, SeakenError | OSError)
                log.error(
                    f"an audit step failed, and will be repeated: {error}", exc_info=not is_expected
                )
            self.last_error = message
            self.error_count += 1


def name_station(batch: Batch, feed: str) -> Batch:
    """Return `batch` with the feed's name as the station of the reports that name none."""
    if feed == DEFAULT_FEED or not batch.reports["station"].has_nulls():
        return batch
    reports = batch.reports.with_columns(batch.reports["station"].fill_null(feed))
    return Batch(reports, batch.vessels, batch.others)


def listen_and_audit(
    address: str,
    store: PathLike,
    feed: str,
    setup: AuditSetup,
    webhooks: Sequence[Webhook],
    stop: Flag,
    **options: Any,
) -> None:
    """Record a feed as `listen` does, audit it, and print the events as JSON lines."""
    listener, printer = Listener(address, store, feed, **options), EventPrinter()
    monitor = Monitor(listener.store, [feed], setup, webhooks, printer)
    monitor.start()
    try:
        with configure_interpreter():
            listener.record_feed(stop, partial(monitor.submit_batch, feed))
    finally:
        monitor.stop()
        printer.close()
    if monitor.last_error:
        raise SeakenError(f"the feed is recorded, but its audit failed: {monitor.last_error}")
