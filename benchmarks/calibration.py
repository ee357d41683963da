"""Score `reception calibrate` on Brest, on the Great Belt stations and on simulated worlds.

python -m benchmarks.calibration [brest] [great-belt] [simulated] [time] [memory]
"""

import logging
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from benchmarks.measure import DATA, WORK_DIRECTORY, measure_command
from seaken.geo.box import Box
from seaken.geo.station import Station, load_station
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.reception.calibration import calibrate_reception
from seaken.pipelines.reception.labels import label_reception
from seaken.pipelines.reception.maps import open_maps, predict_reception
from seaken.pipelines.simulate import WorldFiles, simulate_world
from seaken.reception.calibration.fit import TooFewReportsError
from seaken.reception.labeling.plausibility import add_polar_position
from seaken.reception.labeling.transmissions import select_station_reports
from seaken.reception.models.calibrated import CalibratedModel

BREST_LOG, BREST_STATION = DATA / "tracks/brest-15-days.csv.zst", DATA / "receivers/brest.toml"
BREST_SPLIT = datetime(2000, 1, 11, tzinfo=UTC)
GREAT_BELT_SPLIT = datetime(2015, 4, 14, 1, tzinfo=UTC)
GREAT_BELT_HEIGHT_M = 100
WORLDS = {
    "temperate": {"station": BREST_STATION, "bbox": "-8.5,46.5,-3,50.2"},
    "mediterranean": {"bbox": "4.5,41,10,44.5"},
}
WORLD_SEED, WORLD_DAYS, WORLD_SPLIT = 21, 8, datetime(2024, 6, 7, tzinfo=UTC)


def compute_brier(probability, outcome) -> float:
    return float(np.mean((np.asarray(probability) - np.asarray(outcome, float)) ** 2))


def look_up_cells(cell_map, station: Station, rows: pl.DataFrame) -> np.ndarray:
    cells = station.grid.locate_cells(rows["lat"].to_numpy(), rows["lon"].to_numpy())
    return np.asarray(cell_map).ravel()[cells]


