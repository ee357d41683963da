"""Last compiled pass: extraction of message fields as columns."""

import functools

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.compilation import jit_inline, jit_kernel
from seaken.ais.nmea import layouts
from seaken.ais.nmea.byte_parsing import SPACE
from seaken.ais.nmea.fragments import MAX_PENDING, MAX_SYMBOLS, join_fragments
from seaken.ais.nmea.layouts import Field
from seaken.ais.nmea.records import MESSAGE, Bytes, Record, Records

NUMERIC_FIELD = np.dtype(
    [(name, "i8") for name in ("symbol", "shift", "mask", "sign_bit")]
    + [(name, "f8") for name in ("per_unit", "lowest", "highest")]
)
LAYOUT_COUNT = layouts.PART_B + 1
_LINE_FEED, _MAX_TEXT_BYTES = 10, 35
_CARRIER_SENSE_STATE = 0b1_1100000000000000110
type Rows = NDArray[np.intp]


@jit_inline
def _read_unsigned(symbols: Bytes, row: int, first: int, shift: int, mask: int) -> int:
    """Read a field of up to 30 bits, which spans at most six symbols at any alignment."""
    window = 0
    for offset in range(6):
        window = window << 6 | symbols[np.uint64(row), np.uint64(first + offset)]
    return window >> shift & mask


@jit_kernel
def _read_numbers(
    symbols: Bytes, layout: Bytes, rows: Rows, fields: NDArray[np.void], out: NDArray[np.float64]
) -> None:
    for index, row in enumerate(rows):
        descriptors = fields[layout[np.uint64(row)]]
        for column in range(len(descriptors)):
            field: Record = descriptors[column]
            raw = _read_unsigned(symbols, row, field.symbol, field.shift, field.mask)
            value = ((raw ^ field.sign_bit) - field.sign_bit) / field.per_unit
            out[column, index] = (
                value if (field.lowest <= value) & (value <= field.highest) else np.nan
            )


@jit_kernel
def decode_slots(
    layout: Bytes,
    bits: NDArray[np.int16],
    states: NDArray[np.float64],
    offsets: NDArray[np.float64],
) -> None:
    """Replace each communication state by its slot time-out, and write its slot offset.

    Both are NaN for a carrier-sense unit, and for the blank state of re-encoded data.
    """
    for row in range(len(states)):
        state = np.int64(states[row]) if states[row] >= 0 and bits[row] >= 168 else 0
        timeout, offset = state >> 14 & 7, state & 0x3FFF
        if layout[row] == 3 or state >> 19:  # ITDMA: a keep flag, and an increment
            timeout, offset = state & 1, (state >> 4 & 0x1FFF) + 8192 * (state >> 1 & 7 > 4)
        elif timeout:  # the submessage is not an offset
            offset = 0
        is_valid = state & 0x1FFFF != 0 and state != _CARRIER_SENSE_STATE
        states[row] = timeout if is_valid else np.nan
        offsets[row] = offset if is_valid and offset else np.nan


