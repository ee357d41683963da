"""Train `audit/classifiers/gap_trees.safetensors` on switch-offs injected by two simulators."""

import argparse
import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from seaken.ais.schema import TIME
from seaken.audit.checks.silence import build_gap_candidates
from seaken.audit.classifiers.switch_off import build_gap_classifier
from seaken.audit.coverage.range_estimate import RangeEstimate
from seaken.audit.features.gap_coverage import add_gap_coverage
from seaken.learning.model_file import ModelFile, write_model_file
from seaken.pipelines.audit.batch import AuditResult, AuditSetup, run_audit
from seaken.pipelines.recipes.audit_seas import Sea
from seaken.pipelines.recipes.audit_training import label_candidates, train_forests
from seaken.pipelines.recipes.audit_worlds import (
    TRAINING_WORLDS,
    mark_required,
    read_faults,
)

ROUNDS, SEA_SEEDS = 300, range(120)
WORLD_FAULT_WEIGHT, SEA_FAULT_WEIGHT, NEGATIVE_WEIGHT = 90, 30, 6000
"""Sample weights, divided by a log's fault count (positives) or its vessel-hours (negatives)."""
LOG_ODDS_THRESHOLDS = {"silence": 1.5, "silence.station": 1.5}
"""Subtracted from a forest's output. An open gap is scored again when the vessel returns."""


class AuditedLog(NamedTuple):
    result: AuditResult
    faults: pl.DataFrame
    fault_weight: int


def iter_training_logs(cache_directory: Path) -> Iterator[AuditedLog]:
    for world in TRAINING_WORLDS:
        files = world.ensure_files(cache_directory)
        result = run_audit(files.log, AuditSetup.open(files.station))
        yield AuditedLog(result, read_faults(files), WORLD_FAULT_WEIGHT)
    for sea in map(Sea, SEA_SEEDS):
        reports, faults = sea.simulate_log()
        result = run_audit(reports, AuditSetup.open(sea.station))
        yield AuditedLog(result, mark_required(faults), SEA_FAULT_WEIGHT)


def train_trees(logs: Iterable[AuditedLog]) -> ModelFile:
    gaps = pl.concat(map(_build_examples, logs))
    jobs = [
        (classifier, gaps.filter(pl.col("returned") >= returned), threshold)
        for has_station in (False, True)
        for returned in (False, True)
        for classifier in [build_gap_classifier(has_station, returned)]
        for threshold in [LOG_ODDS_THRESHOLDS.get(classifier.name, 0)]
    ]
    return train_forests(jobs, ROUNDS, {"simulated": True, "gaps": gaps.height})


def _build_examples(log: AuditedLog) -> pl.DataFrame:
    """Return the gap candidates of Class A vessels, with `label` and `weight`."""
    audit, (coverage,) = log.result.audit, log.result.coverages
    ((gaps, traffic),), station = audit.iter_traffic(), coverage.station
    ranges = RangeEstimate(audit.get_receptions(station), audit.get_windows(station), coverage)
    gaps = build_gap_candidates(gaps, traffic, audit.vessels, pl.lit(audit.time_span[1], TIME))
    class_a = add_gap_coverage(gaps, traffic, ranges).filter(pl.col("transceiver").ne_missing("B"))
    fault_count = log.faults.filter("required", kind="silence").height
    return label_candidates(class_a.sort("start", "mmsi"), "silence", log.faults).with_columns(
        weight=pl.when("label")
        .then(log.fault_weight / (fault_count + 20))
        .otherwise(NEGATIVE_WEIGHT / (audit.vessel_hours + 2000))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the model file to write")
    default_cache = Path(tempfile.gettempdir(), "seaken-audit-worlds")
    parser.add_argument("--cache", type=Path, default=default_cache, help="for simulated worlds")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    write_model_file(file := train_trees(iter_training_logs(arguments.cache)), arguments.output)
    print(f"{arguments.output}: trained on {file.note}")
