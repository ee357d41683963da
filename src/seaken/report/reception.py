"""The reception map page."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.files import PathLike
from seaken.geo.grid import CELL_DEG, Grid, get_cell_number
from seaken.geo.station import Station
from seaken.reception.output.range_contours import BEARINGS_DEG, compute_ranges_km
from seaken.report.basemap import build_basemap, compute_view_box
from seaken.report.encode import encode_array
from seaken.report.page import Section, write_page

if TYPE_CHECKING:
    import xarray as xr

MAX_CELL_HOURS = 2_500_000
MAX_HOURS = 744
PROBABILITY_LEVELS = (0.1, 0.5, 0.9)
NO_VALUE = 255
RECEIVED, MISSED = 2, 1


def reception_sections(
    maps: xr.DataArray, station: Station, labels: pl.DataFrame | None = None
) -> list[Section]:
    """Build the sections of the reception page.

    Args:
        maps: Reception probabilities with dimensions (hour, lat, lon); `hour` is optional.
        station: The receiving station.
        labels: Cells to mark, with columns `hour`, `lat`, `lon` and `heard`.

    Returns:
        One section: the hourly map, beside a plot of range by bearing.
    """
    maps = maps if "hour" in maps.dims else maps.expand_dims("hour")
    grid = get_map_grid(maps)
    step = -(-maps.sizes["hour"] // min(MAX_HOURS, MAX_CELL_HOURS // grid.size))
    note = f"One hour in {step} of the {maps.sizes['hour']:,} is shown. " if step > 1 else ""
    maps = maps.isel(hour=slice(None, None, step)).transpose("hour", "lat", "lon")
    probability = maps.to_numpy().reshape(-1, grid.size)
    hours = _get_epoch_seconds(maps)
    data = {
        "basemap": build_basemap(compute_view_box(*grid.get_centres(), margin=0.02), station),
        "maps": encode_maps(grid, hours, probability),
        "bearings": BEARINGS_DEG.tolist(),
        "probabilities": PROBABILITY_LEVELS,
        "ranges": encode_array(
            compute_ranges_km(probability, grid, station, PROBABILITY_LEVELS), "int32"
        ),
        "limits": compute_ranges_km(np.ones((1, grid.size)), grid, station, [1]).ravel().tolist(),
    }
    if labels is not None and not labels.is_empty():
        markers, is_hourly = _build_label_markers(labels, grid, hours)
        data["markers"] = encode_array(markers, "uint8")
        note += (
            "Received: the station got a message from a Class A ship in the cell. Missed: such a "
            "ship was there, and no message arrived. "
        )
        note += "" if is_hourly else "Cells marked received were so in at least half their hours. "
    note += (
        "The probability is that of receiving a ship in the cell. Range is the furthest point on "
        "a bearing with the given probability. Where it meets the map's edge, it is a lower bound."
    )
    return [Section("reception", f"Reception at station {station.id}", data, note)]


def write_reception_page(
    path: PathLike,
    maps: xr.DataArray,
    station: Station,
    labels: pl.DataFrame | None = None,
    *,
    subtitle: str = "",
    simulated: bool = False,
) -> None:
    sections = reception_sections(maps, station, labels)
    write_page(path, "Reception coverage", sections, subtitle=subtitle, simulated=simulated)


def get_map_grid(maps: xr.DataArray) -> Grid:
    row, column = get_cell_number([maps["lat"].values[0], maps["lon"].values[0]])
    return Grid(int(row), int(column), maps.sizes["lat"], maps.sizes["lon"])


def encode_maps(grid: Grid, hours: list[int | None], probability: NDArray) -> dict[str, object]:
    """Encode (hour, cell) probabilities as bytes, on a square-root scale to resolve small ones."""
    levels = np.nan_to_num(np.round(np.sqrt(np.clip(probability, 0, 1)) * 250), nan=NO_VALUE)
    return {
        "south": grid.first_row * CELL_DEG,
        "west": grid.first_column * CELL_DEG,
        "rows": grid.rows,
        "columns": grid.columns,
        "hours": hours,
        "levels": encode_array(levels, "uint8"),
    }


def _get_epoch_seconds(maps: xr.DataArray) -> list[int | None]:
    if maps["hour"].dtype.kind != "M":
        return [None] * maps.sizes["hour"]
    return pl.Series(maps["hour"].values.astype("datetime64[us]")).dt.epoch("s").to_list()


def _build_label_markers(
    labels: pl.DataFrame, grid: Grid, hours: list[int | None]
) -> tuple[NDArray, bool]:
    """Return (hour, cell) markers and True; if no label is in `hours`, (1, cell) and False."""
    slots = {hour: slot for slot, hour in enumerate(hours) if hour is not None}
    labels = labels.select(
        "heard",
        slot=pl.col("hour").dt.epoch("s").replace_strict(slots, default=-1, return_dtype=pl.Int64),
        cell=grid.locate_cells(labels["lat"].to_numpy(), labels["lon"].to_numpy()),
    ).filter(pl.col("cell") >= 0)
    is_hourly = bool((labels["slot"] >= 0).any())
    if is_hourly:
        labels = labels.filter(pl.col("slot") >= 0)
    else:
        labels = labels.group_by("cell").agg(pl.mean("heard") >= 0.5).with_columns(slot=0)
    markers = np.zeros((len(hours) if is_hourly else 1, grid.size), np.uint8)
    markers[labels["slot"], labels["cell"]] = np.where(labels["heard"], RECEIVED, MISSED)
    return markers, is_hourly
