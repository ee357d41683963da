"""What the routes read: the feeds, the live audit, the vessels and the history."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from seaken.ais.schema import Batch
from seaken.geo.coastline import CREDIT
from seaken.pipelines.audit.live import AuditSnapshot
from seaken.pipelines.audit.setup import AuditSetup
from seaken.pipelines.live.events import Event, encode_json
from seaken.pipelines.live.monitor import Monitor, name_station
from seaken.pipelines.store.listen import Listener
from seaken.server.config import ServiceConfig
from seaken.server.history import History
from seaken.server.stream import EventStream
from seaken.server.vessels import VesselTable, encode_positions
from seaken.store.store import Store

MAX_ZONE_POINTS = 100_000
STATION_TIMEOUT = timedelta(minutes=15)
"""A station of a running feed is `silent` after this long without a report."""


class ServiceState:
    def __init__(
        self,
        store: Store,
        listeners: Sequence[Listener],
        setup: AuditSetup,
        config: ServiceConfig,
        is_simulated: bool,
    ) -> None:
        self._setup, self._is_simulated = setup, is_simulated
        self._sources = {listener.feed: listener.source for listener in listeners}
        self.is_live = bool(listeners)
        self.stream, self.vessels = EventStream(), VesselTable()
        self.snapshot: AuditSnapshot | None = None
        feeds, webhooks = list(self._sources), config.build_webhooks()
        self.monitor = Monitor(
            store,
            feeds,
            setup,
            webhooks,
            self.publish_event,
            self._add_snapshot,
            config.feed_timeout_s,
        )
        live_vessels = self.vessels if self.is_live else None
        self.history = History(store, setup, self.monitor.engine, live_vessels)

    def add_batch(self, feed: str, batch: Batch) -> None:
        """Pass a feed's batch to the audit and to the clients, without waiting for either."""
        self.monitor.submit_batch(feed, batch)
        changed = self.vessels.add_batch(feed, name_station(batch, feed))
        if changed is not None and len(changed) and self.stream.client_count:
            self.stream.publish_event("vessels", encode_positions(changed))

    def publish_event(self, event: Event) -> None:
        if self.stream.client_count:
            self.stream.publish_event(event["event"], encode_json(event))

    def describe_service(self) -> dict[str, Any]:
        start, end = self.history.get_span() or (None, None)
        return {
            "live": self.is_live,
            "simulated": self._is_simulated,
            "start": start,
            "end": end,
            "stations": [s.model_dump(include={"id", "lat", "lon"}) for s in self._setup.stations],
            "skipped": self._setup.skipped_message,
            "unaudited_weeks": self.monitor.unaudited_weeks,
            "credit": CREDIT,
            **self.describe_health(),
        }

    def describe_health(self) -> dict[str, Any]:
        """`failing` if the audit fails, `degraded` if a feed or a webhook is down, else `ok`."""
        monitor = self.monitor
        problems = [
            f"feed {n} is down" for n, feed in monitor.feeds.items() if feed.state == "down"
        ]
        problems += [
            f"webhook {number} fails: {sender.last_error}"
            for number, sender in enumerate(monitor.senders, 1)
            if sender.last_error
        ]
        if error := monitor.last_error:
            return {"status": "failing", "problems": [f"the audit fails: {error}", *problems]}
        return {"status": "degraded" if problems else "ok", "problems": problems}

    def describe_stations(self) -> list[dict[str, Any]]:
        """Return one entry per station file, then one per feed that is not a station's."""
        stations, feeds = self._setup.stations, list(self.monitor.feeds)
        if len(stations) == 1 and len(feeds) == 1:
            feed_by_station = {stations[0].id: feeds[0]}
        else:
            feed_by_station = {s.id: s.id for s in stations if s.id in feeds}
        entries = [self._describe_station(s.id, feed_by_station.get(s.id)) for s in stations]
        return entries + [
            {"id": feed, "lat": None, "lon": None, **self._describe_feed(feed)}
            for feed in feeds
            if feed not in feed_by_station.values()
        ]

    @cached_property
    def zones(self) -> dict[str, Any]:
        """The zones as GeoJSON, simplified to `MAX_ZONE_POINTS`."""
        zones, tolerance = self._setup.zones, 1e-4
        areas = np.array([zone.area for zone in zones], object)
        while shapely.get_num_coordinates(areas).sum() > MAX_ZONE_POINTS and tolerance < 1:
            areas, tolerance = shapely.simplify(areas, tolerance), 4 * tolerance
        features = [
            {"type": "Feature", "geometry": json.loads(text), "properties": {"name": zone.name}}
            for zone, text in zip(zones, shapely.to_geojson(areas), strict=True)
        ]
        return {"type": "FeatureCollection", "features": features}

    def _describe_station(self, station_id: str, feed: str | None) -> dict[str, Any]:
        tracker, span = self.monitor.engine.coverage, self.history.get_span()
        if span and not self.is_live:
            tracker.load_log(span[1])
        calibration, now = tracker.calibrations[station_id], self.monitor.engine.clock.now
        last_report, fitted_span = calibration.last_report, calibration.fitted_span
        entry = {
            **calibration.station.model_dump(include={"id", "lat", "lon"}),
            "state": "waiting" if self.is_live else "recorded",
            "last_report": last_report,
            "calibrated": fitted_span and {"start": fitted_span[0], "end": fitted_span[1]},
            **(calibration.summarize_reception(now or span[1]) if span else {}),
        }
        if last_report and self.snapshot:
            is_stale = self.snapshot.now - last_report > STATION_TIMEOUT
            entry["state"] = "silent" if is_stale else "up"
        feed_entry = self._describe_feed(feed) if feed else {}
        is_silent = entry["state"] == "silent" and feed_entry.get("state") == "up"
        return entry | feed_entry | ({"state": "silent"} if is_silent else {})

    def _describe_feed(self, name: str) -> dict[str, Any]:
        feed = self.monitor.feeds[name]
        return {
            "feed": name,
            "state": feed.state,
            "connected": self._sources[name].is_connected,
            "last_line": feed.last_line_s and datetime.fromtimestamp(feed.last_line_s, UTC),
            "line_count": feed.counts.read,
            "lines_per_minute": feed.lines_per_minute,
            "rejected": dict(feed.counts.rejected),
            "future_report_count": self.monitor.engine.clock.future_counts[name],
            "minutely": [[60 * minute, count] for minute, count in list(feed.line_counts)[:-1]],
        }

    def _add_snapshot(self, snapshot: AuditSnapshot) -> None:
        self.snapshot = snapshot
        self.vessels.add_classified(snapshot.classified, snapshot.vessels, snapshot.latest)
        self.publish_event({"event": "audit", "time": snapshot.latest})
