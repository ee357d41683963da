"""Locate, parse and decode the messages of a GRIB file.

Messages are located here rather than by ecCodes 2.51. Its `codes_extract_offsets_sizes` rejects
non-ASCII paths and writes errors directly to stderr, and `codes_grib_new_from_file` takes 1.9 s
for a file of 6,696 messages that `scan_messages` indexes in 0.05 s.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.environment.variables import get_short_name
from seaken.environment.weather.field import (
    SURFACE,
    make_corrupt_file_error,
    make_ensemble_error,
    make_model_levels_error,
)
from seaken.errors import SeakenError, build_extra_error

MAGIC = b"GRIB"

_END = b"7777"
_HEADER_BYTES = 512
_REANALYSIS_CLASSES = ("ea", "e5")
_CORNER_KEYS = [
    f"{axis}Of{end}GridPointInDegrees"
    for axis in ("latitude", "longitude")
    for end in ("First", "Last")
]


class Series(NamedTuple):
    """The metadata that all messages of one field have in common."""

    name: str
    units: str
    level: float
    run: datetime | None
    """The start of the forecast run, or None for an analysis."""
    grid: tuple[Any, ...]


class Message(NamedTuple):
    series: Series
    valid_time: datetime
    accumulation_hours: float
    """The accumulation period of precipitation; 0 for other variables."""
    path: Path
    source: str
    offset: int
    length: int


def scan_messages(path: Path, source: str) -> Iterator[Message]:
    """Yield the offset and metadata of each message in a file.

    ERA5's GRIB 1 headers differ from hour to hour only in their reference time. Parsing with
    ecCodes dominates the time to open a file, so each distinct header is parsed once.
    """
    _import_eccodes(source)
    header_cache: dict[bytes, tuple[Message, datetime]] = {}
    with path.open("rb") as file:
        for offset, length, header in _locate_messages(file, source):
            header_key, reference_time = _split_reference_time(header)
            if reference_time and header_key in header_cache:
                template, template_time = header_cache[header_key]
                valid_time = template.valid_time + (reference_time - template_time)
                yield template._replace(valid_time=valid_time, offset=offset, length=length)
                continue
            with _open_handle(path, source, offset, length) as handle:
                message = Message(*_parse_header(handle, source), path, source, offset, length)
            if reference_time and message.series.run is None:
                header_cache[header_key] = message, reference_time
            yield message


def _import_eccodes(source: str) -> Any:
    try:
        import eccodes
    except ImportError, RuntimeError:
        raise build_extra_error("grib", f"{source}: reading GRIB") from None
    return eccodes


def _locate_messages(file: BinaryIO, source: str) -> Iterator[tuple[int, int, bytes]]:
    """Yield each message's offset, length and header bytes, skipping any padding."""
    offset = 0
    while window := _read_bytes(file, offset, _HEADER_BYTES):
        if (skip := window.find(MAGIC)) != 0:
            offset += skip if skip > 0 else max(1, len(window) - len(MAGIC))
            continue
        is_grib1 = window[7:8] == b"\1"
        length = int.from_bytes(window[4:7] if is_grib1 else window[8:16])
        if is_grib1 and length >> 23 and not _has_end_marker(file, offset + length):
            rounded = (length - (1 << 23)) * 120  # ECMWF's code for a length over 8 MB
            length = rounded - 120 + _read_bytes(file, offset + rounded - 120, 128).rfind(_END) + 4
        if length < 16 or not _has_end_marker(file, offset + length):
            raise make_corrupt_file_error(
                source, f"the message at byte {offset:,} has no end marker"
            )
        yield offset, length, window
        offset += length


def _read_bytes(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(min(offset, 1 << 42))
    return file.read(count)


def _has_end_marker(file: BinaryIO, offset: int) -> bool:
    return _read_bytes(file, offset - len(_END), len(_END)) == _END


def _split_reference_time(header: bytes) -> tuple[bytes, datetime | None]:
    """Return GRIB 1's product and grid sections without the reference time, and that time."""
    product_end = 8 + int.from_bytes(header[8:11])
    grid_end = product_end + int.from_bytes(header[product_end : product_end + 3])
    if header[7] != 1 or not 36 <= product_end <= grid_end <= len(header):
        return b"", None
    (year, month, day, hour, minute), century = header[20:25], header[32]
    try:
        reference = datetime(100 * (century - 1) + year, month, day, hour, minute)
    except ValueError:
        return b"", None
    return header[8:20] + header[25:grid_end], reference


@contextmanager
def _open_handle(path: Path, source: str, offset: int, length: int) -> Iterator[int]:
    eccodes = _import_eccodes(source)
    with path.open("rb") as file:
        data = _read_bytes(file, offset, length)
    try:
        handle = eccodes.codes_new_from_message(data)
        try:
            yield handle
        finally:
            eccodes.codes_release(handle)
    except (eccodes.CodesInternalError, ValueError) as error:
        raise make_corrupt_file_error(source, error) from None


def _parse_header(handle: int, source: str) -> tuple[Series, datetime, float]:
    eccodes = _import_eccodes(source)

    def get_key(name: str, kind: type = str) -> Any:
        try:
            return eccodes.codes_get(handle, name, kind)
        except eccodes.KeyValueNotFoundError:
            return kind()

    def get_time(prefix: str) -> datetime:
        date, hhmm = get_key(f"{prefix}Date", int), get_key(f"{prefix}Time", int)
        return datetime(date // 10_000, date // 100 % 100, date % 100, hhmm // 100, hhmm % 100)

    level_type, name = get_key("typeOfLevel"), get_short_name(get_key("cfVarName"))
    if level_type == "hybrid":
        raise make_model_levels_error(source)
    if get_key("number", int):
        raise make_ensemble_error(source)
    layout = ("iScansNegatively", "jPointsAreConsecutive", "alternativeRowScanning")
    if (kind := get_key("gridType")) != "regular_ll" or any(get_key(flag, int) for flag in layout):
        raise SeakenError(
            f"{source}: its grid ({kind}) is not rows of latitude that run west to east. "
            "Download it on the 0.25 degree grid"
        )
    analysis = get_key("marsClass") in _REANALYSIS_CLASSES or get_key("dataType") == "an"
    series = Series(
        name,
        get_key("units"),
        get_key("level", float) if level_type == "isobaricInhPa" else SURFACE,
        None if analysis else get_time("data"),
        (get_key("Nj", int), get_key("Ni", int), *(get_key(edge, float) for edge in _CORNER_KEYS)),
    )
    accumulation_hours = (
        get_key("endStep", float) - get_key("startStep", float) if name == "tp" else 0.0
    )
    return series, get_time("validity"), accumulation_hours


def decode_message(message: Message) -> NDArray[np.float64]:
    eccodes = _import_eccodes(message.source)
    with _open_handle(message.path, message.source, message.offset, message.length) as handle:
        eccodes.codes_set(handle, "missingValue", missing_value := 1e30)
        values = eccodes.codes_get_values(handle).reshape(message.series.grid[:2])
    return np.where(values == missing_value, np.nan, values)
