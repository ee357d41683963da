"""Transmitters near the station that report false positions far out at sea."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.coastline import is_land
from seaken.geo.geodesy import (
    KM_PER_NAUTICAL_MILE,
    compute_bearing_deg,
    compute_destination,
    compute_distance_km,
)
from seaken.geo.station import Station
from seaken.propagation.coverage import Margins
from seaken.propagation.radials import Radials
from seaken.simulate.faults import Fault, sample_log_uniform
from seaken.simulate.radio import SLOT_LOSS, compute_transit_probability
from seaken.simulate.traffic import MINUTES_PER_DAY
from seaken.simulate.voyages import DAY_S

SPOOFERS_PER_DAY = 4
MIN_RANGE_RATIO, MAX_RANGE_RATIO = 1.5, 5.0
"""The claimed range, as a multiple of the true range on that bearing in that hour."""
DUCTING_RANGE_RATIO = 1.3
"""The multiple of the standard atmosphere's range from which a bearing counts as ducting."""
MAX_ATTEMPTS = 60


def compute_true_range_km(radials: Radials, margins: Margins) -> NDArray[np.float64]:
    """Return each bearing's maximum range with a transit reception probability of at least 0.5."""
    covered = compute_transit_probability(margins) >= 0.5
    return np.where(covered, radials.range_km, radials.range_km[0]).max(axis=-1)


class Spoofers:
    """Injects constant-velocity tracks on open water, beyond that hour's reception range."""

    def __init__(
        self, station: Station, radials: Radials, standard: Margins, rng: np.random.Generator
    ) -> None:
        self._station, self._radials, self._rng = station, radials, rng
        self._standard_km = compute_true_range_km(radials, standard)

    def inject_tracks(
        self, day: int, ships: pl.DataFrame, range_km: NDArray[np.float64], up: NDArray[np.bool_]
    ) -> tuple[list[pl.DataFrame], list[Fault]]:
        """Return each spoofer's received reports and fault, given `range_km` by (hour, bearing).

        Every second ship tries ducting bearings first. One with no valid track at sea is skipped.
        """
        tracks, faults = [], []
        ducting = range_km > DUCTING_RANGE_RATIO * self._standard_km
        for index, (mmsi, speed_kn) in enumerate(ships.select("mmsi", "speed_kn").iter_rows()):
            preferred = self._rng.permutation(np.flatnonzero(ducting))[: MAX_ATTEMPTS * (index % 2)]
            for candidate in [*preferred, *self._rng.integers(range_km.size, size=MAX_ATTEMPTS)]:
                hour, radial = divmod(candidate, range_km.shape[1])
                if (track := self._sample_track(hour, radial, speed_kn, range_km, up)) is None:
                    continue
                track = track.with_columns(
                    pl.col("time_s") + day * DAY_S, mmsi=pl.lit(mmsi, pl.Int64)
                )
                start_s, lat, lon = track.select("time_s", "lat", "lon").row(0)
                end_s = track["time_s"][-1]
                claimed_km = compute_distance_km(self._station.lat, self._station.lon, lat, lon)
                truth = claimed_km, range_km[hour, radial], bool(ducting[hour, radial])
                faults.append(Fault("out_of_range", mmsi, start_s, end_s, lat, lon, None, *truth))
                tracks.append(track)
                break
        return tracks, faults

    def _sample_track(
        self, hour: int, radial: int, speed_kn: float, range_km: NDArray, up: NDArray[np.bool_]
    ) -> pl.DataFrame | None:
        rng, origin, box = self._rng, (self._station.lat, self._station.lon), self._station.box
        minute = 60 * hour + rng.integers(55) + np.arange(int(sample_log_uniform(rng, 20, 150)))
        factor = sample_log_uniform(rng, MIN_RANGE_RATIO, MAX_RANGE_RATIO)
        claimed_km = range_km[hour, radial] * factor
        start = compute_destination(*origin, self._radials.bearing_deg[radial], claimed_km)
        if minute[-1] >= MINUTES_PER_DAY or not up[minute].all() or not box.contains(*start):
            return None
        count = len(minute)
        time_s = 60.0 * minute + rng.integers(4, 56) + rng.integers(-3, 4, count)
        run_km = (time_s - time_s[0]) / 3600 * speed_kn * KM_PER_NAUTICAL_MILE
        course = rng.uniform(0, 360)
        lat, lon = compute_destination(*start, course, run_km)
        true_km = range_km[minute // 60, self._radials.get_bearing_index(lat, lon)]
        ratio = compute_distance_km(*origin, lat, lon) / true_km
        valid = (ratio >= MIN_RANGE_RATIO) & (ratio <= MAX_RANGE_RATIO) & box.contains(lat, lon)
        if not valid.all() or is_land(lat, lon).any():
            return None
        course = compute_bearing_deg(lat, lon, *compute_destination(*start, course, run_km + 1))
        columns = {
            "time_s": time_s,
            "lat": lat + rng.normal(0, 2e-5, count),
            "lon": lon + rng.normal(0, 2e-5, count),
            "sog": np.round(speed_kn + rng.normal(0, 0.1, count), 1),
            "cog": np.round(10 * (course + rng.normal(0, 0.8, count))) % 3600 / 10,
            "heading": np.round(course + rng.normal(0, 1.5, count)) % 360,
            "status": np.zeros(count, np.int8),
            "has_static": minute % 6 == 0,
        }
        return pl.DataFrame(columns).filter(rng.random(count) > SLOT_LOSS)
