"""A simulated shop as Parquet files, labelled so that no model takes them for real."""

from pathlib import Path

import duckdb
import numpy as np

from model_store.feed import Product
from training.logs.errors import LogError
from training.sessions import Sessions

LABEL = "nextclick.synthetic"


def write_shop(directory: Path, sessions: Sessions, products: list[Product]) -> tuple[Path, Path]:
    """Write the log and the catalogue, over nothing but an earlier simulation."""
    assert sessions.times is not None
    files = events, items = directory / "events.parquet", directory / "items.parquet"
    directory.mkdir(parents=True, exist_ok=True)
    ids = np.array(sessions.item_ids, object)
    tables = {
        "clicks": {
            "session": sessions.session_of_click,
            "code": sessions.clicks,
            "ms": np.rint(sessions.times * 1000).astype(np.int64),
            "row": np.arange(len(sessions.clicks)),
        },
        "ids": {"item_id": ids, "code": np.arange(len(ids))},
        "products": {
            "item_id": np.array([product.item_id for product in products], object),
            "title": np.array([product.title for product in products], object),
            "categories": np.array(["|".join(product.categories) for product in products], object),
        },
    }
    log = """SELECT 's' || session AS session_id, item_id, epoch_ms(ms) AS timestamp
             FROM clicks JOIN ids USING (code) ORDER BY row"""
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        for name, columns in tables.items():
            db.register(name, columns)
        try:
            if real := [file for file in files if file.exists() and not is_synthetic(db, file)]:
                raise LogError(f"{real[0]} exists and is not synthetic; choose another folder.")
            for query, file in (log, events), ("FROM products", items):
                db.execute(
                    f"COPY ({query}) TO ? (FORMAT parquet, KV_METADATA {{'{LABEL}': 'true'}})",
                    [str(file)],
                )
        except duckdb.Error as error:
            raise LogError(f"Cannot write to {directory}: {str(error).splitlines()[0]}") from None
    return files


def is_synthetic(db: duckdb.DuckDBPyConnection, file: Path) -> bool:
    keys = db.execute("SELECT key FROM parquet_kv_metadata(?)", [str(file)]).fetchall()
    return (LABEL.encode(),) in keys
