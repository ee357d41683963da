"""Ports on the real coastline, and lanes between them that avoid land."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from seaken.errors import SeakenError
from seaken.geo.coastline import distance_to_land_km, is_land
from seaken.geo.geodesy import KM_PER_DEGREE, compute_distance_km, wrap_degrees
from seaken.geo.station import Station

PORT_COUNT, GATE_COUNT, BERTH_COUNT = 40, 14, 12
WAYPOINT_COUNT, NEIGHBOR_COUNT = 800, 14
LEG_KM = 30.0
LANE_WIDTH_KM = 14.0
TRAFFIC_SCALE_KM = 250.0

type Points = NDArray[np.float64]
"""Rows of latitude and longitude. Longitudes continue past 180 across the antimeridian."""


class Endpoint(NamedTuple):
    """A voyage's end: a port or, if it has no berths, a gate where the lanes leave the area."""

    waypoint: int
    berths: Points


class RouteNetwork:
    """A network of open-water waypoints in a station's area."""

    def __init__(self, station: Station, rng: np.random.Generator) -> None:
        self._station, box = station, station.box
        fraction = rng.random((12_000, 2))
        points = [box.south, box.west] + fraction * [box.north - box.south, box.width_deg]
        clearance = _compute_clearance_km(points)
        open_water = np.flatnonzero(clearance > 1)
        coastal = open_water[clearance[open_water] < 12]
        selected = np.union1d(open_water[:WAYPOINT_COUNT], coastal[:WAYPOINT_COUNT])
        if len(selected) <= 2 * NEIGHBOR_COUNT:
            raise SeakenError(f"station {station.id}: its area has too little sea to simulate")
        self.waypoints, clearance = points[selected], clearance[selected]
        links = self._build_graph()
        _, component = connected_components(links, directed=False)
        weight = self._compute_traffic_weight(self.waypoints)
        connected = component == np.bincount(component, weight).argmax()
        if connected.sum() < GATE_COUNT:
            raise SeakenError(f"station {station.id}: its area has too little sea to simulate")

        near_shore = np.flatnonzero(connected & (clearance > 2.5) & (clearance < 12))
        priority = rng.exponential(size=len(near_shore)) / weight[near_shore]
        ports = [
            Endpoint(i, self._sample_berths(i, rng))
            for i in near_shore[np.argsort(priority)[:PORT_COUNT]]
        ]
        to_edge = np.minimum(fraction[selected], 1 - fraction[selected]).min(axis=1)
        edge = np.argsort(np.where(connected & (clearance > 12), to_edge, 2 - connected))
        gates = rng.permutation(edge[: min(3 * GATE_COUNT, connected.sum())])[:GATE_COUNT]
        self.endpoints = ports + [Endpoint(i, np.empty((0, 2))) for i in gates]

        ends = [endpoint.waypoint for endpoint in self.endpoints]
        lengths_km, self._previous = dijkstra(links, False, ends, return_predecessors=True)
        distances_km = lengths_km[:, ends]
        attraction = np.sqrt(weight[ends]) * (distances_km > 0) * np.minimum(distances_km / 150, 1)
        self._cdf = np.cumsum(attraction / attraction.sum(axis=1, keepdims=True), axis=1)
        self._get_lane = functools.cache(self._find_lane)

    def sample_destination(self, endpoint: int, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._cdf[endpoint, :-1], rng.random(), side="right"))

    def sample_route(self, start: int, end: int, rng: np.random.Generator) -> Points:
        """Return the lane between two endpoints, with a random lateral offset if it avoids land."""
        lane, margin_km = self._get_lane(min(start, end), max(start, end))
        route = offset_points(lane, rng.uniform(0, 360), margin_km * rng.random())
        route = route if is_on_water(route[:-1], route[1:]).all() else lane
        return route if start < end else route[::-1]

    def _compute_traffic_weight(self, points: Points) -> NDArray[np.float64]:
        distance_km = compute_distance_km(self._station.lat, self._station.lon, *points.T)
        return np.exp(-distance_km / TRAFFIC_SCALE_KM) + 0.02

    def _build_graph(self) -> coo_array:
        points = self.waypoints
        flat = points * [1, np.cos(np.radians(points[:, 0].mean()))]
        ends = KDTree(flat).query(flat, NEIGHBOR_COUNT + 1)[1][:, 1:].ravel()
        starts = np.arange(len(points)).repeat(NEIGHBOR_COUNT)
        clear = is_on_water(points[starts], points[ends])
        starts, ends = starts[clear], ends[clear]
        lengths = compute_distance_km(*points[starts].T, *points[ends].T)
        return coo_array((lengths, (starts, ends)), shape=(len(points),) * 2)

    def _sample_berths(self, waypoint: int, rng: np.random.Generator) -> Points:
        """Return the last water point on random bearings around that of the nearest shore."""
        steps_km = np.arange(0.05, 16, 0.05)

        def find_shore_km(bearings: NDArray[np.float64]) -> NDArray[np.float64]:
            land = _is_land(offset_points(self.waypoints[waypoint], bearings[:, None], steps_km))
            return np.where(land.any(axis=1), steps_km[land.argmax(axis=1)] - 0.1, np.inf)

        scan_deg = np.arange(0.0, 360, 10)
        bearings = scan_deg[find_shore_km(scan_deg).argmin()] + rng.normal(0, 6, BERTH_COUNT)
        range_km = find_shore_km(bearings)
        hits_land = np.isfinite(range_km)
        return offset_points(self.waypoints[waypoint], bearings[hits_land], range_km[hits_land])

    def _find_lane(self, start: int, end: int) -> tuple[Points, NDArray[np.float64]]:
        """Return the smoothed shortest path, and the maximum lateral offset at each point."""
        path = [self.endpoints[end].waypoint]
        while (predecessor := self._previous[start, path[-1]]) >= 0:
            path.append(predecessor)
        remaining = self.waypoints[path[::-1]]
        segments = [remaining[:1]]
        while len(remaining) > 1:
            targets = remaining[1:13]
            reachable = np.flatnonzero(is_on_water(remaining[:1].repeat(len(targets), 0), targets))
            corner = reachable.max(initial=0) + 1
            legs = int(compute_distance_km(*remaining[0], *remaining[corner]) // LEG_KM) + 1
            segments.append(np.linspace(remaining[0], remaining[corner], legs + 1)[1:])
            remaining = remaining[corner:]
        lane = np.vstack(segments)
        margin_km = np.minimum(0.6 * _compute_clearance_km(lane), LANE_WIDTH_KM)
        margin_km[[0, -1]] = 0
        return lane, margin_km


def offset_points(points: Points, bearing_deg: NDArray | float, km: NDArray | float) -> Points:
    """Offset points by a short distance in a local flat projection, without wrapping longitudes."""
    angle, arc = np.radians(bearing_deg), km / KM_PER_DEGREE
    north, east = arc * np.cos(angle), arc * np.sin(angle) / np.cos(np.radians(points[..., 0]))
    return np.stack([points[..., 0] + north, points[..., 1] + east], axis=-1)


def is_on_water(starts: Points, ends: Points) -> NDArray[np.bool_]:
    """Return whether each straight leg is clear of land, sampled every 300 m."""
    counts = (compute_distance_km(*starts.T, *ends.T) / 0.3).astype(np.int64) + 1
    first = np.cumsum(counts) - counts
    fraction = (np.arange(counts.sum()) - first.repeat(counts) + 1) / counts.repeat(counts)
    points = starts.repeat(counts, 0) + fraction[:, None] * (ends - starts).repeat(counts, 0)
    return ~np.logical_or.reduceat(_is_land(points), first)


def _is_land(points: Points) -> NDArray[np.bool_]:
    return is_land(points[..., 0], wrap_degrees(points[..., 1]))


def _compute_clearance_km(points: Points) -> NDArray[np.float64]:
    return distance_to_land_km(points[:, 0], wrap_degrees(points[:, 1]))
