"""The live audit on replays of simulated worlds, with an audit every 15 minutes of feed time.

Arguments: the number of days (default 2), and names of `TEST_WORLDS` (default: all).
"""

import logging
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.audit_simulated import TEST_WORLDS, print_scores, score_findings
from seaken.ais.schema import Batch
from seaken.audit.features.track_samples import SLOT_S
from seaken.audit.findings import FINDINGS
from seaken.pipelines.audit.live import LiveAudit
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes.audit_worlds import read_faults
from seaken.pipelines.simulate import WorldFiles
from seaken.simulate.feeds import START


def replay_world(name: str, world: WorldFiles, days: int) -> None:
    end = START + timedelta(days=days)
    log, findings, clock = read_ais(world.log, end=end), [], [0.0]

    def collect_finding(event: dict) -> None:
        if event.pop("event") == "finding":
            findings.append({column: event[column] for column in FINDINGS})

    audit = LiveAudit(world.station, on_event=collect_finding, clock=lambda: clock[0])
    quarter = pl.col("time").dt.truncate("15m")
    for (timestamp,), reports in log.reports.sort("time").group_by(quarter, maintain_order=True):
        clock[0] = timestamp.timestamp()
        received = pl.col("mmsi").is_in(reports["mmsi"].implode())
        audit(Batch(reports, log.vessels.filter(received)))
    slots = log.reports.select("mmsi", pl.col("time").dt.truncate(f"{SLOT_S}s")).n_unique()
    faults = read_faults(world).filter(pl.col("start") < end)
    faults = faults.with_columns(pl.col("required") & (pl.col("end") < end))
    print_scores(
        name, score_findings(pl.DataFrame(findings, FINDINGS), faults, slots * SLOT_S / 3600)
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    days = int([*sys.argv, 2][1])
    for name in sys.argv[2:] or TEST_WORLDS:
        with tempfile.TemporaryDirectory() as directory:
            world = TEST_WORLDS[name]._replace(days=days).ensure_files(Path(directory))
            replay_world(name, world, days)
