"""Large NMEA inputs: whole real logs, repeated with shifted times and MMSIs."""

import gzip
import re
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, WORK_DIRECTORY
from seaken.ais.nmea.fragments import ARMOR
from seaken.files import write_atomically

LOGS = (
    "denmark-network.txt.gz",
    "north-sea-network.txt.gz",
    "global-tag-blocks.txt.gz",
    "guadeloupe.log.gz",
    "denmark-drifting-ship.ais.gz",
    *(f"vernon/ais_vernon_2016{day}.log.gz" for day in ("0331", "0401", "0404", "0410", "0411")),
)
DAY, DAY_START_S = "2024-01-15", 1_705_276_800
"""Every report falls on this day."""
HEX = np.frombuffer(b"0123456789ABCDEF", np.uint8)


def make_nmea_log(line_count: int) -> Path:
    """Return the path of a cached log of `line_count` lines in their original timestamp formats."""
    path = WORK_DIRECTORY / f"real-{line_count}.nmea"
    if not path.exists():
        template = _Template()
        with write_atomically(path) as partial, partial.open("wb") as log:
            for repeat, written in enumerate(range(0, line_count, len(template.line_ends))):
                count = min(line_count - written, len(template.line_ends))
                log.write(template.shift_log(repeat)[: template.line_ends[count - 1] + 1])
    return path


class _Template:
    """The real logs moved to one day, with the offsets of the bytes that each repeat modifies."""

    def __init__(self) -> None:
        raw = b"".join(gzip.decompress((DATA / "nmea" / name).read_bytes()) for name in LOGS)
        raw = re.sub(rb"(?m)^\d{4}-\d\d-\d\d", DAY.encode(), raw)
        raw = re.sub(rb"\$PGHP,1,\d+,\d+,\d+,(\d+)(,[^*]*)\*..", _replace_gatehouse_date, raw)
        self.text = np.frombuffer(raw, np.uint8)
        self.line_ends = np.flatnonzero(self.text == 10)

        def find_match_ends(pattern: bytes) -> np.ndarray:
            return np.array([match.end() for match in re.finditer(pattern, raw)])

        self.hours = find_match_ends(rb"2024(?:-01-15 |,1,15,)")[:, None] + np.arange(2)
        self.epochs = find_match_ends(rb"(?:\n|c:|\*..,)(?=\d{10}\b)")[:, None] + np.arange(10)
        mmsi_offsets = find_match_ends(rb"VD[MO],\d,1,\d?,\w?,....(?=[0-W`-w]{2})")
        self.mmsi_symbols = mmsi_offsets[:, None] + np.arange(2)
        spans = [match.span() for match in re.finditer(rb"[!$\\][^*\n\\]*\*[0-9A-F]{2}", raw)]
        self.starts, self.stars = (np.array(spans) - (0, 3)).T

    def shift_log(self, repeat: int) -> np.ndarray:
        text = self.text.copy()
        _transform_digits(text, self.hours, lambda hour: (hour + 7 * repeat) % 24)
        _transform_digits(
            text, self.epochs, lambda epoch: DAY_START_S + (epoch + 7 * 3600 * repeat) % 86_400
        )
        steps = np.array(divmod(repeat, 64), np.uint8)
        text[self.mmsi_symbols] = ARMOR[(ARMOR.searchsorted(text[self.mmsi_symbols]) + steps) % 64]
        # XOR each checksum with the change in its text, so that invalid checksums remain invalid.
        change = np.bitwise_xor.accumulate(text ^ self.text)
        change = change[self.stars] ^ change[self.starts]
        for offset, nibble in ((1, change >> 4), (2, change & 15)):
            text[self.stars + offset] = HEX[
                np.searchsorted(HEX, text[self.stars + offset]) ^ nibble
            ]
        return text


def _replace_gatehouse_date(match: re.Match[bytes]) -> bytes:
    body = b"PGHP,1,2024,1,15,%02d%s" % (int(match[1]), match[2])
    return b"$%s*%02X" % (body, np.bitwise_xor.reduce(np.frombuffer(body, np.uint8)))


def _transform_digits(text: np.ndarray, digits: np.ndarray, transform) -> None:
    powers = 10 ** np.arange(digits.shape[1])[::-1]
    text[digits] = transform((text[digits] - 48) @ powers)[:, None] // powers % 10 + 48
