"""Write a simulated world: the observable input files and, separately, the ground truth."""

import json
import logging
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.geo.station import Area, Station, load_station
from seaken.simulate.climates import get_duct_climate
from seaken.simulate.era5 import create_era5_files
from seaken.simulate.feeds import (
    START,
    build_reference_table,
    encode_station_log,
    format_station_toml,
)
from seaken.simulate.ground_truth import GroundTruth
from seaken.simulate.scenario import World

log = logging.getLogger(__name__)

PAPER_STATION = Station.model_validate(
    {
        "id": "sophia-antipolis",
        "lat": 43.615,
        "lon": 7.053,
        "antenna_height_m": 188,
        "gain_dbi": 7.0,
        "azimuth_deg": 100,
        "beamwidth_deg": 130,
        "cable_loss_db": 1.6,
        "area": {"south": 36, "north": 45, "west": 3, "east": 19},
    }
)
MAX_DAYS, MAX_SHIPS, MAX_CELLS = 1500, 5000, 20_000


@dataclass(frozen=True)
class WorldFiles:
    """The paths of a simulated world's files."""

    station: Path
    log: Path
    reference: Path
    weather: Path
    truth: Path

    @classmethod
    def from_directory(cls, directory: PathLike) -> WorldFiles:
        names = "station.toml", "station.nmea", "reference.csv", "weather", "truth"
        return cls(*(Path(directory) / name for name in names))

    @property
    def settings(self) -> Path:
        return self.truth / "world.json"


def simulate_world(
    out: PathLike,
    days: int = 30,
    seed: int = 0,
    station: Station | PathLike | None = None,
    climate: str = "mediterranean",
    bbox: str | Sequence[float] | None = None,
    ships: int | None = None,
    on_day: Callable[[], object] | None = None,
) -> WorldFiles:
    """Simulate traffic, weather and reception around a station, from 1 June 2024.

    Args:
        out: Output directory. An earlier world is replaced; other files are never overwritten.
        days: Number of days to simulate.
        seed: Random seed; equal arguments give an identical world.
        station: A `Station` or station file. Defaults to the reception paper's station.
        climate: `mediterranean`, `temperate`, `upwelling` or `desert`.
        bbox: `WEST,SOUTH,EAST,NORTH`, overriding the station's area.
        ships: Fleet size. Defaults to 40 to 400, in proportion to the sea area.
        on_day: Progress callback, called after each simulated day.

    Returns:
        The paths of the written files.
    """
    site = PAPER_STATION if station is None else load_station(station)
    if bbox is not None:
        site = site.model_copy(update={"area": Area(**Box.from_edges(bbox)._asdict())})
        if not site.box.contains(site.lat, site.lon):
            raise SeakenError(
                f"{bbox}: the area must contain the station at {site.lat}, {site.lon}"
            )
    _check_size(site, days, seed, ships)
    if (out := Path(out)).is_file():
        raise SeakenError(f"{out}: this is a file. Specify a directory")
    final = WorldFiles.from_directory(out)
    existing = [path for path in vars(final).values() if path.exists()]
    if existing and not final.settings.exists():
        raise SeakenError(
            f"{existing[0]} exists and is not simulator output. Use another directory"
        )

    world = World(site, days, seed, get_duct_climate(climate), ships)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as temporary_directory:
        partial = WorldFiles.from_directory(temporary_directory)
        _write_world(world, partial, on_day)
        settings = {"simulated": True, "days": days, "seed": seed, "climate": climate}
        partial.settings.write_text(json.dumps(settings | {"ships": world.ship_count}) + "\n")
        for source in [path for path in Path(temporary_directory).rglob("*") if path.is_file()]:
            target = out / source.relative_to(temporary_directory)
            target.parent.mkdir(exist_ok=True)
            source.replace(target)
    return final


def _check_size(station: Station, days: int, seed: int, ships: int | None) -> None:
    limits = {
        "days": (days, MAX_DAYS),
        "ships": (1 if ships is None else ships, MAX_SHIPS),
        "cells": (station.grid.size, MAX_CELLS),
    }
    for name, (count, maximum) in limits.items():
        if not 1 <= count <= maximum:
            raise SeakenError(f"a simulated world has 1 to {maximum:,} {name}, not {count:,}")
    if seed < 0:
        raise SeakenError(f"the seed must be 0 or more, not {seed}")


def _write_world(world: World, files: WorldFiles, on_day: Callable[[], object] | None) -> None:
    files.station.write_text(format_station_toml(world.station), "utf-8")
    truth, received_count, reference_count = GroundTruth(world), 0, 0
    with (
        files.log.open("wb") as nmea,
        files.reference.open("wb") as csv,
        create_era5_files(files.weather, world.station.grid, START, 24 * world.days) as weather,
    ):
        for day, record in enumerate(world.simulate_days()):
            weather.write_hours(24 * day, record.weather)
            nmea.write(encode_station_log(record.received, world.vessels))
            table = build_reference_table(record.reference, world.vessels)
            table.write_csv(csv, include_header=day == 0, datetime_format="%FT%T")
            truth.add_day(record)
            received_count, reference_count = (
                received_count + len(record.received),
                reference_count + len(table),
            )
            if on_day:
                on_day()
    files.truth.mkdir()
    truth.write_files(files.truth)
    log.info(f"simulated {received_count:,} received and {reference_count:,} reference reports")
