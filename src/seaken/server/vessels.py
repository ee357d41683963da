"""The latest position, behavior and particulars of each vessel."""

import threading
import time
from datetime import datetime, timedelta

import polars as pl

from seaken.ais.schema import REPORTS, VESSELS, Batch, conform_to_schema, merge_vessels
from seaken.events.particulars import add_particulars
from seaken.pipelines.live.clock import MAX_AHEAD, AuditClock
from seaken.pipelines.live.window import MAX_VESSELS

MAX_AGE = timedelta(hours=1)
"""A vessel leaves the map this long after its last report."""

POSITIONS = pl.Schema(
    {
        name: REPORTS[name]
        for name in ("mmsi", "time", "lat", "lon", "sog", "cog", "heading", "status", "station")
    }
)
BEHAVIORS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "behavior": pl.String(),
        "activity": pl.String(),
        "confidence": pl.Float64(),
    }
)
_STATIC_COLUMNS = ("mmsi", "call_sign", "destination", "eta", "draught_m")
_STREAMED_COLUMNS = ("mmsi", "time", "lat", "lon", "sog", "cog", "heading")


class VesselTable:
    """Updated directly from the feeds, so that a busy audit does not delay the map. Thread-safe."""

    def __init__(self) -> None:
        self._lock, self._clock = threading.Lock(), AuditClock(time.monotonic)
        self._positions, self._behaviors = POSITIONS.to_frame(), BEHAVIORS.to_frame()
        self._static = [VESSELS.to_frame()]
        self._audited: datetime | None = None

    @property
    def latest(self) -> datetime | None:
        """The time of the latest report."""
        return self._clock.latest or self._audited

    def add_batch(self, feed: str, batch: Batch) -> pl.DataFrame | None:
        """Return the positions that `batch` has changed, or None."""
        with self._lock:
            if len(batch.vessels):
                self._static.append(batch.vessels)
                if len(self._static) > 1000:
                    self._static = [merge_vessels(self._static).tail(MAX_VESSELS)]
            reports = self._clock.admit_reports(feed, batch.reports)
            return self._update_positions(reports) if len(reports) else None

    def add_classified(
        self, classified: pl.DataFrame, vessels: pl.DataFrame, latest: datetime
    ) -> None:
        """Take the behaviors of an audit, and the vessels that it has restored from the store."""
        with self._lock:
            self._audited, self._behaviors = latest, conform_to_schema(classified, BEHAVIORS)
            self._update_positions(classified)
            self._positions = self._select_current()
            static = merge_vessels([vessels, *self._static])
            self._static = [static.join(self._positions, on="mmsi", how="semi")]

    def get_vessels(self) -> pl.DataFrame:
        with self._lock:
            self._static = [merge_vessels(self._static)]
            tables = self._select_current(), self._behaviors, self._static[0]
        return join_vessel_tables(*tables)

    def _update_positions(self, reports: pl.DataFrame) -> pl.DataFrame:
        has_fix = (reports["lat"] != 0) | (reports["lon"] != 0)
        rows = pl.concat([self._positions, reports.select(POSITIONS.names()).filter(has_fix)])
        latest = (
            rows.with_row_index("row").sort("time", maintain_order=True).unique("mmsi", keep="last")
        )
        changed = latest.filter(latest["row"] >= len(self._positions))
        self._positions = latest.drop("row").tail(MAX_VESSELS)
        return changed

    def _select_current(self) -> pl.DataFrame:
        if (latest := self.latest) is None:
            return self._positions
        return self._positions.filter(
            pl.col("time").is_between(latest - MAX_AGE, latest + MAX_AHEAD)
        )


def join_vessel_tables(
    positions: pl.DataFrame, behaviors: pl.DataFrame, static: pl.DataFrame
) -> pl.DataFrame:
    """Return one row per vessel. One that has not been classified yet is `unknown`."""
    vessels = (
        conform_to_schema(positions, POSITIONS)
        .join(conform_to_schema(behaviors, BEHAVIORS), on="mmsi", how="left")
        .join(static.select(_STATIC_COLUMNS), on="mmsi", how="left")
        .with_columns(pl.col("behavior").fill_null("unknown"))
    )
    return add_particulars(vessels, static).sort("mmsi")


def format_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Convert times to ISO 8601, and round numbers to 6 decimals."""
    return table.with_columns(
        pl.selectors.datetime().dt.strftime("%Y-%m-%dT%H:%M:%SZ"), pl.selectors.float().round(6)
    )


def encode_positions(positions: pl.DataFrame) -> str:
    return format_columns(positions.select(_STREAMED_COLUMNS)).write_json()


def encode_geojson(vessels: pl.DataFrame) -> str:
    features = format_columns(vessels).select(
        type=pl.lit("Feature"),
        geometry=pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat")),
        properties=pl.struct(pl.exclude("lat", "lon")),
    )
    return (
        f'{{"type":"FeatureCollection","features":{features.write_json() if len(vessels) else []}}}'
    )
