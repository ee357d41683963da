"""Codes and names of navigational statuses and ship types (ITU-R M.1371)."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from seaken.errors import SeakenError

SHIP_TYPES: dict[str, tuple[int, ...]] = {
    "research": (1,),
    "training": (2,),
    "government": (3,),
    "icebreaker": (4,),
    "buoy_tender": (5,),
    "cable_layer": (6,),
    "pipe_layer": (7,),
    "special_purpose": (9,),
    "fpso": (11,),
    "fish_factory": (12,),
    "fish_farm_support": (13,),
    "offshore_support": (14,),
    "construction": (17,),
    "crew_boat": (18,),
    "support": (19,),
    "wing_in_ground": tuple(range(20, 30)),
    "fishing": (30, 38),
    "towing": (31, 32),
    "dredging": (33,),
    "diving": (34,),
    "military": (35,),
    "sailing": (36,),
    "pleasure": (37,),
    "patrol": (39,),
    "high_speed": tuple(range(40, 50)),
    "pilot": (50,),
    "search_and_rescue": (51,),
    "tug": (52,),
    "port_tender": (53,),
    "anti_pollution": (54,),
    "law_enforcement": (55,),
    "medical": (58,),
    "passenger": tuple(range(60, 70)),
    "cargo": tuple(range(70, 80)),
    "tanker": tuple(range(80, 90)),
    "other": (56, 57, 59, *range(90, 100)),
}
"""The families of ship types, each with its codes. Codes 1-19, 38 and 39 are from M.1371-6."""

SHIP_TYPE_NAMES = {
    code: family.replace("_", " ") for family, codes in SHIP_TYPES.items() for code in codes
} | {38: "trawler"}
"""The name of each assigned code."""

# Labels vary by provider. The first pattern that matches the lowercase label wins.
_STATUS_PATTERNS = {
    r"\bsart\b|rescue": 14,
    r"\bhsc\b|high speed": 9,
    r"\bwig\b|wing in ground": 10,
    "astern": 11,
    "pushing|alongside": 12,
    "reserved": 13,
    "sail": 8,
    "anchor": 1,
    "not ?under ?command": 2,
    "restricted": 3,
    "constrained": 4,
    "moored": 5,
    "aground": 6,
    "fishing": 7,
    "^under ?way|engine": 0,
    "undefined|not ?defined|unknown value|default": 15,
}
_SHIP_TYPE_PATTERNS = {
    "tanker": 80,
    "cargo|container|bulk|freight|reefer|vehicle|car carrier": 70,
    "passenger|ferry|cruise": 60,
    "research|science": 1,
    "patrol": 39,
    "fish factory": 12,
    "fish farm": 13,
    "trawler": 38,
    "fish": 30,
    r"\btug": 52,
    "tow.*(?:long|wide|200)": 32,
    r"\btow": 31,
    "dredg": 33,
    "diving|dive": 34,
    "military": 35,
    "sailing": 36,
    "pleasure|yacht|recreation": 37,
    r"\bhsc\b|high ?speed": 40,
    r"\bwig\b|wing in ground": 20,
    "pilot": 50,
    r"\bsar\b|rescue": 51,
    "buoy.*tender": 5,
    "tender": 53,
    "pollution": 54,
    r"\blaw\b": 55,
    "spare 1": 56,
    "spare 2": 57,
    "medical": 58,
    "not party|non ?combatant": 59,
    "training": 2,
    "government": 3,
    "ice ?breaker": 4,
    "cable": 6,
    "pipe ?lay": 7,
    "special purpose": 9,
    r"\bfpso\b": 11,
    "offshore su": 14,
    "construction": 17,
    "crew boat": 18,
    "support": 19,
    "^other": 90,
}


@lru_cache(maxsize=1024)
def parse_status(label: str) -> int | None:
    """Return the status code for a numeric or textual label, or None if it is unknown."""
    return _parse_code(label, _STATUS_PATTERNS)


@lru_cache(maxsize=1024)
def parse_ship_type(label: str) -> int | None:
    """Return the ship type code for a numeric or textual label; a family maps to its first code."""
    return _parse_code(label, _SHIP_TYPE_PATTERNS)


def _parse_code(label: str, patterns: dict[str, int]) -> int | None:
    # A spreadsheet may show NOAA's type 1004 as 1,004.
    label = re.sub(r"^\s*1[ ,.'](?=0\d\d\b)(?!000)", "1", unicodedata.normalize("NFKC", label))
    if number := re.match(r"\s*(\d{1,4})(?:[.,]0*)?(?![\d.,])", label):
        return int(number[1])
    text = re.sub(r"[\W_]+", " ", label.lower()).strip()
    return next((code for pattern, code in patterns.items() if re.search(pattern, text)), None)


def get_ship_type_name(ship_type: pl.Expr) -> pl.Expr:
    """Return the name of each code in `ship_type`, or null where the code is unassigned."""
    return ship_type.replace_strict(SHIP_TYPE_NAMES, default=None, return_dtype=pl.String)


def expand_ship_types(names_or_codes: Iterable[int | str] | int | str) -> list[int]:
    """Expand codes (`70`), ranges (`70-74`) and family names (`cargo`) to a sorted code list."""
    is_scalar = isinstance(names_or_codes, int | str)
    codes: set[int] = set()
    for item in [names_or_codes] if is_scalar else names_or_codes:  # type: ignore[union-attr]
        codes.update(_expand_ship_type(str(item).strip()))
    return sorted(codes)


def _expand_ship_type(item: str) -> Iterable[int]:
    if span := re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", item):
        low, high = sorted((int(span[1]), int(span[2] or span[1])))
        return range(low, high + 1)
    code = None if item[:1].isdigit() else parse_ship_type(item)
    for codes in SHIP_TYPES.values():
        if code in codes:
            return codes
    raise SeakenError(
        f"unknown ship type {item!r}. Give a code, or one of: {', '.join(SHIP_TYPES)}"
    )
