"""Brest's 15 days through `seaken serve`: its memory, and its findings beside the batch audit's."""

import logging
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.measure import DATA
from benchmarks.service_process import ServiceProcess, TcpFeed, wait_for_audit
from seaken.ais.nmea.encode import encode_log
from seaken.audit.findings import drop_overlaps
from seaken.pipelines.audit.batch import audit_ais
from seaken.pipelines.io.ais_reader import read_ais

LOG, STATION = DATA / "tracks/brest-15-days.csv.zst", DATA / "receivers/brest.toml"


def replay_reports(reports: pl.DataFrame, store: Path) -> pl.DataFrame:
    """Send one day at a time, as fast as the audit takes it, and return the findings."""
    feed = TcpFeed()
    with ServiceProcess(store, "--listen", feed.url, "--station", STATION) as service:
        for (day,), rows in reports.group_by(pl.col("time").dt.date(), maintain_order=True):
            feed.send_lines(encode_log(rows))
            wait_for_audit(service, rows["time"][-1].timestamp() - 600)
            memory = f"{service.memory_mb:.0f} MB, peak {service.peak_memory_mb:.0f} MB"
            print(f"{day}: {memory}, {service.cpu_s:.0f} CPU s", flush=True)
        print(f"audit errors: {service.read_metric('audit_errors_total'):.0f}")
        findings = pl.DataFrame(service.get_json("findings", limit=5000), infer_schema_length=None)
    return findings.with_columns(pl.col("start", "end").str.to_datetime(time_zone="UTC"))


def compare_findings(live: pl.DataFrame, batch: pl.DataFrame) -> None:
    live, batch = (table.with_columns(pl.col("mmsi").fill_null(0)) for table in (live, batch))
    print("kind: live, of which in batch; batch, of which found live")
    for kind in sorted({*live["kind"], *batch["kind"]}):
        pair = live.filter(kind=kind), batch.filter(kind=kind)
        counts = [(len(a), len(a) - len(drop_overlaps(a, b))) for a, b in (pair, pair[::-1])]
        print(f"  {kind}: {counts[0][0]}, {counts[0][1]}; {counts[1][0]}, {counts[1][1]}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    # The file's dates are stand-ins, too early for a tag block's 10-digit timestamp.
    reports = read_ais(LOG).reports.sort("time").with_columns(pl.col("time").dt.offset_by("24y"))
    days = timedelta(days=int([*sys.argv, 16][1]))
    reports = reports.filter(pl.col("time") < pl.min("time") + days)
    with tempfile.TemporaryDirectory() as name:
        live = replay_reports(reports, Path(name, "store"))
    compare_findings(live, audit_ais(reports, STATION))
