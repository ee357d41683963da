"""Train `audit/classifiers/range_trees.safetensors` on spoofers in real and simulated logs."""

import argparse
import logging
import tempfile
from collections.abc import Iterable, Iterator
from copy import copy
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.audit.checks.out_of_range import RANGE_CLASSIFIER
from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.audit.coverage.range_estimate import RangeEstimate
from seaken.audit.coverage.station_receptions import (
    aggregate_receptions,
    count_station_windows,
    select_direct_reports,
)
from seaken.audit.features.long_range_episodes import build_range_candidates
from seaken.geo.station import Station, load_station
from seaken.learning.model_file import ModelFile, write_model_file
from seaken.pipelines.audit.coverage import predict_station_coverage
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes.audit_planting import downsample_reports, plant_spoofers
from seaken.pipelines.recipes.audit_seas import Sea
from seaken.pipelines.recipes.audit_training import label_candidates, train_forests
from seaken.pipelines.recipes.audit_worlds import SHORT_WORLDS, mark_required, read_faults
from seaken.reception.models.calibrated import CalibratedModel
from seaken.tracks.clean import clean_tracks

REAL_DAYS = 10
REAL_INTERVALS_S, PLANTINGS, SPOOFERS_PER_PLANTING = (0, 60, 300), 3, 60
PLANTED_RANGE_KM, PLANTED_MINUTES = (130, 400), (5, 360)
SHORT_LOG, SHORT_LOG_SPOOFERS = timedelta(hours=7), 3
"""Each real day also gives one log as short as the live audit's."""
WORLD_INTERVALS_S = 180, 300
SEA_SEEDS = range(40)
WORLD_WEIGHT, SEA_WEIGHT, REAL_WEIGHT = 1.0, 0.5, 0.5
REAL_NEGATIVE_FACTOR = 8
"""Genuine distant vessels of a real station are the scarcest examples."""
ROUNDS, LOG_ODDS_THRESHOLD = 200, 1.0


class RangeLog(NamedTuple):
    ranges: RangeEstimate
    faults: pl.DataFrame
    weight: float
    negative_factor: float = 1.0


def estimate_ranges(
    reports: pl.DataFrame, station: Station, coverage: PredictedCoverage | None = None
) -> RangeEstimate:
    """Prepare one station's reports as the audit does, calibrating unless given a `coverage`."""
    tracks = clean_tracks(reports.with_columns(station=pl.lit(station.id)))
    direct = select_direct_reports(station, tracks)
    windows = count_station_windows(station, direct)
    coverage = coverage or predict_station_coverage(station, windows)
    return RangeEstimate(aggregate_receptions(station, direct), windows, coverage)


def iter_real_logs(reports: pl.DataFrame, station: Station) -> Iterator[RangeLog]:
    """Yield the first `REAL_DAYS` with planted spoofers, at each of `REAL_INTERVALS_S`."""
    rng, start = np.random.default_rng(0), reports.select(pl.min("time")).item()
    reports = reports.filter(pl.col("time") < start + timedelta(days=REAL_DAYS))

    def plant(
        log: pl.DataFrame, count: int, interval_s: int, coverage: PredictedCoverage | None
    ) -> RangeLog:
        planted, faults = plant_spoofers(
            log, station, count, rng, PLANTED_RANGE_KM, PLANTED_MINUTES
        )
        sampled = downsample_reports(pl.concat([log, planted]), interval_s)
        ranges = estimate_ranges(sampled, station, coverage)
        return RangeLog(ranges, mark_required(faults), REAL_WEIGHT, REAL_NEGATIVE_FACTOR)

    for interval_s in REAL_INTERVALS_S:
        yield (first := plant(reports, SPOOFERS_PER_PLANTING, interval_s, None))
        for _ in range(PLANTINGS - 1):
            yield plant(reports, SPOOFERS_PER_PLANTING, interval_s, first.ranges.coverage)
    for day in range(REAL_DAYS):
        since = start + timedelta(days=day, hours=16)
        short = reports.filter(pl.col("time").is_between(since, since + SHORT_LOG))
        yield plant(short, SHORT_LOG_SPOOFERS, 0, None)


def iter_simulated_logs(cache_directory: Path) -> Iterator[RangeLog]:
    for index, world in enumerate(SHORT_WORLDS):
        files = world.ensure_files(cache_directory)
        reports, station = read_ais(files.log).reports, load_station(files.station)
        for interval_s in (0, WORLD_INTERVALS_S[index % 2]):
            ranges = estimate_ranges(downsample_reports(reports, interval_s), station)
            yield RangeLog(ranges, read_faults(files), WORLD_WEIGHT)
    for sea in map(Sea, SEA_SEEDS):
        reports, faults = sea.simulate_log()
        ranges = estimate_ranges(read_ais(reports).reports, sea.station)
        yield RangeLog(ranges, mark_required(faults), SEA_WEIGHT)


def build_examples(log: RangeLog) -> pl.DataFrame:
    """Return the labelled candidates under the log's calibration and under the unfitted model."""
    unfitted = copy(log.ranges)
    unfitted.coverage = copy(log.ranges.coverage)
    unfitted.coverage.calibration = CalibratedModel.from_physics(unfitted.coverage.station)
    candidates = pl.concat(
        build_range_candidates(ranges).with_columns(weight=log.weight * factor)
        for ranges, factor in ((log.ranges, 1.0), (unfitted, 0.25))
    )
    examples = label_candidates(candidates.filter(~pl.col("inland")), "out_of_range", log.faults)
    factor = pl.when("label").then(1).otherwise(log.negative_factor)
    return examples.with_columns(pl.col("weight") * factor)


def train_range_trees(examples: Iterable[pl.DataFrame]) -> ModelFile:
    table = pl.concat(examples, how="vertical_relaxed")
    note = {"real_log": "Brest, days 1 to 10", "candidates": table.height}
    return train_forests([(RANGE_CLASSIFIER, table, LOG_ODDS_THRESHOLD)], ROUNDS, note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="the real station's log")
    parser.add_argument("station", type=Path, help="its station file")
    parser.add_argument("output", type=Path, help="the model file to write")
    default_cache = Path(tempfile.gettempdir(), "seaken-audit-worlds")
    parser.add_argument("--cache", type=Path, default=default_cache, help="for simulated worlds")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    logs = chain(
        iter_real_logs(read_ais(arguments.log).reports, load_station(arguments.station)),
        iter_simulated_logs(arguments.cache),
    )
    write_model_file(file := train_range_trees(map(build_examples, logs)), arguments.output)
    print(f"{arguments.output}: trained on {file.note}")
