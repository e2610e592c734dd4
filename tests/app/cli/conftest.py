import json
import os
import sys
from dataclasses import dataclass

import pytest

from app.cli import main
from tests.app.servers import copy_store
from training.logs.synthetic import write_shop
from training.simulator import simulate


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def nextclick(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, from an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    for variable in [name for name in os.environ if name.startswith("NEXTCLICK_")]:
        monkeypatch.delenv(variable)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["nextclick", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        result = Result(exited.value.code, *capsys.readouterr())
        assert result.status == status, result
        return result

    return run


@pytest.fixture(scope="session")
def shop_files(tmp_path_factory):
    """A small shop's log and catalogue."""
    return write_shop(tmp_path_factory.mktemp("shop"), *simulate(n_items=240, n_sessions=1500))


@pytest.fixture
def store(trained_store, tmp_path):
    return copy_store(trained_store, tmp_path)
