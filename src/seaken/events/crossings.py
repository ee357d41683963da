"""Crossings: each passage of a vessel through a zone, with its speed and its cruising speed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from seaken.ais.schema import TIME, conform_to_schema
from seaken.events.geometry import Floats, Geometries
from seaken.events.steps import Integers, Steps, to_times
from seaken.events.zones import Zone

CROSSINGS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "zone": pl.String(),
        "start": TIME,
        "end": TIME,
        "duration_h": pl.Float64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "sog": pl.Float64(),
        "cruising_sog": pl.Float64(),
        "line_crossed": pl.Boolean(),
        "gap_h": pl.Float64(),
        "start_observed": pl.Boolean(),
        "end_observed": pl.Boolean(),
        "track": pl.Int64(),
    }
)

MAX_GAP_S = 3 * 3600
"""A reporting gap up to this long is interpolated, so that a silent crossing is listed."""
MIN_GAP_S = 900
"""A longer reporting interval counts towards `gap_h`."""
MOVING_KN, MIN_EXCURSION_KM = 1.0, 0.05
"""Leaving a zone ends a crossing only if the vessel moves this far outside, at this speed."""
MIN_CRUISING_KN, CRUISING_QUANTILE = 3.0, 0.95
_BLOCK_STEPS = 32
_MAX_EDGE_DEG = 0.05
_PERTURBATION_DEG = (1.37e-9, 0.83e-9)
"""Added to every position, so that none lies exactly on a zone's boundary."""


class _Edges(NamedTuple):
    """Short straight sections of geometries. A polygon lies to the left of its edges."""

    zone: Integers
    start: Floats
    end: Floats


def find_crossings(tracks: pl.DataFrame, zones: Sequence[Zone]) -> pl.DataFrame:
    """Find every interval that a vessel spends in a zone, interpolating between its reports.

    Args:
        tracks: Cleaned reports of complete vessels, sorted by `track` and `time`.
        zones: The result of `read_zones`.

    Returns:
        A `CROSSINGS` table, sorted by vessel and time. `lat` and `lon` are where the zone's center
        line is first crossed, or else the vessel's position halfway through the crossing.
    """
    tracks = _select_nearby_vessels(tracks, zones)
    if tracks.is_empty():
        return CROSSINGS.to_frame()
    steps = Steps.from_tracks(tracks, MAX_GAP_S)
    steps = steps._replace(
        lon=steps.lon + _PERTURBATION_DEG[0], lat=steps.lat + _PERTURBATION_DEG[1]
    )
    speed_kn = steps.compute_speeds_kn(tracks["sog"])
    intervals = _merge_intervals(_find_intervals(steps, zones), steps, speed_kn)
    entry, exit_ = intervals["entry"].to_numpy(), intervals["exit"].to_numpy()

    def integrate(values: Floats) -> Floats:
        return _integrate_steps(values, entry, exit_)

    start_s, end_s = (_interpolate_seconds(steps, each) for each in (entry, exit_))
    has_speed = np.isfinite(speed_kn) * steps.duration_s
    with np.errstate(invalid="ignore", divide="ignore"):
        sog = integrate(np.nan_to_num(speed_kn) * has_speed) / integrate(has_speed)
    row = entry.astype(np.int64)
    on_line = _find_line_crossings(steps, zones, intervals)
    position = np.where(np.isnan(on_line), (entry + exit_) / 2, on_line)
    lat, lon = steps.interpolate_positions(position.astype(np.int64), position % 1)
    has_line = pl.Series([zone.line is not None for zone in zones]).gather(intervals["zone"])
    crossings = intervals.with_columns(
        *tracks.select("mmsi", "track")[row],
        zone=pl.Series([zone.name for zone in zones]).gather(intervals["zone"]),
        start=to_times(start_s),
        end=to_times(end_s),
        duration_h=((end_s - start_s) / 3600).round(3),
        lat=lat.round(5),
        lon=lon.round(5),
        sog=pl.Series(np.where(np.isfinite(sog), sog, speed_kn[row]).round(2), nan_to_null=True),
        line_crossed=pl.when(has_line).then(pl.Series(~np.isnan(on_line))),
        gap_h=(integrate(steps.duration_s * (steps.duration_s > MIN_GAP_S)) / 3600).round(2),
    )
    cruising = _compute_cruising_speeds(tracks["mmsi"], steps, speed_kn)
    crossings = crossings.join(cruising, on="mmsi", how="left")
    return conform_to_schema(crossings, CROSSINGS).sort("mmsi", "start", "zone", "end")


