"""From a click log to a published version."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic

from safetensors.torch import save

from model_store import DataSummary, Manifest, ModelStore, StoreError, Version
from model_store.errors import NextclickError
from nextclick import Recommender
from nextclick.catalogue import Product
from nextclick.tables import Table
from training.cutoff import newest_click, sessions_after
from training.evaluation import evaluate
from training.evaluation.summary import summarise
from training.export.check import check_export
from training.export.draft import describe, sample_queries, store_probes, write_draft
from training.export.graphs import export_graphs
from training.fitting.hardware import open_hardware
from training.gate import clearly_worse, cut_short
from training.holdout import Holdout, check_size
from training.items.knowledge import Knowledge
from training.items.numbering import clicked_items, number_items, renumber
from training.models import NetworkModel
from training.networks import NETWORKS
from training.networks.base import NetworkConfig
from training.networks.session_graph import MAX_CLICKS
from training.options import TrainOptions
from training.progress import Progress, silent
from training.recipe import CHECKPOINT_FILE, Recipe, Trained
from training.release import Outcome, release
from training.sessions import Sessions
from training.text.encoder import TextEncoder
from training.text.reading import read_text
from training.trial import Trial

MIN_UNSEEN_SESSIONS = 100
NOT_COMPARED = "Not compared with the live version: too few sessions are known to be new to it."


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
    """Validate on the latest sessions, refit on all, and publish. None in torchrun's helpers."""
    started = monotonic()
    check_size(log)
    if test is not None and not test.example_count:
        raise NextclickError("The test log has no session of two clicks or more.")
    catalogue = {product.item_id: product for product in products}
    start = _warm_start(store, options)
    holdout, trial_start = _hold_out(log, start)
    # The trial's items come first, so that both fits share the tables of text.
    known = number_items(clicked_items(holdout.past), catalogue)
    holdout = replace(holdout, past=renumber(holdout.past, known))
    log = renumber(log, number_items(known, clicked_items(log)))

    with open_hardware(options.device) as hardware, store.draft() as scratch:
        text, encoder = read_text(known, catalogue, store, options, start, progress)
        recipe = Recipe.of(log, options, text, config)
        first = recipe.train(holdout.past, hardware, trial_start, "Training to validate", progress)
        final = recipe.train(log, hardware, start, "Refitting on everything", progress)
        if hardware.rank > 0:
            return None
        manifest = first_manifest(log, recipe, encoder, start)
        trial = Trial(scratch, manifest, first, holdout, catalogue, text, progress)
        manifest, notes = _judge(manifest, trial, store)
        if isinstance(final.model, NetworkModel) and isinstance(first.model, NetworkModel):
            final.model.adopt_second_stage(first.model)
        with store.draft() as folder:
            engine = _write_version(folder, manifest, final, log, catalogue, text)
            results = {
                "learning_curve": list(first.learning_curve),
                "test": evaluate(engine, test, progress=progress) if test else None,
            }
            manifest = engine.manifest.model_copy(update=results)
            examples = trial.engine, holdout.validation
            return release(store, engine, manifest, started, notes, examples)


def _write_version(
    folder: Path,
    manifest: Manifest,
    trained: Trained,
    log: Sessions,
    catalogue: Mapping[str, Product],
    text: Mapping[str, Table],
) -> Recommender:
    knowledge, sample = Knowledge.counted(log, catalogue, trained.learnt, text), sample_queries(log)
    tables = knowledge.tables()
    graphs = export_graphs(trained.model, tables)
    engine = write_draft(folder, describe(manifest, knowledge), tables, graphs, sample)
    check_export(trained.model, engine, sample)
    store_probes(engine, sample)
    (folder / CHECKPOINT_FILE).write_bytes(save(trained.model.state_dict()))
    return engine


def first_manifest(
    log: Sessions, recipe: Recipe, encoder: TextEncoder | None = None, start: Version | None = None
) -> Manifest:
    options = recipe.options
    return Manifest(
        created_at=(now := datetime.now(UTC)),
        trained_at=now,
        model=options.model,
        parent=start and start.name,
        max_clicks=MAX_CLICKS,
        data=DataSummary(
            events=len(log.clicks),
            sessions=len(log),
            items=len(log.item_ids) - 1,
            cutoff=newest_click(log),
            event_types=log.event_types,
            synthetic=bool(log.reading.get("synthetic")),
            reading=log.reading,
        ),
        settings={
            "network": recipe.config and recipe.config.model_dump(),
            "schedule": recipe.schedule_from(start).model_dump(),
            "blend": options.blend and recipe.config is not None,
            "text_encoder": encoder and encoder.record.model_dump(),
            "trained_items": log.item_count,
        },
    )


def _warm_start(store: ModelStore, options: TrainOptions) -> Version | None:
    if not options.warm_start:
        return None
    live = store.open()
    if live.manifest.model != options.model or options.model not in NETWORKS:
        raise NextclickError(
            f"--warm-start needs a live network of the same kind: the live model is "
            f"{live.manifest.model}, and this run trains {options.model}."
        )
    return live


def _hold_out(log: Sessions, start: Version | None) -> tuple[Holdout, Version | None]:
    """The trial may start from a version's weights only if it is judged on what they never saw."""
    if start is not None:
        unseen = sessions_after(log, start.manifest.data.cutoff)
        holdout = Holdout.of(log, unseen)
        if holdout.blending.usable_count + holdout.validation.usable_count >= MIN_UNSEEN_SESSIONS:
            return holdout, start
    return Holdout.of(log), None


def _judge(manifest: Manifest, trial: Trial, store: ModelStore) -> tuple[Manifest, list[str]]:
    """The manifest with its figures and the gate's objections, and any notes for the user."""
    ranks, baselines = trial.ranks(), trial.baseline_ranks()
    objections = clearly_worse(ranks, baselines["covisit"], "covisit")
    notes = []
    # A live version that is missing, unusable or only a demo is nothing to protect.
    with suppress(StoreError):
        live = Recommender.load(store, device="cpu")
        if manifest.data.synthetic or not live.manifest.data.synthetic:
            losses = trial.against(live)
            objections += cut_short(manifest, live.manifest) + (losses or [])
            if losses is None:
                notes.append(NOT_COMPARED)
    results = {
        "validation": summarise(ranks),
        "baselines": {name: summarise(its_ranks) for name, its_ranks in baselines.items()},
        "objections": objections,
    }
    return manifest.model_copy(update=results), notes
