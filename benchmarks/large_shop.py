"""A simulated shop of any size with a briefly trained default model, for the serving benchmark.

    python -m benchmarks.large_shop STORE FOLDER --n-items 1000000

The network makes one pass over the log, with fewer negatives. There is no validation fit: the blend
comes from STORE, a default model without text. FOLDER gets the store and the latest sessions.
"""

import argparse
from pathlib import Path

from safetensors.torch import load_file

from benchmarks.markdown import hr_and_mrr, table
from model_store import ModelStore
from nextclick import Recommender
from training.evaluation import evaluate
from training.fitting.hardware import open_hardware
from training.items.numbering import number_items, renumber
from training.logs.synthetic import write_shop
from training.networks.gce_gnn import GceGnnConfig
from training.options import TrainOptions
from training.pipeline import first_manifest, write_version
from training.recipe import CHECKPOINT_FILE, Recipe
from training.sessions import Sessions
from training.simulator import simulate

UNSEEN_SESSIONS = 5000


def compare_with_exact(store: ModelStore, unseen: Sessions) -> str:
    """Agreement counts every difference; the hit rate shows whether the differences matter."""
    sessions, rows = unseen.split(500)[0], []
    for exact in (True, False):
        engine = Recommender.load(store, device="cpu", exact=exact)
        search = "exact" if exact else str(engine.manifest.index)
        rows.append([search, hr_and_mrr(evaluate(engine, sessions))])
    return table(f"{len(engine.catalogue):,} items", ["search", "HR@20 / MRR@20"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_shop", description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--n-items", type=int, required=True)
    parser.add_argument("--clicks-per-item", type=int, default=4)
    arguments = parser.parse_args()
    sessions = arguments.n_items * arguments.clicks_per_item // 5
    log, products = simulate(arguments.n_items, sessions + UNSEEN_SESSIONS)
    log, unseen = log.split(sessions)
    write_shop(arguments.folder, unseen, products[:1])
    catalogue = {product.item_id: product for product in products}
    log = renumber(log, number_items(catalogue))

    recipe = Recipe.of(log, TrainOptions(epochs=1), {}, GceGnnConfig(negatives=512))
    with open_hardware() as hardware:
        trained = recipe.train(log, hardware)
    stored = load_file(ModelStore(arguments.store).open().path / CHECKPOINT_FILE)
    blend = {name: weights for name, weights in stored.items() if name.startswith("blend.")}
    trained.model.load_state_dict(blend, strict=False)
    store = ModelStore(arguments.folder / "models")
    with store.draft() as draft:
        engine = write_version(draft, first_manifest(log, recipe), trained, log, catalogue, {})
        store.promote(store.publish(draft, engine.manifest).name)
    print(compare_with_exact(store, unseen))


if __name__ == "__main__":
    main()
