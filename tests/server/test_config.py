import pytest

from seaken.errors import SeakenError
from seaken.server.config import load_config

SETTINGS = """
station = "stations/pier.toml"
port = 9000
alert_min_score = 0.5

[listen]
Pier = "udp://127.0.0.1:10110"
network = { url = "tcp://127.0.0.1:5631", thin = 60 }

[[webhook]]
url = "http://127.0.0.1/secret"
kinds = ["jump"]
"""


def test_options_override_the_file_and_add_feeds(tmp_path):
    (path := tmp_path / "seaken.toml").write_text(SETTINGS)
    config = load_config(path, ["extra=udp://127.0.0.1:10111"], port=0, host=None, station=[])
    assert (config.port, config.station) == (0, [tmp_path / "stations/pier.toml"])
    assert list(config.listen) == ["Pier", "network", "extra"]
    (webhook,) = config.build_webhooks()
    assert (webhook.kinds, webhook.min_score) == (["jump"], 0.5)
    assert "secret" not in repr((config, webhook)).replace("SecretStr", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('tokn = "secret"', "tokn: not a known key"),
        ("token = secret", "invalid TOML"),
        ('token = "secret"', "shorter than 16"),
        ('port = "secret"', "port: should be a valid integer"),
        ('webhook = "ftp://127.0.0.1/secret"', "write the webhook as"),
        ('listen = { a = "-", b = "-" }', "the same URL"),
    ],
)
def test_errors_name_the_cause_and_no_secret(tmp_path, text, message):
    (path := tmp_path / "seaken.toml").write_text(text)
    with pytest.raises(SeakenError, match=message) as error:
        load_config(path)
    assert "secret" not in str(error.value).replace("secrets", "").replace(str(path), "")


def test_a_missing_store_without_a_feed_is_an_error(cli, tmp_path):
    run = cli("serve", tmp_path / "missing", "--port", "0")
    assert (run.code, "no store here" in run.err) == (1, True)
    assert not (tmp_path / "missing").exists()
