"""A reception map as a PNG figure."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from numpy.typing import NDArray

from seaken.geo.box import Box
from seaken.geo.coastline import CREDIT, coastline, is_land
from seaken.geo.geodesy import Numbers, wrap_degrees
from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station

MAP_INCHES = 7.5
BLUES = LinearSegmentedColormap.from_list("probability", ["white", "#b3d7ef", "#69aedb", "#2f7fc1"])
LAND_TINT = np.array([0.55, 0.5, 0.35, 0.3], dtype=np.float32)
PIXELS = 900
RECEIVED_STYLE: dict[str, Any] = {
    "marker": "o",
    "color": "#1a9850",
    "edgecolors": "white",
    "linewidths": 0.4,
}
MISSED_STYLE: dict[str, Any] = {"marker": "x", "color": "#d73027", "linewidths": 0.9}


def write_reception_figure(
    path: Path,
    probability: NDArray[np.floating],
    station: Station,
    title: str,
    labels: pl.DataFrame | None = None,
) -> None:
    """Plot `probability` on the station's grid, marking each labeled cell by majority label."""
    grid, half_cell = station.grid, CELL_DEG / 2
    west, east = grid.lon[0] - half_cell, grid.lon[-1] + half_cell
    south, north = grid.lat[0] - half_cell, grid.lat[-1] + half_cell
    aspect = 1 / max(np.cos(np.radians((south + north) / 2)), 0.05)
    height_ratio = float(np.clip(aspect * grid.rows / grid.columns, 0.4, 1.3))
    figure = Figure((MAP_INCHES + 1.5, MAP_INCHES * height_ratio + 1), dpi=140, layout="compressed")
    axes = figure.add_subplot()
    extent = (west, east, south, north)
    image = axes.imshow(
        probability, BLUES, vmin=0, vmax=1, origin="lower", extent=extent, interpolation="nearest"
    )
    figure.colorbar(image, label="Reception probability of a Class A ship", shrink=0.8)

    def unwrap_lon(lon: Numbers) -> Numbers:
        return west + (lon - west) % 360

    _draw_coast(axes, Box(west, max(south, -90), east, min(north, 90)))
    if labels is not None:
        cells = labels.group_by("lat", "lon").agg(pl.mean("heard") >= 0.5)
        size = float(np.clip((150 / max(grid.shape)) ** 2, 4, 30))
        for is_received, name, style in (
            (True, "received", RECEIVED_STYLE),
            (False, "missed", MISSED_STYLE),
        ):
            lat, lon = cells.filter(heard=is_received).select("lat", "lon").to_numpy().T
            axes.scatter(unwrap_lon(lon), lat, size, label=f"{name} ({len(lat):,})", **style)
    site = unwrap_lon(station.lon), station.lat
    axes.scatter(*site, 90, "#fdae61", marker="^", edgecolors="black", label="station", zorder=3)

    axes.set(xlim=(west, east), ylim=(south, north), aspect=aspect)
    axes.set_title(title, parse_math=False)
    axes.set_xlabel(CREDIT, loc="right", fontsize=7, color="0.4")
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda lon, _: _format_degrees(wrap_degrees(lon), "EW"))
    )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda lat, _: _format_degrees(lat, "NS")))
    axes.legend(loc="upper right", fontsize=9)
    figure.savefig(path, format="png")


def _draw_coast(axes: Axes, box: Box) -> None:
    fractions = (np.arange(PIXELS) + 0.5) / PIXELS
    lat, lon = box.south + fractions * (box.north - box.south), box.west + fractions * box.width_deg
    tint = is_land(lat[:, None], wrap_degrees(lon))[..., None] * LAND_TINT
    axes.imshow(
        tint,
        origin="lower",
        extent=(box.west, box.east, box.south, box.north),
        interpolation="nearest",
    )
    start = wrap_degrees(box.west)
    rings = coastline(box._replace(west=start, east=start + box.width_deg), 3 * PIXELS)
    shifted = [ring + np.array([box.west - start, 0]) for ring in rings]
    axes.add_collection(LineCollection(shifted, colors="0.25", linewidths=0.5))


def _format_degrees(angle: float, hemispheres: str) -> str:
    hemisphere = "" if abs(angle) in (0, 180) else hemispheres[int(angle < 0)]
    return f"{abs(angle):g}°{hemisphere}"
