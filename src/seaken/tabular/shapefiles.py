"""Bundling of a shapefile's files into one zip stream, so that it is a single input."""

import io
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO

from seaken.errors import SeakenError

_MAGIC = b"\x00\x00\x27\x0a"
_BUNDLED_SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_SIDECAR_SUFFIXES = (*_BUNDLED_SUFFIXES[1:], ".sbn", ".sbx", ".qix", ".qmd", ".shp.xml")


def is_shapefile(name: str) -> bool:
    return name.lower().endswith(".shp")


def find_sidecars(names: Collection[str]) -> set[str]:
    """Return those of `names` that belong to a `.shp` file among them."""
    stems = (name[:-4].lower() for name in names if is_shapefile(name))
    sidecars = {stem + suffix for stem in stems for suffix in _SIDECAR_SUFFIXES}
    return {name for name in names if name.lower() in sidecars}


def bundle_shapefile(
    name: str, shp_name: str, names: Collection[str], open_file: Callable[[str], IO[bytes]]
) -> Iterator[tuple[str, io.BufferedReader]]:
    """Yield one member: a reproducible zip of the shapefile's files.

    Args:
        name: The name to report.
        shp_name: The `.shp` file, among the `names` of its directory or archive.
        open_file: Opens one of `names`.
    """
    by_suffix = {n[-4:].lower(): n for n in names if n[:-4] == shp_name[:-4]}
    for suffix in _BUNDLED_SUFFIXES[:3]:
        if suffix not in by_suffix:
            raise SeakenError(f"{name}: the shapefile's {suffix} file is missing. Put it beside it")
    with tempfile.NamedTemporaryFile(prefix="seaken-") as bundle:
        with zipfile.ZipFile(bundle, "w") as archive:
            for suffix in (s for s in _BUNDLED_SUFFIXES if s in by_suffix):
                entry = zipfile.ZipInfo(f"layer{suffix}")
                with (
                    open_file(by_suffix[suffix]) as source,
                    archive.open(entry, "w", force_zip64=True) as target,
                ):
                    shutil.copyfileobj(source, target)
            _check_sizes(name, archive)
        bundle.flush()
        with Path(bundle.name).open("rb") as stream:
            yield name, stream


def _check_sizes(name: str, bundle: zipfile.ZipFile) -> None:
    """Raise if a file is shorter than its header says: GDAL would return fewer rows in silence."""
    for suffix in _BUNDLED_SUFFIXES[:3]:
        with bundle.open(f"layer{suffix}") as file:
            header = file.read(32).ljust(32, b"\0")
        if suffix == ".dbf":
            row_count, header_size, row_size = struct.unpack_from("<IHH", header, 4)
            expected_size = max(header_size + row_count * row_size, len(header))
        else:
            expected_size = 2 * int.from_bytes(header[24:28])
        is_valid = suffix == ".dbf" or header.startswith(_MAGIC)
        if not is_valid or bundle.getinfo(f"layer{suffix}").file_size < expected_size:
            raise SeakenError(f"{name}: its {suffix} file is truncated or corrupt. Copy it again")
