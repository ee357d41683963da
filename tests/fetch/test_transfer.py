import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from seaken.errors import SeakenError
from seaken.fetch.transfer import Downloader
from seaken.tabular.decompression import zstd

DATA = zstd.compress(random.Random(0).randbytes(400_000))
NEWER = zstd.compress(random.Random(1).randbytes(400_000))


@pytest.fixture
def download(server, out):
    server.files["/a.zst"] = DATA

    def download_bytes(tries=5, url=f"{server.url}/a.zst"):
        with Downloader(tries) as downloader:
            return downloader.download_file(url, out / "a.zst") and (out / "a.zst").read_bytes()

    return download_bytes


def test_file_is_downloaded_once_without_temporary_files(download, server, out):
    assert download() == download() == DATA
    assert len(server.requests) == 1
    assert [file.name for file in out.iterdir()] == ["a.zst"]


def test_truncated_transfer_resumes(download, server):
    server.faults["/a.zst"] += ["truncate", "truncate"]
    assert download() == DATA
    _, second, third = (
        int((byte_range or "bytes=0-")[6:-1]) for byte_range in server.list_requests("Range")
    )
    assert 0 < second < third


def test_partial_file_is_hidden_and_a_later_run_resumes(download, server, out):
    server.faults["/a.zst"] += ["truncate"]
    with pytest.raises(SeakenError, match="truncated"):
        download(tries=1)
    assert all(file.name.startswith(".") for file in out.iterdir())
    assert download() == DATA
    assert server.list_requests("Range")[-1]


@pytest.mark.parametrize(
    ("etags", "newer"),
    [(True, NEWER), (False, NEWER + DATA), (False, zstd.compress(b"a"))],
    ids=["tag", "longer", "shorter"],
)
def test_changed_remote_file_restarts_the_download(download, server, etags, newer):
    server.etags = etags
    server.faults["/a.zst"] += ["truncate"]
    with pytest.raises(SeakenError):
        download(tries=1)
    server.files["/a.zst"] = newer
    assert download() == newer


@pytest.mark.parametrize("feature", ["ranges", "lengths"])
def test_truncation_is_retried_without_ranges_or_content_length(download, server, feature):
    setattr(server, feature, False)
    server.faults["/a.zst"] += ["truncate"]
    assert download() == DATA


def test_retries_are_bounded_with_exponential_backoff(download, server, sleep_calls):
    server.faults["/a.zst"] += [503, 429, 500, 502, 503]
    with pytest.raises(SeakenError, match=r"502 .* 4 tries"):
        download(tries=4)
    assert sleep_calls == [1, 7, 4]


def test_http_403_is_not_retried(download, server):
    server.faults["/a.zst"] += [403]
    with pytest.raises(SeakenError, match="403"):
        download()
    assert len(server.requests) == 1


def test_http_404_creates_no_files(download, server, out):
    assert download(url=f"{server.url}/b.zst") is False
    assert not any(out.iterdir())


def test_login_page_is_discarded(download, server, out):
    server.files["/a.zst"] = b"<html>Sign in</html>"
    with pytest.raises(SeakenError, match=r"not a \.zst file"):
        download()
    assert not any(out.iterdir())


def test_url_credentials_are_redacted(download, server, caplog):
    server.faults["/a.zst"] += ["truncate", 503]
    with pytest.raises(SeakenError) as error:
        download(2, server.url.replace("//", "//me:secret@") + "/a.zst?signature=secret")
    assert "a.zst" in caplog.text
    assert "secret" not in caplog.text + str(error.value)


def test_invalid_url_is_rejected(download):
    with pytest.raises(SeakenError, match="not an http"):
        download(url="mirror/a.zst")


def test_concurrent_downloads_send_one_request(download, server):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(download, [5, 5])) == [DATA, DATA]
    assert len(server.requests) == 1
