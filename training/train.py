"""From a click log to a version, in three steps: build, judge and promote."""

from collections.abc import Iterable

from model_store import ModelStore
from model_store.errors import NextclickError
from nextclick.catalogue import Product
from training.build import Builder
from training.evaluation import evaluate
from training.evaluation.gate import judge_training
from training.fitting.hardware import open_hardware
from training.models.networks import NETWORKS
from training.models.networks.base import NetworkConfig
from training.options import TrainOptions
from training.progress import Progress, silent
from training.promote import Outcome, Run, promote
from training.sessions import Sessions
from training.sessions.evidence import credible_clicks
from training.sessions.holdout import check_size


def train(
    log: Sessions,
    store: ModelStore,
    options: TrainOptions,
    *,
    products: Iterable[Product] = (),
    test: Sessions | None = None,
    progress: Progress = silent,
    config: NetworkConfig | None = None,
) -> Outcome | None:
    """None in torchrun's other processes."""
    run, catalogue = Run(store.live()), {product.item_id: product for product in products}
    log, notes = credible_clicks(log, catalogue)
    run.notes.extend(notes)
    check_size(log)
    if test is not None and not test.example_count:
        raise NextclickError("The test log has no session of two clicks or more.")

    with (
        open_hardware(options.device) as hardware,
        store.draft() as folder,
        store.draft() as scratch,
    ):
        if options.model in NETWORKS:
            run.notes.append(f"Trained on {hardware.description}.")
        builder = Builder(store, options, hardware, progress, config)
        if (built := builder.build(log, catalogue, folder, scratch)) is None:
            return None
        engine, validation = built

        manifest = judge_training(engine, log, validation, store)
        manifest.test = evaluate(engine, test, progress=progress) if test else None

        examples = validation.engine, validation.holdout.validation
        return promote(store, engine, manifest, run, examples)
