"""XML records: elements whose attributes and descendants hold the required columns."""

import io
import json
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from seaken.errors import SeakenError
from seaken.tabular.chunks import MAX_LINE_BYTES, ColumnMatcher, UnsupportedFileError

XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<[?!A-Za-z_]")
MAX_LEADING_ELEMENTS = 5000
"""The number of elements among which the first record must end."""
MAX_DEPTH = 50

_PROLOG = re.compile(rb"\xef\xbb\xbf|<\?xml[^>]*>|<!DOCTYPE[^>\[]*>")


def read_xml_records(name: str, stream: io.BufferedReader, matcher: ColumnMatcher) -> Iterator[str]:
    """Yield each record as a line of JSON. A record inherits the attributes of its ancestors.

    The first element that has the fewest missing columns gives the tag of all records.
    """
    elements = _iter_elements(name, stream)
    leading: list[tuple[str, dict[str, str]]] = []
    best = (matcher.count_missing([]) + 1, "")
    for element_count, (element, ancestors) in enumerate(elements):
        if _can_be_record(element):
            leading.append((element.tag, _flatten_element(element, ancestors)))
            missing_count = matcher.count_missing(list(leading[-1][1]))
            if missing_count < best[0]:
                best = (missing_count, element.tag)
        if not best[0] or element_count == MAX_LEADING_ELEMENTS:
            break
    if not leading:
        raise UnsupportedFileError(f"{name}: this is XML that holds no records")
    yield from (json.dumps(record) for tag, record in leading if tag == best[1])
    for element, ancestors in elements:
        if element.tag == best[1]:
            yield json.dumps(_flatten_element(element, ancestors))
            ancestors[-1].remove(element)


def _iter_elements(name: str, stream: io.BufferedReader) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each complete element with its ancestors. The input need not have a single root."""
    parser: XMLPullParser = XMLPullParser(("start", "end"))
    ancestors: list[Element] = []
    parser.feed(b"<root>" + _PROLOG.sub(b"", stream.read(MAX_LINE_BYTES >> 4)))
    is_finished = False
    try:
        while not is_finished:
            block = stream.read(MAX_LINE_BYTES >> 4)
            parser.feed(block or b"</root>")
            if is_finished := not block:
                parser.close()
            for event, element in parser.read_events():  # type: ignore[misc]
                if event == "start":
                    ancestors.append(element)  # type: ignore[arg-type]
                    if len(ancestors) > MAX_DEPTH:
                        raise SeakenError(f"{name}: the XML is nested over {MAX_DEPTH} deep")
                elif len(ancestors) > 1:
                    yield ancestors.pop(), ancestors
    except ParseError as error:
        raise SeakenError(f"{name}: the XML is truncated or malformed ({error})") from None


def _can_be_record(element: Element) -> bool:
    """Return whether `element` has fields, and is not a list of elements that have fields."""
    nested_tags = [child.tag for child in element if len(child) or child.attrib]
    return bool(len(element) or element.attrib) and len(set(nested_tags)) == len(nested_tags)


def _flatten_element(element: Element, ancestors: list[Element]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for node in element.iter():
        fields = node.attrib | fields
        if node.text and node.text.strip():
            fields.setdefault(node.tag, node.text.strip())
    for ancestor in reversed(ancestors):
        fields = ancestor.attrib | fields
    return {key.rpartition("}")[2]: value for key, value in fields.items()}
