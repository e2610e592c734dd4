"""From a click log to a published version."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from safetensors.torch import save

from model_store import Check, DataSummary, Manifest, ModelStore, Version
from model_store.errors import NextclickError
from nextclick import Recommender
from nextclick.catalogue import Product
from nextclick.tables import Table
from training.cutoff import cutoff_of, sessions_after
from training.evaluation import evaluate
from training.evaluation.summary import summarise
from training.evidence import credible_clicks
from training.export.check import check_export
from training.export.draft import describe, sample_queries, store_probes, write_draft
from training.export.graphs import export_graphs
from training.fitting.hardware import open_hardware
from training.gate import check_item_ids, check_log_size, check_record, check_transitions, compare
from training.holdout import Holdout, check_size
from training.items.knowledge import Knowledge
from training.items.numbering import clicked_items, number_items, renumber
from training.models import NetworkModel
from training.networks import NETWORKS
from training.networks.base import NetworkConfig
from training.networks.session_graph import MAX_CLICKS
from training.options import TrainOptions
from training.period import period_of
from training.progress import Progress, silent
from training.recipe import CHECKPOINT_FILE, Recipe, Trained
from training.release import Outcome, Run, release
from training.rival import find_rival
from training.sessions import Sessions
from training.text.encoder import TextEncoder
from training.text.reading import read_text
from training.trial import Trial

MIN_UNSEEN_SESSIONS = 100
NOT_COMPARED = "It cannot be compared with the live version, which is damaged."
TRANSITIONS_MARGIN = 0.5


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
    run, catalogue = Run(store.live()), {product.item_id: product for product in products}
    log, notes = credible_clicks(log, catalogue)
    run.notes.extend(notes)
    check_size(log)
    if test is not None and not test.example_count:
        raise NextclickError("The test log has no session of two clicks or more.")
    start = _warm_start(store, options)
    holdout, trial_start = _hold_out(log, start)
    # The trial's items come first, so that both fits share the tables of text.
    known = number_items(clicked_items(holdout.past), catalogue)
    holdout = replace(holdout, past=renumber(holdout.past, known))
    log = renumber(log, number_items(known, clicked_items(log)))

    with open_hardware(options.device) as hardware, store.draft() as scratch:
        if options.model in NETWORKS:
            run.notes.append(f"Trained on {hardware.description}.")
        text, encoder = read_text(known, catalogue, store, options, start, progress)
        recipe = Recipe.of(log, options, text, config)
        first = recipe.train(holdout.past, hardware, trial_start, "Training to validate", progress)
        final = recipe.train(log, hardware, start, "Refitting on everything", progress)
        if hardware.rank > 0:
            return None
        manifest = first_manifest(log, recipe, encoder, start)
        trial = Trial(scratch, manifest, first, holdout, catalogue, text, progress)
        if isinstance(final.model, NetworkModel) and isinstance(first.model, NetworkModel):
            final.model.adopt_second_stage(first.model)
        with store.draft() as folder:
            engine = _write_version(folder, manifest, final, log, catalogue, text)
            results = {
                "learning_curve": list(first.learning_curve),
                "test": evaluate(engine, test, progress=progress) if test else None,
            }
            manifest = _judge(engine, log, trial, store).model_copy(update=results)
            examples = trial.engine, holdout.validation
            return release(store, engine, manifest, run, examples)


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
            cutoff=cutoff_of(log),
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


def _judge(new: Recommender, log: Sessions, trial: Trial, store: ModelStore) -> Manifest:
    """The manifest with its figures and the gate's checks."""
    ranks, baselines = trial.ranks(), trial.baseline_ranks()
    checks = [compare("covisit", ranks, baselines["covisit"], "covisit")]
    manifest, rival = new.manifest, find_rival(store)
    if rival is None:
        if store.live():
            checks.append(Check.judged("live version", False, NOT_COMPARED))
    elif rival.manifest.data.synthetic and not manifest.data.synthetic:
        checks.append(Check.skipped("live version", "It was trained on a synthetic shop."))
    else:
        checks.append(check_log_size(manifest, log, rival.manifest))
        compared = _compare_engines(new, log, trial, rival.engine)
        same_period = compared[0].outcome == "skipped"
        compared.append(check_record(ranks, baselines["covisit"], rival.validated, same_period))
        if all(check.outcome == "skipped" for check in compared):
            compared.append(Check.judged("live version", False, NOT_COMPARED))
        checks += compared
    results = {
        "validation": summarise(ranks),
        "baselines": {name: summarise(its_ranks) for name, its_ranks in baselines.items()},
        "checks": checks,
    }
    return manifest.model_copy(update=results)


def _compare_engines(
    new: Recommender, log: Sessions, trial: Trial, live: Recommender | None
) -> list[Check]:
    if live is None:
        return [Check.skipped("live version's lists", "No release can be loaded.")]
    period, cutoff = period_of(log), live.manifest.data.cutoff
    # A log that reaches well back into the live version's must still have its popular items.
    lately = live.manifest.settings["clock"]["span"] / 10
    overlaps = bool(period and cutoff and period.start < cutoff.timestamp() - lately)
    return [
        trial.against(live),
        check_item_ids(log, set(live.catalogue.item_ids())),
        check_transitions(new, live, TRANSITIONS_MARGIN, items_may_go=not overlaps),
    ]
