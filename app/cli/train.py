"""`train` and `refresh`: the commands that make a version."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from app.cli.extras import TRAINER, require
from app.cli.flags import DEFAULT_STORE, Given, Json, Store
from app.cli.reading import (
    LOGS_HELP,
    as_in_training,
    catalogue_flags,
    log_flags,
    read_items,
    read_sessions,
)
from app.cli.scores import show_comparison, show_evaluation
from app.cli.signals import stoppable
from app.cli.terminal import Output, progress
from model_store import ModelStore
from model_store.disk import checksum
from training.options import DEFAULT_TEXT_ENCODER, ModelName, TrainOptions
from training.run import Run

if TYPE_CHECKING:
    from model_store.feed_store import FeedFile
    from training.promote import Outcome
    from training.sessions import Sessions

REFUSED = 3
DEFAULTS = TrainOptions()


@log_flags
@catalogue_flags
def train(
    logs: Annotated[list[Path], Argument(metavar="LOG", help=LOGS_HELP)],
    *,
    model: Annotated[ModelName, Option(help="What to train.")] = DEFAULTS.model,
    test: Annotated[
        Path | None, Option(metavar="LOG", help="Later sessions, to score the finished model on.")
    ] = None,
    epochs: Annotated[
        int | None, Option(min=1, metavar="N", help="By default, chosen from the log's size.")
    ] = None,
    blend: Annotated[bool, Option(help="Re-rank with counts and recency.")] = DEFAULTS.blend,
    warm_start: Annotated[
        bool, Option("--warm-start", help="Start from the live version's weights.")
    ] = False,
    text_encoder: Annotated[
        str | None,
        Option(
            metavar="ID|DIR|none",
            help=f"What reads the catalogue's text. [default: {DEFAULT_TEXT_ENCODER}]",
        ),
    ] = None,
    store: Store = DEFAULT_STORE,
    device: Annotated[
        Literal["auto", "cpu", "cuda"],
        Option(help="Where to train; auto takes a CUDA card if any."),
    ] = DEFAULTS.device,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N")] = DEFAULTS.seed,
    as_json: Json = False,
    reader: Given,
    catalogue: Given,
) -> None:
    """Train a model, and make it live if it passes the release gate.

    The exit status is 3 if the gate refuses it; the version is stored all the same.

    \b
    Examples:
      nextclick train clicks.csv
      nextclick train 'logs/*.csv.gz' --items products.csv --event-type view
      nextclick train clicks.csv exports/ --warm-start
      torchrun --nproc-per-node 2 --no-python nextclick train clicks.parquet
    """
    require(TRAINER)
    out = Output(as_json)
    with stoppable():
        run = Run.begin(ModelStore(store))
        log = read_sessions(logs, reader, out, "Log")
        items = _read_file(catalogue, reader, set(log.item_ids), log, out)
        same_types = {"event_types": log.event_types} | reader
        test_log = read_sessions([test], same_types, out, "Test log") if test else None
        options = TrainOptions(
            model=model,
            epochs=epochs,
            blend=blend,
            device=device,
            seed=seed,
            warm_start=warm_start,
            text_encoder=text_encoder,
        )
        from training import train as training

        with redirect_stdout(sys.stderr):  # whatever a library prints is not our result
            outcome = training.train(
                log,
                ModelStore(store),
                options,
                items=items,
                run=run,
                test=test_log,
                progress=progress,
            )
    if outcome is None:  # one of torchrun's other processes
        return
    manifest = outcome.version.manifest
    show_comparison(manifest, out)
    if manifest.test:
        show_evaluation("Test sessions", manifest.test, out)
    scores = manifest.model_dump(include={"validation", "baselines", "test"})
    _conclude(outcome, store, scores, out)


@log_flags
@catalogue_flags
def refresh(
    logs: Annotated[list[Path] | None, Argument(metavar="LOG", help=LOGS_HELP)] = None,
    *,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
    reader: Given,
    catalogue: Given,
) -> None:
    """Add new items and clicks to the live model, without training.

    Only the event types that the live version was trained on count, unless you name others.
    With no arguments it takes in the items that the store's catalogue has gained.

    \b
    Examples:
      nextclick refresh --items products.csv
      nextclick refresh exports/ --items products.csv
    """
    require(TRAINER)
    out = Output(as_json)
    with stoppable():
        versions = ModelStore(store)
        run = Run.begin(versions)
        reader = as_in_training(versions.open().manifest.data) | reader
        log = read_sessions(logs, reader, out, "Log") if logs else None
        items = _read_file(catalogue, reader, versions.feeds.known_ids(), log, out)
        from training import refresh as refreshing

        with redirect_stdout(sys.stderr):
            outcome = refreshing.refresh(log, versions, items=items, run=run, progress=progress)
    _conclude(outcome, store, {}, out)


def _read_file(
    catalogue: Given, reader: Given, known_ids: set[str], log: Sessions | None, out: Output
) -> FeedFile | None:
    from model_store.feed_store import FeedFile

    feed, reading = read_items(catalogue, reader, known_ids, out, log)
    if feed is None or reading is None:
        return None
    # The same bytes read with other flags are another catalogue.
    parts = [checksum(Path(each["file"])) for each in reading["files"]]
    how = repr([each["columns"] for each in reading["files"]])
    return FeedFile(feed, str(catalogue["items"].resolve()), " ".join([*parts, how]))


def _conclude(outcome: Outcome, store: Path, scores: dict[str, Any], out: Output) -> None:
    version = outcome.version
    for note in outcome.notes:
        out.say(note)
    for check in version.manifest.checks:
        if check.outcome == "skipped":
            out.say(f"The gate skipped its check of {check.name}. {check.detail}")
    made = (
        f"Version {version.name} ({version.manifest.data.items:,} items, {outcome.seconds:.0f} s)"
    )
    if outcome.promoted:
        out.say(f"{made} is live in {store}.", "bold green")
    else:
        out.say(f"{made} is stored but not live. The release gate refused it:", "bold red")
        for objection in version.manifest.objections:
            out.say(f"  - {objection}")
        out.say(f"To overrule it: nextclick models promote {version.name} --force --store {store}")
    out.say(f"Report: {version.path / 'report.html'}")
    out.result(
        {
            "version": version.name,
            "promoted": outcome.promoted,
            "objections": version.manifest.objections,
            "checks": [check.model_dump() for check in version.manifest.checks],
            "seconds": outcome.seconds,
        }
        | scores
    )
    if not outcome.promoted:
        raise Exit(REFUSED)
