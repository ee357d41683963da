import os
import threading

import polars as pl
import pytest

from seaken.ais.counts import Counts
from seaken.ais.schema import REPORTS, Batch
from seaken.pipelines.audit.setup import AuditSetup
from seaken.pipelines.live import events
from seaken.pipelines.live.alerts import Webhook
from seaken.pipelines.live.monitor import listen_and_audit
from seaken.store.live import backlog
from tests.audit.scenes import displace_reports, make_track, make_traffic, select_minutes
from tests.pipelines.live.fixtures import WebhookServer, encode_tracks

SCENE = pl.concat(
    [
        make_traffic((0, 130)),
        displace_reports(make_track(1, -30, minutes=(0, 130)), select_minutes(50, 51), 1.0),
        make_track(2, -30, 5, minutes=(0, 60)),
    ]
)


@pytest.fixture
def audit_minutes(tmp_path, monkeypatch):
    """Run `listen --audit` on a range of the scene's minutes, and return the webhook's alerts."""
    with WebhookServer() as webhook:

        def run_listener(first, last):
            (tmp_path / "feed").write_bytes(
                encode_tracks(SCENE.filter(select_minutes(first, last)))
            )
            webhook.alerts.clear()
            with (tmp_path / "feed").open() as feed:
                monkeypatch.setattr("sys.stdin", feed)
                setup, stop = AuditSetup.open(), threading.Event()
                listen_and_audit(
                    "-", tmp_path / "store", "pier", setup, [Webhook(webhook.url)], stop
                )
            return [alert["kind"] for alert in webhook.alerts]

        yield run_listener


def test_a_restart_repeats_no_finding_and_misses_no_switch_off(audit_minutes, capfd):
    assert audit_minutes(0, 70) == ["jump"]
    capfd.readouterr()
    assert audit_minutes(70, 130) == ["silence"]
    assert len(capfd.readouterr().out.splitlines()) == 1


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_blocked_or_closed_standard_output_stops_nothing(
    audit_minutes, monkeypatch, caplog, is_closed
):
    reader, writer = os.pipe()
    if is_closed:
        os.close(reader)
    else:
        os.set_blocking(writer, False)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
    monkeypatch.setattr(events, "STALL_TIMEOUT_S", 0.1)
    with os.fdopen(writer, "w") as output, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", output)
        assert sorted(audit_minutes(0, 130)) == ["jump", "silence"]
        if not is_closed:
            os.close(reader)
    assert "events were not printed" in caplog.text


def test_the_backlog_spills_to_disk_and_keeps_its_order(tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_BUFFERED_ROWS", 20)
    queue = backlog.Backlog(tmp_path)
    for index in range(9):
        queue.put_batch("pier", Batch(REPORTS.to_frame().clear(10), counts=Counts(index)))
    queue.close()
    indices = [[batch.counts.read for _, batch in batches] for batches in queue.iter_batches()]
    assert indices == [[0, 1], [2, 3], [4, 5], [6, 7], [8]]
