"""`evaluate`: replaying sessions through the engine."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from app.cli.extras import READER, RUNTIME, require
from app.cli.flags import DEFAULT_STORE, Device, ExcludeSeen, Given, Json, Store, VersionName
from app.cli.reading import LOGS_HELP, as_in_training, log_flags, read_sessions
from app.cli.scores import show_evaluation
from app.cli.signals import stoppable
from app.cli.terminal import Output, complain, progress


@log_flags
def evaluate(
    logs: Annotated[list[Path], Argument(metavar="LOG", help=LOGS_HELP)],
    *,
    store: Store = DEFAULT_STORE,
    version: VersionName = None,
    device: Device = "auto",
    exclude_seen: ExcludeSeen = "none",
    placement: Annotated[
        str | None, Option(metavar="NAME", help="Measure this placement's lists, rules and all.")
    ] = None,
    as_json: Json = False,
    reader: Given,
) -> None:
    """Score a version on sessions that it has not seen.

    Every click but a session's first is predicted from those before it. Only the event types
    that the version was trained on count, unless you name others.

    \b
    Examples:
      nextclick evaluate last-week.csv
      nextclick evaluate exports/ --exclude-seen last --json
    """
    if placement and exclude_seen != "none":
        raise BadParameter("a placement has its own; leave one out.", param_hint="--exclude-seen")
    require(READER | RUNTIME)
    from nextclick import Recommender
    from training import evaluation

    out = Output(as_json)
    with stoppable():
        recommender = Recommender.load(store, version, device=device)
        manifest = recommender.manifest
        log = read_sessions(logs, as_in_training(manifest.data) | reader, out, "Log")
        if (cutoff := manifest.data.cutoff) and log.times is not None:
            earlier = (log.times[log.offsets[1:] - 1] <= cutoff.timestamp()).sum()
            if earlier:
                complain(
                    f"Warning: {earlier:,} of these sessions are older than the model's newest "
                    "click; if it was trained on them, the figures flatter it."
                )
        scores = evaluation.evaluate(
            recommender, log, exclude_seen=exclude_seen, placement=placement, progress=progress
        )
    if not as_json:
        where = f", placement {placement}" if placement else ""
        show_evaluation(f"{manifest.model} {manifest.version}{where}", scores, out)
    out.result({"version": manifest.version} | scores.model_dump())
