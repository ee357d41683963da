import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from seaken.errors import SeakenError
from seaken.learning import model_file
from seaken.learning.model_file import ModelFile, read_model_file, write_model_file

FILE = ModelFile(
    "behavior",
    "gcn",
    settings={"hidden": 64},
    features=["sog"],
    scaling={"mean": [0.1]},
    note={"port": "Tromsø"},
    arrays={"weight": np.arange(6, dtype=np.float32).reshape(2, 3).T, "count": np.array(7)},
)


@pytest.fixture
def path(tmp_path):
    write_model_file(FILE, tmp_path / "model.any")
    return tmp_path / "model.any"


def test_round_trip(path):
    file = read_model_file(path, "behavior")
    assert repr(file) == repr(FILE)
    assert file.arrays["weight"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert file.arrays["count"].shape == ()


def test_reading_needs_no_torch(path):
    code = (
        "import sys; from seaken.learning.model_file import read_model_file as read;"
        "read(sys.argv[1], 'behavior'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 0


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda good: good[:-3], "damaged"),
        (lambda good: good[:-1] + b"\xff", "wrong checksum"),
        (lambda good: good.replace(b": 64", b": 32"), "wrong checksum"),
        (lambda good: b"", "not a seaken model"),
        (lambda good: pickle.dumps(print), "not a seaken model"),
        (lambda good: safetensors.numpy.save({"a": np.ones(1)}), "not a seaken model"),
    ],
)
def test_a_bad_file_is_refused_by_name(path, corrupt, cause):
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(SeakenError, match=rf"model\.any: .*{cause}"):
        read_model_file(path, "behavior")


def test_the_other_task_is_refused(path):
    with pytest.raises(SeakenError, match="a behavior model, and a reception model is needed"):
        read_model_file(path, "reception")


def test_a_newer_format_is_refused(path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(model_file, "FORMAT_VERSION", 99)
        write_model_file(FILE, path)
    with pytest.raises(SeakenError, match=r"format version 99.*Upgrade"):
        read_model_file(path, "behavior")
