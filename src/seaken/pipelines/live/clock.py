"""The audit's current time, which comes from the reports and tolerates wrong timestamps."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.schema import REPORTS

QUORUM = 8
"""The number of consecutive reports that confirm a discontinuity in a feed's timestamps."""
MAX_STEP_S = 200.0
"""A smaller advance needs no confirmation. A moored vessel reports every 180 s."""
MAX_AHEAD = timedelta(minutes=15)
REWIND_S, REWIND_TIMEOUT_S = 3 * 3600.0, 60.0
"""A feed's clock is set back once all its reports have been this far behind for this long."""
ACTIVE_TIMEOUT_S = 300.0


@dataclass
class _FeedClock:
    time_s: float = -np.inf
    advanced_s: float = 0.0
    """The monotonic time of the last advance."""
    received_s: float = 0.0
    behind_since_s: float | None = None
    recent_s: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """The timestamps of the last `QUORUM` - 1 reports, in arrival order."""
    unconfirmed: pl.DataFrame = field(default_factory=REPORTS.to_frame)

    def advance_time(self, times_s: NDArray[np.float64], now_s: float) -> None:
        if len(self.recent_s) < QUORUM - 1:  # the first reports set the time only provisionally
            self.time_s = -np.inf
        arrivals_s = np.concatenate([self.recent_s, times_s])
        self.recent_s, self.received_s = arrivals_s[1 - QUORUM :], now_s
        is_behind = arrivals_s.max() < self.time_s - REWIND_S
        if not is_behind or self.behind_since_s is None:
            self.behind_since_s = now_s if is_behind else None
        elif now_s - self.behind_since_s >= REWIND_TIMEOUT_S:
            self.time_s = -np.inf
        confirmed_s = self.time_s + now_s - self.advanced_s
        if len(arrivals_s) >= QUORUM:
            windows = np.lib.stride_tricks.sliding_window_view(arrivals_s, QUORUM)
            confirmed_s = max(confirmed_s, windows.min(1).max())
        else:
            confirmed_s = arrivals_s.min()
        later_s = np.sort(np.append(arrivals_s[arrivals_s > confirmed_s], confirmed_s))
        limit_s = later_s[np.argmax(np.diff(later_s, append=np.inf) > MAX_STEP_S)]
        latest_s = arrivals_s[arrivals_s <= limit_s].max(initial=-np.inf)
        if latest_s > self.time_s:
            self.time_s, self.advanced_s = latest_s, now_s


class AuditClock:
    """Follows the feed that is furthest on, but prefers one that is not ahead of the system clock.

    Attributes:
        latest: The time of the latest accepted report, or None.
        future_counts: By feed, the reports excluded for being over `MAX_AHEAD` after `latest`.
    """

    def __init__(self, monotonic: Callable[[], float]) -> None:
        self._monotonic = monotonic
        self._feeds: defaultdict[str, _FeedClock] = defaultdict(_FeedClock)
        self._advanced_s = monotonic()
        self.latest: datetime | None = None
        self.future_counts: Counter[str] = Counter()

    @property
    def now(self) -> datetime | None:
        """`latest`, advanced by the time for which the feeds have been idle."""
        return self.latest and self.latest + timedelta(seconds=self._monotonic() - self._advanced_s)

    def admit_reports(self, feed: str, reports: pl.DataFrame) -> pl.DataFrame:
        """Advance the clock with `reports`, in arrival order, and return those not in its future.

        The last few of the others are buffered until the next reports confirm or contradict them.
        """
        if reports.is_empty():
            return reports
        clock, now_s = self._feeds[feed], self._monotonic()
        clock.advance_time(reports["time"].dt.epoch("us").to_numpy() / 1e6, now_s)
        active = [c for c in self._feeds.values() if now_s - c.received_s <= ACTIVE_TIMEOUT_S]
        limit_s = (datetime.now(UTC) + MAX_AHEAD).timestamp()
        leader = max(active, key=lambda c: (c.time_s <= limit_s, c.time_s))
        self.latest = datetime.fromtimestamp(leader.time_s, UTC)
        self._advanced_s = leader.advanced_s
        if len(clock.unconfirmed):
            reports = pl.concat([clock.unconfirmed, reports], how="diagonal_relaxed")
        is_future = reports["time"] > self.latest + MAX_AHEAD
        clock.unconfirmed = reports.clear()
        if not is_future.any():
            return reports
        is_recent = np.isin(reports["time"].dt.epoch("us").to_numpy() / 1e6, clock.recent_s)
        clock.unconfirmed = reports.filter(is_future & pl.Series(is_recent)).tail(QUORUM - 1)
        self.future_counts[feed] += int(is_future.sum()) - len(clock.unconfirmed)
        return reports.filter(~is_future)