def _select_nearby_vessels(tracks: pl.DataFrame, zones: Sequence[Zone]) -> pl.DataFrame:
    """Keep the vessels whose bounding box intersects a zone."""
    lat, lon = pl.col("lat"), pl.col("lon")
    wraps = lon.max() - lon.min() > 180
    bounds = tracks.group_by("mmsi").agg(
        west=pl.when(wraps).then(-180).otherwise(lon.min()) - 1e-6,
        south=lat.min() - 1e-6,
        east=pl.when(wraps).then(180).otherwise(lon.max()) + 1e-6,
        north=lat.max() + 1e-6,
    )
    west, south, east, north = bounds.drop("mmsi").to_numpy().T
    shift = np.array([[-360], [0], [360]])
    tree = shapely.STRtree(shapely.box(west + shift, south, east + shift, north).ravel())
    index = tree.query(np.array([zone.area for zone in zones], object), "intersects")[1]
    nearby = bounds["mmsi"].gather(index % max(bounds.height, 1))
    columns = tracks.select("mmsi", "hull", "track", "time", "lat", "lon", "sog")
    return columns.filter(pl.col("mmsi").is_in(nearby.implode()))


def _compute_cruising_speeds(mmsi: pl.Series, steps: Steps, speed_kn: Floats) -> pl.DataFrame:
    """Return the speed that each vessel exceeds for 5% of its time at 3 kn or more."""
    weight_s = np.minimum(steps.duration_s, MIN_GAP_S)
    moving = pl.DataFrame({"mmsi": mmsi, "cruising_sog": speed_kn.round(1), "weight_s": weight_s})
    weight = pl.col("weight_s")
    return (
        moving.filter(pl.Series(speed_kn >= MIN_CRUISING_KN))
        .group_by("mmsi", "cruising_sog")
        .sum()
        .sort("cruising_sog")
        .group_by("mmsi")
        .agg(
            pl.col("cruising_sog")
            .filter(weight.cum_sum() >= CRUISING_QUANTILE * weight.sum() - 1e-6)
            .first()
        )
    )


def _find_intervals(steps: Steps, zones: Sequence[Zone]) -> pl.DataFrame:
    """Return `zone`, `entry`, `exit` and whether each was observed.

    `entry` and `exit` are fractional rows: 7.25 is a quarter of the way from report 7 to report 8.
    """
    areas = shapely.orient_polygons(np.array([zone.area for zone in zones], object))
    polygons, zone = shapely.get_parts(areas, return_index=True)
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    changes = [_intersect_edges(steps, _split_edges(rings, zone[polygon]))]
    last = np.flatnonzero(~steps.connected)
    for rows, depth in ((np.append(0, last[:-1] + 1), 1), (last, -1)):
        lon = np.add.outer([-360, 0, 360], steps.lon[rows])
        tree = shapely.STRtree(shapely.points(lon, steps.lat[rows]).ravel())
        zone, point = tree.query(areas, "intersects")
        inside = pl.DataFrame({"zone": zone, "position": rows[point % len(rows)].astype(float)})
        changes.append(inside.unique().with_columns(depth=depth, observed=False))
    ordered = pl.concat(changes, how="vertical_relaxed").sort(
        "zone", "position", "depth", descending=[False, False, True]
    )
    return ordered.select(
        "zone",
        entry="position",
        exit=pl.col("position").shift(-1),
        start_observed="observed",
        end_observed=pl.col("observed").shift(-1),
    ).filter(
        (ordered["depth"] == 1)
        & (ordered["depth"].shift(-1) == -1)
        & (ordered["zone"].shift(-1) == ordered["zone"])
    )


def _merge_intervals(intervals: pl.DataFrame, steps: Steps, speed_kn: Floats) -> pl.DataFrame:
    """Merge the intervals of a vessel at rest on a boundary, which position noise separates."""
    previous_exit = intervals["exit"].shift().fill_null(0).to_numpy()
    moved_km = steps.compute_lengths_km() * (speed_kn >= MOVING_KN) + ~steps.connected
    excursion_km = _integrate_steps(moved_km, previous_exit, intervals["entry"].to_numpy())
    is_first = (pl.Series(excursion_km) >= MIN_EXCURSION_KM) | pl.col("zone").is_first_distinct()
    return (
        intervals.group_by(is_first.cum_sum().alias("crossing"), maintain_order=True)
        .agg(pl.first("zone", "entry", "start_observed"), pl.last("exit", "end_observed"))
        .drop("crossing")
    )


