"""Every ship's position and transmitted report, once per minute."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.geodesy import (
    KM_PER_NAUTICAL_MILE,
    compute_bearing_deg,
    compute_distance_km,
    wrap_degrees,
)
from seaken.simulate.route_network import offset_points
from seaken.simulate.voyages import DAY_S, HOUR_S, Activity

MINUTES_PER_DAY = 1440
STATUS = np.array([0, 1, 5, 0], np.int8)
"""The AIS navigational status of each `Activity`."""
GPS_ERROR_KM = 0.002
NO_COMPASS_FRACTION = 0.12
SHIP_SPAN_S = 1e9
"""Longer than any world, so that ship and time make one sorted key."""


@dataclass
class TrafficDay:
    """One day of traffic. Each array is shaped (ship, minute)."""

    time_s: NDArray[np.float64]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    sog: NDArray[np.float64]
    cog: NDArray[np.float64]
    heading: NDArray[np.float64]
    status: NDArray[np.int8]
    activity: NDArray[np.int8]
    switched_on: NDArray[np.bool_]

    @property
    def sent(self) -> NDArray[np.bool_]:
        """The transmission mask: every minute, or every third at rest with a nonzero status."""
        resting = (self.status != 0) & (self.sog < 3)
        return self.switched_on & (~resting | build_schedule(3, len(self.status)))


def build_schedule(minutes: int, ships: int) -> NDArray[np.bool_]:
    """Return a (ship, minute) mask that is true once every `minutes`, staggered between ships."""
    return np.arange(MINUTES_PER_DAY) % minutes == np.arange(ships)[:, None] % minutes


class Traffic:
    """A fleet that follows its plan, with the small motions and errors of real reports."""

    def __init__(
        self,
        fleet: pl.DataFrame,
        plan: pl.DataFrame,
        downwind_deg: NDArray[np.float64],
        rng: np.random.Generator,
    ) -> None:
        self._rng, self._downwind_deg, self._mmsi = rng, downwind_deg, fleet["mmsi"]
        self._plan, count = plan, len(fleet)
        self._times = plan["time_s"].to_numpy()
        self._keys = plan["ship"].to_numpy() * SHIP_SPAN_S + self._times
        self._points = points = plan.select("lat", "lon").to_numpy(order="c")
        self._activity = plan["activity"].to_numpy()
        before = np.roll(points, 1, axis=0)
        hours = np.maximum(np.diff(self._times, prepend=0), 1e-6) / HOUR_S
        self._speed_kn = compute_distance_km(*before.T, *points.T) / KM_PER_NAUTICAL_MILE / hours
        self._course = compute_bearing_deg(*before.T, *points.T)
        moored = np.flatnonzero(self._activity == Activity.MOORED)
        self._course[moored] = self._course[moored - 1] + 90

        self._second = rng.uniform(4, 56, (count, 1))
        self._status_lag_s = rng.uniform(0, 900, (count, 1))
        self._has_compass = rng.random((count, 1)) > NO_COMPASS_FRACTION
        self._phase = rng.uniform(0, 2 * np.pi, (count, 1))
        self._yaw_period_s = rng.uniform(800, 1800, count)
        self._swing_km = (0.05 + 0.0011 * fleet["length_m"].to_numpy()) * rng.uniform(
            0.7, 1.2, count
        )

    def simulate_day(self, day_index: int) -> TrafficDay:
        rng, shape = self._rng, (len(self._second), MINUTES_PER_DAY)

        def draw_noise(std: float) -> NDArray[np.float32]:
            return std * rng.standard_normal(shape, np.float32)

        time_s = day_index * DAY_S + 60 * np.arange(MINUTES_PER_DAY) + self._second
        time_s = np.round(time_s + rng.uniform(-3, 3, shape))
        leg = self._find_legs(time_s)
        activity = self._activity[leg]
        keys = self._compute_keys(time_s)
        lat, lon = (np.interp(keys, self._keys, axis) for axis in self._points.T)
        sway = np.sin((time_s / 310 + self._phase).astype(np.float32))
        sog, cog = self._speed_kn[leg] * (1 + 0.01 * sway), self._course[leg]
        yaw = (activity != Activity.MOORED) * 2.5 * sway
        heading = cog + yaw + (activity == Activity.DRIFTING) * 85

        anchored = np.nonzero(activity == Activity.ANCHORED)
        anchor = np.column_stack([lat[anchored], lon[anchored]])
        ship, anchor_leg, anchor_s = anchored[0], leg[anchored], time_s[anchored]
        swing, heading[anchored] = self._simulate_anchor_swing(anchor, ship, anchor_leg, anchor_s)
        later, _ = self._simulate_anchor_swing(anchor, ship, anchor_leg, anchor_s + 10)
        lat[anchored], lon[anchored] = swing.T
        sog[anchored] = compute_distance_km(*swing.T, *later.T) / KM_PER_NAUTICAL_MILE * 360
        cog[anchored] = compute_bearing_deg(*swing.T, *later.T)

        gps_deg = GPS_ERROR_KM / 111
        return TrafficDay(
            time_s=time_s,
            lat=lat + draw_noise(gps_deg),
            lon=wrap_degrees(lon + draw_noise(gps_deg)),
            sog=np.round(np.abs(sog + draw_noise(0.04)), 1),
            cog=np.round(10 * (cog + draw_noise(1) * (0.6 + 3 / (sog + 0.04)))) % 3600 / 10,
            heading=np.where(self._has_compass, np.round(heading + draw_noise(0.3)) % 360, np.nan),
            status=STATUS[self._activity[self._find_legs(time_s - self._status_lag_s)]],
            activity=activity,
            switched_on=np.ones(shape, bool),
        )

    def build_episodes(self, end_s: float) -> pl.DataFrame:
        """Return one row per episode: `mmsi`, `behavior`, `start_s`, `end_s`, `lat`, `lon`."""
        names = {activity.value: activity.name.lower() for activity in Activity}
        return (
            self._plan.with_columns(start_s=pl.col("time_s").shift().over("ship"))
            .filter(pl.col("time_s") > 0, pl.col("start_s") < end_s)
            .group_by(pl.struct("ship", "activity").rle_id().alias("run"), maintain_order=True)
            .agg(
                pl.col("ship", "activity", "start_s").first(),
                pl.col("lat", "lon").mean(),
                end_s=pl.col("time_s").last(),
            )
            .select(
                pl.lit(self._mmsi).gather(pl.col("ship")),
                pl.col("activity").replace_strict(names).alias("behavior"),
                pl.col("start_s", "end_s").clip(0, end_s),
                "lat",
                wrap_degrees(pl.col("lon")),
            )
        )

    def _compute_keys(self, time_s: NDArray[np.float64]) -> NDArray[np.float64]:
        return SHIP_SPAN_S * np.arange(len(time_s))[:, None] + time_s

    def _find_legs(self, time_s: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return the plan row of each ship's next waypoint."""
        return np.searchsorted(self._keys, self._compute_keys(time_s))

    def _simulate_anchor_swing(
        self, anchor: NDArray, ship: NDArray, leg: NDArray, time_s: NDArray
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the position and heading of ships that yaw downwind of their anchors."""
        phase = self._phase[ship, 0]
        cycle = 2 * np.pi * time_s / self._yaw_period_s[ship] + phase
        wind = np.interp(time_s / HOUR_S, np.arange(len(self._downwind_deg)), self._downwind_deg)
        bearing = wind + 35 * np.sin(time_s / 7000 + phase) + 6 * np.sin(cycle)
        from_ends_s = np.minimum(time_s - self._times[leg - 1], self._times[leg] - time_s)
        rode_fraction = np.clip(from_ends_s / 900, 0, 1) * (1 + 0.04 * np.sin(0.37 * cycle))
        heading = bearing + 180 - 10 * np.cos(cycle)
        return offset_points(anchor, bearing, self._swing_km[ship] * rode_fraction), heading
