"""Reception maps as NetCDF, by the CF conventions."""

from pathlib import Path

import netCDF4
import numpy as np

from seaken.reception.output.maps import ReceptionMaps

AXES = {
    "hour": {
        "standard_name": "time",
        "long_name": "start of the hour",
        "units": "hours since 1970-01-01 00:00:00",
        "calendar": "proleptic_gregorian",
        "axis": "T",
    },
    "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
}
LAYERS = {
    "probability": "probability that a Class A ship in the cell is heard",
    "message_rate": "fraction of a typical Class A ship's transmissions that arrive",
}


def write_netcdf(maps: ReceptionMaps, path: Path) -> None:
    """Write the `LAYERS` over (hour, lat, lon), a block of hours at a time.

    CF forbids missing coordinate values, so a map for no particular hour has an `hour` dimension
    of length 1 and no `hour` variable.
    """
    station, grid = maps.station, maps.grid
    hours = (maps.hours - np.datetime64(0, "h")) / np.timedelta64(1, "h")
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(
            {
                "Conventions": "CF-1.8",
                "title": "AIS reception map",
                "source": f"seaken, model {maps.model.name}",
                "station": station.id,
                "station_lat": station.lat,
                "station_lon": station.lon,
                "antenna_height_m": station.antenna_height_m,
            }
        )
        for (name, attributes), values in zip(
            AXES.items(), (hours, grid.lat, grid.lon), strict=True
        ):
            file.createDimension(name, len(values))
            if not np.isnan(values).any():
                axis = file.createVariable(name, "f8", (name,))
                axis.setncatts(attributes)
                axis[:] = values
        names = list(LAYERS)[: 1 + maps.has_message_rate]
        for name in names:
            layer = file.createVariable(
                name,
                "f4",
                tuple(AXES),
                compression="zlib",
                complevel=1,
                chunksizes=(1, *grid.shape),
                fill_value=np.nan,
            )
            valid_range = np.array([0, 1], dtype=np.float32)
            layer.setncatts({"long_name": LAYERS[name], "units": "1", "valid_range": valid_range})
        offset = 0
        for block in maps.blocks():
            for name in names:
                file[name][offset : offset + len(block.hours)] = getattr(block, name)
            offset += len(block.hours)
