"""Window features that are invariant to position, compass direction and absolute time."""

from typing import NamedTuple

import numpy as np

from seaken.behavior.windows import ReportArrays
from seaken.geo.geodesy import KM_PER_DEGREE


class BodyFrame(NamedTuple):
    """Arrays of shape (windows, reports), relative to each window's mean position and heading."""

    ahead_m: np.ndarray
    abeam_m: np.ndarray
    radius_m: np.ndarray
    step_m: np.ndarray
    """Distance from the previous report."""
    swing_deg: np.ndarray
    """Heading minus the mean heading; 0 if the heading is missing."""
    turn_deg: np.ndarray
    """Absolute heading change from the previous report."""
    slip_deg: np.ndarray
    """Course minus heading; 0 if either is missing."""
    has_heading: np.ndarray


def to_body_frame(windows: ReportArrays) -> BodyFrame:
    """Rotate each window to its mean heading or, with none, to its positions' principal axis."""
    metres_per_degree = 1000 * KM_PER_DEGREE
    north = ((windows.lat - windows.lat[:, :1]) * metres_per_degree).astype(np.float32)
    east = (
        _wrap_degrees(windows.lon - windows.lon[:, :1])
        * metres_per_degree
        * np.cos(np.radians(windows.lat[:, :1]))
    )
    east = east.astype(np.float32)
    north, east = north - _compute_window_mean(north), east - _compute_window_mean(east)

    has_heading = ~np.isnan(windows.heading)
    heading = np.radians(_fill_nan(windows.heading))
    mean_heading = np.arctan2(
        _compute_window_mean(np.sin(heading)), _compute_window_mean(np.cos(heading) * has_heading)
    )
    long_axis = (
        np.arctan2(2 * _compute_window_mean(east * north), _compute_window_mean(north**2 - east**2))
        / 2
    )
    axis_rad = np.where(has_heading.any(axis=1, keepdims=True), mean_heading, long_axis)
    return BodyFrame(
        ahead_m=north * np.cos(axis_rad) + east * np.sin(axis_rad),
        abeam_m=east * np.cos(axis_rad) - north * np.sin(axis_rad),
        radius_m=np.sqrt(north**2 + east**2),
        step_m=np.sqrt(_compute_differences(north) ** 2 + _compute_differences(east) ** 2),
        swing_deg=_fill_nan(_wrap_degrees(windows.heading - np.degrees(axis_rad))),
        turn_deg=_fill_nan(np.abs(_wrap_degrees(_compute_differences(windows.heading)))),
        slip_deg=_fill_nan(_wrap_degrees(windows.cog - windows.heading)),
        has_heading=has_heading,
    )


def compute_report_features(windows: ReportArrays) -> dict[str, np.ndarray]:
    """Return the default recipe's inputs to the paper's networks, each (windows, reports)."""
    frame = to_body_frame(windows)
    slip = np.radians(frame.slip_deg)
    moving = np.minimum(windows.sog, 1) * frame.has_heading
    return {
        "log_sog": np.log1p(windows.sog * 10),
        "sog_to_3_kn": np.minimum(windows.sog, 3),
        "log_ahead": np.log1p(np.abs(frame.ahead_m) / 2),
        "log_abeam": np.log1p(np.abs(frame.abeam_m) / 2),
        "log_step": np.log1p(frame.step_m / 2),
        "log_swing": np.log1p(np.abs(frame.swing_deg)),
        "log_turn": np.log1p(frame.turn_deg),
        "swing_with_sway": np.tanh(frame.swing_deg / 3) * np.tanh(frame.abeam_m / 5),
        "slip_cosine": np.cos(slip) * moving,
        "slip_sine": np.abs(np.sin(slip)) * moving,
        "has_heading": frame.has_heading,
    }


def compute_window_statistics(windows: ReportArrays) -> dict[str, np.ndarray]:
    """Return the baselines' inputs, each (windows,). Missing headings give NaN statistics."""
    frame = to_body_frame(windows)
    heading_mask = np.where(frame.has_heading.mean(axis=1) > 0.5, 1, np.nan)
    net_m = np.hypot(*(axis[:, -1] - axis[:, 0] for axis in (frame.ahead_m, frame.abeam_m)))
    swing_deg, abeam_m = frame.swing_deg.std(axis=1), frame.abeam_m.std(axis=1)
    sway = (frame.swing_deg * frame.abeam_m).mean(axis=1) / (swing_deg * abeam_m + 1e-3)
    return {
        **_summarize_distribution("sog", windows.sog),
        **_summarize_distribution("radius", frame.radius_m),
        **_summarize_distribution("step", frame.step_m),
        **_summarize_distribution("swing", np.abs(frame.swing_deg) * heading_mask[:, None]),
        **_summarize_distribution("turn", frame.turn_deg * heading_mask[:, None]),
        "still_share": (windows.sog < 0.05).mean(axis=1),
        "net_distance": net_m,
        "straightness": net_m / (frame.step_m.sum(axis=1) + 1),
        "ahead_deviation": frame.ahead_m.std(axis=1),
        "abeam_deviation": abeam_m,
        "swing_with_sway": sway * heading_mask,
        "slip_cosine": np.cos(np.radians(frame.slip_deg)).mean(axis=1) * heading_mask,
        "heading_share": frame.has_heading.mean(axis=1),
    }


def _summarize_distribution(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    sorted_values, count = np.sort(values, axis=1), values.shape[1]
    return {
        f"{name}_low": sorted_values[:, count // 10],
        f"{name}_median": (sorted_values[:, (count - 1) // 2] + sorted_values[:, count // 2]) / 2,
        f"{name}_high": sorted_values[:, -1 - count // 10],
        f"{name}_most": sorted_values[:, -1],
        f"{name}_mean": values.mean(axis=1),
    }


def _wrap_degrees(degrees: np.ndarray) -> np.ndarray:
    """Wrap to [-180, 180] without the modulo in `wrap_degrees`, which would dominate runtime."""
    return degrees - 360 * np.rint(degrees / 360)


def _fill_nan(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)


def _compute_window_mean(values: np.ndarray) -> np.ndarray:
    return values.mean(axis=1, keepdims=True)


def _compute_differences(values: np.ndarray) -> np.ndarray:
    return np.diff(values, axis=1, prepend=values[:, 1:2])
