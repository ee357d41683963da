"""The station antenna's gain toward each bearing."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seaken.errors import SeakenError
from seaken.geo.geodesy import Numbers, wrap_degrees
from seaken.geo.station import Station

FRONT_TO_BACK_DB = 20.0

_DIPOLE_DBI = 2.15
_MAX_GAP_DEG = 120.0
_ANGLE_PATTERN, _GAIN_PATTERN = "bearing|azimuth|angle|direction|deg", "gain|db"


def compute_gain_dbi(station: Station, bearing_deg: Numbers) -> NDArray[np.float64]:
    """Return the gain toward `bearing_deg`, measured clockwise from true north at the station.

    With `beamwidth_deg`, use the parabolic sector model, which is -3 dB at each beam edge:

    G = gain_dbi - min(12 (off-axis angle / beamwidth)^2, 20)

    A `pattern` file is interpolated in dB, and rotated by `azimuth_deg` if that is set.
    """
    off_axis = wrap_degrees(np.asarray(bearing_deg, float) - (station.azimuth_deg or 0.0))
    if station.pattern is not None:
        angles, gains = _read_pattern(station.pattern, station.gain_dbi)
        if station.azimuth_deg and np.interp(0, angles, gains, period=360) < gains.max() - 3:
            raise SeakenError(
                f"{station.pattern}: its beam is at {angles[gains.argmax()]:g} degrees, and "
                "azimuth_deg would rotate it again. Remove azimuth_deg, or put the beam at 0"
            )
        return np.asarray(np.interp(off_axis, angles, gains, period=360))
    if station.beamwidth_deg is None or station.beamwidth_deg == 360:
        return np.full_like(off_axis, station.gain_dbi)
    falloff = 12 * (off_axis / station.beamwidth_deg) ** 2
    return station.gain_dbi - np.minimum(falloff, FRONT_TO_BACK_DB)


def _read_pattern(path: Path, peak_dbi: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Read angles and gains in dBi. A plain dB column with maximum 0 is relative to `peak_dbi`."""
    from seaken.tabular.cells import normalize_column_name, to_numbers
    from seaken.tabular.read import format_column_names, read_table

    table = read_table(path, header_patterns=(_ANGLE_PATTERN, _GAIN_PATTERN))
    names = sorted(
        table.columns, key=lambda name: normalize_column_name(name) not in ("bearingdeg", "gaindbi")
    )
    gain = next((name for name in names if re.search(_GAIN_PATTERN, name, re.I)), None)
    angle = next(
        (name for name in names if name != gain and re.search(_ANGLE_PATTERN, name, re.I)), None
    )
    if gain is None or angle is None or table.is_empty():
        raise SeakenError(
            f"{path}: a pattern needs rows of bearing_deg and gain_dbi, and this has "
            f"{table.height} of: {format_column_names(table.columns)}"
        )
    angles, gains = (to_numbers(table[name], "deg|db[id]?").to_numpy() for name in (angle, gain))
    for name, is_valid in ((angle, np.abs(angles) <= 360), (gain, np.abs(gains) <= 200)):
        if not is_valid.all():
            row = int(is_valid.argmin())
            cell = "an empty cell" if table[name][row] is None else repr(table[name][row])
            raise SeakenError(f"{path}: row {row + 1}: {cell} is not a valid {name}")
    sorted_angles = np.sort(angles % 360)
    gaps = np.diff(sorted_angles, append=sorted_angles[0] + 360)
    if gaps.max() > _MAX_GAP_DEG:
        raise SeakenError(
            f"{path}: no gain for {gaps.max():g} degrees after {sorted_angles[gaps.argmax()]:g}. "
            "The pattern must cover 360 degrees"
        )
    if "dbd" in gain.lower():
        return angles, gains + _DIPOLE_DBI
    relative = "dbi" not in gain.lower() and gains.max() == 0
    return angles, gains + peak_dbi * relative
