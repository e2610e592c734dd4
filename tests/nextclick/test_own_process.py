import os
import signal

import pytest

from model_store.errors import NextclickError
from nextclick.own_process import OwnProcess, in_own_process


def test_a_child_that_dies_is_reported_and_then_replaced():
    child = OwnProcess()
    first = child.call(os.getpid)
    assert child.call(os.getpid) == first != os.getpid()
    with pytest.raises(NextclickError, match="ended early"):
        child.call(signal.raise_signal, signal.SIGKILL)
    assert child.call(os.getpid) != first


def test_a_child_ends_with_its_owner():
    with pytest.raises(ProcessLookupError):
        os.kill(in_own_process(os.getpid), 0)


def test_a_fault_of_the_disk_reaches_the_caller(tmp_path):
    with pytest.raises(FileNotFoundError):
        in_own_process(os.stat, tmp_path / "missing")
