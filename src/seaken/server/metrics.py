"""The Prometheus metrics."""

from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from seaken.server.state import ServiceState


def build_registry(state: ServiceState) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_ServiceCollector(state))
    return registry


def _build_metric(
    name: str, description: str, samples: Iterable[Sequence], labels: Sequence[str] = ()
) -> Metric:
    """Each sample has the label values, then the value or None. A `_total` is a counter."""
    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = family(f"seaken_{name}", description, labels=labels)
    for *label_values, value in samples:
        if value is not None:
            metric.add_metric(label_values, value)
    return metric


class _ServiceCollector(Collector):
    def __init__(self, state: ServiceState) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        yield from self._collect_feeds()
        yield from self._collect_audit()
        yield from self._collect_clients()

    def _collect_feeds(self) -> Iterator[Metric]:
        feeds = self._state.monitor.feeds.items()
        counts = [(name, feed.counts.read) for name, feed in feeds]
        yield _build_metric("lines_total", "Lines received.", counts, ["feed"])
        rejected = [
            (name, reason, count)
            for name, feed in feeds
            for reason, count in list(feed.counts.rejected.items())
        ]
        yield _build_metric(
            "rejected_lines_total", "Lines not decoded.", rejected, ["feed", "reason"]
        )
        states = [(name, int(feed.state == "up")) for name, feed in feeds]
        yield _build_metric("feed_up", "Whether lines are arriving.", states, ["feed"])
        times = [(name, feed.last_line_s) for name, feed in feeds]
        yield _build_metric("last_line_timestamp_seconds", "The latest arrival.", times, ["feed"])
        stations = self._state.describe_stations()
        ranges = [(s["id"], s["range_km"] * 1000) for s in stations if s.get("range_km")]
        yield _build_metric("range_meters", "The last hour's maximum range.", ranges, ["station"])

    def _collect_audit(self) -> Iterator[Metric]:
        monitor, snapshot = self._state.monitor, self._state.snapshot
        behaviors = self._state.vessels.get_vessels()["behavior"].value_counts().rows()
        yield _build_metric("vessels", "Vessels of the last hour.", behaviors, ["behavior"])
        findings = monitor.findings.count_findings()
        yield _build_metric("findings", "Stored findings.", findings, ["kind", "state"])
        future = [item for item in list(monitor.engine.clock.future_counts.items()) if item[0]]
        yield _build_metric("future_reports_total", "Future timestamps.", future, ["feed"])
        audited_s = snapshot and snapshot.latest.timestamp()
        for name, description, value in (
            ("audit_backlog_batches", "Batches that await the audit.", len(monitor.backlog)),
            ("audited_timestamp_seconds", "The last audited report's time.", audited_s),
            ("audit_errors_total", "Failed audit steps.", monitor.error_count),
            ("audit_duration_seconds", "The last full audit.", snapshot and snapshot.duration_s),
            ("audit_window_reports", "Reports in its window.", snapshot and snapshot.report_count),
            ("audit_downsampling_seconds", "Their interval.", monitor.engine.window.interval_s),
        ):
            yield _build_metric(name, description, [[value]])

    def _collect_clients(self) -> Iterator[Metric]:
        alerts = [
            (str(number), state, count)
            for number, sender in enumerate(self._state.monitor.senders, 1)
            for state, count in sender.count_alerts().items()
        ]
        yield _build_metric("alerts", "Alerts by delivery state.", alerts, ["webhook", "state"])
        stream = self._state.stream
        yield _build_metric("stream_clients", "Event stream clients.", [[stream.client_count]])
        yield _build_metric("dropped_clients_total", "Stalled clients.", [[stream.dropped_count]])
