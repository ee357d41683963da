"""Signal loss of other vessels near the position and the time of a reporting gap."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.schema import TIME
from seaken.audit.features.track_samples import MOVING, SLOT_S, Floats, get_slot_index
from seaken.geo.geodesy import (
    KM_PER_NAUTICAL_MILE,
    compute_bearing_deg,
    compute_destination,
    to_ecef_km,
)

CELL_DEG = 0.02
SLOTS_PER_DAY = 24 * 3600 // SLOT_S
NEAREST_TRANSITS, NEAREST_VESSELS = 40, 10
LEAD_SLOTS, FADE_SLOTS = 3, 6
"""Reference vessels are those received `LEAD_SLOTS` before a gap, followed for `FADE_SLOTS`."""
DEAD_RECKONING_S = np.arange(300, 1800, 300)
SAME_ROUTE_KM = 10.0
MIN_REFERENCES = 5
"""The minimum denominator of a loss fraction, so that one vessel cannot determine it."""
OUTLINE_CELL_DEG, SURROUNDING_KM = 0.05, 150.0
BACKGROUND_S = 3 * 3600
MIN_HOLE_SLOTS = 6
"""A hole is a run of at least this many slots in which no vessel was received."""
_GROUP_SEPARATION = 1e6
"""The distance between groups on an extra KD-tree axis, which confines a query to its group."""

type Projection = Callable[[Floats, Floats], Floats]
"""Maps latitudes and longitudes to points whose Euclidean distances are in km."""


PRESENCE = pl.Schema(
    {"mmsi": pl.Int64(), "time": TIME, "slot": pl.Int32(), "hull": pl.Int8()}
    | dict.fromkeys(("lat", "lon", "max_interval_s"), pl.Float32())
    | {"moving": pl.Boolean()}
)
"""The sample columns that are kept until all vessels are read."""


def select_presence(samples: pl.DataFrame) -> pl.DataFrame:
    narrowed = samples.with_columns(pl.col("hull").clip(0, 127), moving=MOVING)
    return narrowed.select(PRESENCE.names()).cast(PRESENCE)


def estimate_intervals_s(presence: pl.LazyFrame) -> dict[bool, float]:
    """Return the typical reporting interval by `moving`, which a provider's downsampling sets."""
    intervals = presence.filter(pl.col("max_interval_s") > 0)
    return {
        moving: intervals.filter(moving=moving)
        .select(pl.quantile("max_interval_s", 0.3))
        .collect(engine="streaming")
        .item()
        or 0.0
        for moving in (True, False)
    }


