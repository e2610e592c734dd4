"""How long `nextclick catalogue load` takes on a large CSV, and in how much memory.

python -m benchmarks.catalogue_load --items 2000000
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

NEXTCLICK = sys.executable, "-c", "from app.cli import main; main()"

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


def write_feed(path: Path, items: int, edited: bool = False) -> None:
    """If `edited`, one item in a thousand has another title and stock, and another is missing."""
    rows = f"SELECT 'sku-' || n AS id, {ATTRIBUTES}, n FROM range({items}) AS numbers(n)"
    if edited:
        rows = f"""SELECT * REPLACE (if(n % 1000 = 1, 'New ' || title, title) AS title,
                if(n % 1000 = 1, 0, stock) AS stock)
            FROM ({rows}) WHERE n % 1000 <> 2"""
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"COPY (SELECT * EXCLUDE (n) FROM ({rows})) TO ? (FORMAT csv)", [str(path)])


def measure(path: Path, store: Path) -> str:
    start = time.perf_counter()
    command = [*NEXTCLICK, "catalogue", "load", str(path), "--store", str(store)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The load of {path} failed.")
    seconds, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} | {processor:.1f} | {usage.ru_maxrss * 1024 / 1e9:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2_000_000)
    items = parser.parse_args().items
    print(f"| {items:,} items | Seconds | CPU seconds | Peak memory, GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="nextclick-") as scratch:
        path, store = Path(scratch, "products.csv"), Path(scratch, "models")
        for name, edited in ("Into an empty store", False), ("Again, with a few changes", True):
            # A child's peak starts from its parent's, so the file is written in another process.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_feed, path, items, edited).result()
            print(f"| {name} | {measure(path, store)} |", flush=True)


if __name__ == "__main__":
    main()
