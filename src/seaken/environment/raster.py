"""One elevation file, read in blocks of latitude and longitude."""

import functools
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.fill import fillnodata
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from seaken.environment.variables import Floats, Values
from seaken.errors import SeakenError
from seaken.geo.box import Box
from seaken.geo.coastline import is_land

log = logging.getLogger(__name__)

_BLOCK_PIXELS = 1250
_MIN_PIXEL_DEG = 1 / 3600
_MIN_HEIGHT_M, _MAX_HEIGHT_M = -12_000, 9_000


@dataclass(frozen=True)
class Block:
    """A window of an elevation file, read at a resolution of one arc-second or coarser."""

    path: Path
    modified_ns: int
    window: Window
    shape: tuple[int, int]
    bounds: tuple[float, float, float, float]
    """Outer longitude and latitude of the first pixel, then of the last."""

    @property
    def box(self) -> Box:
        x0, y0, x1, y1 = self.bounds
        return Box(x0, min(y0, y1), x1, max(y0, y1))

    def compute_centres(self) -> tuple[Floats, Floats]:
        """Return the latitude of each row and the longitude of each column."""
        (x0, y0, x1, y1), (rows, columns) = self.bounds, self.shape
        return (
            y0 + (np.arange(rows) + 0.5) * (y1 - y0) / rows,
            x0 + (np.arange(columns) + 0.5) * (x1 - x0) / columns,
        )

    def interpolate_heights(self, lat: Floats, lon: Floats) -> Floats:
        """Interpolate bilinearly at points inside the block."""
        (x0, y0, x1, y1), (rows, columns) = self.bounds, self.shape
        y = np.clip((lat - y0) / (y1 - y0) * rows - 0.5, 0, rows - 1)
        x = np.clip((lon - x0) % 360 / (x1 - x0) * columns - 0.5, 0, columns - 1)
        top, left, heights = y.astype(int), x.astype(int), read_heights(self)
        right = np.minimum(left + 1, columns - 1)
        upper, lower = (
            heights[row, left] + (x - left) * (heights[row, right] - heights[row, left])
            for row in (top, np.minimum(top + 1, rows - 1))
        )
        return upper + (y - top) * (lower - upper)


def list_blocks(path: Path) -> list[Block]:
    """Split an SRTM or GeoTIFF file into blocks, without reading its heights."""
    with _open_raster(path) as raster:
        transform, width, height = raster.transform, raster.width, raster.height
    step = max(1, round(_MIN_PIXEL_DEG / abs(transform.e)))
    side, modified_ns = _BLOCK_PIXELS * step, path.stat().st_mtime_ns
    blocks = []
    for top in range(0, height, side):
        for left in range(0, width, side):
            rows, columns = min(side, height - top), min(side, width - left)
            x0, y0 = transform.c + transform.a * left, transform.f + transform.e * top
            bounds = (x0, y0, x0 + transform.a * columns, y0 + transform.e * rows)
            shape = (-(-rows // step), -(-columns // step))
            blocks.append(Block(path, modified_ns, Window(left, top, columns, rows), shape, bounds))
    return blocks


@functools.lru_cache(32)
def read_heights(block: Block) -> Values:
    """Read heights in metres above sea level. Sea depths become 0; land voids are interpolated.

    Voids that are too far from any valid pixel remain NaN.
    """
    with _open_raster(block.path) as raster:
        heights = raster.read(
            1,
            window=block.window,
            out_shape=block.shape,
            out_dtype="float32",
            resampling=Resampling.average,
        )
        void = heights == np.float32(np.nan if raster.nodata is None else raster.nodata)
        heights = heights * raster.scales[0] + raster.offsets[0]
    void |= ~((heights > _MIN_HEIGHT_M) & (heights < _MAX_HEIGHT_M))
    rows, columns = np.nonzero(void | (heights < 0))
    lat, lon = block.compute_centres()
    water = ~is_land(lat[rows], lon[columns])
    heights[void] = np.nan
    heights[rows[water], columns[water]] = 0
    void[rows[water], columns[water]] = False
    if void.any():
        _log_voids(block, int(void.sum()))
        heights = fillnodata(heights, ~void)
    return heights


@functools.cache
def _log_voids(block: Block, count: int) -> None:
    """Log a block's void count. The cache suppresses repeats when the block is read again."""
    log.info("%s: %s voids, filled from their neighbours", block.path, f"{count:,}")


@contextmanager
def _open_raster(path: Path) -> Iterator[Any]:
    """Open a file as rows of latitude and columns of longitude, reprojecting if necessary."""
    driver = "GTiff" if path.suffix.lower() in (".tif", ".tiff") else "SRTMHGT"
    archive_templates = {".gz": "/vsigzip/{0}", ".zip": "/vsizip/{0}/{0.name:.7}.hgt"}
    name = archive_templates.get(path.suffix.lower(), "{0}").format(path.absolute())
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            stack.enter_context(rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"))
            raster = stack.enter_context(rasterio.open(name, driver=driver))
            if raster.crs is None:
                raise SeakenError(f"{path}: it has no coordinate system. Export it as a GeoTIFF")
            if raster.count > 2:
                raise SeakenError(f"{path}: it has {raster.count} bands; expected 1 or 2")
            if not (raster.crs.is_geographic and raster.transform.b == 0 < raster.transform.a):
                warped = WarpedVRT(raster, crs="EPSG:4326", dtype="float32", nodata=np.nan)
                raster = stack.enter_context(warped)
            yield raster
    except RasterioError as error:
        raise SeakenError(
            f"{path}: not a valid GeoTIFF, nor an SRTM tile named like N43E007.hgt ({error})"
        ) from None
