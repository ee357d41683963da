"""Detection and conversion of longitudes in the range 0 to 360."""

from dataclasses import dataclass

import polars as pl

_NOT_AVAILABLE = 181
_MIN_TRACK_POSITIONS = 3


@dataclass
class LongitudeNormalizer:
    """Normalizes the longitudes of one table, chunk by chunk.

    A corrupt message can also produce a longitude over 180. The 0-360 convention is assumed only
    if none is negative, and most positions or one vessel's track lie beyond 180.
    """

    is_0_to_360: bool | None = None

    def wrap_longitudes(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Wrap `lon` to [-180, 180] if the table uses the 0-360 convention."""
        if self.is_0_to_360 is False or "lon" not in rows.columns:
            return rows
        lon, valid_lat = pl.col("lon"), pl.col("lat").abs() <= 90
        must_wrap = valid_lat & lon.is_between(180, 360, closed="right") & (lon != _NOT_AVAILABLE)
        if self.is_0_to_360 is None and rows["lon"].is_between(-180, 0, closed="left").any():
            self.is_0_to_360 = False
        elif self.is_0_to_360 is None and (rows["lon"] > 180).any():
            over_180 = rows.select("mmsi", "lat", "lon").filter(must_wrap)
            is_track = (over_180.unique()["mmsi"].unique_counts() >= _MIN_TRACK_POSITIONS).any()
            if is_track or 2 * over_180.height > rows.select(valid_lat.sum()).item():
                self.is_0_to_360 = True
        if not self.is_0_to_360:
            return rows
        return rows.with_columns(pl.when(must_wrap).then((lon - 360).round(12)).otherwise(lon))
