"""Mapping of a table's source columns to canonical fields."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import polars as pl

from seaken.ais.schema import VESSELS
from seaken.ais.tables.column_aliases import ALIASES, PREFIXES, UNITS
from seaken.ais.tables.hints import build_missing_column_error, count_coordinate_columns
from seaken.ais.tables.layouts import DANISH_HEADER, SEAKEN_LAYOUT, Layout, find_layout
from seaken.ais.tables.static_data import STATIC_FIELDS
from seaken.errors import SeakenError
from seaken.tabular.cells import normalize_column_name
from seaken.tabular.chunks import ParsedChunk, UnsupportedFileError
from seaken.tabular.read import format_column_names

_REQUIRED = {"mmsi": "vessel_id", "lat": "geometry", "lon": "geometry", "time": "date"}
"""Maps each required field to the alternative field that also satisfies it."""
_NUMERIC_FIELDS = (
    "lat lon sog cog heading status message_type repeated ship_type length_m width_m draught_m "
    "to_bow to_stern to_port to_starboard"
)
_DTYPES = dict.fromkeys(_NUMERIC_FIELDS.split(), pl.Float64) | {"mmsi": pl.Int64}
_DATE_ORDERS = {"dmy": True, "mdy": False}
_NEGATIVE_HEMISPHERE = re.compile(
    r"(?i)[a-z]+[\s_(\[°]+(?:deg(?:rees)?[\s_]*)?(?:s|south|w|west)[)\]]?"
)
_GEOJSON_KEYS = ("type", "geometry.type", "id")
_SHAPEFILE_GEOMETRY = "wkb_geometry"
_LAYER_GEOMETRIES = {_SHAPEFILE_GEOMETRY, "geom"}
_VESSEL_COLUMNS = set(VESSELS) - {"vessel_id"}
_DYNAMIC_FIELDS = {"lat", "lon", "geometry", "sog", "cog", "heading", "status"}
_ABBREVIATIONS = ("mmsi", "sog", "cog", "hdg", "lat", "lon")
_ONE_VESSEL = ("vessel_id", "file")
_DANISH_SENDER = re.compile("Class [AB]|Base Station|AtoN|SAR Airborne|Undefined")


class Column(NamedTuple):
    name: str
    scale: float = 1.0
    """The factor that converts the values to the canonical unit."""
    is_declared: bool = False
    """Whether the user or the name gives the unit, so that it is not inferred."""


class ColumnMapping(NamedTuple):
    """The source column of each canonical field, and the provider's layout."""

    columns: Mapping[str, Column]
    layout: Layout
    static_only: bool
    """Whether the table describes vessels, and has no positions."""
    other_time_columns: tuple[str, ...]
    """Columns of lower precedence, for rows that have no time in the first."""
    has_explicit_axes: bool
    is_one_vessel: bool
    """Whether the user gave `vessel_id=file`."""

    def find_missing_fields(self) -> list[str]:
        required = {} if self.static_only else _REQUIRED
        present = self.columns.keys() | ({"vessel_id"} if self.is_one_vessel else set())
        return [f for f, fallback in required.items() if not {f, fallback} & present]

    def list_unused_columns(self, names: Sequence[str]) -> list[str]:
        used = {column.name for column in self.columns.values()}
        return [name for name in names if name not in used]

    def list_own_columns(self, names: Sequence[str]) -> list[str]:
        """Return the unused or redundant columns that have a name and are not the provider's."""
        if self.layout.unused_columns is None:
            return []
        provider_keys = self.layout.unused_columns.split()
        redundant = [
            self.columns[field].name
            for field, preferred in (("vessel_id", "mmsi"), ("date", "time"))
            if {field, preferred} <= self.columns.keys()
        ]
        unused = {*self.list_unused_columns(names), *redundant}
        envelope = _GEOJSON_KEYS if "geometry.type" in names else ()
        return [
            name
            for name in names
            if name in unused
            and normalize_column_name(name) not in provider_keys
            and name not in envelope
            and not re.fullmatch(r"column_\d+", name)
        ]


