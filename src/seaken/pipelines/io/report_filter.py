"""Filtering of reports by time, area, MMSI and ship type."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import polars as pl

from seaken.ais.codes import SHIP_TYPES, expand_ship_types
from seaken.errors import SeakenError
from seaken.geo.box import Box
from seaken.pipelines.io.ais_options import AisOptions
from seaken.tabular.text_decoding import DEFAULT_ENCODING, parse_encoding
from seaken.tabular.times import parse_timestamp
from seaken.tabular.timezones import parse_timezone

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportFilter:
    start: datetime | None
    end: datetime | None
    box: Box | None
    mmsi: list[int] | None
    ship_types: list[int] | None

    @classmethod
    def from_options(cls, options: AisOptions) -> Self:
        if unknown := options.keys() - AisOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        timezone = options.get("timezone", "UTC")
        parse_timezone(timezone)
        parse_encoding(options.get("encoding", DEFAULT_ENCODING))
        start, end = (
            parse_timestamp(timestamp, timezone) if timestamp else None
            for timestamp in (options.get("start"), options.get("end"))
        )
        if start and end and end <= start:
            raise SeakenError("--end must come after --start; the end is exclusive")
        bbox = options.get("bbox")
        mmsi = _to_strings("mmsi", options.get("mmsi"))
        ship_types = _to_strings("ship_type", options.get("ship_type"))
        if invalid := [
            number for number in mmsi if not re.fullmatch(r"\d{1,10}|-\d{1,13}", number)
        ]:
            raise SeakenError(f"{invalid[0]!r} is not an MMSI, which is a number such as 219000001")
        return cls(
            start,
            end,
            None if bbox is None else Box.from_edges(bbox),
            [int(number) for number in mmsi] or None,
            expand_ship_types(ship_types) if ship_types else None,
        )

    @property
    def keeps_all(self) -> bool:
        return not any(vars(self).values())

    def build_predicates(self) -> dict[str, pl.Expr]:
        """Return the predicates that a position must satisfy, keyed by the reason to omit it."""
        time, predicates = pl.col("time"), {}
        if self.start or self.end:
            predicates["no time"] = time.is_not_null()
        if self.start:
            predicates["before --start"] = time >= self.start
        if self.end:
            predicates["not before --end"] = time < self.end
        if self.box:
            predicates["outside --bbox"] = self.box.contains(pl.col("lat"), pl.col("lon"))
        if self.mmsi:
            predicates["not in --mmsi"] = pl.col("mmsi").is_in(self.mmsi)
        return predicates


def check_ship_types(input_name: str, ship_types: pl.Series, requested_codes: list[int]) -> None:
    """Raise if no vessel has a type, and log the vessels that `--ship-type` may omit by mistake.

    Args:
        ship_types: The type of each vessel in the input.
    """
    if not ship_types.count():
        raise SeakenError(
            f"{input_name}: no vessel has a ship type, so --ship-type selects nothing. Omit it, "
            "add a file with the types, or name their column with --column ship_type=COLUMN"
        )
    for family, related in (("tug", "towing"), ("towing", "tug")):
        omitted_codes = [code for code in SHIP_TYPES[related] if code not in requested_codes]
        omitted_count = ship_types.is_in(omitted_codes).sum()
        if omitted_count and set(SHIP_TYPES[family]) <= set(requested_codes):
            log.warning(
                "--ship-type %s omits %d vessels of the type %s, which tugs use too. "
                "For both, give --ship-type tug,towing",
                *(family, omitted_count, related),
            )


def _to_strings(option: str, values: Iterable[int | str] | int | None) -> list[str]:
    if values is None:
        return []
    iterable = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not (strings := [str(value).strip() for value in iterable]):
        raise SeakenError(f"{option} is empty, so it selects no ship. For all ships, give None")
    return strings
