"""Split an ERA5 download into requests of whole days, within the Climate Data Store's limits."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from seaken.environment.variables import LEVELS_HPA, ON_LEVELS, SINGLE_LEVEL
from seaken.geo.grid import Grid

MAX_FIELDS = 5_000
"""A field is a variable at one level and hour. NetCDF requests have been rejected from 7,500."""

_PRODUCTS: dict[str, dict[str, list[str]]] = {
    "single-levels": {"variable": [variable.request_name for variable in SINGLE_LEVEL.values()]},
    "pressure-levels": {
        "variable": [ON_LEVELS[name].request_name for name in ("t", "r", "z")],
        "pressure_level": [str(level) for level in LEVELS_HPA],
    },
}

type Area = tuple[float, float, float, float]
"""North, west, south and east, in the store's order."""


@dataclass(frozen=True)
class Era5Request:
    product: str
    area: Area
    days: tuple[date, ...]
    """Consecutive, and within one month, since a request takes every year, month and day listed."""

    @property
    def dataset(self) -> str:
        return f"reanalysis-era5-{self.product}"

    @property
    def name(self) -> str:
        return (
            f"{_format_prefix(self.product, self.area)}{self.days[0]:%Y%m%d}-{self.days[-1]:%Y%m%d}"
        )

    @property
    def parameters(self) -> dict[str, Any]:
        return _PRODUCTS[self.product] | {
            "product_type": ["reanalysis"],
            "year": [f"{self.days[0]:%Y}"],
            "month": [f"{self.days[0]:%m}"],
            "day": [f"{day:%d}" for day in self.days],
            "time": [f"{hour:02}:00" for hour in range(24)],
            "area": list(self.area),
            "data_format": "netcdf",
            "download_format": "unarchived",
        }

    def split_days(self) -> list[Era5Request]:
        middle = len(self.days) // 2
        return [replace(self, days=self.days[:middle]), replace(self, days=self.days[middle:])]


def plan_requests(
    grid: Grid, days: Sequence[date], directory: Path
) -> tuple[list[Path], list[Era5Request]]:
    """Return the files in `directory` that cover any of `days`, and requests for the rest."""
    files: list[Path] = []
    requests: list[Era5Request] = []
    for product, area in itertools.product(_PRODUCTS, _iter_areas(grid)):
        stored = _find_stored_days(directory, _format_prefix(product, area))
        files += dict.fromkeys(stored[day] for day in days if day in stored)
        length = MAX_FIELDS // (24 * math.prod(map(len, _PRODUCTS[product].values())))
        keys = ((day.month, (day.day - 1) // length, day in stored) for day in days)
        for (*_, is_stored), run in itertools.groupby(zip(keys, days, strict=True), lambda p: p[0]):
            if not is_stored:
                requests.append(Era5Request(product, area, tuple(day for _, day in run)))
    return files, sorted(requests, key=lambda request: request.days[0])


def _iter_areas(grid: Grid) -> Iterator[Area]:
    """Yield the grid's area, rounded out to the 0.5 degree wave grid and split at 180 degrees.

    The server anchors its grid at the area's corner, so any other corner would shift every point.
    """
    south, west = (math.floor(2 * centres[0]) / 2 for centres in (grid.lat, grid.lon))
    north, east = (math.ceil(2 * centres[-1]) / 2 for centres in (grid.lat, grid.lon))
    if west < 180:
        yield north, west, south, min(east, 180.0)
    if east > 180 or west == 180:
        yield north, -180.0, south, east - 360


def _format_prefix(product: str, area: Area) -> str:
    return f"era5-{product}-" + "N{:g}W{:g}S{:g}E{:g}-".format(*area)


def _find_stored_days(directory: Path, prefix: str) -> dict[date, Path]:
    stored: dict[date, Path] = {}
    for file in directory.glob(f"{prefix}*"):
        if match := re.fullmatch(r"(\d{8})-(\d{8})\.(nc|zip)", file.name.removeprefix(prefix)):
            first, last = (date.fromisoformat(text).toordinal() for text in match.groups()[:2])
            stored |= {date.fromordinal(day): file for day in range(first, last + 1)}
    return stored
