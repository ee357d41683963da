"""Inputs of `benchmarks.commands`: for each column, the variables available to its rows.

Inputs are cached. The scenarios are simulated on coasts and seeds that were not used for tuning.
"""

import io
import json
import threading
import zipfile
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import seaken
from benchmarks.inputs import make_nmea_log
from benchmarks.measure import WORK_DIRECTORY
from seaken.files import write_atomically
from tests.fetch.conftest import Server
from tests.fetch.test_era5 import DataStore

type Columns = dict[str, dict[str, Any]]

INPUT_DIRECTORY = WORK_DIRECTORY.absolute() / "command-inputs"
START = datetime(2024, 5, 1)
FILE_BYTES, MESSAGE_BYTES, MESSAGES = 5_000_000, 50_000, 30

# Real log lines, simulated days, area half-width in degrees, days fetched, terrain bounding box.
SIZES = {
    "small": (10_000, 3, 0.75, 1, "20.3,47.3,20.7,47.7"),
    "usual": (300_000, 4, 2.5, 3, "20.3,47.3,21.7,48.7"),
    "ten times": (3_000_000, 40, 2.5, 30, "20.3,47.3,27.7,51.7"),
}
LOCATIONS = {"by 180": (-16.8, 179.9), "78 N": (78.06, 13.62), "34 S": (-34.35, 18.47)}


def make_empty_inputs() -> Columns:
    return {"once": {}}


def make_size_inputs() -> Columns:
    url, columns = _start_mock_server(), {}
    for title, (lines, days, radius_deg, fetched_days, land) in SIZES.items():
        lat, lon = 34.92, 139.85
        area = {
            "south": lat - radius_deg,
            "north": lat + radius_deg,
            "west": lon - radius_deg,
            "east": lon + radius_deg,
        }
        site = {"id": "boso", "lat": lat, "lon": lon, "antenna_height_m": 60, "area": area}
        scenario = INPUT_DIRECTORY / f"world-{days}-{radius_deg}"
        log, reference, labels = (
            scenario / n for n in ("station.nmea", "reference.csv", "l.parquet")
        )
        if not labels.exists():
            seaken.simulate_world(scenario, days, 808, seaken.Station(**site), "temperate")
            with log.open("rb") as log_file:
                (scenario / "feed.nmea").write_bytes(b"".join(islice(log_file, lines // 30)))
            seaken.write_table(
                seaken.label_reception(log, scenario / "station.toml", reference), labels
            )
        paths = {
            "real": make_nmea_log(lines).absolute(),
            "log": log,
            "feed": scenario / "feed.nmea",
        }
        paths["zones"] = scenario / "cable.geojson"
        cable = [[lon - radius_deg, lat - 0.3], [lon + radius_deg, lat - 0.3]]
        paths["zones"].write_text(json.dumps({"type": "LineString", "coordinates": cable}))
        paths |= {"station": scenario / "station.toml", "weather": scenario / "weather"}
        offset_hours = {"start": 0, "end": 24 * fetched_days, "forecast_end": 4 * fetched_days}
        columns[title] = {
            **paths,
            **{name: (START + timedelta(hours=h)).isoformat() for name, h in offset_hours.items()},
            "reference": reference,
            "labels": labels,
            "site": site,
            "days": days,
            "url": url,
            "land": land,
        }
    return columns


def make_shape_inputs() -> Columns:
    station, random = _write_station("2190051", 55.052, 11.989), np.random.default_rng(8)

    def write_reports(
        name: str, count: int, mmsi: Any, seconds: Any, lat: Any, lon: Any
    ) -> dict[str, Any]:
        ais, reference = (
            INPUT_DIRECTORY / f"{name}.parquet",
            INPUT_DIRECTORY / f"{name}-reference.parquet",
        )
        if not reference.exists():
            row = np.arange(count)
            reports = pl.DataFrame(
                {"mmsi": mmsi(row), "time": seconds(row), "lat": lat(row), "lon": lon(row)}
            ).with_columns(pl.from_epoch(pl.col("time") + 1_600_000_000), sog=7.2)
            seaken.write_table(reports, ais)
            seaken.write_table(reports.gather_every(20), reference)
        return {"ais": ais, "reference": reference, "station": station}

    starts, (north, east) = random.integers(86_400, size=200_000), random.random((2, 200_000))
    logs = INPUT_DIRECTORY / "logs"
    if not (logs / "9999.nmea").exists():
        logs.mkdir(exist_ok=True)
        with make_nmea_log(1_000_000).open("rb") as lines:
            for file_index in range(10_000):
                (logs / f"{file_index:04}.nmea").write_bytes(b"".join(islice(lines, 100)))
    return {
        "a ferry's 5M reports": write_reports(
            "ferry",
            5_000_000,
            mmsi=lambda row: np.full(len(row), 219_000_001),
            seconds=lambda row: 30 * row,
            lat=lambda row: 54.3 + 0.001 * abs(row % 200 - 100),
            lon=lambda row: np.full(len(row), 11.5),
        ),
        "200,000 ships of five": write_reports(
            "crowd",
            1_000_000,
            mmsi=lambda row: 219_000_000 + row // 5,
            seconds=lambda row: starts[row // 5] + 60 * (row % 5),
            lat=lambda row: 54.3 + 2 * north[row // 5] + 0.002 * (row % 5),
            lon=lambda row: 10 + 5 * east[row // 5],
        ),
        "10,000 logs": {
            "ais": logs,
            "reference": make_nmea_log(10_000).absolute(),
            "station": station,
        },
    }


def make_location_inputs() -> Columns:
    return {
        name: {"station": _write_station(name, *position)} for name, position in LOCATIONS.items()
    }


def _write_station(name: str, lat: float, lon: float) -> Path:
    with write_atomically(path := INPUT_DIRECTORY / f"{name}.toml") as partial:
        partial.write_text(f'id = "{name}"\nlat = {lat}\nlon = {lon}\nantenna_height_m = 100\n')
    return path


class _AnyFile(dict):
    """A mapping that falls back to the file suffix, so that every provider path has content."""

    def __contains__(self, path: object) -> bool:
        return super().__contains__(path) or super().__contains__(Path(str(path)).suffix)

    def __missing__(self, path: str) -> bytes:
        return self[Path(path).suffix]


def _start_mock_server() -> str:
    """Start the tests' mock provider server on loopback and return its URL."""
    padding = bytes(FILE_BYTES)
    with zipfile.ZipFile(zip_buffer := io.BytesIO(), "w") as archive:
        archive.writestr("day.csv", padding)
    entry = {"param": "2t", "levtype": "sfc", "_length": MESSAGE_BYTES}
    index = (json.dumps(entry | {"_offset": n * MESSAGE_BYTES}) for n in range(MESSAGES))
    server = Server()
    server.api = DataStore(server)
    server.files = _AnyFile(
        {
            ".zst": b"\x28\xb5\x2f\xfd" + padding,
            ".zip": zip_buffer.getvalue(),
            ".tif": b"II" + padding,
            ".grib2": (b"GRIB" + bytes(MESSAGE_BYTES - 8) + b"7777") * MESSAGES,
            ".index": "\n".join(index).encode(),
        }
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.url
