"""The cost of an audit relative to classification, and its memory on many days."""

import resource
import tempfile
import time
from datetime import timedelta
from itertools import product
from pathlib import Path

import polars.selectors as cs

from benchmarks.measure import DATA, measure_command
from seaken.audit.partition import summarize_partition
from seaken.pipelines.audit import AuditSetup
from seaken.pipelines.execution.track_mapping import open_track_mapper

DAY = DATA / "tracks/us-east-and-gulf-2020-01-01.csv.zst"


def compare_with_classify(directory: Path) -> None:
    commands = {"classify": ("behavior", "classify"), "audit": ("audit",)}
    costs = {
        name: min(
            measure_command(*arguments, DAY, "-o", directory / "out.parquet") for _ in range(2)
        )
        for name, arguments in commands.items()
    }
    for name, cost in costs.items():
        print(f"{name}, 4.7M reports: {cost}")
    wall, cpu = (costs["audit"][i] / costs["classify"][i] for i in (0, 1))
    print(f"audit over classify: {wall:.2f} wall, {cpu:.2f} CPU")


def measure_memory_growth(day_count: int = 12) -> None:
    """Run the cross-vessel stage on the day's per-vessel results, repeated on `day_count` days."""
    setup, summaries = AuditSetup.open(), []
    with open_track_mapper(DAY) as source:
        vessels = source.vessels
        summaries += source.map_tracks(
            lambda tracks: summarize_partition(
                setup.classify_tracks(tracks, vessels), vessels, (), ()
            )
        )
    audit, start_s = setup.build_audit([], vessels), time.process_time()
    print(f"per-vessel stage: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    for summary, day in product(summaries, range(day_count)):
        shifts = cs.datetime() + timedelta(days=day), cs.matches("^slot$") + 288 * day
        audit.add_summary({name: table.with_columns(shifts) for name, table in summary.items()})
    finding_count = len(audit.compute_findings())
    print(
        f"{day_count} days, {audit.vessel_hours:,.0f} vessel-hours, {finding_count:,} findings: "
        f"{time.process_time() - start_s:.0f} CPU s, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    measure_memory_growth()
    with tempfile.TemporaryDirectory() as temporary_directory:
        compare_with_classify(Path(temporary_directory))
