from datetime import UTC, datetime

import polars as pl
import pytest

from seaken.ais.nmea.encode import encode_log
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.verification import verify_store
from tests.store.samples import make_traffic, write_file

ZONE = "Europe/Paris"
MOORED = pl.col("mmsi") == 219_000_002
REPORTS = make_traffic(2, 48, 300, datetime(2024, 10, 26, 23, tzinfo=UTC), [None]).with_columns(
    lon=pl.when(MOORED).then(11.0).otherwise("lon"), sog=pl.when(MOORED).then(0.0).otherwise("sog")
)
"""Four hours, of which the second and third are both 02:00 to 03:00 in `ZONE`."""


@pytest.mark.parametrize("runs", [["0123"], ["3210"], "0123", "3210", "2031", "2103"], ids=" ".join)
def test_hourly_logs_are_placed_in_any_order(tmp_path, runs):
    for hour, rows in enumerate(REPORTS.iter_slices(24)):
        stamps = rows["time"].dt.convert_time_zone(ZONE).dt.strftime("%F %T, ")
        lines = zip(stamps, encode_log(rows.drop("time")).splitlines(True), strict=True)
        write_file(tmp_path / f"{'cadb'[hour]}.log", b"".join(s.encode() + x for s, x in lines))
    for run in runs:
        paths = [tmp_path / f"{'cadb'[int(hour)]}.log" for hour in run]
        ingest(paths, tmp_path / "store", timezone=ZONE)
    stored = read_ais(tmp_path / "store").reports
    assert stored.select("time", "mmsi").equals(REPORTS.select("time", "mmsi"))
    assert stored.filter(~MOORED)["lon"].is_sorted()
    assert not verify_store(tmp_path / "store").problems
