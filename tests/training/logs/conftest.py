import json
from pathlib import Path

import pytest

from training.logs import CatalogueOptions, LogOptions, read_feed, read_log
from training.logs.read_report import describe_catalogue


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


@pytest.fixture
def items_in(write):
    """Reads a catalogue, from its path or its content, as each item's attributes."""

    def items_in(file, known_ids=(), **options):
        path = file if isinstance(file, Path) else write(file, "products.csv")
        feed, report = read_feed(path, CatalogueOptions(known_ids=known_ids, **options))
        assert list(describe_catalogue(json.loads(json.dumps(report))))
        return {
            item_id: {name: column[row] for name, column in feed.columns.items()}
            for row, item_id in enumerate(feed.item_ids)
            if row
        }

    return items_in


@pytest.fixture
def exports(real_data):
    """Small files in the shapes that platforms export."""
    return real_data / "exports"
