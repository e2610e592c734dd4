"""The accuracy table: each model trained on a data set's train file, and scored on its test file.

    python -m benchmarks.accuracy DATA/diginetica DATA/tmall DATA/nowplaying DATA/yoochoose1_64

A folder holds train.parquet and test.parquet, or the papers' all_train_seq.txt and test.txt.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from safetensors.torch import load_file

from benchmarks.markdown import hr_and_mrr, table
from model_store import Evaluation, ModelStore
from nextclick import Query, Recommender
from nextclick.rank_metrics import overlap
from nextclick.runtime import RANK_GRAPH
from training.evaluation import evaluate
from training.evaluation.replay import own_items, replay
from training.evaluation.summary import summarise
from training.export.draft import sample_queries
from training.export.graphs import export_graphs
from training.fitting.plan import CHECKPOINT_FILE
from training.logs import read_log
from training.logs.published import read_published
from training.models.model import NetworkModel
from training.models.networks import NETWORKS
from training.models.networks.scorer import Scorer
from training.options import TrainOptions
from training.sessions import Sessions
from training.train import train

RUNS = {
    "default": TrainOptions(),
    **{name: TrainOptions(model=name, blend=False) for name in ("sr-gnn", "tagnn", "fgnn")},
    **{name: TrainOptions(model=name) for name in ("covisit", "popular")},
}
HEADER = [
    "",
    "HR@20 / MRR@20",
    "95% for HR",
    "95% for MRR",
    "as served",
    "agreement",
    "training, CPU s",
]


def read_split(folder: Path) -> tuple[Sessions, Sessions]:
    if (folder / "all_train_seq.txt").exists():
        return read_published(folder)
    return read_log([folder / "train.parquet"]), read_log([folder / "test.parquet"])


def without_blend(engine: Recommender, model: NetworkModel, folder: Path) -> Recommender:
    """What `--no-blend` gives: the network is the same, so it need not be trained again."""
    for path in engine.folder.iterdir():
        if path.name != RANK_GRAPH:
            (folder / path.name).symlink_to(path.resolve())
    graphs = export_graphs(NetworkModel(model.scorer, None), engine.tables)
    (folder / RANK_GRAPH).write_bytes(graphs[RANK_GRAPH])
    return Recommender(folder, engine.manifest)


def stored_network(engine: Recommender) -> NetworkModel:
    network, config = NETWORKS[engine.manifest.model]
    model = NetworkModel(Scorer(network(config)), None)
    model.load_state_dict(load_file(engine.folder / CHECKPOINT_FILE), strict=False)
    return model


def agreement(engine: Recommender, test: Sessions) -> float:
    """How much of the top 20 is that of scoring every item, with no retrieval."""
    everything, shares = list(engine.item_ids)[1:], []
    for query in sample_queries(test)[::4]:
        [served] = engine.recommend_batch([query])
        [exact] = engine.recommend_batch([Query(query.events, candidates=everything)])
        shares.append(overlap(served.item_ids, exact.item_ids))
    return fmean(shares)


def cpu_seconds() -> float:
    """Of this process and its finished children."""
    return sum(os.times()[:4])


def cells(scores: Evaluation) -> list[str]:
    intervals = map(scores.interval, ("hr", "mrr"))
    bounds = (f"{100 * low:.1f} to {100 * high:.1f}" for low, high in intervals)
    return [hr_and_mrr(scores), *bounds, hr_and_mrr(scores.served)]


def rows(folder: Path, names: Sequence[str], stores: Path) -> Iterator[list[str]]:
    log, test = read_split(folder)
    for name in names:
        before = cpu_seconds()
        outcome = train(log, ModelStore(stores / name), RUNS[name])
        seconds = cpu_seconds() - before
        engine = Recommender.load(stores / name, outcome.version.name)
        label = name if RUNS[name].blend else f"{name} --no-blend"
        scores = cells(evaluate(engine, test))
        yield [label, *scores, f"{agreement(engine, test):.3f}", f"{seconds:.0f}"]
        if name == "default":
            with TemporaryDirectory() as scratch:
                bare = without_blend(engine, stored_network(engine), Path(scratch))
                scores = cells(evaluate(bare, test))
                yield ["gce-gnn --no-blend", *scores, f"{agreement(bare, test):.3f}", ""]
            yield ["own items", *cells(summarise(replay(engine, test, lister=own_items))), "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the stores")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        with TemporaryDirectory() as scratch:
            stores = (arguments.keep or Path(scratch)) / folder.name
            print(table(folder.name, HEADER, rows(folder, arguments.only, stores)), flush=True)


if __name__ == "__main__":
    main()
