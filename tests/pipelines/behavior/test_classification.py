import json
from datetime import timedelta

import polars as pl
import pytest

from seaken.ais.schema import REPORTS
from seaken.errors import SeakenError
from seaken.pipelines.behavior.classification import (
    behavior_episodes,
    classify_behavior,
    write_behavior,
)
from seaken.pipelines.execution import mmsi_partitioning
from tests.behavior.sketches import make_port_call, make_voyage


def to_reports(*tracks):
    return pl.concat(tracks).select(REPORTS.names())


def test_disk_partitions_and_shuffled_rows_give_same_table(monkeypatch):
    reports = to_reports(
        *(make_port_call(mmsi=227000001 + n, seed=n, interval_s=180) for n in range(6))
    )
    expected = classify_behavior(reports)
    monkeypatch.setattr(mmsi_partitioning, "PARTITION_ROWS", 300)
    monkeypatch.setattr(mmsi_partitioning, "MEMORY_ROWS", 200)
    chunks = list(reports.sample(fraction=1, shuffle=True, seed=0).iter_slices(250))
    assert classify_behavior(chunks).equals(expected)


def test_long_reporting_gap_at_a_berth_is_counted_in_the_episode():
    episode = make_voyage(("moored", 120))
    later = episode.with_columns(pl.col("time") + timedelta(hours=10))
    episodes = behavior_episodes(to_reports(episode, later).to_pandas())
    assert episodes["behavior"].to_list() == ["moored"]
    assert episodes.select("duration_h", "gap_h").row(0) == pytest.approx((12, 8), abs=0.05)


def test_galveston_development_figure(shared):
    tracks = shared / "tracks"
    labels = pl.read_csv(tracks / "galveston-2020-01-01-labels.csv.zst", try_parse_dates=True)
    classified = classify_behavior(tracks / "galveston-2020-01-01.csv.gz")
    both = labels.join(classified, on=["mmsi", "time"], how="left")
    recall = pl.col("behavior").eq_missing(pl.col("behavior_right")).mean().alias("recall")
    assert both.group_by("behavior").agg(recall)["recall"].mean() >= 0.993


def test_drifting_danish_vessel_is_never_anchored_or_moored(shared):
    classified = classify_behavior(shared / "nmea" / "denmark-drifting-ship.ais.gz")
    assert (classified["sog"] < 1).sum() > 200
    assert set(classified["behavior"]) <= {"underway", "unknown"}
    assert (classified["behavior"] == "underway").mean() > 0.99


def test_unknown_table_is_rejected():
    with pytest.raises(SeakenError, match="Choose classified or episodes"):
        write_behavior("day.csv", None, "episode")


def make_named_reports():
    reports = make_voyage(("underway", 30), ("moored", 120)).select(
        "mmsi", "time", "lat", "lon", "sog", "heading"
    )
    return reports.with_columns(name=pl.lit("MARIE"), ship_type=70, charter=pl.lit("A7"))


def test_classified_frame_keeps_own_columns_and_static_data():
    classified = classify_behavior(make_named_reports())
    assert classified["charter"].unique().to_list() == ["A7"]
    episodes = behavior_episodes(classified)
    assert episodes.equals(behavior_episodes(make_named_reports()))
    assert episodes.select("name", "ship_type").unique().rows() == [("MARIE", 70)]


def test_corrected_labels_are_used_for_episodes():
    classified = classify_behavior(make_named_reports())
    corrected = classified.with_columns(pl.col("behavior").replace("moored", "anchored"))
    assert behavior_episodes(corrected)["behavior"].to_list() == ["underway", "anchored"]
    assert classify_behavior(corrected)["behavior"].equals(classified["behavior"])
    with pytest.raises(SeakenError, match="unknown label 'mored'"):
        behavior_episodes(classified.with_columns(pl.col("behavior").replace("moored", "mored")))


def test_passages_are_lines_in_geojson(tmp_path):
    write_behavior(make_named_reports(), tmp_path / "episodes.geojson", "episodes")
    features = json.loads((tmp_path / "episodes.geojson").read_text())["features"]
    assert [feature["geometry"]["type"] for feature in features] == ["LineString", "Point"]