def _find_line_crossings(steps: Steps, zones: Sequence[Zone], intervals: pl.DataFrame) -> Floats:
    """Return the fractional row at which each interval first crosses its center line, or NaN."""
    lines, zone = shapely.get_parts(
        np.array([each.line for each in zones], object), return_index=True
    )
    crossed = _intersect_edges(steps, _split_edges(lines, zone)).sort("position")
    matched = intervals.join_asof(
        crossed,
        left_on="entry",
        right_on="position",
        by="zone",
        strategy="forward",
        check_sortedness=False,
    )
    position = pl.col("position")
    return matched.select(pl.when(position <= pl.col("exit")).then(position)).to_series().to_numpy()


def _split_edges(lines: Geometries, zone: Integers) -> _Edges:
    """Return the edges of `lines`, repeated 360 degrees away where they are near 180."""
    vertices, line = shapely.get_coordinates(
        shapely.segmentize(lines, _MAX_EDGE_DEG), return_index=True
    )
    first = np.tile(np.flatnonzero(line[1:] == line[:-1]), 3)
    shift = np.repeat([[-360.0, 0], [0, 0], [360, 0]], len(first) // 3, axis=0)
    keep = np.abs(vertices[first, 0] + shift[:, 0]) < 190
    first, shift = first[keep], shift[keep]
    return _Edges(zone[line[first]], vertices[first] + shift, vertices[first + 1] + shift)


def _intersect_edges(steps: Steps, edges: _Edges) -> pl.DataFrame:
    """Return each intersection's `zone` and `position`. `depth` is 1 on entry and -1 on exit."""
    tree = shapely.STRtree(shapely.box(*edges.start.T, *edges.end.T))
    origins = steps.lon, steps.lat
    targets = [np.where(steps.connected, np.roll(axis, -1), axis) for axis in origins]
    targets[0] += 360 * np.round((steps.lon + steps.lon_change - targets[0]) / 360)
    is_block_start = np.append(True, ~steps.connected[:-1])
    is_block_start[::_BLOCK_STEPS] = True
    first = np.flatnonzero(is_block_start)
    block_bounds = [
        extreme.reduceat(extreme(origin, target), first)
        for extreme in (np.minimum, np.maximum)
        for origin, target in zip(origins, targets, strict=True)
    ]
    is_near = np.zeros(len(first), bool)
    is_near[tree.query(shapely.box(*block_bounds))[0]] = True
    rows = np.flatnonzero(np.repeat(is_near, np.diff(first, append=len(steps.lon))))
    start, end = (np.column_stack([axis[rows] for axis in axes]) for axes in (origins, targets))
    index, edge = tree.query(shapely.linestrings(np.stack([start, end], axis=1)))
    row = rows[index]
    step, boundary = (start[index], end[index]), (edges.start[edge], edges.end[edge])
    before, after = (_compute_side(*boundary, point) for point in step)
    first_side, second_side = (_compute_side(*step, point) for point in boundary)
    hits = ((before > 0) != (after > 0)) & ((first_side > 0) != (second_side > 0))
    before, after = before[hits], after[hits]
    return pl.DataFrame(
        {
            "zone": edges.zone[edge[hits]],
            "position": row[hits] + np.clip(before / (before - after), 1e-6, 1 - 1e-6),
            "depth": np.where(after > 0, 1, -1),
        }
    ).with_columns(observed=True)


def _compute_side(start: Floats, end: Floats, point: Floats) -> Floats:
    """Return the cross product that is positive if `point` is left of the line."""
    along, offset = end - start, point - start
    return along[:, 0] * offset[:, 1] - along[:, 1] * offset[:, 0]


def _integrate_steps(values: Floats, start: Floats, end: Floats) -> Floats:
    """Sum per-step `values` between fractional rows."""
    totals = np.append(0, np.cumsum(values))
    rows = np.arange(len(totals))
    return np.interp(end, rows, totals) - np.interp(start, rows, totals)


def _interpolate_seconds(steps: Steps, position: Floats) -> Floats:
    row = position.astype(np.int64)
    return steps.seconds[row] + position % 1 * steps.duration_s[row]
