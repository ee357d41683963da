"""Find the fields in a weather file, archive or directory. Magic bytes identify the formats."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from seaken.environment.variables import ON_LEVELS
from seaken.environment.weather import grib, grib_messages, netcdf
from seaken.environment.weather.field import SURFACE, Field
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.tabular.decompression import open_members

log = logging.getLogger(__name__)


def find_fields(
    path: PathLike, temporary_directory: Path, datasets: netcdf.DatasetCache
) -> list[Field]:
    """List the fields at `path`. They refer to files extracted into `temporary_directory`."""
    fields: list[Field] = []
    messages: list[grib_messages.Message] = []
    skipped = []
    for index, (source, stream) in enumerate(open_members(path)):
        header = stream.peek()
        if not header.startswith((*netcdf.MAGIC, grib_messages.MAGIC)):
            skipped.append(source)
            continue
        file = Path(source) if stream.seekable() else temporary_directory / str(index)
        if not stream.seekable():
            with file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        if header.startswith(grib_messages.MAGIC):
            messages += grib_messages.scan_messages(file.resolve(), source)
        else:
            fields += netcdf.read_netcdf_fields(file.resolve(), source, datasets)
    fields += grib.build_grib_fields(messages)
    if not fields:
        raise SeakenError(
            f"{path}: no gridded weather found. Provide ERA5 or a forecast as NetCDF or GRIB"
        )
    if skipped:
        log.warning("skipped %d file(s) not in NetCDF or GRIB, first: %s", len(skipped), skipped[0])
    level_names = {*ON_LEVELS, *(field.name for field in fields if SURFACE not in field.levels)}
    return [
        replace(field, name=f"{field.name}_surface")
        if field.name in level_names and SURFACE in field.levels
        else field
        for field in fields
    ]
