"""Density tables as GeoTIFF and NetCDF grids."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from seaken.errors import SeakenError
from seaken.files import PathLike, write_atomically

RASTER_SUFFIXES = (".tif", ".tiff", ".nc")
MAX_CELLS = 200_000_000
_VARIABLE = "vessel_hours"


class _Raster:
    """The smallest north-up grid around a density table. Longitudes may exceed 180."""

    def __init__(self, density: pl.DataFrame, cell_deg: float, by: str | None) -> None:
        lat, lon = density["lat"].to_numpy(), density["lon"].to_numpy()
        if np.ptp(lon % 360) < np.ptp(lon) - cell_deg / 2:
            lon = lon % 360
        row = np.round((lat.max() - lat) / cell_deg).astype(np.int64)
        column = np.round((lon - lon.min()) / cell_deg).astype(np.int64)
        self.lat = (lat.max() - cell_deg * np.arange(row.max() + 1)).round(9)
        self.lon = (lon.min() + cell_deg * np.arange(column.max() + 1)).round(9)
        self.cell_deg, self.by = cell_deg, by
        self._cells = density.select(
            _VARIABLE,
            index=row * len(self.lon) + column,
            band=pl.col(by).cast(pl.String).fill_null("unknown") if by else pl.lit(_VARIABLE),
        )
        self.band_names = self._cells["band"].unique().sort().to_list()

    def iter_bands(self) -> Iterator[np.ndarray]:
        for name in self.band_names:
            cells = self._cells.filter(band=name)
            band = np.zeros(len(self.lat) * len(self.lon), np.float32)
            np.add.at(band, cells["index"].to_numpy(), cells[_VARIABLE].to_numpy())
            yield band.reshape(len(self.lat), len(self.lon))


def write_raster(density: pl.DataFrame, path: PathLike, cell_deg: float, by: str | None) -> None:
    """Write `vessel_hours` as GeoTIFF or NetCDF, with one band per value of the column `by`."""
    if density.is_empty():
        raise SeakenError(f"{path}: no vessel has two consecutive reports, so the grid is empty")
    raster = _Raster(density, cell_deg, by)
    if len(raster.lat) * len(raster.lon) > MAX_CELLS:
        raise SeakenError(
            f"{path}: {len(raster.lat):,} by {len(raster.lon):,} cells exceed the limit of "
            f"{MAX_CELLS:,}. Raise --cell-deg, narrow --bbox, or write a table"
        )
    with write_atomically(path) as temporary_path:
        is_netcdf = temporary_path.suffix.lower() == ".nc"
        (_write_netcdf if is_netcdf else _write_geotiff)(raster, temporary_path)


def _write_geotiff(raster: _Raster, path: Path) -> None:
    import rasterio

    size = raster.cell_deg
    west, north = raster.lon[0] - size / 2, raster.lat[0] + size / 2
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=len(raster.lat),
        width=len(raster.lon),
        count=len(raster.band_names),
        dtype="float32",
        crs="EPSG:4326",
        transform=rasterio.Affine(size, 0, west, 0, -size, north),
        compress="deflate",
        zlevel=1,
        tiled=True,
        interleave="band",
        sparse_ok=True,
        bigtiff="if_safer",
    ) as file:
        for number, band in enumerate(raster.iter_bands(), 1):
            file.write(band, number)
            file.set_band_description(number, raster.band_names[number - 1])
            file.set_band_unit(number, "h")


def _write_netcdf(raster: _Raster, path: Path) -> None:
    import netCDF4

    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"Conventions": "CF-1.8", "title": "Vessel density"})
        if raster.by:
            file.createDimension(raster.by, len(raster.band_names))
            names = file.createVariable(raster.by, str, (raster.by,))
            names[:] = np.array(raster.band_names, object)
        for name, standard_name, units, values in (
            ("lat", "latitude", "degrees_north", raster.lat[::-1]),
            ("lon", "longitude", "degrees_east", raster.lon),
        ):
            file.createDimension(name, len(values))
            coordinate = file.createVariable(name, "f8", (name,))
            coordinate.setncatts({"standard_name": standard_name, "units": units})
            coordinate[:] = values
        hours = file.createVariable(_VARIABLE, "f4", tuple(file.dimensions), "zlib", complevel=1)
        hours.setncatts({"long_name": "time that vessels spent in the cell", "units": "h"})
        for index, band in enumerate(raster.iter_bands()):
            hours[index if raster.by else ...] = band[::-1]
