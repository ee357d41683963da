"""General-purpose sections. Each function returns a `Section` for `write_page`.

In all of them, `title` is the heading, `note` a footnote, and `half` selects half the page width.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from seaken.geo.station import Station
from seaken.report.basemap import build_basemap, compute_view_box
from seaken.report.encode import encode_column, encode_columns
from seaken.report.page import Section

MAX_ROWS = 30_000


def text(title: str, body: str, *, note: str = "", half: bool = False) -> Section:
    """Build a section of plain text.

    Args:
        body: Paragraphs separated by blank lines.
    """
    return Section("text", title, {"paragraphs": body.split("\n\n")}, note, half)


def tiles(figures: Mapping[str, object], *, note: str = "", half: bool = False) -> Section:
    """Build a row of headline values.

    Args:
        figures: The values by label.
    """
    formatted = [[label, _format_value(value)] for label, value in figures.items()]
    return Section("tiles", "", {"tiles": formatted}, note, half)


def table(title: str, frame: pl.DataFrame, *, note: str = "", half: bool = False) -> Section:
    """Build a sortable, searchable table.

    Args:
        frame: The rows, of which the first `MAX_ROWS` are shown.
    """
    if frame.height > MAX_ROWS:
        note = f"{note} The first {MAX_ROWS:,} of {frame.height:,} rows are shown.".strip()
    return Section("table", title, {"columns": encode_columns(frame.head(MAX_ROWS))}, note, half)


def lines(
    title: str,
    frame: pl.DataFrame,
    x: str,
    y: str,
    by: str | None = None,
    *,
    log_y: bool = False,
    diagonal: bool = False,
    note: str = "",
    half: bool = False,
) -> Section:
    """Build a line plot.

    Args:
        x, y: The columns of `frame` to plot.
        by: A column; each of its values gets one line.
        log_y: Whether the y axis is logarithmic.
        diagonal: Whether to add the line y = x, as in a reliability diagram.
    """
    data = {"series": _encode_series(frame, x, y, by), "log": log_y, "diagonal": diagonal}
    return Section("lines", title, data, note, half)


def bars(
    title: str,
    frame: pl.DataFrame,
    x: str,
    y: str,
    by: str | None = None,
    *,
    note: str = "",
    half: bool = False,
) -> Section:
    """Build a bar chart.

    Args:
        x, y: The columns of `frame` with each bar's position and height.
        by: A column; the bars of its values are grouped side by side.
    """
    return Section("bars", title, {"series": _encode_series(frame, x, y, by)}, note, half)


def matrix(
    title: str,
    counts: ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    note: str = "",
    half: bool = False,
) -> Section:
    """Build a confusion matrix, with each count shaded by its fraction of the row total.

    Args:
        counts: Shape (len(rows), len(columns)).
        rows, columns: The axis labels.
    """
    data = {"counts": np.asarray(counts).tolist(), "rows": list(rows), "columns": list(columns)}
    return Section("matrix", title, data, note, half)


def cell_map(
    title: str,
    frame: pl.DataFrame,
    station: Station | None = None,
    *,
    note: str = "",
    half: bool = False,
) -> Section:
    """Build a map of grid cells.

    Args:
        frame: Cell centers in `lat` and `lon`. Each other column is a layer; text is categorical.
        station: The station to mark, if any.
    """
    lat, lon = frame["lat"].to_numpy(), frame["lon"].to_numpy()
    data = {
        "basemap": build_basemap(compute_view_box(lat, lon, min_size_deg=1.0), station),
        "lat": lat.tolist(),
        "lon": lon.tolist(),
        "layers": encode_columns(frame.drop("lat", "lon")),
    }
    return Section("cells", title, data, note, half)


def _encode_series(frame: pl.DataFrame, x: str, y: str, by: str | None) -> list[dict[str, object]]:
    groups = frame.partition_by(by, as_dict=True) if by else {(y,): frame}
    return [
        {"name": str(name), "x": encode_column(rows[x]), "y": encode_column(rows[y])}
        for (name,), rows in groups.items()
    ]


def _format_value(value: object) -> str:
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:.3g}"
    return "\N{EN DASH}" if value is None else str(value)
