"""How often the release gate is wrong on real logs, refusing sound runs or passing spoilt ones.

    python -m benchmarks.gate LOG...

The first 70% of a log's sessions make the live version, and each run starts from a copy of it.
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.markdown import table
from model_store import ModelStore
from training.logs import read_log
from training.options import TrainOptions
from training.refresh import refresh
from training.sessions import Sessions
from training.train import train

LIVE_SHARE = 0.7
type Run = Callable[[Sessions], Sessions | list[Sessions]]
"""Makes the log to train on, or those to refresh with in turn."""


def part(log: Sessions, start: float, end: float) -> Sessions:
    place = np.arange(len(log)) / len(log)
    return log.keep_sessions((start <= place) & (place < end))


def shuffled(log: Sessions) -> Sessions:
    return replace(log, clicks=np.random.default_rng(0).permutation(log.clicks))


def respelt(log: Sessions) -> Sessions:
    return replace(log, item_ids=[f"sku-{item_id}" for item_id in log.item_ids])


def partly_respelt(log: Sessions) -> Sessions:
    """With a zero before four ids in five."""
    item_ids = [f"0{item_id}" if code % 5 else item_id for code, item_id in enumerate(log.item_ids)]
    return replace(log, item_ids=item_ids)


def shuffled_lately(log: Sessions) -> Sessions:
    return replace(log, clicks=np.append(old(log).clicks, shuffled(new(log)).clicks))


def in_steps(log: Sessions) -> list[Sessions]:
    return [part(log, start, start + 0.05) for start in np.linspace(LIVE_SHARE, 1, 6, False)]


def old(log: Sessions) -> Sessions:
    return part(log, 0, LIVE_SHARE)


def new(log: Sessions) -> Sessions:
    return part(log, LIVE_SHARE, 1)


SOUND: dict[str, Run] = {
    "same log, other seed": old,
    "a little longer": lambda log: part(log, 0, 0.75),
    "much longer": lambda log: log,
    "a later window": lambda log: part(log, 0.4, 1),
    "only later sessions": new,
    "six refreshes": in_steps,
}
SPOILT: dict[str, Run] = {
    "shuffled": lambda log: shuffled(old(log)),
    "shuffled, longer": shuffled,
    "new days shuffled": shuffled_lately,
    "other ids": lambda log: respelt(part(log, 0, 0.75)),
    "new days, most ids respelt": lambda log: partly_respelt(new(log)),
    "refresh, shuffled": lambda log: [shuffled(new(log))],
    "refresh, other ids": lambda log: [respelt(new(log))],
    "refresh, most ids respelt": lambda log: [partly_respelt(new(log))],
}


def failed_checks(given: Sessions | list[Sessions], store: ModelStore, model: str) -> list[str]:
    if isinstance(given, Sessions):
        outcomes = [train(given, store, TrainOptions(model=model, seed=1))]
    else:
        outcomes = [refresh(log, store) for log in given]
    checks = (check for each in outcomes if each for check in each.version.manifest.checks)
    return list(dict.fromkeys(check.name for check in checks if check.outcome == "failed"))


def verdicts(log: Sessions, runs: dict[str, Run], model: str) -> list[str]:
    cells = []
    with TemporaryDirectory() as scratch:
        live = ModelStore(Path(scratch, "live"))
        live.promote(train(old(log), live, TrainOptions(model=model)).version.name, force=True)
        for name, run in runs.items():
            store = ModelStore(shutil.copytree(live.root, Path(scratch, name)))
            failed = failed_checks(run(log), store, model)
            cells.append(f"refused: {', '.join(failed)}" if failed else "live")
            print(f"{name}: {cells[-1]}", file=sys.stderr)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate", description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--only", choices=["sound", "spoilt"])
    parser.add_argument("--model", default=TrainOptions().model)
    arguments = parser.parse_args()
    runs = {"sound": SOUND, "spoilt": SPOILT, None: SOUND | SPOILT}[arguments.only]
    rows = [
        [str(path), *verdicts(read_log([path]), runs, arguments.model)] for path in arguments.logs
    ]
    print(table("What the gate decided", ["", *runs], rows))


if __name__ == "__main__":
    main()
