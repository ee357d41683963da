"""Provider conventions that cannot be inferred from column names."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from seaken.ais.tables.column_aliases import RAW_DEGREES


@dataclass(frozen=True)
class Layout:
    """A provider's conventions. Names are lowercase, without spaces or punctuation."""

    provider: str
    signature: str
    """The column names that identify the provider."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Provider-specific column name of each field."""
    scales: Mapping[str, float] = field(default_factory=dict)
    """Factors to canonical units, applied to integers unless the evidence contradicts them."""
    may_be_scaled: bool = False
    """Whether integer speeds may be in tenths, as the signature is not only the provider's."""
    has_standard_units: bool = False
    """Whether units and axis order are beyond doubt."""
    unused_columns: str | None = None
    """The provider's columns that are no AIS field. None if they are too many to list."""
    day_first: bool | None = None
    ships_only: bool = False
    """Whether every row comes from a ship, or a beacon or buoy, regardless of its MMSI block."""
    overflows: bool = False
    """Whether a high course or speed is written as a negative number."""


_RAW_AIS_SCALES = {"lat": RAW_DEGREES, "lon": RAW_DEGREES, "sog": 0.1, "cog": 0.1, "draught_m": 0.1}

DANISH_HEADER = (
    "Timestamp,Type of mobile,MMSI,Latitude,Longitude,Navigational status,ROT,SOG,COG,Heading,IMO,"
    "Callsign,Name,Ship type,Cargo type,Width,Length,Type of position fixing device,Draught,"
    "Destination,ETA,Data source type,A,B,C,D"
)
"""The Danish Maritime Authority's header. Older files lack it, and the last four columns."""

SEAKEN_LAYOUT = Layout(
    "seaken",
    "mmsi repeated ownship transceiver",
    has_standard_units=True,
    unused_columns="",
    ships_only=True,
)
LAYOUTS = [
    SEAKEN_LAYOUT,
    Layout(
        "NOAA",
        "mmsi basedatetime",
        has_standard_units=True,
        unused_columns="cargo",
        ships_only=True,
        overflows=True,
    ),
    Layout(
        "the Danish Maritime Authority",
        "timestamp typeofmobile",
        has_standard_units=True,
        unused_columns="rot cargotype typeofpositionfixingdevice datasourcetype",
        day_first=True,
    ),
    Layout("AISHub", "mmsi navstat dest callsign", scales=_RAW_AIS_SCALES),
    Layout(
        "MarineTraffic",
        "mmsi shipid lat lon speed heading course status timestamp",
        scales={"sog": 0.1, "draught_m": 0.1},
    ),
    Layout(
        "MarineTraffic's simple form",
        "mmsi lat lon speed heading course status timestamp",
        may_be_scaled=True,
        unused_columns="",
    ),
    Layout(
        "exactEarth's messages",
        "messageid repeatindicator millisecond",
        {"message_type": "messageid"},
        scales={"draught_m": 0.1},
    ),
    Layout("aisstream", "messageid repeatindicator", {"message_type": "messageid"}),
    Layout("BarentsWatch", "msgtime positionfixingdevicetype", scales={"draught_m": 0.1}),
    Layout("exactEarth", "dtposutc vesselclass", {"transceiver": "vesselclass"}),
    Layout("gpsd", "class type repeat scaled", {"message_type": "type"}, scales=_RAW_AIS_SCALES),
]


def find_layout(keys: Set[str]) -> Layout:
    """Return the first layout whose signature is in `keys`, or the default layout."""
    matches = (layout for layout in LAYOUTS if keys >= set(layout.signature.split()))
    return next(matches, Layout("", "", unused_columns=""))
