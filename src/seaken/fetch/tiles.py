"""Copernicus GLO-90 elevation tiles, which cover all land and need no key."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seaken.errors import SeakenError
from seaken.fetch.transfer import Downloader, redact_url
from seaken.geo.coastline import is_land
from seaken.geo.geodesy import wrap_degrees
from seaken.geo.grid import CELL_DEG, Grid

log = logging.getLogger(__name__)

TERRAIN_URL = "https://copernicus-dem-90m.s3.amazonaws.com"

_LAND_SAMPLES = (np.arange(240) + 0.5) / 240


def download_terrain_tiles(
    grid: Grid, directory: Path, downloader: Downloader, url: str | None
) -> list[Path]:
    """Download the tiles that overlap `grid` and contain land. The open sea has no tiles."""
    url = url or TERRAIN_URL
    names = [_format_tile_name(south, west) for south, west in _iter_land_tiles(grid)]
    if not names:
        raise SeakenError("the area is all sea, so it needs no terrain. Omit --terrain")
    log.info("%d tiles contain land", len(names))
    paths = {name: directory / f"{name}.tif" for name in names}
    missing = [n for n in names if not downloader.download_file(f"{url}/{n}/{n}.tif", paths[n])]
    if missing == names:
        raise SeakenError(f"{redact_url(url)}: it has none of the tiles, such as {names[0]}")
    if missing:
        log.warning("the server lacks these tiles, whose land will be flat: %s", ", ".join(missing))
    return [paths[name] for name in names if name not in missing]


def _iter_land_tiles(grid: Grid) -> Iterator[tuple[int, int]]:
    def list_degrees(centres: np.ndarray) -> range:
        return range(math.floor(centres[0] - CELL_DEG / 2), math.ceil(centres[-1] + CELL_DEG / 2))

    for south in list_degrees(grid.lat):
        for west in dict.fromkeys(int(wrap_degrees(lon)) for lon in list_degrees(grid.lon)):
            if is_land(south + _LAND_SAMPLES[:, None], west + _LAND_SAMPLES).any():
                yield south, west


def _format_tile_name(south: int, west: int) -> str:
    lat, lon = f"{'NS'[south < 0]}{abs(south):02}", f"{'EW'[west < 0]}{abs(west):03}"
    return f"Copernicus_DSM_COG_30_{lat}_00_{lon}_00_DEM"
