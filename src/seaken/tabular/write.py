"""Writing of tables to files or standard output, one batch at a time."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from queue import Queue, ShutDown
from typing import TYPE_CHECKING, BinaryIO

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from seaken.errors import SeakenError, import_extra
from seaken.files import PathLike, write_atomically
from seaken.tabular.cells import escape_formulas
from seaken.tabular.geometry_column import (
    GEOMETRY,
    GEOPARQUET_METADATA,
    add_point_geometry,
    format_geojson,
    format_wkt,
    has_geometry,
)

if TYPE_CHECKING:
    import pandas as pd

Frames = Iterable[pl.DataFrame]
SPATIAL_SUFFIXES = (".parquet", ".geoparquet", ".geojson", ".gpkg")
"""The formats that store a `geometry` column as geometry. The others write it as WKT."""


def check_table_path(path: PathLike | None) -> None:
    """Raise if `write_table` cannot write to `path`, so that a job can fail before it starts."""
    if path is None:
        return
    if Path(path).is_dir():
        raise SeakenError(f"{path}: this is a directory. Name a file, such as out.parquet")
    if Path(path).suffix.lower() not in _WRITERS:
        raise SeakenError(f"{path}: unknown table format. End the name in {', '.join(_WRITERS)}")


def write_table(
    table: pl.DataFrame | pl.LazyFrame | pd.DataFrame | Frames, path: PathLike | None = None
) -> None:
    """Write a table atomically: after a failure, `path` is unchanged.

    Args:
        table: A Polars, pandas or GeoPandas frame, or an iterable of Polars frames with the same
            columns. A binary `geometry` column is WKB in WGS 84, and makes Parquet GeoParquet.
        path: Ends in `.parquet`, `.csv`, `.jsonl`, `.xlsx`, `.geojson`, `.gpkg` or `.geoparquet`.
            The last three get points from `lat` and `lon` if there is no `geometry`. None writes
            CSV to stdout.
    """
    check_table_path(path)
    frames = _to_frames(table)
    if path is None:
        _print_csv(frames)
        return
    with write_atomically(path) as temporary_path:
        _WRITERS[temporary_path.suffix.lower()](frames, temporary_path, Path(path))


def _to_frames(table: pl.DataFrame | pl.LazyFrame | pd.DataFrame | Frames) -> Frames:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        from seaken.tabular.frames import read_frame_chunks

        if hasattr(table, "to_wkb") and table.active_geometry_name:
            table = table.to_crs(4326) if table.crs else table
            table = table.to_wkb().rename(columns={table.active_geometry_name: GEOMETRY})
        return (chunk.body for chunk in read_frame_chunks(table))
    if isinstance(table, pl.LazyFrame):
        return chain([table.collect_schema().to_frame()], table.collect_batches())
    return [table] if isinstance(table, pl.DataFrame) else table


def _peek_frames(frames: Frames) -> tuple[pl.DataFrame, bool, Frames]:
    """Return the first non-empty frame, whether it is the only one, and all non-empty frames.

    If all frames are empty, the first is used.
    """
    iterator = iter(frames)
    first = next(iterator, pl.DataFrame())
    non_empty = (frame for frame in chain([first], iterator) if frame.height)
    head = list(islice(non_empty, 2)) or [first]
    return head[0], len(head) == 1, chain(head, non_empty)


def _format_iso_times(frames: Frames) -> Frames:
    """Format datetimes as ISO 8601 in UTC, with the fixed width that other readers expect."""
    first, is_single, frames = _peek_frames(frames)
    is_whole_seconds = is_single and not any(
        times.dt.microsecond().max() for times in first.select(cs.datetime())
    )
    time_format = "%Y-%m-%dT%H:%M:%SZ" if is_whole_seconds else "%Y-%m-%dT%H:%M:%S%.6fZ"
    for frame in frames:
        yield frame.with_columns(
            cs.datetime().dt.convert_time_zone("UTC").dt.to_string(time_format)
        )


def _write_parquet(frames: Frames, file: BinaryIO) -> None:
    first, is_single, frames = _peek_frames(frames)
    metadata = GEOPARQUET_METADATA if has_geometry(first) else None
    if is_single:
        first.write_parquet(file, metadata=metadata)
        return
    # Polars encodes in a thread. Frames are computed in this one, which gets errors and signals.
    queue: Queue[pl.DataFrame] = Queue(1)

    def iter_queue(*_: object) -> Iterator[pl.DataFrame]:
        with suppress(ShutDown):
            while True:
                yield queue.get()

    source = register_io_source(iter_queue, schema=first.schema)
    with ThreadPoolExecutor(1) as executor:
        sink = executor.submit(source.sink_parquet, file, metadata=metadata)
        sink.add_done_callback(lambda _: queue.shutdown(immediate=True))
        try:
            with suppress(ShutDown):
                for frame in frames:
                    queue.put(frame.cast(first.schema))
        finally:
            queue.shutdown()
    sink.result()


def _write_geoparquet(frames: Frames, file: BinaryIO) -> None:
    _write_parquet(map(add_point_geometry, frames), file)


def _write_geopackage(frames: Frames, temporary_path: Path, path: Path) -> None:
    pyogrio = import_extra("pyogrio", "gis", f"{path}: writing a GeoPackage")
    first, _, frames = _peek_frames(map(add_point_geometry, frames))
    spatial = {"geometry_name": GEOMETRY, "geometry_type": "Unknown", "crs": "EPSG:4326"}
    is_spatial = has_geometry(first)
    has_fid = "fid" in map(str.lower, first.columns)
    for index, frame in enumerate(frames):
        try:
            pyogrio.write_arrow(
                frame.cast(
                    {cs.categorical() | cs.enum() | cs.by_dtype(pl.Null): pl.String}
                ).to_arrow(),
                temporary_path,
                layer=re.sub(r"^gpkg|\W", "_", path.stem),
                driver="GPKG",
                append=index > 0,
                layer_options={"FID": "feature_id" if has_fid else "fid"},
                **(spatial if is_spatial else {}),
            )
        except RuntimeError as error:
            raise SeakenError(f"{path}: cannot write a GeoPackage: {error}") from None


def _write_xlsx(frames: Frames, temporary_path: Path, path: Path) -> None:
    from seaken.tabular.workbook import write_workbook

    write_workbook(map(format_wkt, _peek_frames(frames)[2]), temporary_path, path)


def _encode_csv(frames: Frames) -> Iterable[bytes]:
    text = cs.string() | cs.categorical() | cs.enum()
    escaped = (frame.with_columns(escape_formulas(text.cast(pl.String))) for frame in frames)
    for index, frame in enumerate(_format_iso_times(map(format_wkt, escaped))):
        block = io.BytesIO()
        frame.write_csv(block, include_header=index == 0)
        yield block.getvalue()


def _write_csv(frames: Frames, file: BinaryIO) -> None:
    file.writelines(_encode_csv(frames))


def _print_csv(frames: Frames) -> None:
    try:
        for block in _encode_csv(frames):
            sys.stdout.write(block.decode())
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout, which is flushed at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write_json_lines(frames: Frames, file: BinaryIO) -> None:
    for frame in _format_iso_times(map(format_wkt, frames)):
        file.write(frame.write_ndjson().encode())


def _write_geojson(frames: Frames, file: BinaryIO) -> None:
    file.write(b'{"type":"FeatureCollection","features":[')
    separator = "\n"
    for frame in _format_iso_times(frames):
        if frame.height:
            lines = _format_features(frame)
            file.write((separator + lines.replace("\n", ",\n")).encode())
            separator = ",\n"
    file.write(b"\n]}\n")


def _format_features(frame: pl.DataFrame) -> str:
    """Return one GeoJSON feature per line."""
    if has_geometry(frame):
        properties = frame.drop(GEOMETRY).write_ndjson().split("\n")[:-1] or ["{}"] * len(frame)
        return "\n".join(
            f'{{"type":"Feature","geometry":{geometry},"properties":{values}}}'
            for geometry, values in zip(format_geojson(frame), properties, strict=True)
        )
    geometry = pl.lit(None)
    if {"lat", "lon"} <= set(frame.columns):
        point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
        geometry = pl.when(pl.col("lat").is_not_null(), pl.col("lon").is_not_null()).then(point)
    features = frame.select(
        type=pl.lit("Feature"), geometry=geometry, properties=pl.struct(pl.all())
    )
    return features.write_ndjson().rstrip()


type _Writer = Callable[[Frames, Path, Path], None]
"""Writes frames to a temporary path. The last argument is the final path, for names and errors."""


def _to_path_writer(write_file: Callable[[Frames, BinaryIO], None]) -> _Writer:
    def write_path(frames: Frames, temporary_path: Path, _: Path) -> None:
        with temporary_path.open("wb") as file:
            write_file(frames, file)

    return write_path


_WRITERS: dict[str, _Writer] = {
    ".parquet": _to_path_writer(_write_parquet),
    ".csv": _to_path_writer(_write_csv),
    ".jsonl": _to_path_writer(_write_json_lines),
    ".xlsx": _write_xlsx,
    ".geojson": _to_path_writer(_write_geojson),
    ".gpkg": _write_geopackage,
    ".geoparquet": _to_path_writer(_write_geoparquet),
}
TABLE_SUFFIXES = tuple(_WRITERS)
