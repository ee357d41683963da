"""Signal levels, slot announcements and non-ship senders."""

import pytest

from tests.ais.nmea.builders import (
    EPOCH,
    append_checksum,
    build_sentence,
    build_tag_block,
    decode_chunks,
    decode_lines,
    encode_payload,
    encode_position,
)

REPORT = build_sentence(encode_position(), sequence=4)


def build_signal(sequence, dbm):
    return "$" + append_checksum(f"AIVSI,0,{sequence},221320.5,880,{dbm},17")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([REPORT, build_signal(4, -94)], [-94]),
        ([REPORT, build_signal(5, -94)], [None]),
        ([REPORT, build_signal(4, "")], [None]),
        ([REPORT, REPORT, build_signal(4, -94)], [None, -94]),
        (
            [
                build_tag_block("g:1-2-7,s:a") + REPORT,
                build_tag_block("g:1-2-8,s:b") + REPORT,
                build_tag_block("g:2-2-7") + build_signal(4, -70),
            ],
            [-70, None],
        ),
        ([f"{REPORT},s2345,d-098,T33.7,r003669901,{EPOCH}"], [-98]),
        ([f'{{"nmea":["{REPORT}"],"signalpower":-15.704244}}'], [-15.704244]),
        ([f'{{"nmea":["{REPORT}"],"signalpower":1024}}'], [None]),
    ],
)
def test_signal_level(lines, expected):
    assert decode_lines(*lines, "").reports["signal_dbm"].to_list() == expected


def test_signal_level_in_the_next_chunk():
    lines = [REPORT, build_signal(4, -94), REPORT, build_signal(4, -60), REPORT]
    chunks = ["\n".join(lines[:3]) + "\n", "\n".join(lines[3:])]
    batch = decode_chunks(map(str.encode, chunks))
    assert batch.reports["signal_dbm"].to_list() == [-94, -60, None]
    assert batch.counts.kept == {"ship reports": 3, "signal levels": 2}


@pytest.mark.parametrize(
    ("message_type", "state", "expected"),
    [
        (1, 3 << 14 | 25, (3, None)),  # the submessage is a station count
        (1, 2240, (0, 2240)),
        (1, 0, (None, None)),
        (3, 375 << 4 | 1, (1, 375)),
        (3, 100 << 4 | 5 << 1, (0, 8292)),
    ],
)
def test_slot_announcements(message_type, state, expected):
    line = build_sentence(encode_position(message_type=message_type, state=state))
    assert decode_lines(line).reports.select("slot_timeout", "slot_offset").row(0) == expected


def test_beacons_and_net_buoys_are_not_ships():
    mmsis = [970010001, 972010001, 974010001, 994010630, 982110001, 999999999]
    batch = decode_lines(*(build_sentence(encode_position(mmsi)) for mmsi in mmsis))
    assert batch.reports["mmsi"].to_list() == mmsis[4:]
    assert batch.others["kind"].to_list() == ["distress_beacon"] * 3 + ["aid_to_navigation"]
    assert batch.others["status"].to_list() == [5] * 4
    assert batch.counts.kept == {"ship reports": 2, "base stations, buoys and aircraft": 4}


def test_message_28_is_an_aid_to_navigation():
    head = [(28, 6), (0, 2), (992111234, 30), (12, 6)]
    line = build_sentence(encode_payload(*head, (-1_950_000, 28), (32_700_000, 27), (0, 69)))
    others = decode_lines(line).others.select("mmsi", "kind", "lat", "lon", "message_type")
    assert others.rows() == [(992111234, "aid_to_navigation", 54.5, -3.25, 28)]
