"""Correction of receiver clock offsets, measured on transmissions that were received twice."""

import numpy as np
import polars as pl

from seaken.tracks.clean import Tracks, clean_tracks
from seaken.tracks.deduplication import MOVING_KN, SAME_STATION_S

MAX_OFFSET_S = 3 * 3600
MIN_PAIRS = 20
MIN_PAIRED_FRACTION = 0.02
"""Without station IDs, this fraction of the moving reports must have a copy at one delay."""
TOLERANCE_S = 2.0
SAMPLE_ROWS = 100_000

_CONTENT = "mmsi", "lat", "lon", "sog", "cog"
_SECONDS = pl.col("time").dt.epoch("ms") / 1000


def align_track_clocks(tracks: Tracks) -> Tracks:
    """Return `tracks` itself if `align_clocks` changes no report, and otherwise new tracks."""
    columns = [name for name in tracks.excluded.columns if name != "reason"]
    reports = pl.concat(table.select(columns) for table in tracks)
    aligned = align_clocks(reports)
    return tracks if aligned is reports else clean_tracks(aligned)


def align_clocks(reports: pl.DataFrame) -> pl.DataFrame:
    """Shift the timestamps of late receivers, so that track cleaning removes their duplicates.

    A moving vessel never sends the same position twice, so the delay between two identical reports
    is a clock offset. Without station IDs, only the duplicates themselves can be shifted.
    """
    is_named = reports["station"].n_unique() > 1
    pairs = _pair_duplicates(reports)
    if is_named:
        return _shift_stations(reports, pairs.filter(pl.col("station") != pl.col("first_station")))
    return _shift_duplicates(reports, pairs)


def _pair_duplicates(reports: pl.DataFrame) -> pl.DataFrame:
    """Return `station`, `first_station` and `delay_s` of repeated reports, in a vessel sample.

    `fraction` is one over the size of the sample.
    """
    moving = reports.select(*_CONTENT, "time", "station").filter(pl.col("sog") >= MOVING_KN)
    if (step := moving.height // SAMPLE_ROWS) > 1:
        moving = moving.filter(pl.col("mmsi").hash() % step == 0)
    return (
        moving.select(
            pl.col("station").fill_null(""), content=pl.struct(_CONTENT).hash(), s=_SECONDS
        )
        .filter(pl.col("content").is_duplicated())
        .sort("content", "s", "station")
        .with_columns(first_station=pl.col("station").shift(), delay_s=pl.col("s").diff())
        .filter(pl.col("content") == pl.col("content").shift(), pl.col("delay_s") <= MAX_OFFSET_S)
        .with_columns(fraction=1 / max(moving.height, 1))
    )


def _shift_stations(reports: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Fit one offset per station by least squares, relative to its group's median clock."""
    in_order = pl.col("first_station") < pl.col("station")
    links = (
        pairs.group_by(
            low=pl.min_horizontal("station", "first_station"),
            high=pl.max_horizontal("station", "first_station"),
        )
        .agg(pl.len(), delay_s=(pl.col("delay_s") * (2 * in_order.cast(pl.Int8) - 1)).median())
        .filter(pl.col("len") >= MIN_PAIRS)
        .sort("low", "high")
    )
    if not (links["delay_s"].abs() > SAME_STATION_S).any():
        return reports
    from scipy.sparse.csgraph import connected_components

    names = pl.concat([links["low"], links["high"]]).unique().sort()
    identity = np.eye(len(names))
    incidence = identity[names.search_sorted(links["high"])]
    incidence -= identity[names.search_sorted(links["low"])]
    offsets_s = np.linalg.lstsq(incidence, links["delay_s"].to_numpy())[0]
    group_count, groups = connected_components(incidence.T @ incidence != 0, directed=False)
    for group in range(group_count):
        offsets_s[groups == group] -= np.quantile(offsets_s[groups == group], 0.5, method="lower")
    offsets_s = np.where(np.abs(offsets_s) > SAME_STATION_S, offsets_s.round(), 0)
    offset_s = pl.col("station").fill_null("").replace_strict(names, offsets_s, default=0)
    return reports.with_columns(pl.col("time") - pl.duration(seconds=offset_s.cast(pl.Int64)))


def _shift_duplicates(reports: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Shift each report that repeats another after the most common delay, if there is one."""
    late = pairs.filter(pl.col("delay_s") > SAME_STATION_S)
    if late.height < MIN_PAIRS:
        return reports
    delay_s = late.select(pl.col("delay_s").round().mode().min()).item()
    matching = late.filter((pl.col("delay_s") - delay_s).abs() <= TOLERANCE_S)
    if matching["fraction"].sum() < MIN_PAIRED_FRACTION or 2 * matching.height < late.height:
        return reports
    rows = reports.select(content=pl.struct(_CONTENT).hash(), s=_SECONDS, original="time")
    originals = rows.with_columns(pl.col("s") + delay_s).sort("s")
    matched = (
        rows.drop("original")
        .with_row_index("row")
        .sort("s")
        .join_asof(
            originals,
            on="s",
            by="content",
            strategy="nearest",
            tolerance=TOLERANCE_S,
            check_sortedness=False,
        )
        .sort("row")
    )
    return reports.with_columns(time=matched["original"].fill_null(reports["time"]))
