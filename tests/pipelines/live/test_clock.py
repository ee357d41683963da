from datetime import UTC, datetime, timedelta

import polars as pl

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.pipelines.live.clock import AuditClock

START = datetime(2024, 5, 1, tzinfo=UTC)


def make_reports(minutes, start=START):
    times = [start + timedelta(minutes=minute) for minute in minutes]
    return conform_to_schema(pl.DataFrame({"time": times}), REPORTS)


def test_an_isolated_future_report_is_excluded_and_counted():
    clock = AuditClock(lambda: 0)
    admitted = clock.admit_reports("a", make_reports([*range(10), 480, *range(10, 20)]))
    assert admitted.height == 20
    assert clock.latest == START + timedelta(minutes=19)
    assert clock.future_counts == {"a": 1}


def test_a_confirmed_gap_loses_no_report():
    clock = AuditClock(lambda: 0)
    minutes = [*range(10), *range(480, 490)]
    assert sum(clock.admit_reports("a", make_reports([m])).height for m in minutes) == 20
    assert clock.latest == START + timedelta(minutes=489)


def test_a_feed_ahead_of_the_system_clock_does_not_lead():
    clock, now = AuditClock(lambda: 0), datetime.now(UTC).replace(microsecond=0)
    clock.admit_reports("correct", make_reports(range(-20, 1), now))
    assert clock.admit_reports("ahead", make_reports(range(460, 481), now)).is_empty()
    assert clock.latest == now


def test_the_clock_is_set_back_after_a_burst_of_future_reports():
    seconds = [0]
    clock = AuditClock(lambda: seconds[0])
    clock.admit_reports("a", make_reports([*range(10), *range(480, 490)]))
    for seconds[0] in (1, 2, 70):
        clock.admit_reports("a", make_reports([10] * 8))
    assert clock.latest == START + timedelta(minutes=10)
