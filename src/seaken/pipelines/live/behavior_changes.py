"""The `behavior` events of the live audit."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import polars as pl

from seaken.behavior.episodes import find_episodes
from seaken.pipelines.live.events import Event

MIN_DURATION = timedelta(minutes=3)
"""A behavior change is emitted once the new behavior has lasted this long."""


class BehaviorTracker:
    """Remembers each vessel's last emitted behavior.

    Attributes:
        emitted_until: An earlier process has emitted the changes up to this time.
    """

    def __init__(self) -> None:
        self._behaviors: dict[int, tuple[str, datetime]] = {}
        self.emitted_until: datetime | None = None

    def find_changes(self, classified: pl.DataFrame, vessels: pl.DataFrame) -> Iterator[Event]:
        episodes = (
            find_episodes(classified.filter(hull=0))
            .filter(
                pl.col("end") - pl.col("start") >= MIN_DURATION, pl.col("behavior") != "unknown"
            )
            .join(vessels.select("mmsi", "name"), on="mmsi", how="left")
            .sort("start", "mmsi")
            .select("mmsi", "name", "behavior", "start", "end", "lat", "lon", "confidence")
        )
        for episode in episodes.iter_rows(named=True):
            end = episode.pop("end")
            previous, until = self._behaviors.get(episode["mmsi"], (None, None))
            if until is None or end > until:
                self._behaviors[episode["mmsi"]] = episode["behavior"], end
                is_new = not self.emitted_until or (
                    episode["start"] + MIN_DURATION > self.emitted_until
                )
                if is_new and episode["behavior"] != previous:
                    yield {"event": "behavior", **episode, "previous": previous}

    def expire_state(self, since: datetime) -> None:
        self._behaviors = {mmsi: last for mmsi, last in self._behaviors.items() if last[1] > since}


def select_latest(classified: pl.DataFrame) -> pl.DataFrame:
    """Return the last report of each MMSI's primary track, from reports in track order."""
    return classified.filter(hull=0).unique("mmsi", keep="last")
