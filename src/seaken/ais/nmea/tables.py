"""Conversion of reassembled messages to the reports, vessels and others tables."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.nmea import layouts
from seaken.ais.nmea.fields import LAYOUT_COUNT, Payloads, Rows, decode_slots
from seaken.ais.nmea.records import NO_SIGNAL, NO_TIME, Bytes, Outcome
from seaken.ais.schema import OTHERS, REPORTS, VESSELS, Batch, conform_to_schema

AUXILIARY_CRAFT = 98
"""MMSI prefix of craft that send the parent ship's MMSI in the dimension fields."""


def _index_by_layout(values: Mapping[int, object], default: object = None) -> list[object]:
    return [values.get(layout, default) for layout in range(LAYOUT_COUNT)]


_REQUIRED_BITS = np.array(
    _index_by_layout({n: layouts.count_required_bits(n) for n in layouts.NUMERIC_FIELDS}, 6), "i2"
)
_OUTCOME_BY_LAYOUT = np.array(
    _index_by_layout(
        dict.fromkeys(layouts.STATIC_LAYOUTS, Outcome.VESSEL)
        | dict.fromkeys(layouts.TRANSCEIVERS, Outcome.REPORT)
        | dict.fromkeys(layouts.NOT_SHIPS, Outcome.NOT_SHIP),
        Outcome.OTHER_TYPE,
    ),
    np.int8,
)
_TRANSCEIVER = pl.Series("transceiver", _index_by_layout(layouts.TRANSCEIVERS), pl.String)
_KIND = pl.Series("kind", _index_by_layout(layouts.NOT_SHIPS), pl.String)
_DATES = pl.Series(
    [None] + [f"{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 32)]
)
_MINUTES = pl.Series(
    [""] + [f" {hour:02}:{minute:02}" for hour in range(24) for minute in range(60)]
)


def _gather_values(values: pl.Series, codes: np.ndarray) -> pl.Series:
    """Return `values[codes]`. A constant result is built much faster than a gathered one."""
    if codes.min() == codes.max():
        return values.new_from_index(int(codes[0]), len(codes))
    return values.gather(pl.Series(codes.astype(np.uint32)))


def _build_table(columns: Mapping[str, pl.Series], schema: pl.Schema) -> pl.DataFrame:
    return conform_to_schema(pl.DataFrame(columns), schema)


def _read_motion(payloads: Payloads, rows: Rows) -> dict[str, pl.Series]:
    names = ("sog", "cog", "heading", "status", "slot_timeout", "slot_offset")
    numbers = payloads.read_numbers(rows, *names[:4], "communication_state", "repeat")
    layout = payloads.layout.take(rows)
    columns = {
        "transceiver": _gather_values(_TRANSCEIVER, layout),
        "repeated": pl.Series(numbers[5] > 0),
    }
    decode_slots(layout, payloads.bits.take(rows), numbers[4], numbers[5])
    pairs = zip(names, numbers, strict=True)
    return columns | {name: pl.Series(values, nan_to_null=True) for name, values in pairs}


def _read_static_data(payloads: Payloads, rows: Rows) -> dict[str, pl.Series]:
    columns = payloads.read_columns(rows, "imo", "ship_type", "draught_m")
    columns |= {name: payloads.read_text(rows, name) for name in layouts.TEXT_FIELDS[5]}

    mmsi, bow, stern, port, starboard = payloads.read_numbers(
        rows, "mmsi", "to_bow", "to_stern", "to_port", "to_starboard"
    )
    has_size = (mmsi // 10**7 != AUXILIARY_CRAFT) | (payloads.layout[rows] != layouts.PART_B)
    for name, size in (("length_m", bow + stern), ("width_m", port + starboard)):
        columns[name] = pl.Series(np.where(has_size & (size > 0), size, np.nan), nan_to_null=True)

    month, day, hour, minute = payloads.read_numbers(rows, "month", "day", "hour", "minute")
    date = _gather_values(_DATES, np.nan_to_num((month - 1) * 31 + day))
    columns["eta"] = date + _gather_values(_MINUTES, np.nan_to_num(hour * 60 + minute + 1))
    return columns


def tabulate_messages(
    messages: NDArray[np.void], symbols: Bytes, stations: pl.Series
) -> tuple[Batch, NDArray[np.int8]]:
    """Return the tables and the `Outcome` of each message."""
    payloads = Payloads(symbols, messages["bits"])
    all_rows = np.arange(len(messages))
    mmsi, lat, lon = payloads.read_numbers(all_rows, "mmsi", "lat", "lon")

    outcome = _OUTCOME_BY_LAYOUT.take(payloads.layout)
    outcome[(mmsi == 0) & (outcome != Outcome.OTHER_TYPE.value)] = Outcome.BAD_MMSI
    outcome[payloads.bits < _REQUIRED_BITS.take(payloads.layout)] = Outcome.SHORT_PAYLOAD
    outcome[~messages["is_valid"]] = Outcome.MALFORMED
    is_report, is_other = outcome == Outcome.REPORT.value, outcome == Outcome.NOT_SHIP.value
    has_static = (outcome == Outcome.VESSEL.value) | (is_report & (payloads.layout == 19))
    no_position = np.isnan(lat + lon) & (is_report | is_other)
    outcome[no_position] = np.where(has_static[no_position], Outcome.VESSEL, Outcome.NO_POSITION)

    all_times, station, own_ship = (messages[n].copy() for n in ("time", "station", "own_ship"))

    def read_common(rows: Rows) -> dict[str, pl.Series]:
        times = all_times.take(rows)
        return {
            "time": pl.Series(times).scatter(np.flatnonzero(times == NO_TIME), None),
            "mmsi": pl.Series(mmsi.take(rows).astype(np.int64)),
            "lat": pl.Series(lat.take(rows)),
            "lon": pl.Series(lon.take(rows)),
            "message_type": pl.Series(payloads.message_type.take(rows).view(np.int8)),
            "own_ship": pl.Series(own_ship.take(rows)),
        }

    def read_station(rows: Rows) -> dict[str, pl.Series]:
        return {"station": _gather_values(stations, station.take(rows))}

    batch = Batch()
    if len(rows := np.flatnonzero(is_report & ~no_position)):
        columns = read_common(rows) | read_station(rows) | _read_motion(payloads, rows)
        if messages["signal"].max() != NO_SIGNAL:
            signal = messages["signal"][rows]
            dbm = np.where(signal != NO_SIGNAL, signal / 1e6, np.nan)
            columns["signal_dbm"] = pl.Series(dbm, nan_to_null=True)
        batch.reports = _build_table(columns, REPORTS)
    if len(rows := np.flatnonzero(is_other & ~no_position)):
        kind = _gather_values(_KIND, payloads.layout.take(rows))
        name = payloads.read_text(rows, "name")
        columns = read_common(rows) | read_station(rows) | {"kind": kind, "name": name}
        batch.others = _build_table(columns, OTHERS)
    if len(rows := np.flatnonzero(has_static)):
        batch.vessels = _build_table(read_common(rows) | _read_static_data(payloads, rows), VESSELS)
    return batch, outcome
