"""The reception paper's hourly cell labels (its section 3.2.3), from plausible reports only."""

import logging

import numpy as np
import polars as pl

from seaken.ais.schema import TIME
from seaken.geo.geodesy import compute_distance_km
from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_radio_horizon_km
from seaken.reception.labeling.observations import Observations
from seaken.reception.labeling.outages import find_outage_minutes

log = logging.getLogger(__name__)

LABEL_SCHEMA = pl.Schema(
    {"hour": TIME, "lat": pl.Float64(), "lon": pl.Float64(), "heard": pl.Int8()}
)

TYPICAL_RANGE_HORIZONS = 3.0
CONFIRMED_RANGE_FACTOR = 1.5
SUSPECT_MISSED_CELLS = 20
MAX_UNREFERENCED_HOUR_FRACTION = 0.1


def build_hourly_labels(
    observations: Observations, station: Station, downtime: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Label cells 1 where the station received a vessel, 0 where only other sources did.

    Args:
        downtime: Recorded outages (`start`, `end`). These, and outages inferred from gaps in
            the station's messages, produce no 0 labels.
    """
    cells = observations.cells.with_columns(
        lat=pl.col("row") * CELL_DEG, lon=pl.col("column") * CELL_DEG
    )
    lat, lon = cells["lat"].to_numpy(), cells["lon"].to_numpy()
    ranges = compute_distance_km(station.lat, station.lon, lat, lon)
    down = find_outage_minutes(cells["hour"], observations.activity, downtime)
    cells = cells.with_columns(range_km=np.asarray(ranges)).join(down, on="hour")
    cells = cells.with_columns(is_observable=_is_observable())
    cells = cells.with_columns(is_received=_is_received(station))
    _log_label_diagnostics(cells.filter(~pl.col("is_received")))
    _warn_of_unreferenced_hours(cells)
    labelled = cells.filter(pl.col("is_received") | pl.col("is_observable"))
    labelled = _exclude_deduplicated_cells(labelled, observations)
    labels = labelled.select("hour", "lat", "lon", heard="is_received")
    return labels.cast(LABEL_SCHEMA).sort("hour", "lat", "lon")


def _is_received(station: Station) -> pl.Expr:
    """Return whether a cell counts as received.

    A single unconfirmed vessel far beyond the hour's confirmed cells is rejected if its report
    is isolated (possibly corrupt), or if many other cells beyond them were missed (possibly
    spoofed).
    """
    received, range_km = pl.col("received"), pl.col("range_km")
    confirmed = (received > 1) | (pl.col("confirmed") > 0)
    furthest = (range_km * confirmed).max().over("hour")
    typical_km = TYPICAL_RANGE_HORIZONS * compute_radio_horizon_km(station)
    max_range_km = pl.max_horizontal(CONFIRMED_RANGE_FACTOR * furthest, typical_km)
    missed_beyond = (pl.col("is_observable") & (received == 0) & (range_km > furthest)).sum()
    is_plausible = (pl.col("tracked") > 0) & (missed_beyond.over("hour") < SUSPECT_MISSED_CELLS)
    return confirmed | ((received > 0) & ((range_km <= max_range_km) | is_plausible))


def _is_observable() -> pl.Expr:
    """Return whether the station was up for a vessel in the cell and most of the hour's traffic."""
    up, traffic = ~pl.col("down"), pl.col("reference_minutes").bitwise_or().over("hour")
    mostly_up = 2 * (traffic & up).bitwise_count_ones() > traffic.bitwise_count_ones()
    return mostly_up & ((pl.col("reference_minutes") & up) > 0)


def _log_label_diagnostics(unreceived: pl.DataFrame) -> None:
    masked = unreceived.filter(~pl.col("is_observable"), pl.col("reference_minutes") > 0)
    if masked.height:
        log.info(
            f"the station was down in {masked['hour'].n_unique():,} hours: "
            f"{masked.height:,} cells without reception in them have no label"
        )
    if suspect := unreceived.filter(pl.col("received") > 0).height:
        log.info(f"{suspect:,} cells do not count as received: one vessel, far beyond all others")


def _exclude_deduplicated_cells(labelled: pl.DataFrame, observations: Observations) -> pl.DataFrame:
    """Drop the 0 labels of cells where a de-duplicating network kept another station's report.

    The station may have received the same transmissions. A 0 remains where only a reference feed
    has a vessel, since the network would have kept a copy of any reception there.
    """
    is_hidden = observations.duplication.is_deduplicated(pl.col("hour")) & (
        pl.col("in_network") > 0
    )
    supported = labelled.filter(pl.col("is_received") | ~is_hidden)
    if unsupported_count := labelled.height - supported.height:
        log.warning(
            f"the feed is de-duplicated: {unsupported_count:,} cells that only other stations "
            "reported have no label, since this station may have received them too. For missed "
            "cells, give the station's own log, with this feed as --reference"
        )
    return supported


def _warn_of_unreferenced_hours(cells: pl.DataFrame) -> None:
    hours = cells.group_by("hour").agg(
        pl.any("is_received"), unreferenced=pl.max("reference_minutes") == 0
    )
    unreferenced = hours.filter("is_received", "unreferenced").height
    received = hours.filter("is_received").height
    if MAX_UNREFERENCED_HOUR_FRACTION * received < unreferenced < received:
        log.warning(
            f"no other source covers {unreferenced:,} of the station's {received:,} hours. They "
            "have only received cells, which biases a model: exclude them with --start and --end"
        )
