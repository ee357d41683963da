"""The position checks, run at once on the few vessels that have just made an impossible step."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.audit.checks.interference import SAME_TARGET_S, split_interference
from seaken.audit.checks.jumps import MIN_JUMP_KM, find_displacements, find_jumps
from seaken.audit.clock_offsets import align_clocks
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km
from seaken.tracks.association import CLOCK_ERROR_S, MAX_SPEED_KN
from seaken.tracks.clean import clean_tracks

RECHECK_INTERVAL = timedelta(seconds=30)
"""A vessel whose displacement was just found is not checked again for this long."""
MAX_SUSPECTS = 500


def warm_up_checks() -> None:
    """Check a made-up jump, so that the first real one does not wait for compiled code to load."""
    times = [datetime.fromtimestamp(60 * minute, UTC) for minute in range(5)]
    columns = {"time": times, "mmsi": 1, "lat": [1.0, 1.0, 2.0, 1.0, 1.0], "lon": 1.0}
    find_displacements(clean_tracks(conform_to_schema(pl.DataFrame(columns), REPORTS)))


class JumpScreen:
    """Compares each report with the vessel's previous one, which costs little."""

    def __init__(self) -> None:
        self._previous = np.zeros((4, 0))
        """MMSI, seconds, latitude and longitude of each vessel's latest report."""
        self._suspects: set[int] = set()
        self._displaced: dict[int, datetime] = {}

    @property
    def has_suspects(self) -> bool:
        return bool(self._suspects)

    def screen_reports(self, reports: pl.DataFrame, now: datetime) -> None:
        columns = reports["mmsi"], reports["time"].dt.epoch("s"), reports["lat"], reports["lon"]
        rows = np.hstack([self._previous, [column.to_numpy() for column in columns]])
        mmsi, seconds, lat, lon = rows = rows[:, np.lexsort(rows[1::-1])]
        is_step = mmsi[1:] == mmsi[:-1]
        self._previous = rows[:, np.append(~is_step, True)]
        km = compute_distance_km(lat[:-1], lon[:-1], lat[1:], lon[1:])
        max_km = MAX_SPEED_KN * KM_PER_NAUTICAL_MILE * (np.diff(seconds) + CLOCK_ERROR_S) / 3600
        is_impossible = is_step & (km >= MIN_JUMP_KM) & (km > max_km)
        for suspect in np.unique(mmsi[1:][is_impossible]).astype(np.int64).tolist():
            if suspect not in self._displaced or now - self._displaced[suspect] >= RECHECK_INTERVAL:
                self._suspects.add(suspect)

    def check_suspects(self, reports: pl.DataFrame, now: datetime) -> list[pl.DataFrame]:
        """Return the `jump`, `shared_mmsi` and `interference` findings of the suspects.

        Recently displaced vessels are included, because interference involves several.
        """
        suspects, self._suspects = sorted(self._suspects)[:MAX_SUSPECTS], set()
        mmsis = [*suspects, *list(self._displaced)[-MAX_SUSPECTS:]]
        selected = align_clocks(reports.filter(pl.col("mmsi").is_in(mmsis)))
        displacements = find_displacements(clean_tracks(selected))
        is_current = pl.col("end") > now - RECHECK_INTERVAL
        for mmsi in displacements.filter(pl.col("mmsi").is_in(suspects), is_current)["mmsi"]:
            self._displaced[mmsi] = now
        events, isolated = split_interference(displacements)
        # Another vessel's older jump may belong to interference whose other vessels are not here.
        is_recent = pl.col("end") > now - timedelta(seconds=SAME_TARGET_S)
        is_suspect = pl.col("mmsi").is_in(suspects)
        return [events, *(rows.filter(is_suspect, is_recent) for rows in find_jumps(isolated))]

    def expire_state(self, since: datetime, now: datetime) -> None:
        self._previous = self._previous[:, self._previous[1] > since.timestamp()]
        linked_since = now - timedelta(seconds=SAME_TARGET_S)
        self._displaced = {m: t for m, t in self._displaced.items() if linked_since < t <= now}
