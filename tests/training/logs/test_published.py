import os
import pickle

import pytest

from training.logs import LogError
from training.logs.published import read_published


def publish(write, train, test):
    write(pickle.dumps(train), "all_train_seq.txt")
    return write(pickle.dumps(test), "test.txt").parent


def test_prefixes_are_folded_back_into_sessions(write):
    # The second session, [1, 2], is also a prefix of the first.
    folder = publish(write, [[1, 2], [3, 1, 2]], ([[1, 2], [1], [1], [4]], [3, 2, 2, 1]))
    train, test = read_published(folder)
    assert list(train) == [["1", "2"], ["3", "1", "2"]]
    assert list(test) == [["1", "2", "3"], ["1", "2"], ["4", "1"]]


@pytest.mark.parametrize("test", [([[1, 2], [5]], [3, 6]), ([[1, 2]], [3]), [1, 2, 3]])
def test_examples_that_are_not_whole_sessions_are_refused(write, test):
    with pytest.raises(LogError, match="as published"):
        read_published(publish(write, [[1, 2]], test))


def test_pickled_code_is_not_run(write, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(LogError, match="only plain lists"):
        read_published(publish(write, MakesAFolder(), ([], [])))
    assert not (tmp_path / "ran").exists()
