"""Reception maps, in memory or in a file."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np
import polars as pl

from seaken.environment.terrain import Terrain, open_terrain
from seaken.errors import SeakenError
from seaken.files import PathLike, write_atomically
from seaken.geo.station import Station, load_station
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.output_validation import TABLE_SUFFIXES, check_suffix
from seaken.reception.labeling.label_reader import LabelSource, read_labels
from seaken.reception.models.base import RecentReportModel, ReceptionModel, get_hour_after
from seaken.reception.models.climatology import Climatology, fit_climatology
from seaken.reception.models.registry import CALIBRATED_MODEL, ModelSource, open_model
from seaken.reception.output.maps import ReceptionMaps
from seaken.tabular.write import write_table

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

FIGURE_SUFFIXES = (".png", ".html")
MAP_SUFFIXES = (*TABLE_SUFFIXES, ".nc", *FIGURE_SUFFIXES)


class RecentOptions(TypedDict, total=False):
    """The `AisOptions` other than `start` and `end`."""

    bbox: str | Sequence[float] | None
    mmsi: Sequence[int | str] | None
    ship_type: Sequence[int | str] | None
    timezone: str
    encoding: str
    columns: Mapping[str, str] | None


def open_maps(
    station: Station | PathLike,
    model: ModelSource | None = None,
    weather: PathLike | None = None,
    terrain: Terrain | PathLike | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    recent: AisInput | None = None,
    **options: Unpack[RecentOptions],
) -> ReceptionMaps:
    """Return the maps of `predict_reception` lazily, for use in bounded memory.

    Args:
        station: The station or its settings file.
        model: A model, a model file, `p2001` or `parabolic`. Defaults to `parabolic` with
            `weather`, otherwise `p2001`.
        weather: Weather file or directory.
        terrain: Elevation data, or its file or directory.
        start: Start of the period to read from `weather`.
        end: End of that period, and of the reports to read from `recent`.
        recent: The station's log. Each hour's map is conditioned on the reports before that hour.
            Without `weather`, the one map is for the hour after the last report.
        **options: Options for reading `recent`; see `AisOptions`.

    Returns:
        Maps that are computed while iterating over `.blocks()` or `.tables()`.
    """
    station = load_station(station)
    model = open_model(model or ("p2001" if weather is None else "parabolic"))
    if terrain is None and model.name in (Climatology.name, CALIBRATED_MODEL):
        terrain = Terrain()
    terrain, hour = open_terrain(terrain), None
    if recent is not None:
        model, hour = _apply_recent_reports(model, station, recent, {**options, "end": end})
    if weather is None:
        if start or (end and recent is None):
            log.warning("without weather there is one map: start and end are ignored")
        return ReceptionMaps(station, model, terrain, hour=hour)
    from seaken.environment.cube import open_cube

    if not model.uses_weather:
        log.info(f"{model.name} does not use weather: every hour has the same map")
    return ReceptionMaps(station, model, terrain, open_cube(station, weather, terrain, start, end))


def _apply_recent_reports(
    model: ReceptionModel, station: Station, recent: AisInput, options: AisOptions
) -> tuple[ReceptionModel, datetime]:
    """Return `model` conditioned on the log `recent`, and the hour after its last report."""
    if not isinstance(model, RecentReportModel):
        raise SeakenError(
            f"{model.name} cannot use --recent. Give --model the file made by: "
            "seaken reception calibrate AIS --station FILE -o MODEL"
        )
    from seaken.pipelines.reception.station_log import read_station_reports

    reports = read_station_reports(recent, station, **options)
    return model.with_recent(station, reports), get_hour_after(reports)


def predict_reception(
    station: Station | PathLike,
    model: ModelSource | None = None,
    weather: PathLike | None = None,
    terrain: Terrain | PathLike | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    recent: AisInput | None = None,
    **options: Unpack[RecentOptions],
) -> xr.DataArray:
    """Predict the probability that the station receives a Class A vessel in each cell.

    Args:
        station: The station or its settings file.
        model: A model, a model file, `p2001` or `parabolic`. Defaults to `parabolic` with
            `weather`, otherwise `p2001`.
        weather: Weather file or directory.
        terrain: Elevation data, or its file or directory.
        start: Start of the period to read from `weather`.
        end: End of that period, and of the reports to read from `recent`.
        recent: The station's log. Each hour's map is conditioned on the reports before that hour.
            Without `weather`, the one map is for the hour after the last report.
        **options: Options for reading `recent`; see `AisOptions`.

    Returns:
        Probabilities over (hour, lat, lon). Without `weather` or `recent`, one map whose
        hour is null. A calibrated model adds the coordinate `message_rate`, in the same shape.
    """
    return open_maps(station, model, weather, terrain, start, end, recent, **options).to_array()


def check_map_path(path: PathLike | None, labels: LabelSource | None = None) -> None:
    """Raise if `write_maps` would reject `path` or `labels`."""
    check_suffix(path, MAP_SUFFIXES)
    if labels is not None and Path(path or "").suffix.lower() not in FIGURE_SUFFIXES:
        raise SeakenError("--labels requires a figure. Give -o MAP.png or -o MAP.html")


def write_maps(
    maps: ReceptionMaps, path: PathLike | None = None, labels: LabelSource | None = None
) -> None:
    """Write reception maps in the format of `path`'s suffix.

    Args:
        maps: The result of `open_maps`.
        path: A table, `.nc`, `.geojson`, `.png` or `.html` file. None prints CSV.
        labels: Received and missed cells to mark on a `.png` or `.html` output.
    """
    check_map_path(path, labels)
    suffix = "" if path is None else Path(path).suffix.lower()
    if path is None or suffix in (".parquet", ".csv", ".jsonl"):
        write_table(maps.tables(), path)
    elif suffix in FIGURE_SUFFIXES:
        markers = None if labels is None else read_labels(labels, maps.station)
        if markers is None and isinstance(maps.model, Climatology):
            markers = maps.model.get_majority_labels()
        (_write_figure if suffix == ".png" else _write_page)(maps, Path(path), markers)
    elif suffix == ".nc":
        from seaken.reception.output.netcdf import write_netcdf

        with write_atomically(path) as temporary_path:
            write_netcdf(maps, temporary_path)
    else:
        from seaken.reception.output.geojson import write_outlines

        with write_atomically(path) as temporary_path:
            write_outlines(maps.blocks(), maps.grid, temporary_path)


def write_label_figure(labels: pl.DataFrame, station: Station | PathLike, path: PathLike) -> None:
    """Write a figure or page of `labels` over the climatology fitted to them."""
    station = load_station(station)
    write_maps(open_maps(station, fit_climatology(labels, station)), path, labels)


def _write_figure(maps: ReceptionMaps, path: Path, labels: pl.DataFrame | None) -> None:
    from seaken.report.reception_figure import write_reception_figure

    hours = maps.hours
    total = sum(block.probability.sum(0, dtype=np.float64) for block in maps.blocks())
    first, last = np.char.replace(np.datetime_as_string(hours[[0, -1]], "m"), "T", " ")
    title = f"Station {maps.station.id}, model {maps.model.name}"
    if len(hours) > 1:
        title += f"\nmean of {len(hours):,} hours, {first} to {last} UTC"
    elif not np.isnat(hours[0]):
        title += f"\n{first} UTC"
    with write_atomically(path) as temporary_path:
        write_reception_figure(
            temporary_path, np.divide(total, len(hours)), maps.station, title, labels
        )


def _write_page(maps: ReceptionMaps, path: Path, labels: pl.DataFrame | None) -> None:
    """Write the HTML page, which selects its hours from a temporary NetCDF file of all maps."""
    import xarray as xr

    from seaken.reception.output.netcdf import write_netcdf
    from seaken.report.reception import write_reception_page

    with tempfile.TemporaryDirectory() as directory:
        write_netcdf(maps, netcdf_path := Path(directory, "maps.nc"))
        with xr.open_dataset(netcdf_path, engine="netcdf4") as layers:
            probability, subtitle = layers["probability"], f"Model {maps.model.name}"
            write_reception_page(path, probability, maps.station, labels, subtitle=subtitle)
