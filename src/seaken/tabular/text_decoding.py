"""Decoding of text as UTF-8 or as `--encoding` says, counting the bytes that do not decode."""

import codecs
import io
import logging
from typing import Any

from seaken.errors import SeakenError
from seaken.tabular.decompression import HEAD_BYTES

log = logging.getLogger(__name__)

DEFAULT_ENCODING = "utf-8"
ENCODING_HINT = "Give the file's encoding with --encoding, such as gbk, cp949 or cp1252"

_BLOCK_BYTES = 64 << 10
_MARKER = "\udc80"
"""A lone surrogate, which stands for one undecodable byte."""
_ERROR_HANDLER = "seaken-mark"


def _mark_bytes(error: Any) -> tuple[str, int]:
    return _MARKER * (error.end - error.start), error.end


codecs.register_error(_ERROR_HANDLER, _mark_bytes)


def parse_encoding(encoding: str) -> str:
    """Return the canonical name of the text encoding `encoding`."""
    try:
        b"a\0\0\0".decode(encoding, "replace")
        return codecs.lookup(encoding).name
    except LookupError, ValueError:
        raise SeakenError(f"unknown encoding {encoding!r}. {ENCODING_HINT}") from None


def decode_stream(name: str, stream: io.BufferedReader, encoding: str) -> io.BufferedReader:
    """Return `stream` as valid UTF-8. Each undecodable byte becomes U+FFFD, and is counted."""
    return io.BufferedReader(_DecodedStream(name, stream, encoding), HEAD_BYTES)


class _DecodedStream(io.RawIOBase):
    def __init__(self, name: str, source: io.BufferedReader, encoding: str) -> None:
        self.name, self._source, self._encoding = name, source, encoding
        self._decoder = codecs.getincrementaldecoder(encoding)(_ERROR_HANDLER)
        self._pending = io.BytesIO()
        self._undecoded_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._pending.readinto(buffer)):
            size = self._source.readinto(buffer)
            with memoryview(buffer)[:size] as view:
                starts = range(0, max(size, 1), _BLOCK_BYTES)
                if size and all(self._is_ascii(bytes(view[i : i + _BLOCK_BYTES])) for i in starts):
                    return size
                blocks = [self._transcode_block(bytes(view[i : i + _BLOCK_BYTES])) for i in starts]
            self._pending = io.BytesIO(b"".join(blocks))
            if not size:
                self._log_undecoded_bytes()
                return self._pending.readinto(buffer)
        return size

    def _is_ascii(self, data: bytes) -> bool:
        is_utf8 = self._encoding == DEFAULT_ENCODING
        return is_utf8 and data.isascii() and not self._decoder.getstate()[0]

    def _transcode_block(self, data: bytes) -> bytes:
        if self._is_ascii(data):
            return data
        try:
            text = self._decoder.decode(data, final=not data)
        except UnicodeError as error:
            raise SeakenError(f"{self.name}: not {self._encoding} text ({error})") from None
        self._undecoded_count += text.count(_MARKER)
        return text.replace(_MARKER, "\ufffd").encode(errors="replace")

    def _log_undecoded_bytes(self) -> None:
        if self._undecoded_count:
            count = f"{self._undecoded_count:,}"
            log.warning(
                "%s: %s bytes are not %s text. %s", self.name, count, self._encoding, ENCODING_HINT
            )
            self._undecoded_count = 0
