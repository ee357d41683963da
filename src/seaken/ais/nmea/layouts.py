"""Bit layout of each message type, per ITU-R M.1371."""

from typing import NamedTuple


class Field(NamedTuple):
    """A bit field. Its value is `raw / per_unit`, or null outside `[lowest, highest]`."""

    start: int
    bits: int
    per_unit: int = 1
    lowest: float = 0
    highest: float = 2**30
    missing: int = 0
    """The raw sentinel for "not available"."""

    @property
    def end(self) -> int:
        return self.start + self.bits


def _define_position(start: int, lon_bits: int = 28, per_degree: int = 600_000) -> dict[str, Field]:
    return {
        "lon": Field(start, lon_bits, per_degree, -180, 180, missing=181 * per_degree),
        "lat": Field(start + lon_bits, lon_bits - 1, per_degree, -90, 90, missing=91 * per_degree),
    }


def _define_motion(sog: int, cog: int) -> dict[str, Field]:
    return {
        "sog": Field(sog, 10, per_unit=10, highest=102.2, missing=1023),
        "cog": Field(cog, 12, per_unit=10, highest=359.9, missing=3600),
        "heading": Field(cog + 12, 9, highest=359, missing=511),
    }


def _define_dimensions(start: int) -> dict[str, Field]:
    return {
        "to_bow": Field(start, 9),
        "to_stern": Field(start + 9, 9),
        "to_port": Field(start + 18, 6),
        "to_starboard": Field(start + 24, 6),
    }


HEADER = {"message_type": Field(0, 6), "repeat": Field(6, 2), "mmsi": Field(8, 30)}
PART_A, PART_B = 24, 64
"""Layout IDs of the two parts of message 24. 64 is outside the range of message types."""

_CLASS_A = {"status": Field(38, 4, missing=15), **_define_position(61), **_define_motion(50, 116)}
_CLASS_B = {**_define_position(57), **_define_motion(46, 112)}

NUMERIC_FIELDS: dict[int, dict[str, Field]] = {
    1: _CLASS_A,
    2: _CLASS_A,
    3: _CLASS_A,
    4: _define_position(79),
    5: {
        "imo": Field(40, 30, lowest=1),
        "ship_type": Field(232, 8, lowest=1),
        **_define_dimensions(240),
        "month": Field(274, 4, lowest=1, highest=12),
        "day": Field(278, 5, lowest=1),
        "hour": Field(283, 5, highest=23, missing=24),
        "minute": Field(288, 6, highest=59, missing=60),
        "draught_m": Field(294, 8, per_unit=10, lowest=0.1),
    },
    9: _define_position(61),
    11: _define_position(79),
    18: _CLASS_B,
    19: {**_CLASS_B, "ship_type": Field(263, 8, lowest=1), **_define_dimensions(271)},
    21: _define_position(164),
    PART_A: {},
    PART_B: {"ship_type": Field(40, 8, lowest=1), **_define_dimensions(132)},
    27: {
        "status": Field(40, 4, missing=15),
        **_define_position(44, lon_bits=18, per_degree=600),
        "sog": Field(79, 6, highest=62, missing=63),
        "cog": Field(85, 9, highest=359, missing=511),
    },
    28: _define_position(44),
}

TEXT_FIELDS: dict[int, dict[str, Field]] = {
    5: {"call_sign": Field(70, 42), "name": Field(112, 120), "destination": Field(302, 120)},
    19: {"name": Field(143, 120)},
    21: {"name": Field(43, 120)},
    PART_A: {"name": Field(40, 120)},
    PART_B: {"call_sign": Field(90, 42)},
}
NAME_EXTENSION = Field(272, 84)
"""The variable-length name extension of message 21, up to the end of the payload."""

TRANSCEIVERS = {1: "A", 2: "A", 3: "A", 18: "B", 19: "B", 27: None}
"""Ships' position reports. Message 27 does not identify the transceiver class."""
STATIC_LAYOUTS = (5, 19, PART_A, PART_B)
NOT_SHIPS = {
    4: "base_station",
    9: "aircraft",
    11: "time_response",
    21: "aid_to_navigation",
    28: "aid_to_navigation",
}

_CLOCK = {
    "year": Field(38, 14, lowest=1980, highest=2099),
    "month": Field(52, 4, lowest=1, highest=12),
    "day": Field(56, 5, lowest=1),
    "hour": Field(61, 5, highest=23),
    "minute": Field(66, 6, highest=59),
    "second": Field(72, 6, highest=59),
}
_CLASS_A_TIMING = {"second": Field(137, 6, highest=59), "communication_state": Field(149, 19)}
AUXILIARY_FIELDS: dict[int, dict[str, Field]] = {
    1: _CLASS_A_TIMING,
    2: _CLASS_A_TIMING,
    3: _CLASS_A_TIMING,
    4: _CLOCK,
    11: _CLOCK,
    18: {"second": Field(133, 6, highest=59), "communication_state": Field(148, 20)},
    PART_A: {"part": Field(38, 2)},
}
"""Fields that a valid payload may lack. Message 18's state starts with an ITDMA flag."""


def count_required_bits(layout: int) -> int:
    """Return the end bit of the last decoded field."""
    return max(
        field.end
        for field in (*NUMERIC_FIELDS[layout].values(), *TEXT_FIELDS.get(layout, {}).values())
    )
