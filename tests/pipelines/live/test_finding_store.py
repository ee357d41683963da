import sqlite3

import pytest

from seaken.ais.counts import Counts
from seaken.errors import SeakenError
from seaken.pipelines.live.database import Database
from seaken.pipelines.live.feed_health import FeedHealth
from seaken.pipelines.live.finding_store import FindingStore
from tests.audit.scenes import get_timestamp
from tests.pipelines.live.fixtures import make_finding


def test_a_growing_finding_keeps_its_id_and_state_across_a_restart(tmp_path):
    findings = FindingStore(Database(tmp_path / "findings.sqlite"))
    (first,) = findings.merge_findings([make_finding(0, 40)])
    findings.set_state(first["id"], "acknowledged")
    assert findings.merge_findings([make_finding(0, 40)]) == []

    reopened = FindingStore(Database(tmp_path / "findings.sqlite"))
    (update,) = reopened.merge_findings([make_finding(1, 90, score=0.8)])
    assert (update["event"], update["id"]) == ("finding_update", first["id"])
    assert (update["end"], update["score"], update["state"]) == (
        get_timestamp(90),
        0.8,
        "acknowledged",
    )


def test_a_truncated_finding_only_extends_the_stored_one():
    findings = FindingStore(Database())
    findings.merge_findings([make_finding(0, 400, score=0.8)])
    (update,) = findings.merge_findings([make_finding(200, 600, score=0.5)])
    assert (update["start"], update["end"]) == (get_timestamp(0), get_timestamp(600))
    assert update["score"] == 0.8


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (make_finding(0, 40), make_finding(40, 90)),
        (make_finding(0, 40), make_finding(0, 40, mmsi=2)),
        tuple(make_finding(0, 40, kind="station_outage", mmsi=None, lat=lat) for lat in (1, 1.1)),
        tuple(make_finding(0, 40, kind="interference", mmsi=None, lat=lat) for lat in (1, 30)),
    ],
)
def test_separate_findings_get_separate_ids(first, second):
    findings = FindingStore(Database())
    findings.merge_findings([first])
    assert [event["event"] for event in findings.merge_findings([second, first])] == ["finding"]
    assert len(findings.list_findings()) == 2


def test_unusable_databases_are_refused(tmp_path):
    (tmp_path / "text").write_text("not a database" * 100)
    with pytest.raises(SeakenError, match=r"text: .*Restore it"):
        Database(tmp_path / "text")
    connection = sqlite3.connect(tmp_path / "newer")
    connection.execute("PRAGMA user_version = 2")
    connection.close()
    with pytest.raises(SeakenError, match="Upgrade seaken"):
        Database(tmp_path / "newer")


def test_each_outage_of_a_feed_is_one_finding_even_across_a_restart():
    findings, seconds = FindingStore(Database()), [1e9]

    def advance_clock(feed, step_s, line_count=0):
        seconds[0] += step_s
        feed.record_counts(Counts(line_count))
        events = findings.merge_findings(feed.check_feed())
        return [event["kind"] for event in events if event["event"] == "finding"]

    feed = FeedHealth("pier", findings, clock=lambda: seconds[0])
    assert advance_clock(feed, 1, line_count=1) + advance_clock(feed, 200) == []
    assert advance_clock(feed, 50) == ["feed_down"]
    feed = FeedHealth("pier", findings, clock=lambda: seconds[0])
    assert advance_clock(feed, 600) == []
    assert advance_clock(feed, 1, line_count=1) == ["feed_restored"]
    assert advance_clock(feed, 300) == ["feed_down"]
    assert FeedHealth("pier", findings).state == "down"
