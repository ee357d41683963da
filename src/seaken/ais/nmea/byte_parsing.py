"""Compiled parsing primitives over the half-open byte span `text[pos:end]`.

`text` extends at least `PADDING_BYTES` beyond every span, so that scans load eight bytes per step.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from seaken.ais.compilation import jit_helper, jit_inline
from seaken.ais.nmea.records import NO_SIGNAL, Bytes

PADDING_BYTES = 8
COMMA, STAR, BACKSLASH, COLON, DOT, QUOTE, SPACE, MINUS, OPENING_BRACE = b',*\\:." -{'
SEMICOLON, TAB = b";\t"
ONES = np.uint64(0x0101010101010101)


def pack_word(characters: str) -> int:
    """Pack up to seven bytes into a big-endian integer, for comparison with `read_word`."""
    return int.from_bytes(characters.encode(), "big")


@jit_inline
def get_byte(text: Bytes, pos: int, end: int) -> int:
    """Return `text[pos]`, or 0 if `pos >= end`."""
    return np.int64(text[np.uint64(pos)]) if pos < end else 0  # type: ignore[return-value]


@jit_inline
def read_word(text: Bytes, pos: int, end: int, length: int) -> int:
    value = 0
    for offset in range(length):
        value = value << 8 | get_byte(text, pos + offset, end)
    return value


@jit_inline
def load_uint64(text: Bytes, pos: int) -> np.uint64:
    """Load eight bytes, little-endian. This compiles to a single load instruction."""
    value = np.uint64(0)
    for offset in range(8):
        value |= np.uint64(text[np.uint64(pos) + np.uint64(offset)]) << np.uint64(8 * offset)
    return value


@jit_inline
def _find_byte_below(word: np.uint64, limit: int) -> int:
    """Return the index of the first of the eight bytes in `word` that is below `limit`, or 8."""
    borrows = (word - ONES * np.uint64(limit)) & ~word & ONES << np.uint64(7)
    return np.int64(trailing_zeros(borrows)) >> 3  # type: ignore[return-value, call-arg]


@jit_inline
def find_byte(text: Bytes, pos: int, end: int, target: int) -> int:
    """Return the offset of the first byte equal to `target`, or `end`."""
    while pos < end:
        index = _find_byte_below(load_uint64(text, pos) ^ ONES * np.uint64(target), 1)
        if index < 8:
            return min(pos + index, end)
        pos += 8
    return end


@jit_inline
def find_either(text: Bytes, pos: int, end: int, first: int, second: int) -> int:
    """Return the offset of the first byte equal to `first` or `second`, or `end`."""
    while pos < end:
        word = load_uint64(text, pos)
        index = min(
            _find_byte_below(word ^ ONES * np.uint64(first), 1),
            _find_byte_below(word ^ ONES * np.uint64(second), 1),
        )
        if index < 8:
            return min(pos + index, end)
        pos += 8
    return end


@jit_inline
def find_control(text: Bytes, pos: int, end: int) -> int:
    """Return the offset of the next byte below 14 (including CR and LF), or `end`."""
    while pos < end:
        index = _find_byte_below(load_uint64(text, pos), 14)
        if index < 8:
            return min(pos + index, end)
        pos += 8
    return end


@jit_inline
def is_digit(value: int) -> bool:
    return 48 <= value <= 57


@jit_inline
def is_letter(value: int) -> bool:
    return 97 <= value | 32 <= 122


@jit_inline
def parse_integer(text: Bytes, pos: int, end: int) -> tuple[int, int]:
    """Return the value of up to 18 digits (-1 if there are none) and the offset after them."""
    value, start = 0, pos
    end = min(end, pos + 18)
    while is_digit(get_byte(text, pos, end)):
        value = value * 10 + get_byte(text, pos, end) - 48
        pos += 1
    return (value if pos > start else -1), pos


@jit_inline
def parse_fraction(text: Bytes, pos: int, end: int) -> tuple[int, int]:
    """Parse decimals, after an optional point, to millionths. Also return the end offset."""
    pos += get_byte(text, pos, end) == DOT
    millionths, scale = 0, 1_000_000
    while is_digit(get_byte(text, pos, end)):
        scale //= 10
        millionths += (get_byte(text, pos, end) - 48) * scale
        pos += 1
    return millionths, pos


@jit_helper
def parse_signal(text: Bytes, pos: int, end: int) -> int:
    """Parse a level from -199 to 99 dBm to millionths of a dBm, or return NO_SIGNAL."""
    is_negative = get_byte(text, pos, end) == MINUS
    whole, pos = parse_integer(text, pos + is_negative, end)
    if not 0 <= whole < 100 + 100 * is_negative:
        return NO_SIGNAL
    level = whole * 1_000_000 + parse_fraction(text, pos, end)[0]
    return -level if is_negative else level


@jit_inline
def parse_hex_pair(text: Bytes, pos: int, end: int) -> int:
    """Return the value of two hexadecimal digits, or -1."""
    value = 0
    for offset in range(2):
        digit = get_byte(text, pos + offset, end)
        if not (is_digit(digit) or 97 <= digit | 32 <= 102):
            return -1
        value = value * 16 + (digit & 15) + 9 * (digit >> 6)
    return value


@jit_inline
def compute_checksum(text: Bytes, pos: int, end: int) -> int:
    """Return the XOR of the span's bytes."""
    total = np.uint64(0)
    while pos + 8 < end:
        total ^= load_uint64(text, pos)
        pos += 8
    if pos < end:
        total ^= load_uint64(text, pos) << np.uint64(8 * (pos + 8 - end))
    total ^= total >> np.uint64(32)
    total ^= total >> np.uint64(16)
    return np.int64(total ^ total >> np.uint64(8)) & 255  # type: ignore[return-value]
