"""The live audit, which reruns the batch checks over a sliding window of the feeds.

Impossible steps and distress beacons are checked as they arrive. The other checks need at least
ten minutes of evidence, and run on the whole window at intervals.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import polars as pl

from seaken.ais.schema import Batch
from seaken.audit.checks.distress_beacon import find_distress_beacons
from seaken.audit.clock_offsets import align_clocks
from seaken.audit.findings import rank_findings
from seaken.events.zones import ZoneSource
from seaken.files import PathLike
from seaken.pipelines.audit.setup import AuditSetup, ReceptionModels, Stations
from seaken.pipelines.live.behavior_changes import BehaviorTracker, select_latest
from seaken.pipelines.live.clock import MAX_AHEAD, AuditClock
from seaken.pipelines.live.coverage import CoverageTracker
from seaken.pipelines.live.database import Database
from seaken.pipelines.live.events import Event, print_event
from seaken.pipelines.live.finding_store import Finding, FindingStore
from seaken.pipelines.live.jump_screen import JumpScreen
from seaken.pipelines.live.window import ReportWindow, iter_partitions
from seaken.store.silver.tables import DEFAULT_FEED
from seaken.store.store import Store
from seaken.tracks.clean import Tracks, clean_tracks

log = logging.getLogger(__name__)

RETENTION = timedelta(hours=7)
REPLAY_STEP = timedelta(hours=1)
"""A feed replayed faster than real time is audited every one or two steps of report time."""
MIN_INTERVAL_S, MAX_INTERVAL_S = 3.0, 60.0
MAX_DUTY_CYCLE = 0.015
"""The fraction of the time that full audits take, within the bounds on their interval."""
MAX_UNAUDITED = timedelta(minutes=10)
"""Once the reports have advanced this far, an audit is due after `MIN_INTERVAL_S`."""
LOG_ODDS_THRESHOLD = 2.0
"""Later reports often explain a marginal gap or range, and an alert cannot be retracted."""

_NEVER = datetime.fromtimestamp(0, UTC)
_STORED = ""
"""The feed name under which the clock follows the reports that a restart reads from the store."""


@dataclass(frozen=True)
class AuditSnapshot:
    """The result of one full audit."""

    latest: datetime
    """The time of its latest report."""
    now: datetime
    report_count: int
    vessels: pl.DataFrame
    classified: pl.DataFrame
    """The latest classified report of each vessel."""
    duration_s: float


class AuditEngine:
    """One thread calls `add_batch` and `run_due_checks`, then `finish`.

    Args:
        setup: The audit's inputs.
        findings: Receives the findings, and gives them their IDs.
        on_event: Called with each event.
        clock: Returns monotonic seconds. It advances the audit while the feeds are idle.
        on_snapshot: Called after each full audit.
        submit: Runs a full audit on another thread. By default, it runs in the caller's.
        store: The log from which the stations' first calibration is fitted.
    """

    def __init__(
        self,
        setup: AuditSetup,
        findings: FindingStore,
        on_event: Callable[[Event], object],
        clock: Callable[[], float] = time.monotonic,
        on_snapshot: Callable[[AuditSnapshot], object] = lambda _: None,
        submit: Callable[[Callable[[], None]], Future[None]] | None = None,
        store: Store | None = None,
    ) -> None:
        self._setup, self._findings, self._submit = setup, findings, submit
        self._on_event, self._on_snapshot, self._monotonic = on_event, on_snapshot, clock
        self.window, self.clock = ReportWindow(), AuditClock(clock)
        self.coverage = CoverageTracker(setup, RETENTION, store)
        self._screen, self._behaviors = JumpScreen(), BehaviorTracker()
        self._appended = self._audited = _NEVER
        self._audit_start_s, self._costs_s = clock() - MIN_INTERVAL_S, deque([0.0], maxlen=3)
        self._running: Future[None] | None = None
        self._has_new_beacons, self._emit_lock = False, threading.Lock()
        if setup.skipped_message:
            log.info(setup.skipped_message)

    def add_batch(self, batch: Batch, feed: str = DEFAULT_FEED) -> None:
        beacons = self.window.beacons
        self.window.add_batch(Batch(vessels=batch.vessels, others=batch.others))
        self._has_new_beacons |= self.window.beacons is not beacons
        reports = self.clock.admit_reports(feed, batch.reports)
        if reports.is_empty() or not (latest := self.clock.latest):
            return
        if feed != _STORED:
            self._screen.screen_reports(reports, latest)
        self._audited = min(self._audited, latest)  # the clock may have been set back
        if latest - self._audited <= 2 * REPLAY_STEP:
            self.window.add_batch(Batch(reports))
        else:
            self._replay_reports(reports.sort("time", maintain_order=True), latest)
        self._appended = latest

    def run_due_checks(self) -> None:
        self._run_immediate_checks()
        if not (now := self.clock.now) or (self._running and not self._running.done()):
            return
        interval_s = min(max(min(self._costs_s) / MAX_DUTY_CYCLE, MIN_INTERVAL_S), MAX_INTERVAL_S)
        if self._appended - self._audited >= MAX_UNAUDITED:
            interval_s = MIN_INTERVAL_S
        if self._monotonic() - self._audit_start_s >= interval_s:
            self._start_audit(now)

    def finish(self) -> None:
        self._run_immediate_checks()
        self._start_audit(self._appended)
        self._wait_for_audit()

    @contextmanager
    def resume_from(self, checkpoint: datetime) -> Iterator[Callable[[Batch], None]]:
        """Yield a function that adds stored batches, which are audited up to `checkpoint`."""

        def add_stored_batch(batch: Batch) -> None:
            self._behaviors.emitted_until = checkpoint
            self._audited = max(self._audited, checkpoint)
            self.add_batch(batch, _STORED)

        yield add_stored_batch
        self._run_immediate_checks()
        self._start_audit(self._appended)

    def _replay_reports(self, reports: pl.DataFrame, latest: datetime) -> None:
        hour = pl.col("time").dt.truncate(REPLAY_STEP)
        for _, step in reports.group_by(hour, maintain_order=True):
            step_end = min(step["time"][-1], latest)
            if step_end - self._audited > 2 * REPLAY_STEP:
                self._start_audit(self._appended)
            self.window.add_batch(Batch(step))
            self._appended = max(self._appended, step_end)

    def _run_immediate_checks(self) -> None:
        findings = []
        if self._screen.has_suspects:
            findings += self._screen.check_suspects(self.window.reports, self._appended)
        if self._has_new_beacons:
            self._has_new_beacons = False
            findings.append(find_distress_beacons(self.window.beacons))
        if findings:
            self._emit_findings(rank_findings(findings, self.window.vessels).to_dicts())

    def _start_audit(self, now: datetime) -> None:
        """Start a full audit of the window as of `now`, once the previous one has ended."""
        if self._appended == _NEVER:
            return
        self._wait_for_audit()
        latest = self._audited = self._appended
        self._audit_start_s = self._monotonic()
        self.window.compact_tables(latest - RETENTION)
        self._screen.expire_state(latest - RETENTION, latest)
        audit = partial(self._run_audit, self.window.reports, self.window.vessels, latest, now)
        if self._submit:
            self._running = self._submit(audit)
        else:
            audit()

    def _wait_for_audit(self) -> None:
        if self._running:
            self._running.result()

    def _run_audit(
        self, reports: pl.DataFrame, vessels: pl.DataFrame, latest: datetime, now: datetime
    ) -> None:
        start_s, start_cpu_s = time.monotonic(), time.process_time()
        if (reports["time"] > latest + MAX_AHEAD).any():
            reports = reports.filter(pl.col("time") <= latest + MAX_AHEAD)
        reports = self.coverage.assign_stations(reports)
        events: list[Event] = []
        classified: list[pl.DataFrame] = []

        def iter_tracks() -> Iterator[Tracks]:
            for partition in iter_partitions(reports):
                if len((tracks := clean_tracks(align_clocks(partition))).reports):
                    tracks = self._setup.classify_tracks(tracks, vessels)
                    events.extend(self._behaviors.find_changes(tracks.reports, vessels))
                    classified.append(select_latest(tracks.reports))
                    yield tracks

        audit = self._setup.build_audit(iter_tracks(), vessels)
        self._behaviors.expire_state(latest - RETENTION)
        findings = self.coverage.refresh_coverage(reports, latest, now)
        coverages = self.coverage.coverages
        findings += audit.compute_findings(coverages, now, LOG_ODDS_THRESHOLD).to_dicts()
        # A finding that appears only once its earlier reports have expired is an artifact.
        self._emit_findings(findings, events, now, latest - RETENTION + REPLAY_STEP)
        duration_s = time.monotonic() - start_s
        self._costs_s.append(min(duration_s, time.process_time() - start_cpu_s))
        if classified:
            rows = pl.concat(classified)
            self._on_snapshot(AuditSnapshot(latest, now, len(reports), vessels, rows, duration_s))

    def _emit_findings(
        self,
        findings: list[Finding],
        behavior_events: list[Event] | None = None,
        now: datetime | None = None,
        new_after: datetime | None = None,
    ) -> None:
        with self._emit_lock:
            for event in behavior_events or ():
                self._on_event(event)
            for event in self._findings.merge_findings(findings, now, new_after):
                self._on_event(event)


class LiveAudit:
    """A callable that takes each batch of a feed, including empty ones. Call `finish` at the end.

    Args:
        station, reception, weather, zones: As in `audit_ais`.
        on_event: Called once with each new finding and each behavior change.
        clock: Returns monotonic seconds. It advances the audit while the feed is idle.
    """

    def __init__(
        self,
        station: Stations | None = None,
        reception: ReceptionModels | None = None,
        weather: PathLike | None = None,
        zones: ZoneSource | None = None,
        on_event: Callable[[Event], object] = print_event,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._engine = AuditEngine(
            AuditSetup.open(station, reception, weather, zones),
            FindingStore(Database()),
            lambda event: event["event"] == "finding_update" or on_event(event),
            clock,
        )

    @property
    def reports(self) -> pl.DataFrame:
        """The buffered reports."""
        return self._engine.window.reports

    def __call__(self, batch: Batch) -> None:
        self._engine.add_batch(batch)
        self._engine.run_due_checks()

    def finish(self) -> None:
        self._engine.finish()