def join_nearest(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """Match rows of one ship whose times differ only by rounding."""
    return left.sort("time").join_asof(
        right.sort("time"),
        on="time",
        by="mmsi",
        strategy="nearest",
        tolerance="20ms",
        check_sortedness=False,
    )


def score_brest() -> None:
    station, reports = load_station(BREST_STATION), read_ais(BREST_LOG).reports
    slots = pl.read_parquet(DATA / "receivers/brest-announced-slots.parquet")
    timeouts = slots.select("mmsi", "time", slot_timeout=pl.lit(1, pl.Int8))
    announcing = join_nearest(reports.drop("slot_timeout"), timeouts).select(reports.columns)
    slots = slots.filter(pl.col("range_km").is_between(20, 300))
    training, test = (
        slots.filter(pl.col("time") < BREST_SPLIT),
        slots.filter(pl.col("time") >= BREST_SPLIT).sort("time"),
    )
    predictions = {
        "a constant": training["heard"].mean(),
        "p2001, untrained": look_up_cells(predict_reception(station), station, test),
    }
    for name, log in (("with slot time-outs", announcing), ("positions only", reports)):
        model = calibrate_reception(log.filter(pl.col("time") < BREST_SPLIT), station).model
        received = select_station_reports(log, station)
        history = received.select("mmsi", "time", next=model.predict_next_report(received))
        position = model.predict_next_report(test, history=False)
        predictions |= {
            f"{name}: message rate": model.predict_message_rate(test["lat"], test["lon"]),
            f"{name}: position": position,
            f"{name}: earlier reports": join_nearest(test, history)["next"].fill_null(
                pl.Series(position)
            ),
        }
        print(f"{name}: {model.fading}, ships {model.ship_spread_db:.1f} dB")
    print(f"Brest, Brier score on {test.height:,} announced slots")
    for name, probability in predictions.items():
        print(f"  {name:40}{compute_brier(probability, test['heard']):.4f}")


def score_great_belt() -> None:
    reports = read_ais(DATA / "receivers/great-belt.ais.zst").reports
    transmissions = pl.read_parquet(DATA / "receivers/great-belt-transmissions.parquet")
    bbox = [getattr(reports[name], end)() for end in ("min", "max") for name in ("lon", "lat")]
    rows = []
    for (name, lat, lon), sent in transmissions.group_by("station", "station_lat", "station_lon"):
        area = Box(min(lon, bbox[0]), min(lat, bbox[1]), max(lon, bbox[2]), max(lat, bbox[3]))
        station = Station(
            id=name, lat=lat, lon=lon, antenna_height_m=GREAT_BELT_HEIGHT_M, area=area._asdict()
        )
        own = reports.filter(pl.col("time") < GREAT_BELT_SPLIT, station=name)
        test = sent.filter(pl.col("time") >= GREAT_BELT_SPLIT)
        row = {"station": name, "range_km": test["range_km"].mean(), "heard": test["heard"].mean()}
        predictions = {
            "constant": sent.filter(pl.col("time") < GREAT_BELT_SPLIT)["heard"].mean(),
            "p2001": look_up_cells(predict_reception(station), station, test),
        }
        models = {"physics": CalibratedModel.from_physics(station)}
        try:
            if own.height:
                models["calibrated"] = calibrate_reception(own, station, bbox=bbox).model
        except TooFewReportsError:
            pass
        for label, model in models.items():
            predictions[label] = model.predict_message_rate(test["lat"], test["lon"])
        rows.append(row | {k: compute_brier(p, test["heard"]) for k, p in predictions.items()})
    table = pl.DataFrame(rows).sort("range_km")
    print("Great Belt, Brier score by station", table, table.drop_nulls().mean(), sep="\n")


def score_simulated_world(climate: str) -> None:
    directory = WORK_DIRECTORY / f"calibration-{climate}-{WORLD_SEED}"
    world = WorldFiles.from_directory(directory)
    if not world.settings.exists():
        simulate_world(directory, WORLD_DAYS, WORLD_SEED, climate=climate, **WORLDS[climate])
    station, log = load_station(world.station), read_ais(world.log).reports
    truth = add_polar_position(pl.read_parquet(world.truth / "cells.parquet"), station)
    labels = add_polar_position(label_reception(log, station), station)
    band = (pl.col("range_km") // 100 * 100).clip(upper_bound=200).alias("from_km")
    received = labels.group_by(band).agg(
        tracks_only=pl.col("heard").filter(pl.col("evidence") != "imputed").mean(),
        with_imputed=pl.mean("heard"),
    )
    bands = truth.group_by(band).agg(truth=pl.mean("heard")).join(received, on="from_km")
    print(f"{climate} (simulated): fraction of labels received", bands.sort("from_km"), sep="\n")
    missed = labels.filter(heard=0).join(truth, on=["hour", "lat", "lon"], how="left")
    is_true = pl.col("heard_right").eq_missing(0)
    print(missed.group_by("evidence").agg(pl.len(), ship_was_there=is_true.mean()))

    calibration = calibrate_reception(log.filter(pl.col("time") < WORLD_SPLIT), station)
    model, test = calibration.model, truth.filter(pl.col("hour") >= WORLD_SPLIT)
    print(
        f"height {model.effective_height_m:.0f} m (true {station.antenna_height_m:.0f}), "
        f"sensitivity {calibration.effective_sensitivity_dbm:.1f} dBm "
        f"(true {station.sensitivity_dbm:.0f}), ships {model.ship_spread_db:.1f} dB"
    )
    hours = test["hour"].unique().sort()[::3]
    test = test.filter(pl.col("hour").is_in(hours.implode()))
    candidates = {
        "parabolic with weather": {"weather": world.weather},
        "calibrated": {"model": model},
        "calibrated with --recent": {"model": model, "recent": True},
        "calibrated with weather": {"model": model, "weather": world.weather},
        "calibrated with both": {"model": model, "weather": world.weather, "recent": True},
    }
    for name, arguments in candidates.items():
        errors = []
        for (hour,), cells in test.group_by("hour"):
            options = dict(arguments)
            if "weather" in options:
                options |= {"start": hour, "end": hour + timedelta(hours=1)}
            if "recent" in options:
                is_recent = pl.col("time").is_between(hour - timedelta(hours=8), hour, "left")
                options["recent"] = log.filter(is_recent)
            (block,) = open_maps(station, **options).blocks()
            errors.append(
                look_up_cells(block.probability, station, cells) - cells["heard"].to_numpy()
            )
        print(f"  {name:28}Brier {compute_brier(np.concatenate(errors), 0):.4f}")


def measure_time() -> None:
    outputs = "-o", WORK_DIRECTORY / "brest.model", "--report", WORK_DIRECTORY / "brest.html"
    cost = measure_command(
        "reception", "calibrate", BREST_LOG, "--station", BREST_STATION, *outputs
    )
    print(f"reception calibrate, Brest's 15 days, with the page: {cost}")


def measure_memory() -> None:
    """Label one ship's 5 million reports, with and without a reference."""
    seconds = np.arange(5_000_000) * 10
    constants = {"mmsi": 227000001, "lon": -4.9, "sog": 6.0, "cog": 0.0, "status": 0}
    log = pl.DataFrame({"time": 1_600_000_000 + seconds, "lat": 48 + 0.2 * np.sin(seconds / 8000)})
    log = log.with_columns(pl.from_epoch("time"), **constants)
    paths = [WORK_DIRECTORY / f"one-ship-{name}.parquet" for name in ("log", "reference", "labels")]
    log.write_parquet(paths[0])
    log[::100].with_columns(mmsi=227000002, lon=-7.0).write_parquet(paths[1])
    for options in (["--reference", paths[1]], []):
        arguments = paths[0], "--station", BREST_STATION, "-o", paths[2], *options
        cost = measure_command("reception", "label", *arguments)
        print(f"reception label, one ship, {'with' if options else 'no'} reference: {cost}")


def main() -> None:
    logging.disable(logging.WARNING)
    pl.Config(tbl_rows=20, tbl_cols=20, float_precision=3, tbl_hide_dataframe_shape=True)
    WORK_DIRECTORY.mkdir(exist_ok=True)
    parts = {
        "brest": score_brest,
        "great-belt": score_great_belt,
        "simulated": lambda: [score_simulated_world(climate) for climate in WORLDS],
        "time": measure_time,
        "memory": measure_memory,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
