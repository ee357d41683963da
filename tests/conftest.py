import logging
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from seaken.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The directory of real data, read in place."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data (../shared/data) is not beside this checkout")
    return SHARED_DATA


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run a `seaken` command in this process."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["seaken", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        code = stop.value.code or 0
        return Run(1, out, err + code) if isinstance(code, str) else Run(code, out, err)

    yield run_command
    log = logging.getLogger("seaken")
    log.handlers, log.propagate = [], True
