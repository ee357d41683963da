"""Decoder fuzzer: `NUMBA_BOUNDSCHECK=1 python -m tests.ais.nmea.fuzz LINES SEED`"""

import random
import re
import sys

from seaken.errors import SeakenError
from tests.ais.nmea.builders import append_checksum, build_mixed_log, build_sentence, decode_chunks

SPECIAL_CHARACTERS = '!$\\*,:;-+./"{}@#Z \r\t\x00\xff0123456789'
SYMBOLS = [chr(code) for code in (*range(48, 88), *range(96, 120))]


def mutate_line(line, rng):
    for _ in range(rng.randrange(4)):
        pos, length = rng.randrange(len(line) + 1), rng.choice([0, 1, 1, 2, 9, 99])
        line = (
            line[:pos]
            + rng.choice(SPECIAL_CHARACTERS) * rng.choice([0, 1, 1, 25])
            + line[pos + length :]
        )
    if rng.random() < 0.7:  # valid checksums let the mutation reach the later passes
        line = re.sub(
            r"(?<=[!$\\])([^!$\\*]*)\*\w\w", lambda match: append_checksum(match[1]), line
        )
    return line


def generate_message(rng):
    text = rng.choice("12345;9BCEHK") + "".join(rng.choices(SYMBOLS, k=rng.randrange(100)))
    count = rng.choice([1, 1, 2, 3, 9])
    return build_sentence(
        text, count, rng.randint(1, count), rng.randrange(2), fill=rng.randrange(10)
    )


def main(line_count, seed=0):
    rng, seed_lines, decoded_count = random.Random(seed), build_mixed_log(), 0
    for _ in range(line_count // 100):
        log = [
            mutate_line(
                rng.choice([*seed_lines, generate_message(rng)] + [generate_message(rng)] * 4), rng
            )
            for _ in range(100)
        ]
        text = "\n".join(log).encode("latin-1")
        split_offset = rng.randrange(len(text))
        try:
            batch = decode_chunks(
                [text[:split_offset], text[split_offset:]], timezone="Europe/Paris"
            )
        except SeakenError:  # a mutation made a date ambiguous
            continue
        counts = batch.counts
        assert counts.read == counts.kept.total() + counts.rejected.total() >= text.count(b"\n")
        assert len(batch.rejected) == counts.rejected.total()
        assert batch.reports["lat"].is_between(-90, 90).all()
        decoded_count += 100
    assert decoded_count > line_count / 2


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
