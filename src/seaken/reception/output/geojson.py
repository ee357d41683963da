"""Outlines of the area received with a given probability, as GeoJSON (RFC 7946)."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate

from seaken.geo.grid import CELL_DEG, Grid
from seaken.reception.output.maps import Block

PROBABILITY_LEVELS = (0.1, 0.5, 0.9)


def write_outlines(blocks: Iterable[Block], grid: Grid, path: Path) -> None:
    """Write one feature per hour and probability level that any cell attains."""
    with path.open("w") as file:
        file.write('{"type":"FeatureCollection","features":[')
        separator = "\n"
        for hours, maps, _ in blocks:
            for hour, probability in zip(hours, maps, strict=True):
                timestamp = None if np.isnat(hour) else f"{np.datetime_as_string(hour, 's')}Z"
                for level in (
                    level for level in PROBABILITY_LEVELS if (probability >= level).any()
                ):
                    properties = json.dumps({"hour": timestamp, "probability": level})
                    geometry = shapely.to_geojson(build_outline(probability >= level, grid))
                    file.write(
                        f'{separator}{{"type":"Feature","properties":{properties},'
                        f'"geometry":{geometry}}}'
                    )
                    separator = ",\n"
        file.write("\n]}\n")


def build_outline(inside: NDArray[np.bool_], grid: Grid) -> shapely.MultiPolygon:
    """Return the union of the cells marked in `inside`, split at the 180th meridian."""
    rows, edges = np.nonzero(np.diff(inside, prepend=False, append=False))
    lon = grid.lon[0] + (edges - 0.5) * CELL_DEG
    lat = grid.lat[rows[::2]]
    south, north = np.maximum(lat - CELL_DEG / 2, -90), np.minimum(lat + CELL_DEG / 2, 90)
    area = shapely.simplify(shapely.union_all(shapely.box(lon[::2], south, lon[1::2], north)), 0)
    sides = [area]
    if np.abs(lon).max() > 180:
        world = shapely.box(-180, -90, 180, 90)
        sides = [translate(area, shift_deg) & world for shift_deg in (-360, 0, 360)]
    polygons = shapely.get_parts(sides)
    return shapely.multipolygons(shapely.orient_polygons(polygons[shapely.area(polygons) > 0]))
