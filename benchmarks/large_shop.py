"""A simulated shop of any size with a briefly trained default model, for the serving benchmark.

    python -m benchmarks.large_shop FOLDER --n-items 1000000

It is `nextclick train --epochs 1` with a quarter of the negatives, and without text. FOLDER gets
the store, and sessions that it has not seen.
"""

import argparse
from pathlib import Path

from benchmarks.markdown import hr_and_mrr, table
from model_store import ModelStore
from model_store.feed_store import FeedFile
from nextclick import Recommender
from training.evaluation import evaluate
from training.logs.synthetic import write_shop
from training.models.networks.gce_gnn import GceGnnConfig
from training.options import NO_TEXT_ENCODER, TrainOptions
from training.sessions import Sessions
from training.sessions.simulator import simulate
from training.train import train

UNSEEN_SESSIONS = 5000


def compare_with_exact(store: ModelStore, unseen: Sessions) -> str:
    """Agreement counts every difference; the hit rate shows whether the differences matter."""
    sessions, rows = unseen.split(500)[0], []
    for exact in (True, False):
        engine = Recommender.load(store, device="cpu", exact=exact)
        search = "exact" if exact else str(engine.manifest.index)
        rows.append([search, hr_and_mrr(evaluate(engine, sessions))])
    return table(f"{engine.manifest.data.items:,} items", ["search", "HR@20 / MRR@20"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_shop", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--n-items", type=int, required=True)
    parser.add_argument("--clicks-per-item", type=int, default=4)
    arguments = parser.parse_args()
    sessions = arguments.n_items * arguments.clicks_per_item // 5
    log, products = simulate(arguments.n_items, sessions + UNSEEN_SESSIONS)
    log, unseen = log.split(sessions)
    write_shop(arguments.folder, unseen, products[:1])

    store = ModelStore(arguments.folder / "models")
    options = TrainOptions(epochs=1, text_encoder=NO_TEXT_ENCODER)
    outcome = train(
        log,
        store,
        options,
        items=FeedFile.of_products(products),
        config=GceGnnConfig(negatives=512),
    )
    store.promote(outcome.version.name, force=True)
    print(compare_with_exact(store, unseen))


if __name__ == "__main__":
    main()