class NeighborTraffic:
    """All vessels' presence and gaps. Each `queries` argument has rows of the gap table.

    Args:
        presence: The samples of one block of time, which contains the start of each query.
        gaps: The gaps of the whole input.
        active_slots: The slots of the whole input in which any vessel was received, ascending.
        intervals_s: The result of `estimate_intervals_s`.
    """

    def __init__(
        self,
        presence: pl.DataFrame,
        gaps: pl.DataFrame,
        active_slots: NDArray[np.int32],
        intervals_s: dict[bool, float],
    ) -> None:
        self.presence, self._slots, self.intervals_s = presence, active_slots, intervals_s
        gaps = gaps.with_columns(slot=get_slot_index("start"))
        self._gaps = gaps.filter(pl.col("slot") < self._slots[-1] - LEAD_SLOTS)
        slot = self._gaps["slot"]
        self.uptime_gaps = self._gaps.filter(
            self.count_active_slots(slot, slot + LEAD_SLOTS + 1) > 1
        )

    def _select_block_gaps(self, endpoint: str) -> pl.DataFrame:
        first, last = self.presence.select(first=pl.min("slot"), last=pl.max("slot")).row(0)
        return self.uptime_gaps.filter(get_slot_index(endpoint).is_between(first, last))

    @cached_property
    def _transits(self) -> pl.DataFrame:
        """One row per vessel, cell and day; `lost` if within `LEAD_SLOTS` of a gap endpoint."""
        endpoints = pl.concat(
            self.uptime_gaps.select("mmsi", slot=get_slot_index(name)) for name in ("start", "end")
        )
        lost = _has_event(self.presence, endpoints.drop_nulls(), -LEAD_SLOTS, LEAD_SLOTS)
        cell = (pl.col("lat", "lon") / CELL_DEG).floor()
        transit = pl.struct("mmsi", "moving", pl.col("slot") // SLOTS_PER_DAY, cell).hash()
        return (
            self.presence.with_columns(lost=lost)
            .group_by(transit.alias("transit"), maintain_order=True)
            .agg(pl.first("mmsi", "moving", "lat", "lon"), pl.col("lost").any())
            .drop("transit")
        )

    def count_active_slots(self, after: pl.Series, before: pl.Series) -> NDArray[np.intp]:
        """Count the slots strictly between each pair in which any vessel was received."""
        return np.searchsorted(self._slots, before) - np.searchsorted(self._slots, after, "right")

    def measure_holes(self, after: pl.Series, before: pl.Series) -> tuple[NDArray, NDArray]:
        """Return the slots in holes between each pair, and the slots that precede the first."""
        bounds = np.append(self._slots, np.iinfo(np.int32).max)
        is_hole = np.diff(bounds) > MIN_HOLE_SLOTS
        starts, stops = bounds[:-1][is_hole] + 1, bounds[1:][is_hole]
        edges = np.column_stack([starts, stops]).ravel()
        totals = np.append(0, np.repeat(np.cumsum(stops - starts), 2)[:-1])
        hole_slots = np.interp(before, edges, totals) - np.interp(after, edges, totals)
        return hole_slots, starts[np.searchsorted(starts, after, "right")] - after.to_numpy() - 1

    def compute_loss_at_position(self, queries: pl.DataFrame) -> Floats:
        """Return the `lost` fraction of the nearest transits with the same `moving`.

        It is high at the coverage boundary and in radio shadows.
        """
        return _compute_loss_fraction(queries, self._transits, "moving", NEAREST_TRANSITS)

    def compute_loss_ahead(
        self, queries: pl.DataFrame, projection: Projection = to_ecef_km
    ) -> Floats:
        """Return the fraction of other vessels on each dead-reckoned route that were not received.

        Their positions are dead-reckoned from both endpoints of their own gaps.
        """
        ends = self._select_block_gaps("end").select(
            "mmsi",
            lat="end_lat",
            lon="end_lon",
            cog=pl.col("end_cog") + 180,
            speed_kn="end_speed_kn",
        )
        lost = [
            _sample_routes(rows.filter(MOVING).drop_nulls("cog"))
            for rows in (self._select_block_gaps("start"), ends)
        ]
        received = self._transits.filter("moving").with_columns(lost=False)
        references = pl.concat([received, *lost], how="diagonal_relaxed")
        fractions = _compute_loss_fraction(
            _sample_routes(queries),
            references,
            "moving",
            NEAREST_VESSELS,
            SAME_ROUTE_KM,
            projection,
        )
        return fractions.reshape(len(DEAD_RECKONING_S), -1).mean(0) * queries["moving"].to_numpy()

    def compute_loss_at_time(self, queries: pl.DataFrame) -> Floats:
        """Return the fraction of the nearest vessels whose own gap started at about the same time.

        It is high when a receiver fails, a duct ends or a satellite sets.
        """
        queries = queries.with_columns(slot=get_slot_index("start") - LEAD_SLOTS)
        references = self.presence.filter(pl.col("slot").is_in(queries["slot"].implode()))
        references = references.with_columns(lost=_has_event(references, self._gaps, 0, FADE_SLOTS))
        return _compute_loss_fraction(queries, references, "slot", NEAREST_VESSELS)

    def compute_coincidence(self, queries: pl.DataFrame, endpoint: str) -> Floats:
        """Return the rate of other gaps' `endpoint` within about one interval of each query's,
        divided by the background rate. A propagation path fails for all its vessels at once."""
        times_s = np.sort(self._gaps[endpoint].drop_nulls().dt.epoch("s").to_numpy())
        query_s = queries[endpoint].dt.epoch("s").to_numpy()

        def count_others(within_s: Floats | int) -> NDArray[np.intp]:
            first, stop = np.searchsorted(times_s, [query_s - within_s, query_s + within_s])
            return (stop - first - 1).clip(0)

        window_s = 30 + 1.2 * queries["mean_interval_s"].to_numpy().clip(30, 200)
        observed = count_others(window_s)
        expected = (count_others(BACKGROUND_S) - observed + 1) * window_s / BACKGROUND_S
        return (observed + 0.3) / (expected + 0.3)

    def is_surrounded(self, lat: Floats, lon: Floats) -> NDArray[np.bool_]:
        """Test for traffic on all sides of each point, which fails outside a bounding box."""
        cell = (pl.col("lat", "lon") / OUTLINE_CELL_DEG).floor().name.suffix("_cell")
        cells = self.presence.group_by(cell).agg(pl.first("lat", "lon"))
        positions = cells.select("lat", "lon").to_numpy()
        points, result = to_ecef_km(*positions.T), np.zeros(len(lat), bool)
        for row, point in enumerate(to_ecef_km(lat, lon)):
            near = positions[((points - point) ** 2).sum(1) < SURROUNDING_KM**2]
            bearings = np.sort(compute_bearing_deg(lat[row], lon[row], *near.T))
            result[row] = len(near) > 2 and np.diff(bearings, append=bearings[0] + 360).max() < 170
        return result


def extrapolate_positions(vessels: pl.DataFrame, seconds: NDArray | int) -> tuple[Floats, Floats]:
    """Return the latitudes and longitudes after `seconds` of dead reckoning."""
    speed = (pl.col("speed_kn") * pl.col("cog").is_not_null()).fill_null(0)
    lat, lon, cog, kn = vessels.select("lat", "lon", pl.col("cog").fill_null(0), speed).to_numpy().T
    return compute_destination(lat, lon, cog, kn * KM_PER_NAUTICAL_MILE * seconds / 3600)


def _sample_routes(vessels: pl.DataFrame) -> pl.DataFrame:
    lat, lon = extrapolate_positions(vessels, DEAD_RECKONING_S[:, None])
    mmsi = np.tile(vessels["mmsi"], len(DEAD_RECKONING_S))
    points = pl.DataFrame({"mmsi": mmsi, "lat": lat.ravel(), "lon": lon.ravel()})
    return points.with_columns(moving=True, lost=True)


def _has_event(rows: pl.DataFrame, events: pl.DataFrame, first: int, last: int) -> NDArray[np.bool]:
    """Test whether each row's vessel has one of `events` from `first` to `last` slots later."""
    mmsis = events["mmsi"].unique().sort()
    key = pl.lit(mmsis).search_sorted(pl.col("mmsi")).cast(pl.Int64) * 2**32 + pl.col("slot")
    event_keys = events.select(key.sort()).to_series()
    has_events = pl.col("mmsi").is_in(mmsis.implode())
    row_keys = rows.select(pl.when(has_events).then(key).otherwise(-(2**33))).to_series()
    following = np.searchsorted(event_keys, row_keys + first)
    return np.append(event_keys, np.iinfo(np.int64).max)[following] <= (row_keys + last).to_numpy()


def _compute_loss_fraction(
    queries: pl.DataFrame,
    references: pl.DataFrame,
    group: str,
    count: int,
    within_km: float = _GROUP_SEPARATION / 2,
    projection: Projection = to_ecef_km,
) -> Floats:
    """Return the `lost` fraction of the `count` nearest rows of other vessels in one `group`."""
    if queries.is_empty():
        return np.zeros(0)
    from scipy.spatial import KDTree

    def to_points(rows: pl.DataFrame) -> Floats:
        points = projection(rows["lat"].to_numpy(), rows["lon"].to_numpy())
        return np.column_stack([points, rows[group].to_numpy() * _GROUP_SEPARATION])

    tree = KDTree(to_points(references), 64, compact_nodes=False, balanced_tree=False)
    _, rows = tree.query(to_points(queries), 3 * count, distance_upper_bound=within_km)
    mmsi, lost = (np.append(references[name], 0)[rows] for name in ("mmsi", "lost"))
    others = (rows < references.height) & (mmsi != queries["mmsi"].to_numpy()[:, None])
    others &= others.cumsum(1) <= count
    return (others * lost).sum(1) / np.maximum(others.sum(1), MIN_REFERENCES)
