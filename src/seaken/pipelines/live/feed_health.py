"""Each feed's line counts, and the `feed_down` and `feed_restored` findings."""

import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime

import polars as pl

from seaken.ais.counts import Counts
from seaken.audit.findings import format_duration
from seaken.pipelines.live.alerts import build_service_finding
from seaken.pipelines.live.finding_store import Finding, FindingStore

FEED_TIMEOUT_S = 240.0
"""Longer than the 3-minute reporting interval of a single moored vessel."""
UPDATE_INTERVAL_S = 60.0
HISTORY_MINUTES = 1440


class FeedHealth:
    """A feed is down when no line has arrived for `timeout_s`, regardless of the traffic.

    Attributes:
        counts: The lines since this process started.
        line_counts: Pairs of a minute since the Unix epoch and its line count, for the last day.
        last_line_s: The arrival time of the latest line in this process, or None.
    """

    def __init__(
        self,
        name: str,
        findings: FindingStore,
        timeout_s: float = FEED_TIMEOUT_S,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.name, self._timeout_s, self._clock = name, timeout_s, clock
        self.counts = Counts()
        self.last_line_s: float | None = None
        self.line_counts: deque[list[int]] = deque(maxlen=HISTORY_MINUTES)
        self._start_s = self._reported_s = clock()
        down, restored = (findings.get_latest(k, name) for k in ("feed_down", "feed_restored"))
        is_down = down and not (restored and restored["end"] >= down["end"])
        self._down_since_s = down["start"].timestamp() if down and is_down else None

    @property
    def state(self) -> str:
        """`up`, `down`, or `waiting` for the first line."""
        if self._down_since_s is not None:
            return "down"
        return "waiting" if self.last_line_s is None else "up"

    @property
    def lines_per_minute(self) -> int:
        """The count of the last complete minute, or of the first minute so far."""
        return sum(line_count for _, line_count in list(self.line_counts)[-2:][:1])

    def record_counts(self, counts: Counts) -> None:
        now_s = self._clock()
        self.counts.add(counts)
        if not self.line_counts or self.line_counts[-1][0] != now_s // 60:
            self.line_counts.append([int(now_s // 60), 0])
        self.line_counts[-1][1] += counts.read
        if counts.read:
            self.last_line_s = now_s

    def check_feed(self) -> list[Finding]:
        """Return the findings of a change of state, and a periodic update while down."""
        now_s, last_s = self._clock(), self.last_line_s
        if self._down_since_s is None:
            if now_s - (last_s or self._start_s) < self._timeout_s:
                return []
            self._down_since_s = last_s or self._start_s
        elif last_s and last_s > self._down_since_s:
            down = self._build_outage(self._down_since_s, last_s)
            duration, self._down_since_s = _format_duration(last_s - self._down_since_s), None
            reason = f"feed {self.name} is sending again, after {duration} without a line"
            times = {"start": down["end"], "end": down["end"]}
            return [down, build_service_finding("feed_restored", self.name, reason, **times)]
        elif now_s - self._reported_s < UPDATE_INTERVAL_S:
            return []
        self._reported_s = now_s
        return [self._build_outage(self._down_since_s, now_s)]

    def _build_outage(self, start_s: float, end_s: float) -> Finding:
        reason = f"feed {self.name} sent no line for {_format_duration(end_s - start_s)}"
        # The millisecond separates this outage from one that the same line ended.
        offset_s = 0.001 if start_s == self.last_line_s else 0
        start, end = (datetime.fromtimestamp(s, UTC) for s in (start_s + offset_s, end_s))
        return build_service_finding("feed_down", self.name, reason, start=start, end=end)


def _format_duration(seconds: float) -> str:
    return pl.select(format_duration(pl.lit(seconds))).item()
