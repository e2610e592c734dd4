"""The `nextclick` command, and a small simulated shop and its model for the whole run."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from app.cli import main
from model_store import ModelStore
from model_store.disk import exclusive_lock
from model_store.feed_store import FeedFile
from tests.app.servers import SHARED_STORE
from training.options import NO_TEXT_ENCODER, TrainOptions
from training.sessions.simulator import simulate

# The models here are small, and two test processes share the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# pytest's own filter does not reach the servers and commands that the tests start.
os.environ["PYTHONWARNINGS"] = "error::DeprecationWarning"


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
def simulated_shop():
    return simulate(n_items=480, n_sessions=4000)


@pytest.fixture(scope="session")
def shop_log(simulated_shop):
    return simulated_shop[0]


@pytest.fixture(scope="session")
def shop_products(simulated_shop):
    return simulated_shop[1]


@pytest.fixture(scope="session")
def trained_store(shop_log, shop_products, tmp_path_factory):
    """Shared: a test that writes to the store takes a copy."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with exclusive_lock(folder / "training.lock"):  # The first test process trains it for both.
        if (store := ModelStore(folder / SHARED_STORE)).live() is None:
            from training.train import train

            options = TrainOptions(text_encoder=NO_TEXT_ENCODER, device="cpu")
            assert train(
                shop_log, store, options, items=FeedFile.of_products(shop_products)
            ).promoted
    return store.root


@pytest.fixture(scope="session")
def real_data():
    return Path(
        os.environ.get("NEXTCLICK_TEST_DATA")
        or pytest.skip("NEXTCLICK_TEST_DATA names no data folder")
    )


@pytest.fixture(scope="session")
def covisit_store(shop_log, tmp_path_factory):
    from training.train import train  # This imports torch.

    store = ModelStore(tmp_path_factory.mktemp("covisit"))
    train(shop_log, store, TrainOptions(model="covisit"))
    return store.root
