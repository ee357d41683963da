"""Station outages at one-minute resolution. Vessels not received during one are not missed."""

from collections.abc import Iterable
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

MIN_OUTAGE_MINUTES = 5
MAX_RECONNECT_TIME = timedelta(seconds=20)
OUTAGE_P_VALUE = 1e-4
"""A gap is an outage if normal traffic produces one that long with a lower probability."""
LOCAL_GAPS = 4
"""The local message rate is that of this many active minutes on each side of a gap."""

_BITS = np.uint64(1) << np.arange(60, dtype=np.uint64)


def find_outage_minutes(
    hours: pl.Series, activity: pl.DataFrame, downtime: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Return `hour` and `down`, a mask with one bit per minute of outage.

    An outage is a clock hour without a message, a gap too long for the station's message rate,
    or a row (`start`, `end`) of `downtime`.
    """
    table = (
        pl.concat([hours, activity["hour"]])
        .unique()
        .sort()
        .to_frame("hour")
        .join(activity, on="hour", how="left", maintain_order="left")
    )
    active = (table["minutes"].fill_null(0).to_numpy()[:, None] & _BITS) > 0
    minutes = (table["hour"].dt.epoch("s").to_numpy() // 60)[:, None] + np.arange(60)
    down = ~active.any(1, keepdims=True) | _is_in_long_gap(minutes, active)
    if downtime is not None:
        down |= _is_in_downtime(minutes, downtime)
    return table.select("hour", down=(down * _BITS).sum(1, dtype=np.uint64))


def merge_activity(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return the union of tables of `hour` and the bit mask `minutes`."""
    return pl.concat(frames).group_by("hour").agg(pl.col("minutes").bitwise_or())


def list_outages(activity: pl.DataFrame, downtime: pl.DataFrame | None = None) -> pl.DataFrame:
    """Return `start`, `end` and `duration_h` of the outages between the first and last message."""
    hours = activity["hour"]
    down = find_outage_minutes(hours, activity, downtime)
    minutes = (down["hour"].dt.epoch("s").to_numpy() // 60)[:, None] + np.arange(60)
    up = minutes[(down["down"].to_numpy()[:, None] & _BITS) == 0]
    before = np.flatnonzero(np.diff(up) > 1)
    start, end = up[before] + 1, up[before + 1]
    outages = pl.DataFrame({"start": 60_000_000 * start, "end": 60_000_000 * end})
    return outages.cast(hours.dtype).with_columns(duration_h=np.round((end - start) / 60, 2))


def _is_in_long_gap(minutes: NDArray[np.int64], active: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if not active.any():
        return ~active
    boundaries = np.concatenate([[minutes.min() - 1], minutes[active], [minutes.max() + 1]])
    gaps = np.diff(boundaries) - 1
    inner_gaps = gaps[1:-1]
    if len(inner_gaps):
        inner_gaps = inner_gaps[inner_gaps <= np.quantile(inner_gaps, 0.9)]
    mean_gap = inner_gaps.mean() if len(inner_gaps) else 0.0
    idle_fraction = np.maximum(mean_gap / (mean_gap + 1), _compute_local_idle_fractions(boundaries))
    min_outage = np.log(OUTAGE_P_VALUE) / np.log(idle_fraction.clip(1e-9))
    is_outage = gaps >= np.maximum(MIN_OUTAGE_MINUTES, min_outage)
    return ~active & is_outage[np.searchsorted(boundaries, minutes) - 1]


def _compute_local_idle_fractions(boundaries: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the fraction of idle minutes around each gap, for hours of only weak signals."""
    gaps = np.diff(boundaries) - 1
    nearby = np.ones(2 * LOCAL_GAPS + 1)
    nearby[LOCAL_GAPS] = 0
    idle = np.convolve(np.minimum(gaps, 2 * MIN_OUTAGE_MINUTES), nearby)[LOCAL_GAPS:-LOCAL_GAPS]
    return idle / (idle + 2 * LOCAL_GAPS)


def _is_in_downtime(minutes: NDArray[np.int64], downtime: pl.DataFrame) -> NDArray[np.bool_]:
    downtime = downtime.filter(pl.col("end") - pl.col("start") > MAX_RECONNECT_TIME)
    starts, ends = (np.sort(downtime[key].dt.epoch("ms").to_numpy()) for key in ("start", "end"))
    started_count = np.searchsorted(starts, (minutes + 1) * 60_000)
    return started_count > np.searchsorted(ends, minutes * 60_000, side="right")
