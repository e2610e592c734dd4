"""How often the release gate is wrong on real logs, refusing sound runs or passing spoilt ones.

    python -m benchmarks.gate LOG...

The first 70% of a log's sessions make the live version, and each run starts from a copy of it.
"""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.markdown import table
from model_store import ModelStore
from training.logs import read_log
from training.options import TrainOptions
from training.promote import Outcome
from training.refresh import refresh
from training.sessions import Sessions
from training.train import train

LIVE_SHARE = 0.7
type Run = Callable[[Sessions, ModelStore], Outcome]


def part(log: Sessions, start: float, end: float) -> Sessions:
    place = np.arange(len(log)) / len(log)
    return log.keep_sessions((start <= place) & (place < end))


def shuffled(log: Sessions) -> Sessions:
    return replace(log, clicks=np.random.default_rng(0).permutation(log.clicks))


def respelt(log: Sessions) -> Sessions:
    return replace(log, item_ids=[f"sku-{item_id}" for item_id in log.item_ids])


def retrain(log: Sessions, store: ModelStore) -> Outcome:
    return train(log, store, TrainOptions(seed=1))


def refresh_in_steps(log: Sessions, store: ModelStore) -> Outcome:
    """Six refreshes, or as many as go live."""
    for start in np.linspace(LIVE_SHARE, 1, 6, endpoint=False):
        if not (outcome := refresh(part(log, start, start + 0.05), store)).promoted:
            break
    return outcome


SOUND: dict[str, Run] = {
    "same log, other seed": lambda log, store: retrain(part(log, 0, LIVE_SHARE), store),
    "a little longer": lambda log, store: retrain(part(log, 0, 0.75), store),
    "much longer": retrain,
    "a later window": lambda log, store: retrain(part(log, 0.4, 1), store),
    "only later sessions": lambda log, store: retrain(part(log, LIVE_SHARE, 1), store),
    "six refreshes": refresh_in_steps,
}
SPOILT: dict[str, Run] = {
    "shuffled": lambda log, store: retrain(shuffled(part(log, 0, LIVE_SHARE)), store),
    "shuffled, longer": lambda log, store: retrain(shuffled(log), store),
    "other ids": lambda log, store: retrain(respelt(part(log, 0, 0.75)), store),
    "refresh, shuffled": lambda log, store: refresh(shuffled(part(log, LIVE_SHARE, 1)), store),
    "refresh, other ids": lambda log, store: refresh(respelt(part(log, LIVE_SHARE, 1)), store),
}


def verdicts(log: Sessions, runs: dict[str, Run]) -> list[str]:
    cells = []
    with TemporaryDirectory() as scratch:
        live = ModelStore(Path(scratch, "live"))
        live.promote(train(part(log, 0, LIVE_SHARE), live, TrainOptions()).version.name, force=True)
        for name, run in runs.items():
            store = ModelStore(shutil.copytree(live.root, Path(scratch, name)))
            checks = run(log, store).version.manifest.checks
            failed = [check.name for check in checks if check.outcome == "failed"]
            cells.append(f"refused: {', '.join(failed)}" if failed else "live")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate", description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--only", choices=["sound", "spoilt"])
    arguments = parser.parse_args()
    runs = {"sound": SOUND, "spoilt": SPOILT, None: SOUND | SPOILT}[arguments.only]
    rows = [[str(path), *verdicts(read_log([path]), runs)] for path in arguments.logs]
    print(table("What the gate decided", ["", *runs], rows))


if __name__ == "__main__":
    main()
