"""Ordering of reports by MMSI and time that does not depend on the order of the input rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.schema import REPORTS

type Rows = NDArray[np.int64]


def compute_report_order(reports: pl.DataFrame) -> Rows:
    """Return the row indices in order of MMSI and time, with ties in the direction of travel."""
    mmsi, micros = reports["mmsi"].to_numpy(), reports["time"].to_physical().to_numpy()
    if not 0 <= mmsi.min(initial=0) <= mmsi.max(initial=0) < 2**31:
        mmsi = reports["mmsi"].rank("dense").cast(pl.Int64).to_numpy()
    by_time = np.argsort(micros, kind="stable")
    keys = mmsi.take(by_time) << 32  # sorting packed keys is fastest
    keys |= np.arange(len(keys))
    keys.sort()
    order, mmsi = by_time.take(keys & 0xFFFFFFFF), keys >> 32
    micros = micros.take(order)
    is_tied = (micros[1:] == micros[:-1]) & (mmsi[1:] == mmsi[:-1])
    if is_tied.any():
        _sort_ties(reports, order, mmsi, np.r_[False, is_tied])
    return order


def _sort_ties(reports: pl.DataFrame, order: Rows, mmsi: Rows, is_tied: NDArray[np.bool_]) -> None:
    """Reorder, in `order`, each group of rows with one MMSI and time.

    Timestamps truncated to the minute tie successive positions, so the first key is the distance
    along the line from the previous group to the next. `is_tied` is false for a group's first row.
    """
    group_starts = np.flatnonzero(~is_tied)
    slots = np.flatnonzero(is_tied | np.roll(is_tied, -1))
    group = np.searchsorted(group_starts, slots, "right") - 1
    neighbors = np.clip([group - 1, group + 1], 0, len(group_starts) - 1)
    previous, following = np.where(mmsi[group_starts[neighbors]] == mmsi[slots], neighbors, group)
    progress = np.zeros(len(slots))
    for name in ("lat", "lon"):
        degrees = reports[name].to_numpy().take(order)
        origin = np.minimum.reduceat(degrees, group_starts)
        offset, step = degrees[slots] - origin[group], origin[following] - origin[previous]
        progress += ((offset + 180) % 360 - 180) * ((step + 180) % 360 - 180)
    tied = reports.select(name for name in REPORTS if name in reports.columns)[order[slots]]
    is_repeated = tied.get_column("repeated", default=False)
    keys = pl.DataFrame([group, progress]).with_columns(repeated=is_repeated, row=tied.hash_rows())
    order[slots] = order[slots][keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()]
