"""What `catalogue export` writes loads back as the same catalogue."""

import pytest

from app.catalogue_export import export_catalogue
from app.settings import Settings
from model_store import ModelStore
from model_store.columns import make_column
from model_store.feed import Feed
from nextclick.catalogue import Catalogue
from training.logs import read_feed


@pytest.fixture(params=["jsonl", "csv"])
def round_trip(request, tmp_path):
    def served(feed, name):
        store = ModelStore(tmp_path / name)
        store.feeds.load(feed, is_whole=True)
        catalogue = Catalogue.open(store)
        return [catalogue.as_served(*row) for row in catalogue.rows()]

    def round_trip(feed):
        before, file = served(feed, "first"), tmp_path / f"catalogue.{request.param}"
        export_catalogue(file, Settings(store=tmp_path / "first"))
        assert served(read_feed(file)[0], "second") == before

    return round_trip


@pytest.mark.parametrize(
    "file", ["shopify_products.csv", "woo_products.csv", "magento_products.csv"]
)
def test_a_platforms_file(exports, round_trip, file):
    round_trip(read_feed(exports / file)[0])


def test_live_changes_outrank_the_columns_that_a_value_once_came_from(round_trip):
    columns = {
        "title": ("text", ["=1+1", "'=1", "'tis \\n"]),
        "available": ("flag", [True, True, False]),
        "price": ("number", [20, 1.234, None]),
        "regular_price": ("number", [30, None, None]),
        "sale_price": ("number", [10, None, None]),
        "sold_out": ("flag", [True, False, None]),
        "type": ("text", ["variable", "variation", "simple"]),
        "published": ("number", [-1, 0, 1]),
        "parent": ("text", [None, "-1", None]),
        "released": ("date", ["2024-03-14T10:00:00.250000+00:00", "1965-01-01T00:00:00Z", None]),
        "fits": ("list", [["a|b", 'c, "d"'], ["7"], None]),
        "weight": ("number", [1e-7, -2.5, 1000.125]),
    }
    made = {name: make_column(*column) for name, column in columns.items()}
    round_trip(Feed.of(["-1", "007", "1.10"], made))
