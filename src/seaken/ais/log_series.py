"""Grouping of logs into series of consecutive days, within which one date order holds."""

import datetime as dt
import re
from contextlib import suppress
from dataclasses import dataclass, field

from seaken.ais.tables.timestamps import MAX_GAP_BETWEEN_RELATED_FILES

_YEAR_LAST_DATE = re.compile(rb"(?<![\d./-])(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\D{1,4}\d\d?:")
_PEEK_BYTES = 200


@dataclass
class LogSeries:
    """Numbers the series in a sequence of logs whose dates may have the day or the month first."""

    _series_count: int = 0
    _previous_dates: dict[bool, dt.date] = field(default_factory=dict)
    """The previous log's first date, for each `day_first` in which it is valid."""

    def assign_series(self, head: bytes) -> int:
        """Return the series of the log that starts with `head`; 0 for other date formats."""
        if not (match := _YEAR_LAST_DATE.search(head, 0, _PEEK_BYTES)):
            return 0
        first, second, year = map(int, match.groups())
        dates = {}
        for day_first, month, day in ((True, second, first), (False, first, second)):
            with suppress(ValueError):
                dates[day_first] = dt.date(2000 + year % 100, month, day)
        gaps = (
            abs(dates[order] - date)
            for order, date in self._previous_dates.items()
            if order in dates
        )
        self._series_count += all(gap > MAX_GAP_BETWEEN_RELATED_FILES for gap in gaps)
        self._previous_dates = dates
        return self._series_count
