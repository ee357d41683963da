import polars as pl

from seaken.ais.schema import conform_to_schema
from seaken.store.silver import delta
from seaken.store.silver.base import add_rows
from seaken.store.silver.tables import REPORTS, Query
from seaken.store.storage import DiskStorage
from tests.store.samples import START, make_traffic

ROWS = conform_to_schema(
    make_traffic(steps=12, stations="a").with_columns(feed=pl.lit("f")), REPORTS.schema
)


def test_many_small_writes_leave_few_files(tmp_path, monkeypatch):
    monkeypatch.setattr(delta, "_GRACE_HOURS", 0)
    monkeypatch.setitem(delta._PROPERTIES, "delta.logRetentionDuration", "interval 0 hours")
    silver = delta.DeltaSilver(DiskStorage(tmp_path))
    for row in ROWS.iter_slices(1):
        add_rows(silver, REPORTS, row)
    silver.compact_table(REPORTS, immediate=False)
    assert silver.read_rows(REPORTS, Query()).height == 48
    assert len(list(tmp_path.glob("silver/reports/day=*/*"))) == 1
    assert len(list(tmp_path.glob("silver/reports/_delta_log/*"))) < 25


def test_commit_conflict_recomputes_the_diff(tmp_path, monkeypatch):
    first, second = (delta.DeltaSilver(DiskStorage(tmp_path)) for _ in range(2))
    commit = first._try_commit

    def commit_after_conflict(*arguments):
        add_rows(second, REPORTS, ROWS.head(30))
        return commit(*arguments)

    monkeypatch.setattr(first, "_try_commit", commit_after_conflict)
    assert add_rows(first, REPORTS, ROWS) == 18
    assert first.read_rows(REPORTS, Query()).height == 48


def test_queries_match_times_finer_than_delta_statistics(tmp_path):
    silver = delta.DeltaSilver(DiskStorage(tmp_path))
    timestamp = START.replace(microsecond=123_456)
    row = ROWS.head(1).with_columns(time=timestamp)
    assert [add_rows(silver, REPORTS, row) for _ in range(2)] == [1, 0]
    assert silver.read_rows(REPORTS, Query(start=timestamp)).height == 1
    assert silver.read_rows(REPORTS, Query(end=timestamp)).is_empty()
