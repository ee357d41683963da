"""Labels against simulated ground truth, and the cost of labels, ranges and a year of maps."""

import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import xarray as xr

from benchmarks.measure import WORK_DIRECTORY, measure_call, measure_command
from seaken.environment.terrain import Terrain
from seaken.geo.geodesy import compute_distance_km
from seaken.geo.station import Station, load_station
from seaken.pipelines.reception.maps import write_maps
from seaken.pipelines.simulate import WorldFiles, simulate_world
from seaken.reception.output.maps import ReceptionMaps

DAYS, SEED = 90, 1
YEAR = np.arange("2023", "2024", dtype="datetime64[h]")


class RingModel:
    """Hourly varying maps of negligible cost, so that the benchmark times only the writing."""

    name, uses_weather = "rings", True

    def predict(self, station: Station, terrain: Terrain, cube: xr.Dataset) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(0)
        range_km = compute_distance_km(station.lat, station.lon, *station.grid.get_centres())
        for _ in range(cube.sizes["hour"] // 24):
            median_range_km = rng.lognormal(5, 0.4, (24, 1))
            yield (1 / (1 + (range_km / median_range_km) ** 6)).reshape(24, *station.grid.shape)


def main() -> None:
    """Run the benchmark. An optional argument is an existing `seaken simulate` directory."""
    directory = Path(sys.argv[1]) if sys.argv[1:] else WORK_DIRECTORY / f"world-{SEED}"
    world = (
        WorldFiles.from_directory(directory)
        if directory.exists()
        else simulate_world(directory, DAYS, SEED)
    )
    WORK_DIRECTORY.mkdir(exist_ok=True)
    station, labels_path = ("--station", world.station), WORK_DIRECTORY / "labels.parquet"
    for name, *options in (
        ("range",),
        ("label", "--reference", world.reference, "-o", labels_path),
    ):
        print(
            f"reception {name}: {measure_command('reception', name, world.log, *station, *options)}"
        )

    truth = pl.read_parquet(world.truth / "cells.parquet").rename({"heard": "truly_heard"})
    joined = pl.read_parquet(labels_path).join(truth, on=["hour", "lat", "lon"], how="full")
    print(joined.group_by("heard", "truly_heard").len().sort("heard", "truly_heard"))

    year = ReceptionMaps(
        load_station(world.station), RingModel(), Terrain(), xr.Dataset({"hour": YEAR})
    )
    for suffix in ("nc", "parquet", "geojson", "png", "html"):
        path = WORK_DIRECTORY / f"year.{suffix}"
        cost = measure_call(lambda path=path: write_maps(year, path), repeats=1)
        print(f"a year of maps as .{suffix}: {cost}, {path.stat().st_size / 1e6:.1f} MB on disk")
        path.unlink()
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
