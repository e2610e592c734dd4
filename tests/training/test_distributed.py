"""Two processes on gloo against one. Run as a script, this file is each of the two."""

import subprocess
import sys
from dataclasses import replace

import numpy as np

from model_store.tables import Tables
from training.fitting.hardware import Hardware, open_hardware
from training.fitting.plan import TrainingPlan
from training.models.networks.gce_gnn import GceGnnConfig
from training.options import TrainOptions
from training.sessions.numbering import number_items, renumber
from training.sessions.simulator import simulate


def item_weights(hardware):
    """With no dropout and no rounding to 16 bits, only the order of additions differs."""
    log, _ = simulate(n_items=60, n_sessions=120)
    log = renumber(log, number_items(log.item_ids))
    config = GceGnnConfig(dropout=0, global_dropout=0)
    plan = TrainingPlan.of(log, TrainOptions(epochs=2), Tables(), config)
    hardware = Hardware(hardware.device, rank=hardware.rank, processes=hardware.processes)
    # Batches of 17 do not split evenly, and some leave a process with nothing.
    schedule = plan.schedule.model_copy(update={"batch_size": 17})
    return replace(plan, schedule=schedule).train(log, hardware).embeddings.weights


def test_two_processes_train_the_weights_of_one(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *loopback, __file__, tmp_path], check=True, timeout=300)
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in (0, 1))
    with open_hardware("cpu") as hardware:
        alone = item_weights(hardware)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, alone, atol=1e-3)


if __name__ == "__main__":
    with open_hardware("cpu") as hardware:
        np.save(f"{sys.argv[1]}/{hardware.rank}.npy", item_weights(hardware))
