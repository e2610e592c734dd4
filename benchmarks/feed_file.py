"""How long a large catalogue takes to read, and in how much memory.

python -m benchmarks.feed_file /tmp/feed.csv --items 2000000
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from training.logs import CatalogueOptions, read_feed

# Twenty attributes. The first five differ in every row.
ATTRIBUTES = """
    'Stoneware mug number ' || n AS title,
    'Thrown by hand and glazed twice, in a small batch. This is piece ' || n AS description,
    'https://shop.example/products/mug-' || n AS link,
    'https://shop.example/images/mug-' || n || '.jpg' AS image_link,
    (4000000000000 + n)::VARCHAR AS gtin,
    'style-' || n // 5 AS item_group_id,
    'Department ' || n % 20 || ' > Aisle ' || n % 400 || ' > Shelf ' || n % 4000 AS category,
    printf('%.2f EUR', 5 + hash(n) % 20000 / 100) AS price,
    CASE WHEN n % 7 = 0 THEN printf('%.2f EUR', 1 + n % 400 / 100) END AS sale_price,
    hash(n, 1) % 30 AS stock,
    'Brand ' || n % 3000 AS brand,
    'Colour ' || n % 40 AS colour,
    ['S', 'M', 'L', '38', '40'][n % 5 + 1] AS size,
    'Material ' || n % 60 AS material,
    'tag' || n % 50 || ', tag' || n % 170 AS tags,
    n % 3 = 0 AS gift_wrap,
    DATE '2022-01-01' + (n % 1500)::INT AS released,
    n % 5000 / 100 AS weight,
    n % 41 / 10 + 1 AS rating,
    hash(n, 2) % 9000 / 100 AS cost
"""


def write_feed(path: Path, items: int) -> None:
    rows = f"SELECT 'sku-' || n AS id, {ATTRIBUTES} FROM range({items}) AS numbers(n)"
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"COPY ({rows}) TO ? (FORMAT csv)", [str(path)])


def measure(path: Path, items: int) -> str:
    known_ids = [f"sku-{n}" for n in range(items)]
    start, processor = time.perf_counter(), time.process_time()
    feed, _ = read_feed(path, CatalogueOptions(known_ids=known_ids))
    seconds, processor = time.perf_counter() - start, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{len(feed):,} items with {len(feed.columns)} attributes: {seconds:.1f} s "
        f"({processor:.1f} s of processor time), {peak:.2f} GiB at the peak"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="written first, unless it exists")
    parser.add_argument("--items", type=int, default=2_000_000)
    arguments = parser.parse_args()
    if not arguments.path.exists():
        with ProcessPoolExecutor(1) as pool:  # so that writing does not count towards the peak
            pool.submit(write_feed, arguments.path, arguments.items).result()
    print(measure(arguments.path, arguments.items))


if __name__ == "__main__":
    main()
