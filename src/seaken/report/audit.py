"""The audit page."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely

from seaken.ais.identifiers import add_vessel_ids
from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.audit.findings import MAX_SCORES
from seaken.audit.runner import Audit
from seaken.events.particulars import add_particulars
from seaken.events.zones import Zone
from seaken.geo.box import Box
from seaken.geo.geodesy import KM_PER_DEGREE, compute_distance_km, wrap_degrees
from seaken.report.basemap import build_basemap, compute_view_box, encode_positions, encode_rings
from seaken.report.encode import encode_array, encode_columns
from seaken.report.page import Section
from seaken.report.reception import MAX_CELL_HOURS, encode_maps
from seaken.report.sections import tiles

MAX_FINDINGS, MAX_FINDING_TRACKS = 10_000, 1500
MAX_ZONE_POINTS = 100_000
NEARBY_KM, NEARBY_S, MAX_NEARBY_SHIPS = 10, 600, 8
LEADING_COLUMNS = ("name", "score", "kind", "start", "mmsi", "ship_type_name", "end")


def build_audit_sections(
    findings: pl.DataFrame,
    audit: Audit,
    coverage: PredictedCoverage | None = None,
    zones: Sequence[Zone] = (),
    note: str = "",
) -> list[Section]:
    """Build the totals, and the ranked findings beside a map of the selected finding."""
    listed, drawn = findings.head(MAX_FINDINGS), findings.head(MAX_FINDING_TRACKS)
    if findings.height > MAX_FINDING_TRACKS:
        note += f" The first {listed.height:,} are listed; the first {drawn.height:,} have tracks."
    finding_tracks = audit.extract_finding_tracks(drawn)
    positions = pl.concat(
        [listed.select("lat", "lon"), audit.sample_positions()], how="vertical_relaxed"
    )
    box = compute_view_box(
        positions["lat"].to_numpy(), positions["lon"].to_numpy(), outlier_fraction=0.001
    )
    listed = add_vessel_ids(add_particulars(listed, audit.vessels), audit.vessels)
    data = {
        "basemap": build_basemap(box, coverage.station if coverage else None),
        "findings": encode_columns(listed.select(*LEADING_COLUMNS, pl.exclude(LEADING_COLUMNS))),
        "nearby": encode_columns(_find_nearby_ships(drawn, audit)),
        "nearbyKm": NEARBY_KM,
        "maxScores": MAX_SCORES,
        "points": {
            **encode_positions(finding_tracks),
            "line": encode_array(finding_tracks["line"], "int32"),
            "starts": np.searchsorted(finding_tracks["row"], np.arange(drawn.height + 1)).tolist(),
        },
        "zones": encode_rings(_extract_zone_rings(zones, box)),
        **(_encode_finding_maps(drawn, coverage) if coverage else {"slots": []}),
    }
    kind_counts = dict(findings["kind"].value_counts(sort=True).iter_rows())
    totals = tiles({"vessel-hours": audit.vessel_hours, "findings": findings.height, **kind_counts})
    return [totals, Section("audit", "Findings, by score", data, note.strip())]


def _find_nearby_ships(findings: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    """Return, by `row` of `findings`, the nearest other ships within `NEARBY_S` of its start."""
    band = (pl.col("lat") * KM_PER_DEGREE // NEARBY_KM).cast(pl.Int64)
    queries = findings.with_row_index("row").select(
        "row",
        "start",
        own="mmsi",
        own_lat="lat",
        own_lon="lon",
        period=pl.col("start").dt.epoch("s") // NEARBY_S,
        band=band,
    )
    for key in ("period", "band"):
        queries = queries.with_columns(pl.int_ranges(pl.col(key) - 1, pl.col(key) + 2)).explode(key)
    lag_s = (pl.col("time") - pl.col("start")).dt.total_seconds().abs()
    pairs = (
        audit.positions.with_columns(period=pl.col("time").dt.epoch("s") // NEARBY_S, band=band)
        .join(queries.lazy(), on=["period", "band"])
        .filter(lag_s <= NEARBY_S, pl.col("mmsi").ne_missing(pl.col("own")))
        .sort(lag_s)
        .unique(["row", "mmsi"], keep="first")
        .collect()
    )
    path = (pairs[name].to_numpy() for name in ("own_lat", "own_lon", "lat", "lon"))
    return (
        pairs.select("row", "mmsi", "lat", "lon", distance_km=compute_distance_km(*path))
        .filter(pl.col("distance_km") <= NEARBY_KM)
        .join(audit.vessels.select("mmsi", "name"), on="mmsi", how="left")
        .sort("row", "distance_km", "mmsi")
        .filter(pl.int_range(pl.len()).over("row") < MAX_NEARBY_SHIPS)
    )


def _encode_finding_maps(findings: pl.DataFrame, coverage: PredictedCoverage) -> dict[str, object]:
    """Encode the reception map of each finding's first hour, up to `MAX_CELL_HOURS`."""
    map_indices = pl.Series(
        coverage.get_map_index(findings["start"].dt.epoch("s").to_numpy() // 3600)
    )
    unique_indices = (
        map_indices.unique(maintain_order=True).head(MAX_CELL_HOURS // coverage.grid.size).to_list()
    )
    hours = [*(coverage.hours * 3600).tolist(), None]
    slots = {map_index: slot for slot, map_index in enumerate(unique_indices)}
    probability = coverage.probability[unique_indices].astype(np.float32)
    return {
        "maps": encode_maps(coverage.grid, [hours[i] for i in unique_indices], probability),
        "slots": [slots.get(map_index) for map_index in map_indices],
    }


def _extract_zone_rings(zones: Sequence[Zone], box: Box) -> list[np.ndarray]:
    """Return the rings, simplified to `MAX_ZONE_POINTS`, with longitudes unwrapped to `box`."""
    rings = shapely.get_rings(shapely.get_parts(np.array([zone.area for zone in zones], object)))
    tolerance = 1e-4
    while shapely.get_num_coordinates(rings).sum() > MAX_ZONE_POINTS:
        rings = shapely.simplify(rings[shapely.length(rings) > 8 * tolerance], tolerance)
        tolerance *= 2
    center_lon = box.west + box.width_deg / 2
    coordinates = [shapely.get_coordinates(ring) for ring in rings]
    for ring in coordinates:
        ring[:, 0] += center_lon + wrap_degrees(ring[0, 0] - center_lon) - ring[0, 0]
    return coordinates
