import gzip
import io
import random
import sys
import zipfile

import pytest

from seaken.errors import SeakenError
from seaken.tabular import decompression
from seaken.tabular.decompression import open_members, zstd

TEXT = random.Random(0).randbytes(100_000).hex().encode()


def compress_zip(data, name="inner.csv"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
        archive.writestr("__MACOSX/._inner.csv", b"junk")
    return file.getvalue()


COMPRESSORS = [gzip.compress, zstd.compress, compress_zip]


def read_members(path):
    return [stream.read() for _, stream in open_members(path)]


@pytest.mark.parametrize(
    "compress", [bytes, *COMPRESSORS, lambda data: compress_zip(gzip.compress(data))]
)
def test_compression_is_detected_from_magic_bytes_in_file_or_pipe(compress, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_bytes(compress(TEXT))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(compress(TEXT))))
    assert read_members(tmp_path / "a.csv") == read_members("-") == [TEXT]


@pytest.mark.parametrize("compress", COMPRESSORS[:2])
def test_concatenated_streams_are_read_completely(compress, tmp_path):
    (tmp_path / "a").write_bytes(compress(TEXT) + compress(b"more"))
    assert read_members(tmp_path / "a") == [TEXT + b"more"]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_truncated_archive_raises(compress, tmp_path):
    (tmp_path / "a").write_bytes(compress(TEXT)[:-2000])
    with pytest.raises(SeakenError, match="truncated or corrupt"):
        read_members(tmp_path / "a")


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_ratio_limit_rejects_bomb_and_accepts_large_data(compress, tmp_path, monkeypatch):
    monkeypatch.setattr(decompression, "BASE_LIMIT_BYTES", 1000)
    (tmp_path / "bomb").write_bytes(compress(b"0" * 5_000_000))
    (tmp_path / "data").write_bytes(compress(TEXT))
    with pytest.raises(SeakenError, match="decompresses to over 200 times its size"):
        read_members(tmp_path / "bomb")
    assert read_members(tmp_path / "data") == [TEXT]


def test_bomb_is_rejected_before_parsing(tmp_path):
    (tmp_path / "a").write_bytes(zstd.compress(b"0" * 10**7) * 20)
    with pytest.raises(SeakenError, match="decompresses to over"):
        [stream.read(10**7) for _, stream in open_members(tmp_path / "a")]


def test_bomb_slightly_above_ratio_limit_is_rejected_before_parsing(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(TEXT[:66] * 100_000) * 80)
    with pytest.raises(SeakenError, match="decompresses to over"):
        [stream.read(12 * 10**7) for _, stream in open_members(tmp_path / "a")]


def test_read_ahead_preserves_byte_order(tmp_path):
    data = TEXT[:100] * 50_000 + TEXT
    (tmp_path / "a").write_bytes(zstd.compress(data) * 2)
    assert read_members(tmp_path / "a") == [data * 2]


def test_nesting_beyond_limit_is_rejected(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(compress_zip(compress_zip(gzip.compress(TEXT)))))
    with pytest.raises(SeakenError, match="compressed over 3 times"):
        read_members(tmp_path / "a")


def test_directory_is_read_in_order_without_hidden_files_or_cycles(tmp_path):
    for name in ("b", "a/z", ".git/x", "a/.DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert read_members(tmp_path) == [b"a/z", b"b"]
