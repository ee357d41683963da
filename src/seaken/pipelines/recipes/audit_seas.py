"""A second, minimal simulator for the audit, independent of the models in `seaken.simulate`.

Each seed draws an antenna height, traffic density, reporting interval, duration, coverage boundary
and ducts. Positions are complex numbers in km from the station: north + east * 1j.
"""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.ais.schema import TIME
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_destination, wrap_degrees
from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_radio_horizon_km

START_S = datetime(2024, 3, 1, tzinfo=UTC).timestamp()
FIRST_MMSI = 200_000_000
SPOOFERS_PER_DAY = 3
DUCT_ALIGNED_PROBABILITY, OUTBOUND_PROBABILITY, SWITCH_OFF_PROBABILITY = 0.4, 0.2, 0.15


class _Track(NamedTuple):
    seconds: np.ndarray
    position: np.ndarray
    speed_kn: np.ndarray
    course: float
    fault: tuple[str, float, float] | None  # kind, start and end in seconds


class Sea:
    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        height_m = float(rng.choice([10, 25, 60, 150]))
        self.station = Station(id="sea", lat=40, lon=-40, antenna_height_m=height_m)
        self.typical_km = compute_radio_horizon_km(self.station) * rng.uniform(0.9, 1.8)
        self.hours = int(rng.choice([12, 24, 72, 168]))
        self.vessels_in_range = int(rng.choice([3, 6, 12, 30]))
        self.interval_s = int(rng.choice([10, 30, 60, 120, 180]))
        self.boundary_width = rng.choice([0.001, 0.001, 0.03, 0.08])
        self.loss, self.antenna_sigma = rng.choice([0, 0.05, 0.2]), rng.choice([0, 0.05])
        self.stepwise, self.duct_deg = rng.random() < 0.6, rng.choice([40, 80, 1e6])
        self.shadow_deg, self.shadow_width_deg = rng.uniform(0, 360), rng.choice([0, 15, 30])
        self.dead_zone = 0.6 * self.typical_km * np.exp(1j * rng.uniform(0, 2 * np.pi))
        self.dead_zone_km = rng.choice([0, 0.15]) * self.typical_km
        self.range_factors = np.exp(rng.normal(0, rng.choice([0.02, 0.08]), self.hours))
        self.ducts = np.zeros((2, self.hours))  # gain and bearing
        for hour in rng.integers(self.hours, size=rng.poisson(self.hours / 24)):
            duct = rng.uniform(0.8, 3.5), rng.uniform(0, 360)
            self.ducts[:, hour : hour + rng.integers(2, 9)] = np.array(duct)[:, None]
        down_s = rng.uniform(0.1, 0.7) * 3600 * self.hours
        self.outage_s = down_s, down_s + rng.uniform(2400, 7200) * (self.hours > 24)

    def simulate_log(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the received reports and the injected faults."""
        vessel_count = int(self.vessels_in_range * (self.hours + 40) * 64 / self.typical_km)
        tracks = [self._simulate_vessel() for _ in range(vessel_count)]
        tracks += [
            self._simulate_spoofer() for _ in range(max(1, SPOOFERS_PER_DAY * self.hours // 24))
        ]
        reports = []
        faults: list[tuple] = [("station_outage", None, *self.outage_s)] * (self.hours > 24)
        for mmsi, (seconds, position, speed_kn, course, fault) in enumerate(tracks, FIRST_MMSI):
            up = self._is_station_up(seconds)
            lat, lon = compute_destination(40, -40, np.angle(position, deg=True), np.abs(position))
            columns = {"time": seconds, "lat": lat, "lon": lon, "sog": speed_kn}
            reports.append(pl.DataFrame(columns).filter(up).with_columns(mmsi=mmsi, cog=course))
            if fault and up[max(np.searchsorted(seconds, fault[1]) - 1, 0) :][:3].all():
                faults.append((fault[0], mmsi, *fault[1:]))
        schema = {"kind": pl.String, "mmsi": pl.Int64, "start": pl.Float64, "end": pl.Float64}
        fault_table = pl.DataFrame(faults, schema, orient="row").with_columns(coverage=1.0)
        return _to_timestamps(pl.concat(reports), "time"), _to_timestamps(
            fault_table, "start", "end"
        )

    def _is_station_up(self, seconds: np.ndarray) -> np.ndarray:
        return (seconds < self.outage_s[0]) | (seconds >= self.outage_s[1])

    def _compute_range_km(self, seconds: np.ndarray, position: np.ndarray) -> np.ndarray:
        hour = (seconds // 3600).astype(int).clip(0, self.hours - 1)
        time_h = hour if self.stepwise else seconds / 3600 - 0.5
        bearing = np.angle(position, deg=True)
        factor = np.interp(time_h, np.arange(self.hours), self.range_factors)
        gain = np.interp(time_h, np.arange(self.hours), self.ducts[0])
        gain *= np.exp(-((wrap_degrees(bearing - self.ducts[1, hour]) / self.duct_deg) ** 2))
        shadowed = np.abs(wrap_degrees(bearing - self.shadow_deg)) < self.shadow_width_deg / 2
        return self.typical_km * factor * (1 + gain) * np.where(shadowed, 0.3, 1)

    def _simulate_vessel(self) -> _Track:
        """Simulate a straight passage, with a stop of 2 to 12 h at probability 0.2."""
        rng, step = self.rng, self.interval_s
        course, speed = rng.uniform(0, 360), rng.uniform(8, 18)
        abeam_s = rng.uniform(-20, self.hours + 20) * 3600
        stop_s = rng.uniform(2, 12) * 3600 * (rng.random() < 0.2)
        seconds = np.arange(max(0, abeam_s - 1e5), min(3600 * self.hours, abeam_s + 1.5e5), step)
        seconds = np.floor(seconds + rng.uniform(0, step))
        stopped_s = (seconds - abeam_s).clip(0, stop_s)
        stationary = (stopped_s > 0) & (stopped_s < stop_s)
        along_km = (seconds - abeam_s - stopped_s) / 3600 * speed * KM_PER_NAUTICAL_MILE
        across_km = rng.uniform(-4, 4) * self.typical_km
        position = (along_km + across_km * 1j) * np.exp(1j * np.radians(course))
        ratio = np.abs(position) / self._compute_range_km(seconds, position)
        ratio *= rng.lognormal(0, self.antenna_sigma)
        probability = (1 - self.loss) * (1 - np.tanh((ratio - 1) / self.boundary_width / 2)) / 2
        probability *= np.abs(position - self.dead_zone) > self.dead_zone_km
        kept = rng.random(len(seconds)) < probability
        kept &= ~stationary | (np.arange(len(seconds)) % (180 // step) == 0)
        fault, lead, length = None, 1800 // step, int(np.ceil(1800 * 12 ** rng.random() / step))
        covered = np.append(0, np.cumsum((probability >= 0.5) & self._is_station_up(seconds)))
        window = lead + length + 1
        starts = np.flatnonzero(covered[window:] - covered[:-window] >= window)
        if len(starts) and rng.random() < SWITCH_OFF_PROBABILITY:
            first = rng.choice(starts) + lead
            kept[first : first + length] = False
            fault = "silence", seconds[first], seconds[first + length]
        speed_kn = np.where(stationary, 0, speed)
        return _Track(seconds[kept], position[kept], speed_kn[kept], course, fault)

    def _simulate_spoofer(self) -> _Track:
        """Simulate an out-of-range track, optionally duct-aligned, outbound or lossy."""
        rng = self.rng
        start_s, length_s = rng.integers(3600 * (self.hours - 5)), 600 * 30 ** rng.random()
        changes = np.flatnonzero(np.diff(self.ducts[0], prepend=0, append=0))
        if len(changes) and rng.random() < DUCT_ALIGNED_PROBABILITY:
            first = rng.integers(len(changes) - 1)
            start_s, length_s = 3600 * changes[first], 3600 * min(np.diff(changes)[first], 8)
        elapsed_s = np.arange(0.0, length_s, self.interval_s)
        seconds, course = elapsed_s + start_s, rng.uniform(0, 360)
        direction = np.full(len(elapsed_s), np.exp(1j * rng.uniform(0, 2 * np.pi)))
        offset = elapsed_s / 3600 * 10 * KM_PER_NAUTICAL_MILE * np.exp(1j * np.radians(course))
        range_km = self._compute_range_km(seconds, direction).max()
        position = direction * range_km * 1.5 * (5 / 1.5) ** rng.random() + offset
        if (np.abs(position) < 1.5 * self._compute_range_km(seconds, position)).any():
            return self._simulate_spoofer()
        fault = "out_of_range", seconds[0], seconds[-1]
        if rng.random() < OUTBOUND_PROBABILITY:
            out_s = np.arange(0, seconds[0], self.interval_s)
            out_km = np.abs(position[0]) - (seconds[0] - out_s) / 3600 * 15 * KM_PER_NAUTICAL_MILE
            seconds = np.append(out_s[out_km > 20], seconds)
            position = np.append(out_km[out_km > 20] * direction[0], position)
        kept = rng.random(len(seconds)) >= rng.choice([0, self.loss, self.loss, 0.6])
        kept[-3:] = True
        return _Track(seconds[kept], position[kept], np.full(kept.sum(), 10.0), course, fault)


def _to_timestamps(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return table.with_columns(((pl.col(*columns) + START_S) * 1e6).cast(pl.Int64).cast(TIME))