@jit_inline
def _copy_characters(symbols: Bytes, row: int, start: int, end: int, out: Bytes, pos: int) -> int:
    """Copy the text in bits `start:end`, up to its `@` padding, and return the new `pos`."""
    first, shift = start // 6, 6 - start % 6
    for offset in range((end - start) // 6):
        pair = symbols[np.uint64(row), np.uint64(first + offset)] << 6
        character = (pair | symbols[np.uint64(row), np.uint64(first + offset + 1)]) >> shift & 63
        if character == 0:
            break
        out[np.uint64(pos)] = character + 64 * (character < 32)
        pos += 1
    return pos


@jit_kernel
def _read_texts(
    symbols: Bytes,
    bits: NDArray[np.int16],
    layout: Bytes,
    rows: Rows,
    spans: Rows,
    out: Bytes,
    empty: NDArray[np.bool_],
) -> int:
    """Write each row's text to `out` as one line, and return the total length."""
    pos = 0
    for index, row in enumerate(rows):
        start, end, extra_start, extra_end = spans[layout[row]]
        line_start = pos
        pos = _copy_characters(symbols, row, start, end, out, pos)
        if 6 * (pos - line_start) == end - start:
            pos = _copy_characters(symbols, row, extra_start, min(extra_end, bits[row]), out, pos)
        while pos > line_start and out[pos - 1] == SPACE:
            pos -= 1
        out[pos], empty[index] = _LINE_FEED, pos == line_start
        pos += 1
    return pos


@functools.cache
def _build_numeric_fields(names: tuple[str, ...]) -> NDArray[np.void]:
    """Build a descriptor per layout and name. A missing field gets an empty valid range."""
    fields = np.empty((LAYOUT_COUNT, len(names)), NUMERIC_FIELD)
    for layout, column in np.ndindex(fields.shape):
        specs = {**layouts.HEADER, **layouts.NUMERIC_FIELDS.get(layout, {})}
        specs |= layouts.AUXILIARY_FIELDS.get(layout, {})
        start, bits, per_unit, lowest, highest, _ = specs.get(names[column], Field(0, 0, lowest=1))
        sign_bit = 1 << bits - 1 if lowest < 0 else 0
        location = start // 6, 36 - start % 6 - bits, (1 << bits) - 1
        fields[layout, column] = (*location, sign_bit, per_unit, lowest, highest)
    return fields


@functools.cache
def _build_text_spans(name: str) -> Rows:
    """Return, per layout, the start and end bits of text field `name` and of its extension."""
    spans = np.zeros((LAYOUT_COUNT, 4), np.intp)
    for layout, texts in layouts.TEXT_FIELDS.items():
        if field := texts.get(name):
            spans[layout, :2] = field.start, field.end
    if name == "name":
        spans[21, 2:] = layouts.NAME_EXTENSION.start, layouts.NAME_EXTENSION.end
    return spans


def split_lines(lines: Bytes) -> pl.Series:
    """Split LF-terminated bytes into strings. Polars' split has a high fixed cost."""
    text = str(lines.data, errors="replace")
    strings = text.split("\n") if len(text) < 20_000 else pl.Series([text]).str.split("\n")[0]
    return pl.Series(strings, dtype=pl.String)[:-1]


class Payloads:
    """Reassembled message payloads, with access by field name."""

    def __init__(self, symbols: Bytes, bits: NDArray[np.int16]) -> None:
        self.symbols, self.bits = symbols, bits.copy()
        self.message_type = symbols[:, 0] & np.uint8(63)
        self.layout: Bytes = self.message_type.copy()
        rows = np.flatnonzero(self.layout == layouts.PART_A)
        (part,) = self.read_numbers(rows, "part")
        self.layout[rows] = np.select([part == 0, part == 1], [layouts.PART_A, layouts.PART_B], 0)

    def read_numbers(self, rows: Rows, *names: str) -> NDArray[np.float64]:
        """Return one row per name, in the field's unit, with NaN for "not available"."""
        values = np.empty((len(names), len(rows)))
        _read_numbers(self.symbols, self.layout, rows, _build_numeric_fields(names), values)
        return values

    def read_columns(self, rows: Rows, *names: str) -> dict[str, pl.Series]:
        pairs = zip(names, self.read_numbers(rows, *names), strict=True)
        return {name: pl.Series(name, values, nan_to_null=True) for name, values in pairs}

    def read_text(self, rows: Rows, name: str) -> pl.Series:
        """Return text field `name` without padding, or null where it is empty."""
        lines, empty = np.empty(len(rows) * _MAX_TEXT_BYTES, np.uint8), np.empty(len(rows), bool)
        spans = _build_text_spans(name)
        size = _read_texts(self.symbols, self.bits, self.layout, rows, spans, lines, empty)
        return split_lines(lines[:size]).scatter(np.flatnonzero(empty), None)


def unpack_payloads(text: Bytes, sentences: Records) -> Payloads:
    """Return the payloads of single-sentence messages. `sentences` must be a copy."""
    messages = np.empty(len(sentences), MESSAGE)
    symbols = np.zeros((len(sentences), MAX_SYMBOLS), np.uint8)
    join_fragments(text, sentences, np.empty(MAX_PENDING, np.int32), messages, symbols)
    return Payloads(symbols, messages["bits"])
