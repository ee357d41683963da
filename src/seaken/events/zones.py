"""User-defined zones: polygons, and lines and points with a width."""

import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from seaken.errors import SeakenError, import_extra
from seaken.events.geometry import Floats, buffer_geometry
from seaken.files import PathLike

log = logging.getLogger(__name__)

type ZoneSource = PathLike | Mapping[str, Any]
"""The path of a GeoJSON, GeoPackage, shapefile or GeoParquet file, or parsed GeoJSON."""

DEFAULT_BUFFER_M = 250.0
MAX_BUFFER_M = 500_000
MAX_BYTES = 200_000_000
NAME_KEYS = ("name", "place", "terminal", "title", "label", "zone", "id")
BUFFER_FACTORS = {"buffer_m": 1.0, "radius_m": 1.0, "width_m": 0.5}
"""The properties that size a line or point, each with its factor to the buffer distance."""
_GDAL_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a"}
"""Checked first, since GDAL chooses among all its drivers by a file's content."""


class Zone(NamedTuple):
    name: str
    area: shapely.Geometry
    """Its polygons, with its lines and points buffered. Longitudes may exceed 180."""
    line: shapely.Geometry | None = None
    """The center line, if the zone was given as lines."""
    kind: str | None = None
    """The feature's `kind` property in lower case, such as `berth`, `anchorage` or `port`."""
    port: str | None = None
    unlocode: str | None = None

    def contains_points(self, lat: Floats, lon: Floats) -> NDArray[np.bool_]:
        west = self.area.bounds[0]
        shapely.prepare(self.area)  # a zone that was sent to another process is unprepared
        return shapely.intersects_xy(self.area, west + (lon - west) % 360, lat)


def read_zones(source: ZoneSource, buffer_m: float | None = None) -> list[Zone]:
    """Read one zone per feature.

    Args:
        source: A file, or a GeoJSON feature collection, feature or geometry.
        buffer_m: The distance by which every zone is widened on each side. If None, polygons stay
            as they are, and a line or point gets its `buffer_m`, its `radius_m`, half its
            `width_m`, or `DEFAULT_BUFFER_M`.

    Returns:
        The zones that have a geometry, in the order of `source`.
    """
    if buffer_m is not None and not 0 <= buffer_m <= MAX_BUFFER_M:
        raise SeakenError(f"--buffer-m {buffer_m:g}: give a distance of 0 to {MAX_BUFFER_M:,} m")
    source_name = "zones" if isinstance(source, Mapping) else source
    try:
        features = _iter_features(source if isinstance(source, Mapping) else _read_file(source))
        zones = [_parse_zone(each, number, buffer_m) for number, each in enumerate(features, 1)]
    except OSError as error:
        raise SeakenError(f"{source_name}: cannot read zones: {error.strerror or error}") from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RuntimeError,
        pl.exceptions.PolarsError,
        shapely.errors.ShapelyError,
    ) as error:
        raise SeakenError(f"{source_name}: not usable as GeoJSON or other zones: {error}") from None
    usable = [zone for zone in zones if not zone.area.is_empty]
    if not usable:
        raise SeakenError(f"{source_name}: contains no polygon, line or point")
    if len(usable) < len(zones):
        log.warning(f"{source_name}: skipped {len(zones) - len(usable)} features without geometry")
    return usable


def locate_points(zones: Sequence[Zone], lat: Floats, lon: Floats) -> NDArray[np.int64]:
    """Return the index of the smallest zone that contains each point, or -1."""
    located = np.full(len(lat), -1)
    if zones:
        areas = np.array([zone.area for zone in zones], object)
        by_size = np.argsort(shapely.area(areas), kind="stable")
        tree = shapely.STRtree(shapely.points(np.add.outer([-360, 0, 360], lon), lat).ravel())
        rank, point = tree.query(areas[by_size], "intersects")
        points, first = np.unique(point % max(len(lat), 1), return_index=True)
        located[points] = by_size[rank[first]]
    return located


def find_zone_names(zones: Sequence[Zone], lat: Floats, lon: Floats) -> pl.Series:
    """Return the name of the smallest zone that contains each point, or null."""
    names = pl.Series([*(zone.name for zone in zones), None], dtype=pl.String)
    return names.gather(locate_points(zones, lat, lon) % len(names))