@dataclass(frozen=True)
class AisColumnMatcher:
    """Matches AIS columns, given the user's (canonical name, source name) overrides."""

    overrides: tuple[tuple[str, str], ...] = ()
    day_first: bool | None = None
    keep_columns: bool = False
    """Whether the user's own columns are parsed too."""

    @classmethod
    def from_columns(
        cls, columns: Mapping[str, str] | None, keep_columns: bool = False
    ) -> AisColumnMatcher:
        """Validate the `--column` pairs and build a matcher from them."""
        overrides = {
            target.strip().lower(): str(source).strip()
            for target, source in (columns or {}).items()
        }
        order = overrides.pop("date_order", None)
        if order is not None and order.lower() not in _DATE_ORDERS:
            raise SeakenError(f"--column date_order={order}: write dmy or mdy")
        for target, source in overrides.items():
            if target not in ALIASES and normalize_column_name(target) not in _build_alias_index():
                raise SeakenError(
                    f"--column {target}={source}: the field name comes first, and is one of: "
                    + ", ".join(ALIASES)
                )
        return cls(tuple(overrides.items()), _DATE_ORDERS.get((order or "").lower()), keep_columns)

    def count_missing(self, names: Sequence[str]) -> int:
        return len(_map_columns(tuple(names), self.overrides).find_missing_fields())

    def select_dtypes(self, names: Sequence[str]) -> Mapping[str, type[pl.DataType]]:
        mapping = _map_columns(tuple(names), self.overrides)
        text_columns: Sequence[str] = mapping.other_time_columns
        if mapping.find_missing_fields() or mapping.static_only:  # for `map_columns` to inspect
            text_columns = names
        elif self.keep_columns:
            text_columns = [*text_columns, *mapping.list_own_columns(names)]
        dtypes = {c.name: _DTYPES.get(field, pl.String) for field, c in mapping.columns.items()}
        return dict.fromkeys(text_columns, pl.String) | dtypes

    def name_columns(self, first_row: Sequence[str]) -> Sequence[str]:
        is_danish = len(first_row) in (22, 26) and _DANISH_SENDER.fullmatch(first_row[1])
        if is_danish and not any(source.isdecimal() for _, source in self.overrides):
            return DANISH_HEADER.split(",")[: len(first_row)]
        return [f"column_{number}" for number in range(1, len(first_row) + 1)]

    def map_columns(self, file_name: str, parsed: ParsedChunk) -> ColumnMapping:
        """Return the header's mapping, or raise if a column other than the MMSI is missing."""
        names = parsed.names
        mapping = _map_columns(tuple(names), self.overrides)
        missing = mapping.find_missing_fields()
        for target, source in self.overrides:
            is_known = _resolve_field(target) in mapping.columns or (target, source) == _ONE_VESSEL
            if _find_column(source, names) is None and not is_known:
                error_type = UnsupportedFileError if missing else SeakenError
                raise error_type(
                    f"{file_name}: --column {target}={source}: no such column among: "
                    + format_column_names(names)
                )
        unused_names = mapping.list_unused_columns(parsed.table.columns)
        unused = parsed.table.select(pl.selectors.by_name(unused_names))
        if mapping.static_only and count_coordinate_columns(unused) >= 2:
            missing = mapping._replace(static_only=False).find_missing_fields()
        if missing and missing != ["mmsi"]:
            raise build_missing_column_error(file_name, names, missing, unused)
        return mapping


@cache
def _build_alias_index() -> dict[str, tuple[str, int, float]]:
    """Map each alias to its field, its precedence among that field's aliases, and its scale."""
    ranked = [(f, r, name) for f, names in ALIASES.items() for r, name in enumerate(names.split())]
    with_units = {
        name + infix + suffix: (field, rank, scale)
        for field, rank, name in ranked
        for suffix, scale in UNITS.get(field, {}).items()
        for infix in ("", "in")
        if len(name) > 2 or not name.isascii()
    }
    return with_units | {name: (field, rank, 1.0) for field, rank, name in ranked}


def _resolve_field(target: str) -> str:
    """Return the canonical field for a name such as `sog`, `speed` or `sog_kmh`."""
    return target if target in ALIASES else _build_alias_index()[normalize_column_name(target)][0]


def _get_alias_key(name: str) -> str:
    """Normalize the leaf of a nested name, or all of it if dots replace spaces, as in R."""
    if (key := normalize_column_name(name)) in _build_alias_index():
        return key
    return normalize_column_name(name.rstrip(".").rpartition(".")[2])


@lru_cache(maxsize=256)
def _map_columns(names: tuple[str, ...], overrides: tuple[tuple[str, str], ...]) -> ColumnMapping:
    keys = {name: _get_alias_key(name) for name in names}
    if _SHAPEFILE_GEOMETRY in names:
        keys = {name: _complete_truncated_key(name, key) for name, key in keys.items()}
    layout = find_layout({*map(normalize_column_name, names), *keys.values()})
    explicit = _map_explicit_columns(names, overrides)
    is_one_vessel = _ONE_VESSEL in overrides and "vessel_id" not in explicit
    taken = {column.name for column in explicit.values()}
    candidates = [c for c in _rank_candidates(keys, layout) if c[1].name not in taken]
    columns = dict(explicit)
    for field, column in candidates:
        columns.setdefault(field, column)
    if ("vessel_id" in explicit or is_one_vessel) and "mmsi" not in explicit:
        columns.pop("mmsi", None)
        if is_one_vessel:
            columns.pop("vessel_id", None)
    for axis in columns.keys() & {"lat", "lon"}:
        name = columns[axis].name
        if _NEGATIVE_HEMISPHERE.fullmatch(name):
            columns[axis] = Column(name, -1.0, is_declared=True)
        elif keys[name] in ("x", "y") and axis not in explicit and _LAYER_GEOMETRIES & {*names}:
            del columns[axis]  # they may be projected
    if {"lat", "lon", "geometry"} <= columns.keys() and keys[
        columns["geometry"].name
    ] == "location":
        del columns["geometry"]
    other_times = [c.name for f, c in candidates if f == "time" and "time" not in explicit][1:]
    is_vessels_table = {n.removeprefix("properties.") for n in names} >= _VESSEL_COLUMNS
    if is_vessels_table and "lat" not in columns:
        layout = SEAKEN_LAYOUT
    static_only = _is_static_table(columns.keys()) and not is_one_vessel
    return ColumnMapping(
        columns, layout, static_only, tuple(other_times), "lat" in explicit, is_one_vessel
    )


