"""The cost of each events command beside classification, its growth, and neptune-ais as a peer.

python -m benchmarks.events_speed [commands] [growth] [peer] [gold]
"""

import json
import shutil
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.events_simulated import simulate_traffic
from benchmarks.measure import DATA, WORK_DIRECTORY, measure_call, measure_command
from seaken.events.gazetteer import read_port_list
from seaken.geo.box import Box
from seaken.pipelines.events.calls import list_port_calls
from seaken.pipelines.events.encounters import list_encounters
from seaken.pipelines.io.ais_reader import read_ais

US_DAY = DATA / "tracks" / "us-east-and-gulf-2020-01-01.csv.zst"
GALVESTON = DATA / "tracks" / "galveston-2020-01-01.csv.gz"
BREST = DATA / "tracks" / "brest-15-days.csv.zst"
DIRECTORY = WORK_DIRECTORY / "events"
PEER_MINUTES, PEER_ROWS = 10, 20_000


def write_zones() -> Path:
    """Write the official US anchorage boxes, and a box around Brest's approach, as GeoJSON."""
    boxes = pl.read_csv(DATA / "tracks" / "us-anchorage-boxes.csv.zst").drop("source_key").rows()
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": [[[w, s], [e, s], [e, n], [w, n]]]},
        }
        for name, w, s, e, n in [*boxes, ("Goulet", -4.62, 48.3, -4.54, 48.36)]
    ]
    path = DIRECTORY / "zones.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def list_commands() -> list[tuple[str, ...]]:
    return [
        *(
            ("events", name)
            for name in ("port-calls", "voyages", "encounters", "fishing", "tracks")
        ),
        ("events", "crossings", f"--zones={write_zones()}"),
        ("places",),
        ("density", "--by=behavior"),
    ]


def measure_commands() -> None:
    output = "-o", DIRECTORY / "out.parquet"
    baseline = measure_command("behavior", "classify", US_DAY, *output)
    print(f"behavior classify: {baseline}", flush=True)
    for command in list_commands():
        cost = measure_command(*command, US_DAY, *output)
        print(
            f"{' '.join(command[:2])}: {cost}, CPU ratio {cost.cpu_s / baseline.cpu_s:.2f}",
            flush=True,
        )


def measure_growth() -> None:
    """Time each command in this process on Brest's first 1.5 days, and on all 15."""
    from seaken.cli.main import app

    reports = read_ais(BREST).reports.sort("time")
    paths = DIRECTORY / "tenth.parquet", DIRECTORY / "whole.parquet"
    reports.head(len(reports) // 10).write_parquet(paths[0])
    reports.write_parquet(paths[1])
    for command in list_commands():
        tenth, whole = (
            measure_call(
                partial(
                    app,
                    [*command, str(path), "-o", str(DIRECTORY / "out.parquet")],
                    standalone_mode=False,
                ),
                repeats,
            ).cpu_s
            for path, repeats in zip(paths, (2, 1), strict=True)
        )
        print(f"{' '.join(command[:2])}: {tenth:.2f} s, then {whole:.2f} s CPU", flush=True)


def measure_peer() -> None:
    """Time both on Galveston's day in memory. The peer runs on a sample, and is scaled."""
    from neptune_ais.derive.events import detect_encounters, detect_port_calls
    from neptune_ais.geometry.boundaries import BoundaryDataset, BoundaryRegion, BoundaryRegistry

    ais = read_ais(GALVESTON)
    reports = ais.reports.join(ais.vessels.select("mmsi", "name", "ship_type"), "mmsi", "left")
    positions = reports.select("mmsi", "lat", "lon", "sog", timestamp="time", source=pl.lit("noaa"))
    positions = positions.sort("mmsi", "timestamp")

    start = positions["timestamp"].min() + timedelta(hours=12)
    end = start + timedelta(minutes=PEER_MINUTES)
    sample = positions.filter(pl.col("timestamp").is_between(start, end, "left"))
    peer_s = measure_call(partial(detect_encounters, sample), 1).cpu_s * 1440 / PEER_MINUTES
    own_s = measure_call(partial(list_encounters, reports), 2).cpu_s
    print(f"encounters: {own_s:.2f} s, peer {peer_s:.0f} s CPU, {peer_s / own_s:.0f} times")

    own_s = measure_call(partial(list_port_calls, reports), 2).cpu_s
    ports, sample = read_port_list(), positions.gather_every(len(positions) // PEER_ROWS)
    for scope, listed in (
        ("the world's", ports),
        ("US", ports.filter(pl.col("unlocode").str.starts_with("US"))),
    ):
        regions = [
            BoundaryRegion(name, tuple(Box.from_radius(lat, lon, 20)))
            for name, _, lon, lat, _ in listed.iter_rows()
        ]
        registry = BoundaryRegistry()
        registry.register(BoundaryDataset(name="ports", version="1", regions=regions))
        lookup_s = measure_call(partial(registry.lookup_column, sample, "ports"), 1).cpu_s
        names = pl.repeat("port", len(positions), eager=True)
        detect_s = measure_call(partial(detect_port_calls, positions, names), 1).cpu_s
        peer_s = lookup_s * len(positions) / len(sample) + detect_s
        print(
            f"port calls: {own_s:.2f} s, peer with {scope} {len(regions):,} ports "
            f"{peer_s:.0f} s CPU ({detect_s:.2f} s without the lookup), {peer_s / own_s:.0f} times"
        )


def compare_gold() -> None:
    """Compare events computed at once with gold's, for 30 days that span a month's end."""
    simulated = simulate_traffic(11, day_count=30, ship_count=12).reports
    simulated = simulated.with_columns(pl.col("time") + timedelta(days=15))
    real = read_ais(BREST).reports.select("time", "mmsi", "lat", "lon", "sog", "cog", "heading")
    real = real.with_columns(pl.col("time") + timedelta(days=24))
    for name, reports in (("simulated", simulated), ("brest", real)):
        path, store = DIRECTORY / f"{name}.parquet", DIRECTORY / "store"
        reports.write_parquet(path)
        shutil.rmtree(store, ignore_errors=True)
        measure_command("ingest", path, "--store", store)
        measure_command("store", "gold", store)
        for table, list_events in (
            ("port_calls", list_port_calls),
            ("encounters", list_encounters),
        ):
            gold = pl.read_parquet(store / "gold" / table / "*.parquet")
            direct = list_events(path)
            is_equal = direct.sort(pl.all()).equals(gold.select(direct.columns).sort(pl.all()))
            print(
                f"{name} {table}: {len(direct):,} at once, {len(gold):,} in gold, equal: {is_equal}"
            )


SECTIONS = {
    "commands": measure_commands,
    "growth": measure_growth,
    "peer": measure_peer,
    "gold": compare_gold,
}

if __name__ == "__main__":
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
