"""How well the rails do: carts, returning visitors, and what each placement's rules cost.

    python -m benchmarks.rails DATA [--keep FOLDER]

Carts: the first 90% of online_retail's orders are learnt from. Up to five random items of each
later order are given, three times over, and the figure is the share of the top 10 that is in the
rest of the order, out of at most that many. Returning visitors: the first click of each test
session of retailrocket_week whose visitor has been seen before, from their earlier events.
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.markdown import hr_and_mrr, table
from model_store import ModelStore
from model_store.feed_store import FeedFile
from nextclick import Event, Query, Recommender
from training.evaluation import evaluate
from training.logs import read_feed, read_log
from training.options import TrainOptions
from training.sessions import Sessions
from training.train import train

DAY = 86_400_000_000


def trained(log: Sessions, folder: Path, items: FeedFile | None = None) -> Recommender:
    if (store := ModelStore(folder)).live() is None:
        store.promote(train(log, store, TrainOptions(), items=items).version.name, force=True)
    return Recommender.load(store)


def cart_score(engine: Recommender, orders: Sessions, **options: object) -> str:
    draw, queries, rests = random.Random(0), [], []
    for order in 3 * [items for each in orders if len(items := list(dict.fromkeys(each))) > 1]:
        given = draw.sample(order, min(5, len(order) - 1))
        queries.append(Query(given, k=10, exclude_seen="all", **options))
        rests.append(set(order) - set(given))
    pairs = zip(engine.recommend_batch(queries), rests, strict=True)
    shares = (len(rest & set(found.item_ids)) / min(len(rest), 10) for found, rest in pairs)
    return f"{100 * fmean(shares):.1f}"


def retail_tables(data: Path, stores: Path) -> str:
    log = read_log([data / "events.parquet"])
    past, later = log.split(int(0.9 * len(log)))
    engine = trained(past, stores / "retail", FeedFile(read_feed(data / "items.parquet")[0]))
    carts = [
        ["what comes next", cart_score(engine, later)],
        ["cart, diversity 0", cart_score(engine, later, placement="cart", diversity=0)],
        ["cart", cart_score(engine, later, placement="cart")],
    ]
    sample = later.split(300)[0]
    costs = [
        [name or "none", hr_and_mrr(evaluate(engine, sample, placement=name).served)]
        for name in (None, "product", "cart", "home", "category")
    ]
    return "\n".join(
        [
            table("Carts", ["", "share of the top 10"], carts),
            table("The next line of 300 orders", ["placement", "HR@20 / MRR@20"], costs),
        ]
    )


def returning_table(data: Path, stores: Path) -> str:
    engine = trained(read_log([data / "train.parquet"]), stores / "retailrocket")
    rows = duckdb.execute(
        """SELECT visitor_id, session_id, item_id::VARCHAR, event_type, filename LIKE '%test.%'
           FROM read_parquet(?, filename = true) ORDER BY timestamp""",
        [[str(data / "train.parquet"), str(data / "test.parquet")]],
    ).fetchall()
    yesterday, seen, begun, cases = int(time.time() * 1e6) - DAY, defaultdict(list), set(), []
    for visitor, session, item_id, event_type, is_test in rows:
        if is_test and session not in begun and seen[visitor]:
            cases.append((seen[visitor][-200:], item_id))
        begun.add(session)
        seen[visitor].append(Event(item_id, event_type, yesterday))

    def hit_rate(lists: list[list[str]]) -> str:
        hits = (target in listed for (_, target), listed in zip(cases, lists, strict=True))
        return f"{100 * fmean(hits):.1f}"

    def listed(**options: object) -> list[list[str]]:
        queries = [Query(events, **options) for events, _ in cases]
        return [each.item_ids for each in engine.recommend_batch(queries)]

    own = [[*dict.fromkeys(it.item_id for it in reversed(events))][:20] for events, _ in cases]
    figures = [
        ["their own latest items", hit_rate(own)],
        ["default options", hit_rate(listed())],
        ["home", hit_rate(listed(placement="home"))],
        [
            "with bought and carted items",
            hit_rate(listed(exclude_purchased=False, exclude_carted=False)),
        ],
    ]
    return table(f"The first click of {len(cases)} returning visits", ["", "HR@20"], figures)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rails", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave and reuse the stores")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        stores = arguments.keep or Path(scratch)
        print(returning_table(arguments.data / "retailrocket_week", stores), flush=True)
        print(retail_tables(arguments.data / "online_retail", stores))


if __name__ == "__main__":
    main()
