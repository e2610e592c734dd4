"""Examples a second for each network, and for RecBole's SR-GNN on the same sessions."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch

from model_store.tables import Tables
from training.fitting.hardware import Hardware
from training.fitting.loop import Trainer
from training.fitting.schedule import Schedule
from training.models.networks import NETWORKS
from training.models.networks.scorer import Scorer
from training.sessions import Sessions
from training.tables.text.tables import TOKEN_WIDTH, TOKENS

SAME_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def sample_of(log: Sessions, examples: int) -> Sessions:
    """Sessions from all of the log, over its whole catalogue."""
    chance = examples / log.example_count
    return log.keep_sessions(np.random.default_rng(0).random(len(log)) < chance)


def examples_per_second(name: str, log: Sessions, hardware: Hardware) -> float:
    """One whole pass, with its closing stretch of more negatives."""
    network, config = NETWORKS[name]
    items, tables = len(log.item_ids), Tables()
    if network.reads_tokens:  # Which words they are makes no difference to the time.
        tokens = np.random.default_rng(0).standard_normal((items, TOKENS * TOKEN_WIDTH), np.float32)
        tables = Tables(tokens=tokens, real_tokens=np.ones((items, TOKENS), np.float32))
    weights = torch.randn(items, config.width) / 20
    trainer = Trainer(Scorer(network(config)), weights, log, tables, Schedule(epochs=1), hardware)
    started = perf_counter()
    trainer.fit()
    return log.example_count / (perf_counter() - started)


def recbole_examples_per_second(python: Path, log: Sessions) -> float:
    with TemporaryDirectory() as folder:
        (shop := Path(folder) / "shop").mkdir()
        rows = np.column_stack([log.session_of_click, log.clicks, np.arange(len(log.clicks))])
        columns = "user_id:token\titem_id:token\ttimestamp:float"
        np.savetxt(shop / "shop.inter", rows, "%d", "\t", header=columns, comments="")
        items = np.arange(1, len(log.item_ids))
        np.savetxt(shop / "shop.item", items, "%d", header="item_id:token", comments="")
        command = [
            python.absolute(),
            "-P",
            Path(__file__).with_name("recbole_peer.py"),
            folder,
            "5",
        ]
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | SAME_ALLOCATOR)
    return float(printed.split()[-1])
