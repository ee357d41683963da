import polars as pl
import pytest

from seaken.ais.schema import REPORTS, VESSELS, conform_to_schema
from seaken.behavior.episodes import find_episodes
from seaken.pipelines.audit.batch import AuditSetup, audit_ais
from seaken.tracks.clean import clean_tracks
from tests.audit.scenes import make_anchored_track, make_track, select_minutes


def test_moving_while_moored_ranks_above_anchoring_while_under_way(audit):
    found = audit(make_track(1, status=5), make_anchored_track(2, 0, 20, status=0))
    assert found.select("kind", "mmsi").rows() == [("wrong_status", 1), ("wrong_status", 2)]
    assert found["reason"][0].startswith('reported "moored" while moving 7')


def test_repeated_wrong_status_is_one_finding(audit):
    is_wrong = select_minutes(60, 180) | select_minutes(400, 460)
    ship = make_track(1, minutes=(0, 600), status=pl.when(is_wrong).then(5).otherwise(0))
    (finding,) = audit(ship).to_dicts()
    assert (finding["end"] - finding["start"]).total_seconds() == 399 * 60
    assert finding["reason"].endswith("the status was wrong 2 times, for 3.0 h in total")


def test_time_without_reports_is_no_evidence(audit):
    ship = make_track(1, knots=0, minutes=(0, 300), status=0)
    assert audit(ship)["kind"].to_list() == ["wrong_status"]
    assert audit(ship.filter(~select_minutes(30, 270))).is_empty()


def test_stationary_behavior_is_that_of_the_episode():
    reports = make_track(1, knots=0, minutes=(0, 300), status=0).with_columns(station=None)
    tracks = clean_tracks(conform_to_schema(reports, REPORTS))
    is_doubtful = pl.int_range(pl.len()) % 5 > 0
    classified = tracks.reports.with_columns(
        behavior=pl.when(is_doubtful).then(pl.lit("moored")).otherwise(pl.lit("anchored")),
        confidence=pl.when(is_doubtful).then(0.51).otherwise(1.0),
        activity=pl.lit(None, pl.String),
    )
    result = AuditSetup.open().build_audit(
        [tracks._replace(reports=classified)], VESSELS.to_frame()
    )
    assert find_episodes(classified)["behavior"].to_list() == ["anchored"]
    assert "while anchored for 5.0 h" in result.compute_findings()["reason"].item()


@pytest.mark.parametrize("lag", [-35, 35])
def test_status_lag_around_arrival_and_departure_is_tolerated(audit, lag):
    status = pl.when(select_minutes(120 + lag, 420 + lag)).then(1).otherwise(0)
    ship = make_track(
        1, knots=lambda m: 12.0 * ((m < 120) | (m > 420)), minutes=(0, 600), status=status
    )
    assert audit(ship).is_empty()


def test_real_barges_that_move_while_moored_are_found(shared):
    found = audit_ais(shared / "nmea/vernon/ais_vernon_20160404.log.gz", timezone="Europe/Paris")
    assert {226004180, 226004910, 226005090} <= set(found.filter(kind="wrong_status")["mmsi"])
