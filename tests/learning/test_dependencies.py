import subprocess
import sys

import pytest

from seaken.behavior.registry import import_model_module as import_behavior_module
from seaken.errors import SeakenError
from seaken.learning import dependencies
from seaken.reception.models.registry import import_model_module as import_reception_module

DEMO_WITHOUT_TRAIN_EXTRA = """
import sys
from importlib.machinery import PathFinder
HIDDEN = {"torch", "lightning", "optuna", "torch_geometric", "sklearn", "pyarrow", "pyogrio"}
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in HIDDEN else find_spec(name, *rest)
import seaken
from seaken.learning.model_file import read_model_file
seaken.run_demo(sys.argv[1], days=4, steps=5)
print(read_model_file(sys.argv[1] + "/reception.model", "reception").model)
"""


@pytest.mark.parametrize(
    ("import_module", "name"),
    [(import_reception_module, "march"), (import_behavior_module, "gcn-gat")],
)
def test_a_network_without_the_extra_gives_the_install_command(monkeypatch, import_module, name):
    monkeypatch.setattr(dependencies, "find_spec", lambda name: None)
    with pytest.raises(SeakenError, match=r'pip install "seaken\[train\]"'):
        import_module(name)


@pytest.mark.parametrize("name", ["sage-jk", "gcn", "gat"])
def test_geometric_models_name_the_python_version(monkeypatch, name):
    monkeypatch.setattr(dependencies, "SUPPORTS_GEOMETRIC", False)
    with pytest.raises(SeakenError, match=f"{name} needs Python 3.14"):
        import_reception_module(name)


def test_the_demo_runs_without_the_extra(tmp_path):
    command = [sys.executable, "-c", DEMO_WITHOUT_TRAIN_EXTRA, tmp_path]
    assert subprocess.check_output(command, text=True) == "xgboost-informed\n"
    assert (tmp_path / "index.html").exists()
