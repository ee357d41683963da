"""A table's `geometry` column, which holds WKB in WGS 84, in the forms that output formats need."""

import json
from typing import Any

import polars as pl

GEOMETRY = "geometry"
GEOPARQUET_METADATA = {
    "geo": json.dumps(
        {
            "version": "1.1.0",
            "primary_column": GEOMETRY,
            "columns": {GEOMETRY: {"encoding": "WKB", "geometry_types": []}},
        }
    )
}
"""Without a `crs`, GeoParquet means WGS 84 with the longitude first."""


def has_geometry(frame: pl.DataFrame) -> bool:
    return frame.schema.get(GEOMETRY) == pl.Binary


def add_point_geometry(frame: pl.DataFrame) -> pl.DataFrame:
    """Add points from `lat` and `lon`, unless `frame` lacks them or has a `geometry` column."""
    if GEOMETRY in frame.columns or not {"lat", "lon"} <= set(frame.columns):
        return frame
    import numpy as np

    layout = [("byte_order", "u1"), ("type", "<u4"), ("lon", "<f8"), ("lat", "<f8")]
    points = np.ones(len(frame), layout)  # 1 means both little-endian and Point
    for name in ("lon", "lat"):
        points[name] = frame[name].cast(pl.Float64).to_numpy()
    point_bytes = pl.Series(points.view(np.uint8)).reshape((len(frame), points.itemsize))
    wkb = point_bytes.arr.to_list().cast(pl.Binary)
    is_valid = pl.Series(np.isfinite(points["lon"] + points["lat"]))
    return frame.with_columns(pl.when(is_valid).then(wkb).alias(GEOMETRY))


def format_wkt(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace the `geometry` column, if there is one, by its text."""
    if not has_geometry(frame):
        return frame
    import shapely

    text = shapely.to_wkt(decode_geometries(frame[GEOMETRY]), rounding_precision=-1)
    return frame.with_columns(pl.Series(GEOMETRY, text.tolist(), pl.String))


def format_geojson(frame: pl.DataFrame) -> list[str]:
    """Return each row's geometry as JSON, with exterior rings counterclockwise (RFC 7946)."""
    import shapely

    geometries = shapely.orient_polygons(decode_geometries(frame[GEOMETRY]))
    return [text or "null" for text in shapely.to_geojson(geometries)]


def decode_geometries(column: pl.Series) -> Any:
    """Return an array of Shapely geometries, with None for null."""
    import numpy as np
    import shapely

    return shapely.from_wkb(np.array(column.to_list(), object))
