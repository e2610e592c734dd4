"""RecBole's SR-GNN, in an environment of its own: recbole_peer.py FOLDER SECONDS.

FOLDER/shop holds the atomic files. Prints the best examples a second over several batch sizes.
"""

import sys
import time

import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.model.sequential_recommender import SRGNN

folder, seconds = sys.argv[1], float(sys.argv[2])
del sys.argv[1:]  # RecBole reads the command line too.
settings = {
    "data_path": folder,
    "load_col": {"inter": ["user_id", "item_id", "timestamp"], "item": ["item_id"]},
    "MAX_ITEM_LIST_LENGTH": 40,
    "train_neg_sample_args": None,
    "eval_args": {"split": {"RS": [1.0, 0, 0]}, "order": "TO", "group_by": "none"},
    "use_gpu": False,
}
config = Config("SRGNN", "shop", config_dict=settings)
examples = create_dataset(config).build()[0]
model = SRGNN(config, examples).train()
optimiser = torch.optim.Adam(model.parameters())


def step(size: int) -> None:
    optimiser.zero_grad()
    model.calculate_loss(examples[torch.randint(len(examples), (size,))]).backward()
    optimiser.step()


def rate(size: int) -> float:
    step(size)
    started, done = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        step(size)
        done += size
    return done / (time.perf_counter() - started)


print(max(rate(size) for size in (100, 512, 2048)))
