"""Each ship's voyages, as straight legs between timed waypoints."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km
from seaken.simulate.route_network import Points, RouteNetwork, is_on_water, offset_points

HOUR_S, DAY_S = 3600.0, 86400.0
WARM_UP_S = 3 * DAY_S
RAMP_KM = np.array([0.03, 0.1, 0.25, 0.5, 1, 1.7, 2.7, 4])
"""Distances from a stop at which the speed changes."""
DRIFT_PROBABILITY = 0.1
"""Per voyage through standard coverage. At most one drift occurs per ship, and one per day."""


class Activity(IntEnum):
    UNDERWAY = 0
    ANCHORED = 1
    MOORED = 2
    DRIFTING = 3


class Itinerary:
    """One ship's waypoints: rows of arrival time, latitude, longitude and the leg's `Activity`."""

    def __init__(self, time_s: float, point: Points) -> None:
        self.rows = [np.array([[time_s, *point, Activity.UNDERWAY]])]

    @property
    def time_s(self) -> float:
        return self.rows[-1][-1, 0]

    @property
    def point(self) -> Points:
        return self.rows[-1][-1, 1:3]

    def add_legs(
        self, points: Points, durations_s: NDArray[np.float64], activity: Activity
    ) -> None:
        times = self.time_s + np.cumsum(durations_s)
        self.rows.append(np.column_stack([times, points, np.full(len(times), activity)]))

    def add_stop(self, hours: float, activity: Activity) -> None:
        self.add_legs(self.point[None], np.array([hours * HOUR_S]), activity)

    def add_passage(self, waypoints: Points, speed_kn: float) -> None:
        """Add legs from rest to rest, accelerating and decelerating over `RAMP_KM[-1]`."""
        points = np.vstack([self.point, waypoints])
        corners = np.append(0, np.cumsum(compute_distance_km(*points[:-1].T, *points[1:].T)))
        ramp = RAMP_KM[corners[-1] / 2 > RAMP_KM]
        nodes_km = np.unique(np.concatenate([corners, ramp, corners[-1] - ramp]))
        if len(nodes_km) > 1:
            middle = (nodes_km[:-1] + nodes_km[1:]) / 2
            factor = np.minimum(np.minimum(middle, corners[-1] - middle) / RAMP_KM[-1], 1) ** 0.5
            durations = np.diff(nodes_km) / (speed_kn * KM_PER_NAUTICAL_MILE * factor) * HOUR_S
            coordinates = [np.interp(nodes_km[1:], corners, axis) for axis in points.T]
            self.add_legs(np.column_stack(coordinates), durations, Activity.UNDERWAY)


class Planner:
    """Plans voyages between endpoints until the simulation's end time."""

    def __init__(
        self,
        routes: RouteNetwork,
        downwind_deg: NDArray[np.float64],
        is_usually_covered: Callable[[Points], NDArray[np.bool_]],
        rng: np.random.Generator,
    ) -> None:
        """`downwind_deg` has one value per simulated hour."""
        self._routes, self._downwind_deg, self._rng = routes, downwind_deg, rng
        self._is_usually_covered = is_usually_covered
        self._end_s = len(downwind_deg) * HOUR_S
        self._drift_days: set[int] = set()
        self._drifters: set[int] = set()

    def plan_voyages(self, fleet: pl.DataFrame) -> pl.DataFrame:
        """Return waypoints: `ship` (its row in `fleet`), `time_s`, `lat`, `lon` and `activity`."""
        ships = [np.vstack(self._plan_itinerary(ship).rows) for ship in fleet.iter_rows(named=True)]
        return pl.DataFrame(
            np.vstack(ships), ["time_s", "lat", "lon", "activity"], orient="row"
        ).with_columns(
            pl.col("activity").cast(pl.Int8),
            ship=np.arange(len(ships)).repeat([len(rows) for rows in ships]),
        )

    def _plan_itinerary(self, ship: dict[str, Any]) -> Itinerary:
        routes, rng = self._routes, self._rng
        current = int(rng.integers(len(routes.endpoints)))
        start_s = -WARM_UP_S * rng.uniform(0.3, 1)
        plan = Itinerary(start_s, routes.waypoints[routes.endpoints[current].waypoint])
        while plan.time_s <= self._end_s:
            speed_kn = ship["speed_kn"] * rng.uniform(0.88, 1.05)
            route, berths = np.empty((0, 2)), np.empty((0, 2))
            for _ in range(4):  # continue through gates until a port is reached
                destination = routes.sample_destination(current, rng)
                lane = routes.sample_route(current, destination, rng)
                route = np.vstack([route, lane[len(route) > 0 :]])
                current, berths = destination, routes.endpoints[destination].berths
                if len(berths):
                    break
            if ship["transceiver"] == "A" and rng.random() < DRIFT_PROBABILITY:
                route = self._try_add_drift(plan, route, speed_kn, ship["mmsi"])
            self._add_port_call(plan, route, berths, speed_kn, ship)
        return plan

    def _add_port_call(
        self, plan: Itinerary, route: Points, berths: Points, speed_kn: float, ship: dict[str, Any]
    ) -> None:
        rng, approach = self._rng, route[-1:]
        if not len(berths) or rng.random() < ship["anchor_probability"]:
            anchorage = offset_points(
                approach, rng.uniform(0, 360), rng.uniform(0.3, 0.7 + 1.2 * bool(len(berths)))
            )
            plan.add_passage(np.vstack([route, anchorage]), speed_kn)
            plan.add_stop(0.7 + rng.lognormal(np.log(5), 0.8), Activity.ANCHORED)
            route, speed_kn = approach, min(speed_kn, 9)
        if len(berths):
            plan.add_passage(np.vstack([route, berths[rng.integers(len(berths))]]), speed_kn)
            plan.add_stop(0.7 + rng.lognormal(np.log(ship["moored_h"]), 0.6), Activity.MOORED)

    def _try_add_drift(self, plan: Itinerary, route: Points, speed_kn: float, mmsi: int) -> Points:
        """Add an engine failure and downwind drift if feasible. Return the remaining route."""
        covered = np.flatnonzero(self._is_usually_covered(route[1:-1])) + 1
        if mmsi in self._drifters or not covered.size:
            return route
        stop, hours = self._rng.choice(covered), self._rng.integers(3, 9)
        trial = Itinerary(plan.time_s, plan.point)
        trial.add_passage(route[: stop + 1], speed_kn)
        hour = int(trial.time_s // HOUR_S)
        if not 0 <= hour < len(self._downwind_deg) - hours or hour // 24 in self._drift_days:
            return route
        drift, km = [route[stop]], self._rng.uniform(0.5, 1.3) * KM_PER_NAUTICAL_MILE
        for downwind in self._downwind_deg[hour : hour + hours]:
            drift.append(offset_points(drift[-1], downwind, km * self._rng.uniform(0.85, 1.15)))
        points = np.array([*drift, route[stop + 1]])
        if not is_on_water(points[:-1], points[1:]).all():
            return route
        plan.rows += trial.rows[1:]
        plan.add_legs(points[1:-1], np.full(hours, HOUR_S), Activity.DRIFTING)
        self._drifters.add(mmsi)
        self._drift_days.add(hour // 24)
        return route[stop + 1 :]
