"""A receiving station and its `station.toml` file."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from seaken.errors import SeakenError, prefix_errors
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.geo.climate import Climate
from seaken.geo.grid import Grid
from seaken.geo.settings_file import format_validation_error, read_settings

DEFAULT_RADIUS_KM = 600.0


class Settings(BaseModel):
    """A table of the station file. Unknown keys are rejected, since they are usually typos."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )


class Area(Settings):
    """Bounds in degrees. With `west` > `east`, the area crosses the antimeridian."""

    south: float = Field(ge=-90, le=90)
    north: float = Field(ge=-90, le=90)
    west: float = Field(ge=-360, le=360)
    east: float = Field(ge=-360, le=360)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.south > self.north:
            raise ValueError(f"south, {self.south:g}, is above north, {self.north:g}")
        return self


class Station(Settings):
    """A receiver and its antenna. The fields are the station file's keys (docs/station.md)."""

    id: str = Field(min_length=1, description="the receiver's id in a feed, or its feed name")
    lat: float = Field(ge=-90, le=90, description="in decimal degrees, negative for south")
    lon: float = Field(ge=-180, le=180, description="in decimal degrees, negative for west")
    antenna_height_m: float = Field(gt=0, le=5000, description="in metres above sea level")
    gain_dbi: float = Field(
        default=2.15, ge=-30, le=40, description="at the antenna's peak bearing"
    )
    azimuth_deg: float | None = Field(
        default=None, ge=0, le=360, description="clockwise from true north"
    )
    beamwidth_deg: float | None = Field(
        default=None, gt=0, le=360, description="between the -3 dB points"
    )
    pattern: Path | None = Field(default=None, description="a CSV of bearing_deg and gain_dbi")
    cable_loss_db: float = Field(default=1.0, ge=0, description="a loss, so it is positive")
    sensitivity_dbm: float = Field(default=-112.0, lt=0, description="such as -112")
    ship_antenna_height_m: float = Field(default=15.0, gt=0, le=500)
    ship_gain_dbi: float = Field(default=2.0, ge=-30, le=40)
    area: Area | None = None
    climate: Climate = Climate()

    @property
    def box(self) -> Box:
        if area := self.area:
            return Box(area.west, area.south, area.east, area.north)
        return Box.from_radius(self.lat, self.lon, DEFAULT_RADIUS_KM)

    @property
    def grid(self) -> Grid:
        return Grid.from_box(self.box)

    @model_validator(mode="after")
    def _check_antenna(self) -> Self:
        directional = self.beamwidth_deg not in (None, 360)
        if self.pattern and directional:
            raise ValueError("give beamwidth_deg or pattern, not both")
        if directional and self.azimuth_deg is None:
            raise ValueError("beamwidth_deg needs azimuth_deg, the bearing that the antenna faces")
        if self.azimuth_deg and not (self.pattern or self.beamwidth_deg):
            raise ValueError("azimuth_deg needs beamwidth_deg or pattern, or it has no effect")
        return self


def load_station(station: Station | PathLike) -> Station:
    """Read and validate a station file.

    Args:
        station: A TOML file, or a `Station` to return unchanged.

    Returns:
        The station, with `pattern` and `climate.maps` resolved against the file's directory.
    """
    if isinstance(station, Station):
        return station
    path = Path(station)
    settings = read_settings(path)
    for table, key in ((settings, "pattern"), (settings.get("climate"), "maps")):
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = _resolve_path(path, key, table[key])
    with prefix_errors(path):
        try:
            loaded = Station.model_validate(settings)
        except ValidationError as error:
            raise SeakenError(format_validation_error(error, Station)) from None
        _check_area(loaded)
    return loaded


def _resolve_path(file: Path, key: str, name: str) -> Path:
    path = (file.parent / Path(name.replace("\\", "/")).expanduser()).absolute()
    if not name or not path.exists():
        raise SeakenError(f"{file}: {key}: {path} does not exist. Paths are relative to this file")
    return path


def _check_area(station: Station) -> None:
    box = station.box
    if station.grid.locate_cells(station.lat, station.lon) < 0:
        if box.contains(station.lon, station.lat):
            hint = "lat and lon look swapped"
        elif box.west > box.east and box.width_deg > 180:
            hint = "west and east look swapped"
        else:
            hint = "Check the signs, or widen [area] to include it"
        raise SeakenError(
            f"the station, at lat {station.lat:g} and lon {station.lon:g}, is outside its own area "
            f"(south {box.south:g}, north {box.north:g}, west {box.west:g}, east {box.east:g}). "
            f"{hint}"
        )
