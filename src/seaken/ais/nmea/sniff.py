"""NMEA format detection that does not load the compiled decoder."""

import re

_SENTENCE = re.compile(rb"[!$]..VD[MO],\d|\$(?:PGHP|G[PN][A-Z]{3}),[^\n]*\*[0-9A-F]{2}")


def contains_nmea(head: bytes) -> bool:
    """Return whether `head` contains an AIS, Gatehouse or GPS sentence."""
    return _SENTENCE.search(head) is not None
