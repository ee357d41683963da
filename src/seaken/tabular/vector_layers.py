"""GeoPackage and shapefile layers, read by pyogrio."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from seaken.errors import SeakenError, import_extra
from seaken.tabular.chunks import CHUNK_ROWS, Chunk
from seaken.tabular.coordinates import reproject_points
from seaken.tabular.frames import make_frame_chunks


def read_layers(
    name: str, file: IO[bytes], suffix: str, encoding: str | None
) -> Iterator[Iterator[Chunk]]:
    """Yield the chunks of each layer, with points in WGS 84.

    Args:
        file: A file on disk, which has a `name`.
        suffix: `.gpkg`, or `.zip` for the files of a shapefile. It selects GDAL's driver.
        encoding: Overrides the encoding that a shapefile declares.
    """
    pyogrio = import_extra("pyogrio", "gis", f"{name}: reading a GeoPackage or shapefile")
    with tempfile.TemporaryDirectory(prefix="seaken-") as directory:
        path = Path(directory, "layers").with_suffix(suffix)
        path.symlink_to(Path(file.name).resolve())
        try:
            with warnings.catch_warnings(action="ignore"):
                layers = [layer for layer, _ in pyogrio.list_layers(path)]
        except RuntimeError as error:
            raise _make_layer_error(name, path, error) from None
        for layer in layers:
            table_name = name if len(layers) == 1 else f"{name}/{layer}"
            yield _read_layer(table_name, path, layer, encoding)


def _read_layer(name: str, path: Path, layer: str, encoding: str | None) -> Iterator[Chunk]:
    from pyogrio.raw import open_arrow

    options = {"batch_size": CHUNK_ROWS // 5, "use_pyarrow": True, "datetime_as_string": True}
    try:
        with open_arrow(path, layer, encoding, **options) as (metadata, reader):

            def convert_batch(batch: Any) -> pl.DataFrame:
                columns = pl.DataFrame(batch).get_columns()
                return pl.DataFrame(_convert_geometry(c, metadata["crs"]) for c in columns)

            schema = convert_batch(reader.schema.empty_table()).schema
            yield from make_frame_chunks(name, map(convert_batch, reader), schema)
    except (RuntimeError, OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise _make_layer_error(name, path, error) from None


def _convert_geometry(column: pl.Series, crs: str | None) -> pl.Series:
    if not isinstance(column.dtype, pl.BaseExtension):
        return column
    cells = column.ext.storage()
    if cells.dtype != pl.Binary or crs is None:
        return cells
    return reproject_points(cells, crs)


def _make_layer_error(name: str, path: Path, error: Exception) -> SeakenError:
    cause = str(error).partition("\n")[0].replace(str(path), name)
    return SeakenError(f"{name}: the file is truncated or corrupt ({cause})")
