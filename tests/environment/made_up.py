"""Small weather and terrain files with known values."""

import numpy as np
import xarray as xr

from seaken.geo.station import Station

START = np.datetime64("2024-05-01T00", "ns")
LAT, LON = np.arange(39, 37.9, -0.25), np.arange(5, 6.1, 0.25)
"""Open sea, west of Sardinia."""
LEVELS = (1000.0, 975.0, 950.0, 925.0, 850.0)


def make_station(west, south, east, north):
    area = {"west": west, "south": south, "east": east, "north": north}
    return Station(id="a", lat=south, lon=west, antenna_height_m=30, area=area)


STATION = make_station(5, 38, 6, 39)


def make_hours(offsets):
    return START + np.asarray(offsets) * np.timedelta64(1, "h")


def make_era5(times=(0, 1, 2), lat=LAT, lon=LON, levels=None, **variables):
    """Build a dataset in the Climate Data Store's new layout, broadcasting each variable."""
    vertical = {} if levels is None else {"pressure_level": list(levels)}
    coords = {"valid_time": make_hours(times), **vertical, "latitude": lat, "longitude": lon}
    shape = [len(values) for values in coords.values()]
    return xr.Dataset(
        {n: (list(coords), np.broadcast_to(v, shape).astype("f4")) for n, v in variables.items()},
        coords,
    )


def make_standard_atmosphere(levels=LEVELS, **coordinates):
    """Build the ICAO atmosphere at 50% relative humidity."""
    height = 44330.8 * (1 - (np.array(levels)[:, None, None] / 1013.25) ** 0.190263)
    return make_era5(
        levels=levels, t=288.15 - 0.0065 * height, r=50, z=9.80665 * height, **coordinates
    )


def write_datasets(directory, *datasets):
    for index, data in enumerate(datasets):
        data.to_netcdf(directory / f"{index}.nc")
    return directory


def encode_grib_message(values, name, run, step=0, level=None, west=5.0, north=39.0, **keys):
    """Encode a GRIB 2 forecast field on the 0.25 degree grid. `run` is a datetime."""
    import eccodes

    rows, columns = np.shape(values)
    handle = eccodes.codes_grib_new_from_samples(f"regular_ll_{'pl' if level else 'sfc'}_grib2")
    settings = {
        "Ni": columns,
        "Nj": rows,
        "latitudeOfFirstGridPointInDegrees": north,
        "latitudeOfLastGridPointInDegrees": north - (rows - 1) / 4,
        "longitudeOfFirstGridPointInDegrees": west % 360,
        "longitudeOfLastGridPointInDegrees": (west + (columns - 1) / 4) % 360,
        "iDirectionIncrementInDegrees": 0.25,
        "jDirectionIncrementInDegrees": 0.25,
        "dataDate": int(f"{run:%Y%m%d}"),
        "dataTime": run.hour * 100,
        "typeOfProcessedData": 1,
        **({"productDefinitionTemplateNumber": 8} if name == "tp" else {}),
        **({"paramId": 228} if name == "tp" else {"shortName": name}),
        **({"level": level} if level else {}),
        "stepRange": f"0-{step}" if name == "tp" else str(step),
        **keys,
    }
    for key, value in settings.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.ravel(values).astype(float))
    message = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message


def write_geotiff(path, heights, west, north, step, crs="EPSG:4326", nodata=None):
    import rasterio

    rows, columns = heights.shape
    georeference = {"crs": crs, "transform": rasterio.Affine(step, 0, west, 0, -step, north)}
    with rasterio.open(
        path, "w", "GTiff", columns, rows, 1, dtype=heights.dtype, nodata=nodata, **georeference
    ) as file:
        file.write(heights, 1)
    return path
