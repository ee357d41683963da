"""The base map: the coastline, cut into Web Mercator tiles."""

import functools
import json

import numpy as np
from numpy.typing import NDArray

from seaken.geo.box import Box
from seaken.geo.coastline import coastline

TILE_PIXELS = 1024
MAX_TILE_ZOOM = 16
_MARGIN = 1 / 128
"""Rings are clipped outside the tile, so that the cut is not drawn as a shore."""
_UNITS = 4 * TILE_PIXELS


@functools.lru_cache(128)
def encode_land_tile(zoom: int, column: int, row: int) -> bytes:
    """Return JSON with `rings` to fill even-odd: flat lists of x and y, from 0 to `extent`."""
    tile_count = 2**zoom
    west, east = (np.array([-_MARGIN, 1 + _MARGIN]) + column) / tile_count * 360 - 180
    mercator = np.pi * (1 - 2 * (np.array([-_MARGIN, 1 + _MARGIN]) + row) / tile_count)
    north, south = np.degrees(np.arctan(np.sinh(mercator)))
    box = Box(max(west, -180.0), south, min(east, 180.0), north)

    def project_ring(ring: NDArray[np.float64]) -> list[int]:
        x = (ring[:, 0] + 180) / 360 * tile_count - column
        y = (1 - np.arcsinh(np.tan(np.radians(ring[:, 1]))) / np.pi) / 2 * tile_count - row
        return np.round(np.column_stack([x, y]) * _UNITS).astype(int).ravel().tolist()

    rings = [project_ring(ring) for ring in coastline(box, 2 * TILE_PIXELS)]
    return json.dumps({"extent": _UNITS, "rings": rings}, separators=(",", ":")).encode()
