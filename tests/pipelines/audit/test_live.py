import json
from datetime import timedelta

import polars as pl
import pytest

from seaken.ais.nmea.encode import encode_log
from seaken.ais.schema import OTHERS, REPORTS, Batch, conform_to_schema
from seaken.pipelines.audit.live import LiveAudit
from seaken.pipelines.live import window
from tests.audit.scenes import (
    STATION,
    displace_reports,
    get_timestamp,
    make_track,
    make_traffic,
    select_minutes,
)


class Feed:
    """A live audit with a wall clock that the test controls."""

    def __init__(self, *ships, station=None):
        reports = pl.concat(ships).with_columns(repeated=False, own_ship=False)
        self.reports, self.minute, self.events = conform_to_schema(reports, REPORTS), 0, []
        self.audit = LiveAudit(station, on_event=self.events.append, clock=lambda: 60 * self.minute)

    def advance_clock(self, minute):
        """Send the reports up to `minute` as one batch, and return the resulting events."""
        batch, self.minute = Batch(self.reports.filter(select_minutes(self.minute, minute))), minute
        self.events.clear()
        self.audit(batch)
        return self.events

    def collect_findings(self, minute):
        return [
            (e["kind"], e["mmsi"]) for e in self.advance_clock(minute) if e["event"] == "finding"
        ]


def test_each_finding_is_emitted_once_at_its_threshold():
    feed = Feed(
        make_traffic(),
        displace_reports(make_track(1, -30), select_minutes(50, 51), 1.0),
        make_track(2, -30, 5, minutes=(0, 60)),
    )
    assert feed.collect_findings(50) == []
    assert feed.collect_findings(51) == [("jump", 1)]
    assert feed.collect_findings(85) == []
    assert feed.collect_findings(100) == [("silence", 2)]
    assert feed.collect_findings(240) == []


def test_a_feed_that_stops_is_an_outage_by_the_wall_clock():
    feed = Feed(make_traffic((0, 60)), station=STATION)
    assert feed.collect_findings(60) == []
    assert feed.collect_findings(80) == [("station_outage", None)]
    assert feed.collect_findings(140) == []


@pytest.mark.parametrize("minute", [0, 30])
def test_a_report_stamped_8_hours_ahead_is_ignored(minute):
    feed = Feed(make_traffic(), displace_reports(make_track(1, -30), select_minutes(50, 51), 1.0))
    if minute:
        feed.advance_clock(minute)
    feed.audit(Batch(feed.reports.head(1).with_columns(time=get_timestamp(minute + 480))))
    assert feed.collect_findings(60) == [("jump", 1)]
    assert feed.collect_findings(120) == []


def test_a_jump_and_a_beacon_are_found_between_full_audits():
    feed = Feed(displace_reports(make_track(1), select_minutes(50, 51), 1.0))
    feed.advance_clock(50)
    beacon = {"time": get_timestamp(50), "mmsi": 970_000_001, "lat": -41.0, "lon": 179.0}
    others = pl.DataFrame([beacon | {"kind": "distress_beacon", "status": 14}])
    feed.events.clear()
    jump = feed.reports.filter(select_minutes(50, 51))
    feed.audit(Batch(jump, others=conform_to_schema(others, OTHERS)))
    assert [event["kind"] for event in feed.events] == ["distress_beacon", "jump"]


def test_behavior_changes_are_emitted():
    feed = Feed(make_track(1, knots=lambda minute: 12.0 * (minute > 90), status=None))
    (first,) = feed.advance_clock(80)
    (second,) = feed.advance_clock(110)
    assert first["behavior"] in ("anchored", "moored")
    assert (second["previous"], second["behavior"]) == (first["behavior"], "underway")
    assert abs(second["start"] - get_timestamp(91)) <= timedelta(minutes=3)


@pytest.mark.parametrize(("limit", "max_count"), [(10**6, 4 * 9 * 60), (500, 500)])
def test_a_replay_loses_no_finding_and_memory_is_bounded(monkeypatch, limit, max_count):
    monkeypatch.setattr(window, "MAX_REPORTS", limit)
    feed = Feed(
        displace_reports(
            make_track(1, minutes=(0, 900), interval_min=0.25), select_minutes(50, 51), 1.0
        )
    )
    assert feed.collect_findings(900) == [("jump", 1)]
    assert feed.audit.reports.height <= max_count


def test_listen_prints_json_lines(cli, tmp_path, monkeypatch):
    ship = displace_reports(make_track(512_000_001, minutes=(0, 30)), select_minutes(20, 21), 1.0)
    reports = conform_to_schema(
        ship.with_columns(message_type=1, repeated=False, own_ship=False), REPORTS
    )
    (tmp_path / "feed.nmea").write_bytes(encode_log(reports))
    with (tmp_path / "feed.nmea").open() as feed:
        monkeypatch.setattr("sys.stdin", feed)
        run = cli("listen", "-", "--store", tmp_path / "store", "--audit")
    behavior, finding = map(json.loads, sorted(run.out.splitlines()))
    assert (behavior["event"], behavior["behavior"]) == ("behavior", "underway")
    assert (finding["kind"], finding["start"]) == ("jump", "2024-05-01T00:19:01Z")
