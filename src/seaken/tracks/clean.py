"""Track building: sort, remove duplicates and jumps, associate, and split at reporting gaps."""

from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.tracks.association import JUMP, Fixes, associate_reports
from seaken.tracks.deduplication import find_originals
from seaken.tracks.ordering import compute_report_order
from seaken.tracks.segmentation import TRACKS_PER_MMSI, assign_track_ids

_TRANSMITTED_COLUMNS = ("mmsi", "lat", "lon", "sog", "cog", "heading")


class Tracks(NamedTuple):
    reports: pl.DataFrame
    """Sorted by `track` and time. `track` is the MMSI followed by a six-digit sequence number.
    `hull` is the associated track: 0 for the primary vessel, 1 and up for others on its MMSI.
    """
    excluded: pl.DataFrame
    """The other reports, sorted by MMSI and time, with a `reason`: `copy` or `jump`."""


def clean_tracks(reports: pl.DataFrame) -> Tracks:
    """Build tracks from all reports of each MMSI. `time` must be non-null. Keeps extra columns."""
    reports = reports.rechunk()
    tables = _assign_tracks(reports)
    return Tracks(*(reports[rows["row"]].with_columns(rows.drop("row")) for rows in tables))


def _assign_tracks(reports: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return each kept `row` with its `track` and `hull`, and each excluded one with `reason`."""
    micros = reports["time"].to_physical().to_numpy()
    order = compute_report_order(reports)

    def take_sorted(column: pl.Series) -> np.ndarray:
        return column.to_numpy().take(order)

    mmsi = take_sorted(reports["mmsi"])
    fixes = Fixes(micros.take(order) / 1e6, *map(take_sorted, reports.select("lat", "lon", "sog")))
    content = take_sorted(reports.select(_TRANSMITTED_COLUMNS).hash_rows())
    station = take_sorted(reports["station"].hash())
    original = find_originals(fixes.seconds, content, station, fixes.sog)
    is_first = original == np.arange(len(reports))

    has_fix = (fixes.lat != 0) | (fixes.lon != 0)  # receivers without one often send 0 N, 0 E
    assoc = associate_reports(fixes, mmsi, np.flatnonzero(is_first & has_fix)).take(original)
    is_kept = is_first & (assoc != JUMP)
    kept, excluded = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
    if assoc.max(initial=0) > 0:
        kept = kept.take(np.argsort((mmsi * TRACKS_PER_MMSI + assoc).take(kept), kind="stable"))

    track = pl.Series("track", assign_track_ids(mmsi, assoc, fixes.seconds, kept))
    reason = pl.Series("reason", ["copy", "jump"])[(assoc[excluded] == JUMP).astype(np.uint32)]
    return (
        pl.DataFrame(
            {"row": order.take(kept), "track": track, "hull": assoc.take(kept).astype("i4")}
        ),
        pl.DataFrame({"row": order.take(excluded), "reason": reason}),
    )
