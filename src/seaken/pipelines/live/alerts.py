"""Delivery of findings to webhooks, at least once, from a queue in the findings database."""

import hashlib
import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import requests

from seaken.audit.findings import MAX_SCORES
from seaken.errors import SeakenError
from seaken.pipelines.live.events import encode_json
from seaken.pipelines.live.finding_store import Finding, FindingStore

log = logging.getLogger(__name__)

SERVICE_SCORES = {
    "feed_down": 1.0,
    "feed_restored": 1.0,
    "weather_expired": 0.5,
    "enhanced_propagation": 0.3,
}
"""The scores of the kinds that only the live audit produces."""

REQUEST_TIMEOUT_S = 10.0
MIN_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 1.0, 300.0
MAX_ATTEMPTS = 300
"""With the delays above, an alert is retried for about a day."""
MAX_AGE_S = 7 * 86_400
MAX_PROBE_DELAY_S = 10.0
"""While a webhook fails, consecutive requests are at most this far apart if any alert is due."""


@dataclass(frozen=True)
class Webhook:
    """A URL that receives each finding of `kinds` (default: all) once it reaches `min_score`."""

    url: str = field(repr=False)
    kinds: Sequence[str] = ()
    min_score: float = 0.0

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise SeakenError("write the webhook as http://HOST/PATH or https://HOST/PATH")
        known = sorted({*MAX_SCORES, *SERVICE_SCORES})
        if unknown := [kind for kind in self.kinds if kind not in known]:
            raise SeakenError(f"{unknown[0]!r} is not a kind of alert. Use: {', '.join(known)}")
        if not 0 <= self.min_score <= 1:
            raise SeakenError(f"the minimum score of alerts is {self.min_score}. Give 0 to 1")

    @property
    def key(self) -> str:
        """Identifies the webhook in the database, which never contains its URL."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]

    @property
    def label(self) -> str:
        """The host and port. The credentials, path and query may be secrets."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def accepts_finding(self, finding: Finding) -> bool:
        is_requested = not self.kinds or finding["kind"] in self.kinds
        return is_requested and finding["score"] >= self.min_score and finding["state"] == "open"


class AlertSender:
    """Queues and posts the alerts of one webhook, on its own thread."""

    def __init__(self, findings: FindingStore, webhook: Webhook) -> None:
        self.webhook, self._findings, self._database = webhook, findings, findings.database
        self._wakeup, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._send_alerts, name="webhook", daemon=True)
        self._failure_count = 0
        self.last_error: str | None = None

    def start(self) -> None:
        """Start sending. Alerts that an earlier process left pending are due at once."""
        self._reset_delays()
        self._thread.start()

    def stop(self, timeout_s: float = 5.0) -> None:
        """Send the due alerts for at most `timeout_s`. The others stay queued."""
        self._stop.set()
        self._wakeup.set()
        if self._thread.is_alive():
            self._thread.join(timeout_s)

    def enqueue_finding(self, finding: Finding) -> None:
        """Queue `finding` if it passes the filter and has not been queued before."""
        if self.webhook.accepts_finding(finding):
            statement = (
                "INSERT OR IGNORE INTO alerts (webhook, id, queued, due) VALUES (?, ?, ?, 0)"
            )
            self._database.execute(statement, self.webhook.key, finding["id"], time.time())
            self._wakeup.set()

    def count_alerts(self) -> dict[str, int]:
        """Return the number of `pending`, `delivered` and `failed` alerts."""
        statement = "SELECT state, count(*) FROM alerts WHERE webhook = ? GROUP BY state"
        counts = dict(map(tuple, self._database.execute(statement, self.webhook.key)))
        return {state: counts.get(state, 0) for state in ("pending", "delivered", "failed")}

    def _send_alerts(self) -> None:
        with requests.Session() as session:
            while True:
                self._wakeup.clear()
                try:
                    delay_s = self._send_next_alert(session)
                except SeakenError as error:
                    if not self._stop.is_set():
                        log.error(f"the alert queue is unavailable: {error}")
                    delay_s = MAX_PROBE_DELAY_S
                if delay_s and self._stop.is_set():
                    return
                self._wakeup.wait(delay_s)

    def _send_next_alert(self, session: requests.Session) -> float:
        """Post the earliest due alert, if any. Return the seconds to wait before the next."""
        key, now = self.webhook.key, time.time()
        rows = self._database.execute(
            "SELECT * FROM alerts WHERE webhook = ? AND state = 'pending' "
            "ORDER BY due, queued LIMIT 1",
            key,
        )
        if not rows or rows[0]["due"] > now:
            return min(rows[0]["due"] - now, MAX_RETRY_DELAY_S) if rows else MAX_RETRY_DELAY_S
        alert, attempt_count = rows[0], rows[0]["attempt_count"] + 1
        finding = self._findings.get_finding(alert["id"])
        error, is_outage = self._post_finding(session, finding) if finding else (None, False)
        is_exhausted = attempt_count >= MAX_ATTEMPTS or now - alert["queued"] > MAX_AGE_S
        state = "delivered" if error is None else "failed" if is_exhausted else "pending"
        self._database.execute(
            "UPDATE alerts SET state = ?, attempt_count = ?, due = ? WHERE webhook = ? AND id = ?",
            *(
                state,
                attempt_count,
                time.time() + _compute_delay_s(attempt_count),
                key,
                alert["id"],
            ),
        )
        if state == "failed":
            log.error(f"webhook {self.webhook.label}: gave up on alert {alert['id']}: {error}")
        elif error and error != self.last_error:
            log.warning(
                f"webhook {self.webhook.label}: {error}; alerts stay queued and are retried"
            )
        if self._failure_count and error is None:
            log.info(f"webhook {self.webhook.label}: delivering again")
            self._reset_delays()
        self.last_error, self._failure_count = error, self._failure_count + 1 if is_outage else 0
        if not is_outage:
            return 0
        is_stopping = self._stop.wait(min(_compute_delay_s(self._failure_count), MAX_PROBE_DELAY_S))
        return MAX_PROBE_DELAY_S if is_stopping else 0

    def _post_finding(self, session: requests.Session, finding: Finding) -> tuple[str | None, bool]:
        """Return the error, if any, and whether it concerns the webhook rather than this alert."""
        try:
            with session.post(
                self.webhook.url,
                encode_json({"event": "finding", **finding}),
                headers={"Content-Type": "application/json", "Idempotency-Key": finding["id"]},
                timeout=REQUEST_TIMEOUT_S,
                allow_redirects=False,
                stream=True,  # the response body is unbounded, and is not read
            ) as response:
                status = response.status_code
        except (requests.RequestException, ValueError) as error:
            return type(error).__name__, True  # its message would contain the URL
        return None if 200 <= status < 300 else f"HTTP {status}", status >= 500 or status == 429

    def _reset_delays(self) -> None:
        statement = "UPDATE alerts SET due = 0 WHERE webhook = ? AND state = 'pending'"
        self._database.execute(statement, self.webhook.key)


def _compute_delay_s(failure_count: int) -> float:
    return min(MIN_RETRY_DELAY_S * 2 ** min(failure_count - 1, 20), MAX_RETRY_DELAY_S)


def build_service_finding(kind: str, subject: str, reason: str, **columns: object) -> Finding:
    """Return a finding about the feed or station `subject`. `columns` has `start` and `end`."""
    score = SERVICE_SCORES[kind]
    return dict(kind=kind, subject=subject, name=subject, score=score, reason=reason, **columns)
