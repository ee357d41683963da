"""The pages of `seaken events`, `places` and `density`."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely

from seaken.events.zones import Zone
from seaken.geo.box import Box
from seaken.geo.geodesy import wrap_degrees
from seaken.report.basemap import build_basemap, compute_view_box, encode_positions, encode_rings
from seaken.report.encode import encode_array, encode_columns
from seaken.report.page import Section
from seaken.report.sections import MAX_ROWS, bars, lines, tiles
from seaken.report.tracks import POINT_SCHEMA, TrackSample
from seaken.tabular.geometry_column import decode_geometries, has_geometry

MAX_SHAPE_POINTS = 200_000
MAX_DENSITY_CELLS = 600_000
MAX_BARS, MAX_QUEUE_LINES = 15, 6
_HIDDEN_COLUMNS = ("lat", "lon", "geometry", "hull", "track", "ship_type", "other_ship_type")
_LEADING_COLUMNS = (
    *("name", "other_name", "place", "terminal", "from_port", "to_port", "kind"),
    *("wait_h", "berth_h", "sog", "cruising_sog", "call_count", "median_stay_h", "median_wait_h"),
    *("duration_h", "distance_km", "port", "zone"),
)
_TRAILING_COLUMNS = r"^(other_|from_|to_)?(mmsi|imo|flag|ship_type_name|length_m|unlocode)$"


def build_call_sections(
    calls: pl.DataFrame, tracks: TrackSample, zones: Sequence[Zone]
) -> list[Section]:
    """Build the totals, the map and table, and the busiest ports."""
    is_complete = pl.col("arrival_observed") & pl.col("departure_observed")
    stage = (
        pl.when(pl.col("berth_arrival").is_null())
        .then(pl.lit("at anchor only"))
        .when(pl.col("wait_h") > 0)
        .then(pl.lit("waited, then berthed"))
        .otherwise(pl.lit("at a berth only"))
    )
    totals = {
        "port calls": calls.height,
        "with both ends observed": calls.filter(is_complete).height,
        "ports": calls["port"].n_unique(),
        "hours waiting": float(calls["wait_h"].sum()),
        "hours at berths": float(calls["berth_h"].sum()),
    }
    ordered = calls.sort("wait_h", descending=True, nulls_last=True, maintain_order=True)
    return [
        tiles(totals),
        _build_map("Calls, by wait", ordered, stage, zones, tracks, ("arrival", "departure")),
        _build_count_bars("Calls by port", calls, "port", "calls"),
    ]


def build_line_sections(table: pl.DataFrame, noun: str, zones: Sequence[Zone]) -> list[Section]:
    """Build the sections of voyages or tracks, which `noun` names."""
    totals = {
        noun: table.height,
        "vessels": table["mmsi"].n_unique(),
        "km": float(table["distance_km"].sum()),
    }
    ordered = table.sort("distance_km", descending=True, maintain_order=True)
    title = f"{noun.capitalize()}, by distance"
    return [tiles(totals), _build_map(title, ordered, pl.col("ship_type_name"), zones)]


def build_encounter_sections(
    encounters: pl.DataFrame, tracks: TrackSample, zones: Sequence[Zone]
) -> list[Section]:
    """Build the counts by kind, and the map and table with the longest transfers first."""
    totals = {"encounters": encounters.height, **_count_values(encounters, "kind")}
    ordered = encounters.sort(pl.col("kind") != "transfer", -pl.col("duration_h"))
    return [tiles(totals), _build_map("Encounters", ordered, pl.col("kind"), zones, tracks)]


def build_fishing_sections(
    events: pl.DataFrame, tracks: TrackSample, zones: Sequence[Zone]
) -> list[Section]:
    """Build the totals, and the map and table."""
    totals = {
        "fishing events": events.height,
        "vessels": events["mmsi"].n_unique(),
        "hours": float(events["duration_h"].sum()),
    }
    return [tiles(totals), _build_map("Fishing events", events, pl.col("flag"), zones, tracks)]


def build_crossing_sections(
    crossings: pl.DataFrame, tracks: TrackSample, zones: Sequence[Zone]
) -> list[Section]:
    """Build the totals, the map and table with the slowest first, and the busiest zones."""
    speed_ratio = pl.col("sog") / pl.col("cruising_sog")
    speed_class = (
        pl.when(speed_ratio < 0.7)
        .then(pl.lit("under 70% of cruising speed"))
        .when(speed_ratio.is_not_null())
        .then(pl.lit("at cruising speed"))
    )
    totals = {"crossings": crossings.height, "vessels": crossings["mmsi"].n_unique()}
    ordered = crossings.sort(speed_ratio, nulls_last=True, maintain_order=True)
    return [
        tiles(totals),
        _build_map("Crossings, slowest first", ordered, speed_class, zones, tracks),
        _build_count_bars("Crossings by zone", crossings, "zone", "crossings"),
    ]


def build_place_sections(places: pl.DataFrame, queues: pl.DataFrame) -> list[Section]:
    """Build the totals, the map and table, and the longest queues by hour."""
    longest = places.top_k(MAX_QUEUE_LINES, by="mean_queue").filter(pl.col("max_queue") > 0)
    hourly = (
        longest.select("place")
        .join(queues.select(pl.col("hour").unique()), how="cross")
        .join(queues, on=["place", "hour"], how="left")
        .select("place", "hour", pl.col("queue").fill_null(0))
        .sort("place", "hour")
    )
    return [
        tiles({"places": places.height, **_count_values(places, "kind")}),
        _build_map("Places, by calls", places, pl.col("kind"), ()),
        lines("Vessels waiting at anchor", hourly, "hour", "queue", "place"),
    ]


def build_density_sections(density: pl.DataFrame, cell_deg: float, by: str | None) -> list[Section]:
    """Build the totals and the map. `by` is the column whose values are the map's layers."""
    totals = {"vessel-hours": float(density["vessel_hours"].sum()), "cell size": f"{cell_deg:g}°"}
    layer = pl.col(by).cast(pl.String).fill_null("unknown") if by else pl.lit("all")
    cells = density.select(
        "vessel_hours",
        row=(pl.col("lat") / cell_deg).floor(),
        column=(pl.col("lon") / cell_deg).floor(),
        layer=layer,
    )
    while cells.height > MAX_DENSITY_CELLS:
        cells, cell_deg = cells.group_by(pl.col("row", "column") // 2, "layer").sum(), 2 * cell_deg
    layers = cells["layer"].unique().sort()
    box = compute_view_box(density["lat"].to_numpy(), density["lon"].to_numpy(), 0.08, 0.001)
    data = {
        "basemap": build_basemap(box),
        "cell_deg": cell_deg,
        "row": encode_array(cells["row"], "int32"),
        "column": encode_array(cells["column"], "int32"),
        "layer": encode_array(cells["layer"].rank("dense") - 1, "uint8"),
        "millihours": encode_array((1000 * cells["vessel_hours"]).round().clip(1, 4e9), "uint32"),
        "layers": layers.to_list(),
    }
    return [tiles(totals), Section("density", "Time spent in each cell", data)]


def _count_values(table: pl.DataFrame, column: str) -> dict[str, int]:
    counts = table[column].drop_nulls().value_counts().sort("count", column, descending=True)
    return dict(counts.iter_rows())


def _build_count_bars(title: str, table: pl.DataFrame, column: str, noun: str) -> Section:
    counts = list(_count_values(table, column).items())[:MAX_BARS]
    frame = pl.DataFrame(counts, {column: pl.String, noun: pl.Int64}, orient="row")
    return bars(title, frame, column, noun)


def _build_map(
    title: str,
    table: pl.DataFrame,
    category: pl.Expr,
    zones: Sequence[Zone],
    tracks: TrackSample | None = None,
    period: tuple[str, str] = ("start", "end"),
) -> Section:
    """Build the linked map and table.

    Args:
        category: The text that colors each row's marker.
        tracks: The tracks to show for the selected row, around the two times named by `period`.
    """
    listed, notes = table.head(MAX_ROWS), [str(tracks)] if tracks else []
    if table.height > MAX_ROWS:
        notes.append(f"The first {MAX_ROWS:,} of {table.height:,} rows are shown.")
    geometries = decode_geometries(listed["geometry"]) if has_geometry(listed) else np.empty(0, "O")
    if "lat" in listed.columns:
        lat, lon = listed["lat"].to_numpy(), listed["lon"].to_numpy()
    else:
        lon, lat = shapely.get_coordinates(
            shapely.line_interpolate_point(geometries, 0.5, normalized=True)
        ).T
    outline_lon, outline_lat = shapely.get_coordinates(geometries).T
    box = compute_view_box(np.append(lat, outline_lat), np.append(lon, outline_lon), 0.08, 0.001)
    points = tracks.points if tracks else POINT_SCHEMA.to_frame()
    starts = points.with_row_index().filter(pl.col("track").is_first_distinct())
    data = {
        "basemap": build_basemap(box),
        "columns": encode_columns(_arrange_columns(listed)),
        "lat": lat.round(5).tolist(),
        "lon": lon.round(5).tolist(),
        "category": listed.select(category.fill_null("unknown")).to_series().to_list(),
        "period": period if tracks else None,
        "shapes": _encode_shapes(geometries, box),
        "zones": _encode_shapes(np.array([zone.area for zone in zones], object), box),
        "tracks": {
            **encode_positions(points),
            "starts": [*starts["index"], points.height],
            "mmsi": starts["mmsi"].to_list(),
        },
    }
    return Section("events", title, data, " ".join(notes))


def _arrange_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Put the main results first and the identifiers last, and omit columns with only nulls."""
    shown = table.drop(_HIDDEN_COLUMNS, strict=False)
    if table.height:
        shown = shown.select(column for column in shown if column.count())
    leading = [name for name in _LEADING_COLUMNS if name in shown.columns]
    if "name" not in leading and "mmsi" in shown.columns:
        leading.insert(0, "mmsi")
    others = shown.drop(leading)
    trailing = others.select(pl.col(_TRAILING_COLUMNS)).columns
    return shown.select(*leading, *others.drop(trailing).columns, *trailing)


def _encode_shapes(geometries: np.ndarray, box: Box) -> dict[str, object]:
    """Encode lines, or the rings of polygons, each with the `row` of its geometry."""
    parts, row = shapely.get_parts(geometries, return_index=True)
    is_filled = bool((shapely.get_dimensions(parts) == 2).any())
    if is_filled:
        parts, part = shapely.get_rings(parts, return_index=True)
        row = row[part]
    for tolerance_deg in 1e-4 * 2.0 ** np.arange(12):
        if shapely.get_num_coordinates(parts).sum() <= MAX_SHAPE_POINTS:
            break
        parts = shapely.simplify(parts, tolerance_deg)
    center_lon = box.west + box.width_deg / 2
    outlines = [shapely.get_coordinates(part) for part in parts]
    for outline in outlines:
        outline[:, 0] += center_lon + wrap_degrees(outline[:1, 0] - center_lon) - outline[:1, 0]
    return {**encode_rings(outlines), "row": encode_array(row, "int32"), "filled": is_filled}
