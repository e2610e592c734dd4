"""Training speed, growth with the catalogue and with the log, and the command line's times.

python -m benchmarks.training DATA/diginetica STORE --recbole ENV/bin/python
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown import table
from benchmarks.training import networks, tools
from training.fitting.hardware import open_hardware
from training.logs import read_log
from training.models.networks import NETWORKS
from training.sessions.numbering import number_items, renumber
from training.sessions.simulator import simulate


def each_network(arguments: argparse.Namespace, scratch: Path) -> str:
    log = read_log([arguments.data / "train.parquet"])
    log = networks.sample_of(renumber(log, number_items(log.item_ids)), 360_000)
    with open_hardware(arguments.device) as hardware:
        rates = {name: networks.examples_per_second(name, log, hardware) for name in NETWORKS}
    peer = arguments.recbole and networks.recbole_examples_per_second(arguments.recbole, log)
    rates |= {"RecBole's SR-GNN": peer} if peer else {}
    rows = [[name, f"{x:,.0f}", f"{x / peer:.1f}x" if peer else ""] for name, x in rates.items()]
    return table(f"Training on {hardware.device}, {hardware.dtype}", ["", "examples/s", ""], rows)


def catalogue_size(arguments: argparse.Namespace, scratch: Path) -> str:
    rows = []
    for items in (43_000, 1_000_000):
        log, _ = simulate(items, 600_000)
        log = networks.sample_of(renumber(log, number_items(log.item_ids)), 120_000)
        with open_hardware(arguments.device) as hardware:
            rate = networks.examples_per_second("gce-gnn", log, hardware)
        rows.append([f"{len(log.item_ids) - 1:,}", f"{512_000 / rate:.1f}"])
    return table("The default network", ["items", "ms a step of 512"], rows)


def log_size(arguments: argparse.Namespace, scratch: Path) -> str:
    rows = [[f"{n:,}", *tools.training_on(n, scratch / str(n))] for n in (10**6, 10**7)]
    return table("`train --epochs 1`, 43,000 items", ["clicks", "s", "CPU s", "peak GB"], rows)


def commands(arguments: argparse.Namespace, scratch: Path) -> str:
    test, store = arguments.data / "test.parquet", ("--store", arguments.store)
    rows = [
        ["`--help`", *tools.timed("--help")],
        ["`recommend`", *tools.timed("recommend", read_log([test]).item_ids[0], *store)],
        [f"`evaluate` on {arguments.data.name}", *tools.timed("evaluate", test, *store)],
        ["`refresh`, adding 1,000 items with text to 50,000", *tools.adding_items(scratch)],
    ]
    return table("Commands", ["", "s", "CPU s", "peak GB"], rows)


PARTS = {part.__name__: part for part in (each_network, catalogue_size, log_size, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train and test.parquet")
    parser.add_argument("store", type=Path, help="the default model, trained on that")
    parser.add_argument("--recbole", type=Path, help="the Python of an environment with RecBole")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.only:
        with TemporaryDirectory() as scratch:
            print(PARTS[name](arguments, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