def _read_file(source: PathLike) -> Any:
    path = Path(source)
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"the limit is {MAX_BYTES // 10**6} MB")
    if path.suffix.lower() == ".parquet":
        return _to_features(pl.read_parquet(path, glob=False).to_dicts(), "geometry", None)
    if signature := _GDAL_SIGNATURES.get(path.suffix.lower()):
        pyogrio = import_extra("pyogrio", "gis", f"{path}: reading a GeoPackage or shapefile")
        with path.open("rb") as file:
            if file.read(len(signature)) != signature:
                raise ValueError(f"its content is not that of a {path.suffix} file")
        features = []
        for layer, geometry_type in pyogrio.list_layers(path):
            if geometry_type:
                metadata, table = pyogrio.read_arrow(path, layer)
                column = metadata["geometry_name"] or "wkb_geometry"
                features += _to_features(table.to_pylist(), column, metadata["crs"])
        return features
    return json.loads(path.read_bytes())


def _to_features(rows: list[dict[str, Any]], column: str, crs: str | None) -> list[dict[str, Any]]:
    """Convert rows with WKB in `column` to GeoJSON features in WGS 84."""
    geometries = [shapely.from_wkb(row.pop(column)) for row in rows]
    if crs not in (None, "EPSG:4326", "OGC:CRS84"):
        from rasterio.warp import transform_geom

        geometries = [each and transform_geom(crs, "EPSG:4326", each) for each in geometries]
    return [
        {"type": "Feature", "geometry": geometry, "properties": row}
        for geometry, row in zip(geometries, rows, strict=True)
    ]


def _iter_features(node: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(node, list):
        for member in node:
            yield from _iter_features(member)
    elif not isinstance(node, Mapping) or not {"type", "features"} & set(node):
        raise ValueError('an object has no "type"')
    elif "features" in node:
        yield from _iter_features(node["features"])
    else:
        yield node if "geometry" in node else {"geometry": node}


def _parse_zone(feature: Mapping[str, Any], number: int, buffer_m: float | None) -> Zone:
    properties = {
        key.lower(): value
        for key, value in (feature.get("properties") or {}).items()
        if value not in (None, "")
    }
    names = [*(properties.get(key) for key in NAME_KEYS), feature.get("id"), number]
    name = str(next(name for name in names if name not in (None, "")))
    geometries = [shapely.geometry.shape(feature["geometry"])] if feature["geometry"] else []
    parts = [
        _unwrap_longitudes(shapely.force_2d(part), name)
        for part in shapely.get_parts(shapely.get_parts(np.array(geometries, object)))
        if not part.is_empty
    ]
    areas = []
    for part in parts:
        if isinstance(part, shapely.Polygon):
            area = shapely.make_valid(part, method="structure", keep_collapsed=False)
            areas.append(buffer_geometry(area, buffer_m) if buffer_m and area else area)
        else:
            distance_m = _get_buffer_m(properties, name) if buffer_m is None else buffer_m
            areas.append(buffer_geometry(part, max(distance_m, 1.0)))
    lines = [part for part in parts if isinstance(part, shapely.LineString)]
    kind, port, unlocode = (
        str(properties[key]) if key in properties else None for key in ("kind", "port", "unlocode")
    )
    line = shapely.multilinestrings(lines) if lines else None
    return Zone(name, shapely.union_all(areas), line, kind and kind.lower(), port, unlocode)


def _get_buffer_m(properties: Mapping[str, Any], name: str) -> float:
    for key, factor in BUFFER_FACTORS.items():
        if key in properties:
            distance_m = float(properties[key]) * factor
            if not (math.isfinite(distance_m) and 0 <= distance_m <= MAX_BUFFER_M):
                raise ValueError(f"zone {name} has {key} {properties[key]}")
            return distance_m
    return DEFAULT_BUFFER_M


def _unwrap_longitudes(part: shapely.Geometry, name: str) -> shapely.Geometry:
    """Make an edge from 179 E to 179 W cross the antimeridian, unless it spans 360 degrees."""
    lon, lat = shapely.get_coordinates(part).T
    if not ((np.abs(lat) <= 90).all() and (np.abs(lon) <= 360).all()):
        raise ValueError(f"zone {name} is not in degrees, longitude first (WGS 84, EPSG:4326)")
    steps = np.abs(np.diff(lon))
    if not ((steps > 180) & (steps < 360)).any():
        return part
    unwrapped = np.unwrap(lon, period=360) if isinstance(part, shapely.LineString) else lon % 360
    return shapely.set_coordinates(part, np.column_stack([unwrapped, lat]))
