"""Checking that bronze is complete and undamaged."""

from collections.abc import Sequence
from typing import NamedTuple

from seaken.errors import SeakenError
from seaken.store.bronze.segments import Bronze, Segment


class SegmentCheck(NamedTuple):
    segments: list[Segment]
    """The headers of the intact segments."""
    errors: list[str]


def check_segments(bronze: Bronze, names: Sequence[str]) -> SegmentCheck:
    """Read each named segment entirely, which checks its checksums."""
    result = SegmentCheck([], [])
    for name in names:
        try:
            bronze.read_segment(name)
            result.segments.append(bronze.read_header(name))
        except SeakenError as error:
            result.errors.append(str(error))
    return result


def find_missing_segments(names: Sequence[str], known: Sequence[Segment]) -> dict[str, str]:
    """Map to its source each segment that is in `known`, or a parent there, but not in `names`."""
    sources = {segment.parent: segment.source for segment in known if segment.parent}
    sources |= {segment.name: segment.source for segment in known}
    return {name: sources[name] for name in sorted(sources.keys() - set(names))}
