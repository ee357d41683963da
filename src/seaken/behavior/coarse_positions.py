"""Removal of the quantization noise of long-range reports (message 27)."""

import numba
import numpy as np
import polars as pl

LONG_RANGE_MESSAGE_TYPE = 27
RESOLUTION_DEG = 1 / 600
"""Message 27 encodes positions in tenths of a minute of arc, about 185 m."""


def refine_coarse_positions(tracks: pl.DataFrame) -> pl.DataFrame:
    """Replace each message 27 position with an adjacent report's, if within `RESOLUTION_DEG`.

    Otherwise a moored vessel appears to alternate between its berth and the nearest grid point.
    """
    if "message_type" not in tracks.columns:
        return tracks
    is_coarse = tracks["message_type"].eq_missing(LONG_RANGE_MESSAGE_TYPE)
    if not is_coarse.any():
        return tracks
    lat, lon = (tracks[name].to_numpy().copy() for name in ("lat", "lon"))
    _snap_positions(tracks["track"].to_numpy().copy(), is_coarse.to_numpy().copy(), lat, lon)
    return tracks.with_columns(lat=lat, lon=lon)


@numba.njit(cache=True, nogil=True)
def _snap_positions(
    track: np.ndarray, is_coarse: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> None:
    """Copy precise positions forward, then backward, then coarse positions forward, in place."""
    for step, accepts_coarse in ((1, False), (-1, False), (1, True)):
        for n in range(1, len(track)):
            i = n if step > 0 else len(track) - 1 - n
            j = i - step
            if is_coarse[i] and track[i] == track[j] and (accepts_coarse or not is_coarse[j]):
                offset_deg = max(abs(lat[i] - lat[j]), abs(lon[i] - lon[j]))
                if offset_deg <= 1.01 * RESOLUTION_DEG:
                    lat[i], lon[i], is_coarse[i] = lat[j], lon[j], is_coarse[j]
