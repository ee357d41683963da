"""The observed reception range page."""

import numpy as np
import polars as pl

from seaken.files import PathLike
from seaken.geo.geodesy import compute_destination
from seaken.geo.station import Station
from seaken.reception.output.range_contours import BEARINGS_DEG
from seaken.report.basemap import build_basemap, compute_view_box
from seaken.report.encode import encode_columns
from seaken.report.page import Section, write_page
from seaken.report.sections import bars, lines, table, text, tiles

MAX_HOURS = 2400
"""A longer log is aggregated by day."""
BEARING_NOTE = (
    "Range is the furthest ship received in each 10° sector. Usual range is the median, over the "
    "hours with a ship in that sector, of the hour's furthest. Both depend on where ships sailed. "
    "Single positions, impossible jumps and distant tracks far inland set no range."
)
OUTAGE_NOTE = (
    "The station counts as down when no message with a position arrived, from a ship, a base "
    "station or a buoy, for longer than its traffic explains; and when its feed was disconnected."
)

_KM_COLUMNS = pl.selectors.ends_with("_km")
_NO_SHIPS = pl.DataFrame(schema=dict.fromkeys(("mmsi", "lat", "lon", "range_km"), pl.Float64))


def write_range_page(
    path: PathLike,
    station: Station,
    by_bearing: pl.DataFrame,
    by_hour: pl.DataFrame,
    furthest: pl.DataFrame,
    outages: pl.DataFrame,
) -> None:
    """Write the page of `reception range`, plotting every column that ends in `_km`."""
    totals = {
        "hours with ship positions": (by_hour["messages"] > 0).sum(),
        "hours down": round(float(outages["duration_h"].sum()), 1),
        "messages": by_hour["messages"].sum(),
        "km to the furthest ship": furthest["range_km"].max(),
    }
    sections = [
        tiles(totals),
        build_range_section(station, by_bearing, furthest, BEARING_NOTE),
        *_build_time_plots(by_hour),
        build_outage_section(outages),
        table("Furthest ships", furthest),
    ]
    write_page(path, "Observed reception range", sections, subtitle=f"Station {station.id}")


def build_range_section(
    station: Station, by_bearing: pl.DataFrame, ships: pl.DataFrame = _NO_SHIPS, note: str = ""
) -> Section:
    """Build a map and a polar plot of the columns of `by_bearing` that end in `_km`."""
    max_range_km = np.nanmax(by_bearing.select(_KM_COLUMNS).to_numpy().astype(float), initial=1)
    boundary = compute_destination(station.lat, station.lon, BEARINGS_DEG, max_range_km)
    data = {
        "basemap": build_basemap(compute_view_box(*boundary), station),
        "bearings": by_bearing["bearing_deg"].to_list(),
        "ranges": encode_columns(by_bearing.select(_KM_COLUMNS)),
        "ships": encode_columns(ships),
    }
    return Section("range", "Range by bearing", data, note)


def build_outage_section(outages: pl.DataFrame) -> Section:
    title = "When the station was down"
    if outages.is_empty():
        return text(title, "Never, between its first and last message.", note=OUTAGE_NOTE)
    return table(title, outages, note=OUTAGE_NOTE)


def _build_time_plots(by_hour: pl.DataFrame) -> list[Section]:
    is_up = (pl.col("down_minutes") < 60) & (pl.col("messages") == 0)
    periods = by_hour.with_columns(pl.when(is_up).then(0.0).otherwise(_KM_COLUMNS).name.keep())
    unit = "hour"
    if by_hour.height > MAX_HOURS:
        unit, day = "day", pl.col("hour").dt.truncate("1d").alias("day")
        days = periods.filter(pl.col("down_minutes") < 60).group_by(day, maintain_order=True)
        periods = days.agg(_KM_COLUMNS.max(), pl.sum("messages"))
    ranges = periods.unpivot(_KM_COLUMNS, index=unit).rename({"value": "range_km"})
    note = (
        "Range is the furthest ship, and usual range the median of each sector's furthest. Both "
        "are 0 when the station was up but received no ship position, and absent when it was down."
    )
    return [
        lines(f"Range by {unit}", ranges, unit, "range_km", "variable", note=note, half=True),
        bars(f"Messages by {unit}", periods, unit, "messages", half=True),
    ]
