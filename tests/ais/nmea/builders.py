"""NMEA sentence builders that are independent of the package's encoder."""

from datetime import UTC, datetime
from functools import reduce

from seaken.ais.nmea.decoder import NmeaDecoder
from seaken.ais.schema import Batch

EPOCH = 1_700_000_000  # 2023-11-14 22:13:20 UTC


def append_checksum(body):
    return f"{body}*{reduce(lambda total, character: total ^ ord(character), body, 0):02X}"


def build_tag_block(body):
    return f"\\{append_checksum(body)}\\"


def encode_payload(*fields):
    """Encode (value, bit width) pairs. Text values are padded with @."""
    bits = ""
    for value, width in fields:
        if isinstance(value, str):
            bits += "".join(f"{ord(c) & 63:06b}" for c in value.ljust(width // 6, "@"))
        else:
            bits += f"{value % (1 << width):0{width}b}"
    symbols = (int(bits[pos : pos + 6].ljust(6, "0"), 2) for pos in range(0, len(bits), 6))
    return "".join(chr(symbol + 48 + 8 * (symbol > 39)) for symbol in symbols)


def build_sentence(text, count=1, number=1, sequence="", channel="A", fill=0, name="AIVDM"):
    return "!" + append_checksum(f"{name},{count},{number},{sequence},{channel},{text},{fill}")


def encode_position(
    mmsi=211000001,
    lat=54.5,
    lon=-3.25,
    sog=123,
    cog=456,
    heading=78,
    repeat=0,
    message_type=1,
    second=0,
    state=0,
):
    coordinates = [(round(lon * 600_000), 28), (round(lat * 600_000), 27)]
    head = [(message_type, 6), (repeat, 2), (mmsi, 30), (5, 4), (0, 8), (sog, 10), (0, 1)]
    return encode_payload(*head, *coordinates, (cog, 12), (heading, 9), (second, 6), (state, 25))


def build_voyage(mmsi, destination, sequence=3, channel="A"):
    """Return the two sentences of a message 5."""
    text = encode_payload(
        *[(5, 6), (0, 2), (mmsi, 30), (0, 2), (9000001, 30), ("CALL", 42), ("MADE UP", 120)],
        *[(70, 8), (100, 9), (20, 9), (8, 6), (9, 6), (1, 4), (5, 4), (17, 5), (6, 5), (30, 6)],
        *[(75, 8), (destination, 120), (0, 2)],
    )
    return build_sentence(text[:48], 2, 1, sequence, channel), build_sentence(
        text[48:], 2, 2, sequence, channel, 2
    )


def decode_lines(*lines, **options):
    chunks = [line if isinstance(line, bytes) else line.encode() for line in lines]
    return decode_chunks([b"\n".join(chunks)], **options)


def decode_chunks(chunks, **options):
    decoder = NmeaDecoder(keep_rejected=True, **options)
    return Batch.join([*map(decoder.feed, chunks), decoder.finish()])


def build_mixed_log():
    """Return log lines that cover every timestamp format."""
    report = build_sentence(encode_position())
    first, second = build_voyage(211000002, "FAR AWAY HARBOUR")
    return [
        "$" + append_checksum("AIVSI,0,,221320.5,880,-94,17"),
        build_tag_block(f"s:north,c:{EPOCH}") + report,
        "$" + append_checksum("AIVSI,0,,221320.5,880,-94,17"),
        build_tag_block(f"g:1-2-7,s:south,c:{EPOCH}") + first,
        f"{EPOCH}.25,{report}\r",
        build_tag_block("g:2-2-7") + second,
        "$" + append_checksum("PGHP,1,2023,11,14,22,13,20,5,219,,2190001,1,00"),
        report,
        f"2023-11-14 22:13:20+01:00, {report}",
        f"14.11.2023 22:13:20 {report}",
        f"\ufeffTue Nov 14 22:13:20 CET 2023 {report}".encode().decode("latin-1"),
        f'2001,2023-Nov-14 22:13,"{report}"',
        f'{{"time":"2023-11-14 22:13 CEST","nmea":"{report}"}}',
        f"{report},d-90,rEAST,{EPOCH}",
        "$" + append_checksum("GPRMC,221320.00,A,5430.0,N,00315.0,W,0,0,141123,,,A"),
        report,
        f'{{"rxtime":"20231114221320","station_id":7,"nmea":["{first}","{second}"]}}',
        f"@{EPOCH}000 {report}",
        second,
        f'{{"stationid":"a","msgs":[{{"toa":{EPOCH},"nmea":["{report}"]}},{{"nmea":"{report}"}}]}}',
        "{",
        f' "nmea": ["{report}"],',
        f' "meta": {{"rssi": -80, "time": {EPOCH}}}}}',
        f"{report} ( MSG: 1, signalpower: -50.0, timestamp: 20231114221320)",
        f"\0\0\0@{EPOCH}000,192.0.2.1:1,pier 14/11/2023 22:13:20 {report}",
        build_base_station(datetime.fromtimestamp(EPOCH, UTC), "AIVDO"),
        "",
    ]


def build_base_station(time, name="AIVDM"):
    """Return a message 4 with the UTC `time`."""
    clock = [(time.year, 14), (time.month, 4), (time.day, 5)]
    clock += [(time.hour, 5), (time.minute, 6), (time.second, 6)]
    head = [(4, 6), (0, 2), (2190001, 30)]
    payload = encode_payload(*head, *clock, (0, 1), (600_000, 28), (600_000, 27), (0, 34))
    return build_sentence(payload, name=name)


def build_moving_report(seconds, knots=10, **fields):
    """Return the report of a northbound ship, `seconds` after it left 54.5 N."""
    lat = 54.5 + knots * seconds / 3600 / 60
    return build_sentence(encode_position(lat=lat, sog=knots * 10, cog=0, **fields))
