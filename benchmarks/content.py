"""What item text is worth, above all for items that training never saw.

    python -m benchmarks.content DATA/online_retail DATA/wikispeedia

A tenth of the items is removed from everything that is trained or counted, but stays in the
catalogue. The latest tenth of the sessions is the test, and the whole catalogue is ranked.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.markdown import hr_and_mrr, table
from model_store import ModelStore
from model_store.feed_store import FeedFile
from nextclick import Query, Recommender
from training.evaluation.replay import Lister, replay
from training.evaluation.summary import headline
from training.logs import read_catalogue, read_log
from training.models.networks.corgi import CorgiConfig
from training.options import NO_TEXT_ENCODER, TrainOptions
from training.refresh import refresh
from training.sessions import Sessions
from training.train import train

FIRST_CLICKS = 3
RUNS = {
    "no text": (TrainOptions(text_encoder=NO_TEXT_ENCODER), None),
    "pooled text": (TrainOptions(model="corgi"), CorgiConfig(attend=False)),
    "CoRGi": (TrainOptions(model="corgi"), None),
    "default": (TrainOptions(), None),
}


class Split:
    def __init__(self, log: Sessions) -> None:
        self.earlier, self.test = log.split(round(0.9 * len(log)))
        self.new = np.random.default_rng(0).random(len(log.item_ids)) < 0.1
        self.training = self.earlier.keep_clicks(~self.new[self.earlier.clicks])
        clicks = np.bincount(self.training.clicks, minlength=len(self.new))
        rare = (clicks > 0) & (clicks <= np.quantile(clicks[clicks > 0], 0.25))
        targets = np.delete(self.test.clicks, self.test.offsets[:-1])
        self.parts = {
            "all": np.ones(len(targets), bool),
            "rare items": rare[targets],
            "new items": self.new[targets],
        }

    def first_clicks(self) -> Sessions:
        """The sessions, from before the test, that hold each new item's last few clicks."""
        log, kept = self.earlier, ~self.new[self.earlier.clicks]
        for item in np.flatnonzero(self.new):
            kept[np.flatnonzero(log.clicks == item)[-FIRST_CLICKS:]] = True
        log = log.keep_clicks(kept)
        return log.keep_sessions(np.maximum.reduceat(self.new[log.clicks], log.offsets[:-1]))

    def cells(self, engine: Recommender, lister: Lister | None = None) -> list[str]:
        rank = replay(engine, self.test, lister=lister).rank
        return [hr_and_mrr(headline(rank[part])) for part in self.parts.values()]


def by_title(engine: Recommender) -> Lister:
    """The other items whose text is nearest to the last click's."""
    ids, vectors = engine.item_ids, engine.tables.text_vectors

    def nearest(query: Query) -> list[str]:
        [last] = ids.indices([query.events[-1].item_id])
        likeness = vectors @ vectors[last]
        likeness[[0, last]] = -2
        return ids.names(np.argsort(-likeness)[: query.options.k])

    return nearest


def rows(split: Split, items: Path, names: Sequence[str], stores: Path) -> Iterator[list[str]]:
    products = read_catalogue(items)
    for name in names:
        (options, config), store = RUNS[name], ModelStore(stores / name)
        outcome = train(
            split.training, store, options, items=FeedFile.of_products(products), config=config
        )
        store.promote(outcome.version.name, force=True)
        yield [name, *split.cells(engine := Recommender.load(store))]
        if name == "default":
            yield ["text similarity alone", *split.cells(engine, by_title(engine))]
        if options.model == "gce-gnn":
            refresh(split.first_clicks(), store)
            refreshed = f"{name}, after `refresh` with {FIRST_CLICKS} clicks an item"
            yield [refreshed, *split.cells(Recommender.load(store))]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.content", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="with events and items.parquet")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the stores")
    parser.add_argument("--validate", action="store_true", help="for tuning: drop the test first")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        log = read_log([folder / "events.parquet"])
        split = Split(Split(log).earlier if arguments.validate else log)
        header = [f"{name} ({part.sum():,})" for name, part in split.parts.items()]
        with TemporaryDirectory() as scratch:
            stores = (arguments.keep or Path(scratch)) / folder.name
            found = rows(split, folder / "items.parquet", arguments.only, stores)
            print(table(folder.name, ["HR@20 / MRR@20", *header], found), flush=True)


if __name__ == "__main__":
    main()
