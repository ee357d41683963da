import pytest

from seaken.ais.codes import SHIP_TYPES, expand_ship_types, parse_status
from seaken.errors import SeakenError

STATUS_NAMES = {
    0: "under way using engine",
    1: "at anchor",
    2: "not under command",
    3: "restricted manoeuvrability",
    4: "constrained by her draught",
    5: "moored",
    6: "aground",
    7: "engaged in fishing",
    8: "under way sailing",
    9: "reserved for high-speed craft",
    10: "reserved for wing-in-ground craft",
    11: "towing astern",
    12: "pushing ahead or towing alongside",
    13: "reserved",
    14: "search and rescue transmitter",
    15: "undefined",
}


def test_canonical_names_round_trip():
    assert [parse_status(name) for name in STATUS_NAMES.values()] == list(range(16))
    assert all(expand_ship_types([name]) == sorted(codes) for name, codes in SHIP_TYPES.items())


@pytest.mark.parametrize(
    ("label", "code"),
    [("Restricted maneuverability", 3), ("UNDER_WAY_SAILING", 8), ("5.0", 5), ("Active", None)],
)
def test_provider_status_labels(label, code):
    assert parse_status(label) == code


def test_ship_types_by_code_range_or_family():
    assert expand_ship_types([30, "36-37", " Tug"]) == [30, 36, 37, 52]
    with pytest.raises(SeakenError, match="unknown ship type 'submarine'"):
        expand_ship_types(["submarine"])
