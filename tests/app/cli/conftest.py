import pytest

from tests.app.servers import copy_store
from training.logs.synthetic import write_shop
from training.sessions.simulator import simulate


@pytest.fixture(scope="session")
def shop_files(tmp_path_factory):
    """A small shop's log and catalogue."""
    return write_shop(tmp_path_factory.mktemp("shop"), *simulate(n_items=240, n_sessions=1500))


@pytest.fixture
def store(trained_store, tmp_path):
    return copy_store(trained_store, tmp_path)
