import pytest

from training.logs import LogOptions, read_log


@pytest.fixture
def write(tmp_path):
    def write(content, name="clicks.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """Reads a log from the content of its file."""
    return lambda content, **options: read_log([write(content)], LogOptions(**options))
