import pytest

from training.logs import LogOptions, read_catalogue, read_log
from training.logs.published import read_published

BY_NUMBER = LogOptions(session_column="1", time_column="2", item_column="3")


@pytest.mark.parametrize(
    ("file", "options", "counts"),
    [
        ("raw/diginetica_sample_train-item-views.csv", None, (12_391, 2_986, 7_139)),
        ("raw/yoochoose_sample_clicks.dat", BY_NUMBER, (1_913, 461, 907)),
        ("raw/yoochoose_100k_session-rec.tsv", None, (70_278, 17_794, 2_933)),
        ("raw/otto_train_sample.jsonl", None, (862, 20, 510)),
        ("wikispeedia/events.parquet", None, (124_081, 19_661, 4_023)),
    ],
)
def test_public_logs_are_read_whole(real_data, file, options, counts):
    log = read_log([real_data / file], options)
    assert (len(log.clicks), len(log), len(log.item_ids)) == counts
    assert log.reading["rejected"] == 0


def test_the_papers_pickles_equal_the_parquet_files(real_data):
    train, test = read_published(real_data / "tmall/as_published")
    assert list(train) == list(read_log([real_data / "tmall/train.parquet"]))
    assert list(test) == list(read_log([real_data / "tmall/test.parquet"]))
    assert (train.example_count, test.example_count) == (351_268, 25_898)


def test_a_public_catalogue(real_data):
    products = read_catalogue(real_data / "wikispeedia/items.parquet")
    assert len(products) == 4_604
    assert products[1].title == "Åland"
    assert {"Countries", "European Geography"} < set(products[1].categories)
