import pytest

from seaken.errors import SeakenError
from seaken.pipelines.live import alerts
from seaken.pipelines.live.alerts import AlertSender, Webhook
from seaken.pipelines.live.database import Database
from seaken.pipelines.live.finding_store import FindingStore
from tests.pipelines.live.fixtures import WebhookServer, make_finding, wait_until


@pytest.fixture
def webhook(monkeypatch):
    monkeypatch.setattr(alerts, "MIN_RETRY_DELAY_S", 0.01)
    with WebhookServer() as server:
        yield server


def start_sender(path, webhook):
    findings = FindingStore(Database(path / "findings.sqlite"))
    sender = AlertSender(findings, webhook)
    findings.on_change = sender.enqueue_finding
    sender.start()
    return findings, sender


def test_an_alert_is_sent_once_when_it_passes_the_filter(tmp_path, webhook):
    findings, sender = start_sender(tmp_path, Webhook(webhook.url, ["silence"], 0.6))
    findings.merge_findings([make_finding(0, 40), make_finding(0, 1, kind="jump", score=0.8)])
    assert sum(sender.count_alerts().values()) == 0
    findings.merge_findings([make_finding(0, 60, score=0.7)])
    findings.merge_findings([make_finding(0, 80, score=0.8)])
    sender.stop()
    assert [alert["kind"] for alert in webhook.alerts] == ["silence"]


def test_a_queued_alert_survives_a_restart_and_the_url_stays_secret(tmp_path, webhook, caplog):
    webhook.status = 503
    findings, sender = start_sender(tmp_path, Webhook(webhook.url))
    (event,) = findings.merge_findings([make_finding(0, 40)])
    wait_until(lambda: webhook.request_count >= 2)
    sender.stop()
    webhook.status = 200
    start_sender(tmp_path, Webhook(webhook.url))[1].stop()
    assert [alert["id"] for alert in webhook.alerts] == [event["id"]]
    assert "HTTP 503" in caplog.text
    assert "secret" not in caplog.text
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_retries_are_bounded(tmp_path, webhook, monkeypatch):
    monkeypatch.setattr(alerts, "MAX_ATTEMPTS", 3)
    webhook.status = 400
    findings, sender = start_sender(tmp_path, Webhook(webhook.url))
    findings.merge_findings([make_finding(0, 40)])
    wait_until(lambda: sender.count_alerts()["failed"])
    sender.stop()
    assert webhook.request_count == 3


@pytest.mark.parametrize(
    "arguments", [["secret"], ["http://127.0.0.1:secret"], ["http://127.0.0.1/", ["jumps"]]]
)
def test_invalid_webhooks_are_refused(arguments):
    with pytest.raises(SeakenError) as error:
        Webhook(*arguments)
    assert "secret" not in str(error.value)
