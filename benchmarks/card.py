"""Checks and times training and serving on a graphics card, beside the CPU.

    python -m benchmarks.card [--train-on cuda] [--serve-on cuda] [--log LOG]

Each network is trained, served from both devices, and fails the run if their lists differ.
"""

import argparse
from itertools import batched
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.markdown import table
from model_store import ModelStore
from model_store.feed_store import FeedFile
from nextclick import Query, Recommender
from nextclick.rank_metrics import overlap
from training.export.draft import sample_queries
from training.logs import read_log
from training.models.networks import NETWORKS
from training.options import NO_TEXT_ENCODER, TrainOptions
from training.sessions.simulator import simulate
from training.train import train

HEADER = ["", "training, s", "HR@20", "CPU, us a list: alone / of 64", "card", "agreement"]


def microseconds(engine: Recommender, queries: list[Query]) -> str:
    times = []
    for size in (1, 64):
        started = perf_counter()
        for batch in batched(queries, size, strict=False):
            engine.recommend_batch(batch)
        times.append(f"{1e6 * (perf_counter() - started) / len(queries):,.0f}")
    return " / ".join(times)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.card", description=__doc__)
    parser.add_argument("--train-on", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--serve-on", choices=["cuda", "webgpu"], default="cuda")
    parser.add_argument("--log", type=Path, help="by default, a simulated shop; corgi needs that")
    parser.add_argument("--n-items", type=int, default=20_000, help="of the simulated shop")
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--text-encoder", help="for corgi: a folder, where no hub can be reached")
    arguments = parser.parse_args()
    size = arguments.n_items
    log, products = (read_log([arguments.log]), []) if arguments.log else simulate(size, 3 * size)
    queries, rows = sample_queries(log), []
    for name in [name for name in arguments.only if products or name != "corgi"]:
        encoder = arguments.text_encoder if name == "corgi" else NO_TEXT_ENCODER
        options = TrainOptions(model=name, device=arguments.train_on, text_encoder=encoder)
        with TemporaryDirectory() as store:
            outcome = train(log, ModelStore(store), options, items=FeedFile.of_products(products))
            version, seconds = outcome.version, outcome.seconds
            card = Recommender.load(store, version.name, device=arguments.serve_on)
            cpu = Recommender.load(store, version.name, device="cpu")
            exact = Recommender.load(store, version.name, device="cpu", exact=True)
            lists = zip(card.recommend_batch(queries), exact.recommend_batch(queries), strict=True)
            agreement = fmean(overlap(a.item_ids, b.item_ids) for a, b in lists)
            if agreement < 0.995:
                raise SystemExit(f"{name}: {card.device} shares {agreement:.1%} of the CPU's lists")
            hit_rate = f"{version.manifest.validation.of('hr'):.2%}"
            times = microseconds(cpu, queries), microseconds(card, queries)
        rows.append([name, f"{seconds:.0f}", hit_rate, *times, f"{agreement:.3f}"])
    print(table(f"Trained on {arguments.train_on}, served on {arguments.serve_on}", HEADER, rows))


if __name__ == "__main__":
    main()