def _is_static_table(fields: Set[str]) -> bool:
    """Return whether a table with these `fields` describes vessels, and not their movements."""
    if not fields & {"mmsi", "vessel_id"} or fields & _DYNAMIC_FIELDS:
        return False
    return len(fields & {*STATIC_FIELDS, "type"}) >= (3 if fields & {"time", "date"} else 1)


def _map_explicit_columns(
    names: Sequence[str], overrides: tuple[tuple[str, str], ...]
) -> dict[str, Column]:
    columns = {}
    for target, source in overrides:
        if name := _find_column(source, names):
            field = _resolve_field(target)
            declared = _parse_unit_scale(field, target)
            named = _parse_unit_scale(field, name)
            scale = (named or declared) if target in ALIASES else (declared or named)
            columns[field] = Column(name, scale or 1.0, is_declared=scale is not None)
    return columns


def _rank_candidates(keys: Mapping[str, str], layout: Layout) -> list[tuple[str, Column]]:
    """Return the field and column of each recognized name in `keys`, in order of precedence."""
    custom = {key: (field, -1, 1.0) for field, key in layout.names.items()}
    in_feature = any(name.startswith("properties.") for name in keys)
    lat_parent = next((n.rpartition(".")[0] for n in keys if keys[n] in ("lat", "latitude")), "")
    aliases, candidates = _build_alias_index(), []
    lat_prefixes = [m[1] for key in keys.values() if (m := re.fullmatch("(.+)lat(?:itude)?", key))]
    prefixes = [*PREFIXES.split(), *lat_prefixes[: len(lat_prefixes) == 1]]
    for index, (name, key) in enumerate(keys.items()):
        is_geometry_type = name.removesuffix("type") + "coordinates.lon" in keys
        if is_geometry_type or (in_feature and name in _GEOJSON_KEYS):
            continue
        alias = custom.get(key) or aliases.get(key) or _find_bracketed_alias(name)
        is_prefixed = alias is None
        if alias := alias or _find_prefixed_alias(key, prefixes):
            field, rank, scale = alias
            is_local_time = field == "time" and bool(re.search("local|北京", key))
            has_other_parent = name.rpartition(".")[0] != lat_parent
            precedence = (is_prefixed, is_local_time, rank, has_other_parent, index)
            candidates.append((precedence, field, Column(name, scale, is_declared=scale != 1)))
    return [(field, column) for _, field, column in sorted(candidates)]


def _find_prefixed_alias(key: str, prefixes: Sequence[str]) -> tuple[str, int, float] | None:
    stems = (key.removeprefix(prefix) for prefix in prefixes if key.startswith(prefix))
    aliases = (_build_alias_index().get(stem) for stem in stems if len(stem) > 2)
    return next((alias for alias in aliases if alias and alias[0] != "type"), None)


def _complete_truncated_key(name: str, key: str) -> str:
    """Return the alias that a shapefile cut to the 10 characters of `name`, if there is one."""
    if len(name) != 10 or len(key) < 7 or key in _build_alias_index():
        return key
    matches = [(f, a) for f, names in ALIASES.items() for a in names.split() if a.startswith(key)]
    return matches[0][1] if len({field for field, _ in matches}) == 1 else key


def _find_bracketed_alias(name: str) -> tuple[str, int, float] | None:
    """Match `Fartøy (MMSI)` like `MMSI`, and `Time (as logged)` like `Time`.

    The latter does not apply to speed, whose brackets may give an unknown unit.
    """
    outer, _, inner = re.sub(r"[\[\uff08]", "(", name).partition("(")
    if (key := normalize_column_name(inner)) in _ABBREVIATIONS:
        return _build_alias_index()[key]
    alias = _build_alias_index().get(normalize_column_name(outer))
    return None if alias and alias[0] == "sog" else alias


def _find_column(source: str, names: Sequence[str]) -> str | None:
    """Find `source` in `names`, ignoring case and parent names if there is no exact match.

    In a table with no header, `source` is the column's position, from 1.
    """
    if source.isdecimal():
        labels = [name for name in names if name.isdecimal()]
        is_numbered = len(labels) >= len(names) - 1 and labels == [*map(str, range(len(labels)))]
        name = source if is_numbered else f"column_{source}"  # pandas numbers its header from 0
        return name if name in names else None
    key = normalize_column_name(source)
    matches = (n for n in names if key in map(normalize_column_name, (n, n.rpartition(".")[2])))
    return source if source in names else next(matches, None)


def _parse_unit_scale(field: str, name: str) -> float | None:
    """Return the scale of the unit suffix of `name`, if it has one."""
    words = re.findall(r"[^\W_]+", name.lower())
    suffixes = ("".join(words[start:]) for start in range(1, len(words)))
    units = UNITS.get(field, {})
    return next((units[suffix] for suffix in suffixes if suffix in units), None)
