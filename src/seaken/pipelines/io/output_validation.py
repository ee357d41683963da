"""Validation of output paths before a job starts."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from seaken.errors import SeakenError
from seaken.files import PathLike

TABLE_SUFFIXES = (".parquet", ".csv", ".jsonl", ".geojson", ".xlsx", ".gpkg", ".geoparquet")


def check_suffix(path: PathLike | None, suffixes: Sequence[str]) -> None:
    """Raise if `path` is a directory or does not end in one of `suffixes`."""
    if path is not None and (Path(path).suffix.lower() not in suffixes or Path(path).is_dir()):
        raise SeakenError(f"{path}: name a file that ends in {', '.join(suffixes)}")


def select_figure_paths(
    output: PathLike | None, report: PathLike | None, suffixes: Sequence[str]
) -> list[PathLike]:
    """Validate `output` and `report`, and return those that end in one of `suffixes`."""
    check_suffix(report, suffixes)
    check_suffix(output, (*TABLE_SUFFIXES, *suffixes))
    paths = [path for path in (output, report) if path is not None]
    return [path for path in paths if Path(path).suffix.lower() in suffixes]


def check_distinct_paths(outputs: Iterable[PathLike | None], inputs: Iterable[object]) -> None:
    """Raise if an output would overwrite an input file or another output."""
    paths = [path for path in outputs if path is not None]
    resolved_paths = [Path(path).resolve() for path in paths]
    sources = {Path(path).resolve() for path in inputs if isinstance(path, str | os.PathLike)}
    for path, resolved in zip(paths, resolved_paths, strict=True):
        if resolved in sources and resolved.is_file():
            raise SeakenError(
                f"{path} is an input, and would be overwritten. Choose another output path"
            )
        if resolved_paths.count(resolved) > 1:
            raise SeakenError(f"{path} is named for two results. Give each its own name")
