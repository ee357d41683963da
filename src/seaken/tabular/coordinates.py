"""Parsing of coordinates: decimal degrees, degrees-minutes-seconds, WKT and WKB."""

import polars as pl

from seaken.tabular.cells import to_numbers

_DEGREES = r"""(?ix)^ \s* (?<before>[nsew-])? \s* (?<degrees>\d{1,3}(?:[.,]\d+)?)
(?: [°º\ufffd:\s]+ (?<minutes>\d\d?(?:[.,]\d+)?)
    (?: ['\u2032:\s]+ (?<seconds>\d\d?(?:[.,]\d+)?) )? )?
[°º\ufffd'"\u2032\u2033\s]* (?<after>[nsew])? \s* $"""
_WKT_POINT = r"(?i)POINT\s*Z?M?\s*\(\s*(?<lon>[^\s)]+)\s+(?<lat>[^\s)]+)"
_POINTS_WITH_Z_OR_M = (1001, 2001, 3001, 0x80000001)


def to_degrees(cells: pl.Series) -> pl.Series:
    """Parse signed degrees from numbers, `55.5 N` or `55°30'00"N`."""
    numbers = to_numbers(cells)
    if cells.dtype != pl.String or numbers.null_count() == cells.null_count():
        return numbers
    fields = cells.set(numbers.is_not_null(), None).str.extract_groups(_DEGREES).struct.unnest()
    minutes = (
        to_numbers(fields["minutes"]).fill_null(0) + to_numbers(fields["seconds"]).fill_null(0) / 60
    )
    is_negative = (
        fields["before"].fill_null(fields["after"]).str.contains("[SWsw-]").fill_null(False)
    )
    magnitude = to_numbers(fields["degrees"]) + minutes / 60
    return numbers.fill_null((-magnitude).zip_with(is_negative, magnitude))


def parse_points(points: pl.Series) -> pl.DataFrame:
    """Return `lon` and `lat` of points in well-known text or binary, as in GeoParquet."""
    if points.dtype != pl.Binary:
        text = points.cast(pl.String)
        if not text.str.contains(r"^(?:0101|00[02]0)[0-9A-Fa-f]{38,}$").any():
            fields = text.str.extract_groups(_WKT_POINT).struct.unnest()
            return fields.cast(pl.Float64, strict=False)
        points = text.str.decode("hex", strict=False)
    wkb = pl.col("wkb")

    def read_double(offset: int, endianness: str) -> pl.Expr:
        return wkb.bin.slice(offset, 8).bin.reinterpret(dtype=pl.Float64, endianness=endianness)  # type: ignore[arg-type]

    headers = [  # With flag 0x20 (EWKB), a 4-byte SRID precedes the coordinates.
        (b"\x01\x01\x00\x00\x00", 5, "little"),
        (b"\x01\x01\x00\x00\x20", 9, "little"),
        (b"\x00\x00\x00\x00\x01", 5, "big"),
        *((b"\x01" + code.to_bytes(4, "little"), 5, "little") for code in _POINTS_WITH_Z_OR_M),
        (b"\x01\x04\x00\x00\x00\x01\x00\x00\x00\x01\x01\x00\x00\x00", 14, "little"),  # MultiPoint
    ]
    return points.to_frame("wkb").select(
        pl.coalesce(
            pl.when(wkb.bin.starts_with(header)).then(read_double(start + axis_offset, endianness))
            for header, start, endianness in headers
        ).alias(axis)
        for axis, axis_offset in (("lon", 0), ("lat", 8))
    )


def reproject_points(points: pl.Series, crs: str) -> pl.Series:
    """Convert WKB `points` from `crs` to WGS 84. Other geometries become null."""
    if crs in ("EPSG:4326", "OGC:CRS84") or "Undefined" in crs or points.is_empty():
        return points
    import numpy as np
    import shapely
    from rasterio.warp import transform

    coordinates = parse_points(points).fill_nan(None).with_row_index().drop_nulls()
    x, y = transform(crs, "EPSG:4326", coordinates["lon"].to_numpy(), coordinates["lat"].to_numpy())
    degrees = shapely.points(np.round(x, 9), np.round(y, 9))
    converted = pl.DataFrame(
        {"index": coordinates["index"], "wkb": list(shapely.to_wkb(degrees))},
        schema_overrides={"wkb": pl.Binary},
    )
    rows = points.to_frame("source").with_row_index()
    return rows.join(converted, "index", "left", maintain_order="left")["wkb"].alias(points.name)
