"""The simulated worlds that the audit's trees are trained on, and their injected faults."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from seaken.geo.box import Box
from seaken.geo.station import Area, Station
from seaken.pipelines.simulate import WorldFiles, simulate_world

PALOS_VERDES = Station(id="palos-verdes", lat=33.745, lon=-118.4, antenna_height_m=110)
MIN_COVERED_FRACTION = 0.9


class World(NamedTuple):
    seed: int
    station: Station | None
    climate: str
    ships: int | None = None
    days: int = 15

    def ensure_files(self, cache_directory: Path) -> WorldFiles:
        """Simulate the world unless it is already in `cache_directory`."""
        files = WorldFiles.from_directory(directory := cache_directory / f"audit-{self.seed}")
        if files.settings.exists():
            return files
        return simulate_world(
            directory, self.days, self.seed, self.station, self.climate, ships=self.ships
        )


def make_station(lat: float, lon: float, height_m: float, bbox: str) -> Station:
    area = Area(**Box.from_edges(bbox)._asdict())
    return Station(id="coast", lat=lat, lon=lon, antenna_height_m=height_m, area=area)


_COASTS = {
    "callao": World(5001, make_station(-12.07, -77.17, 60, "-83,-16,-75,-8"), "upwelling", 60),
    "muscat": World(5002, make_station(23.63, 58.55, 40, "56,21,63,27"), "desert", 40),
    "malta": World(5003, make_station(35.84, 14.39, 220, "10,32,19,39"), "mediterranean", 90),
    "cork": World(5004, make_station(51.61, -8.53, 25, "-13,48,-4,53"), "temperate", 30),
    "california": World(5005, PALOS_VERDES, "upwelling"),
    "dubai": World(5006, make_station(25.25, 55.26, 20, "50,23,58,29"), "desert", 70),
    "cyprus": World(5007, make_station(34.57, 33.02, 35, "29,31,36,37"), "mediterranean", 30),
    "walvis": World(5008, make_station(-22.89, 14.43, 30, "9,-27,16,-19"), "upwelling", 25),
    "agadir": World(5009, make_station(30.63, -9.88, 120, "-15,27,-8,35"), "desert", 50),
    "riviera": World(5010, None, "mediterranean"),
    "bergen": World(5011, make_station(60.38, 4.92, 150, "-2,57,7,63"), "temperate", 80),
    "valparaiso": World(
        5012, make_station(-33.03, -71.65, 100, "-78,-37,-70,-29"), "upwelling", 120
    ),
    "miami": World(5013, make_station(25.76, -80.13, 15, "-83,22,-75,29"), "mediterranean", 45),
    "boso": World(5014, make_station(34.91, 139.89, 50, "136,31,144,38"), "temperate", 110),
    "jeddah": World(5015, make_station(21.47, 39.15, 70, "35,17,42,26"), "desert", 25),
    "algiers": World(5016, make_station(36.81, 3.02, 90, "-1,35,8,41"), "mediterranean", 50),
    "dakar": World(5017, make_station(14.74, -17.52, 20, "-23,11,-16,19"), "upwelling", 40),
    "karachi": World(5018, make_station(24.79, 66.97, 45, "62,20,70,26"), "desert", 100),
}
TRAINING_WORLDS = [
    world._replace(seed=world.seed + 100 * repeat)
    for name, world in _COASTS.items()
    for repeat in range(6 if name == "riviera" else 3)  # the simulator's default coast
]
SHORT_WORLDS = [
    world._replace(seed=world.seed + 1000, days=(3, 8, 4)[index % 3])
    for index, world in enumerate(_COASTS.values())
]


def mark_required(faults: pl.DataFrame) -> pl.DataFrame:
    """Add the index `fault`, and `required`: False if too much of it was outside coverage."""
    needs_coverage = pl.col("kind").is_in(["silence", "wrong_status"])
    outside = needs_coverage & (pl.col("coverage") < MIN_COVERED_FRACTION)
    return faults.with_row_index("fault").with_columns(required=~outside)


def read_faults(world: WorldFiles) -> pl.DataFrame:
    path = world.truth / "faults.csv"
    return mark_required(pl.read_csv(path, try_parse_dates=True, infer_schema_length=None))


def join_faults(episodes: pl.DataFrame, faults: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs of an episode and a fault that have one MMSI and overlap in time."""
    return episodes.join(faults, on="mmsi", nulls_equal=True, suffix="_fault").filter(
        pl.col("start") <= pl.col("end_fault"), pl.col("end") >= pl.col("start_fault")
    )
