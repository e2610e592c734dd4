"""The last step of `train` and `refresh`: publish and, if no check fails, promote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic

from model_store import Check, Manifest, ModelStore, Version
from nextclick import Recommender
from training.evaluation.report import write_report
from training.sessions import Sessions

REPORT_FILE = "report.html"
LOW_RECALL = 0.99


@dataclass(frozen=True)
class Run:
    """One `train` or `refresh`, while it lasts."""

    live_at_start: str | None
    started: float = field(default_factory=monotonic)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    version: Version
    promoted: bool
    seconds: float
    notes: Sequence[str]
    """What the user should know about this run."""


def promote(
    store: ModelStore,
    draft: Recommender,
    manifest: Manifest,
    run: Run,
    examples: tuple[Recommender, Sessions] | None = None,
) -> Outcome:
    """`examples` are for the report: an engine, and sessions that it has not seen."""
    # Under one lock, so that no rollback or prune comes between the last check and the promotion.
    with store.locked():
        checks = [*manifest.checks, _check_overtaken(store, manifest, run.live_at_start)]
        objections = [check.detail for check in checks if check.outcome == "failed"]
        manifest = manifest.model_copy(update={"checks": checks, "objections": objections})
        write_report(draft.folder / REPORT_FILE, manifest, *(examples or (draft, None)))
        version = store.publish(draft.folder, manifest)
        if not objections:
            Recommender.load(store, version.name, device="cpu")  # As every server is about to.
            store.promote(version.name)
    if manifest.index and (recall := manifest.index.recall) < LOW_RECALL:
        run.notes.append(f"The search index finds only {recall:.1%} of an exact search's top 20.")
    return Outcome(version, not objections, monotonic() - run.started, run.notes)


def _check_overtaken(store: ModelStore, new: Manifest, live_at_start: str | None) -> Check:
    """A training may pass the versions that went live meanwhile, but never undoes a rollback.

    A refresh passes none, since it would put its parent's model back.
    """
    history = store.history()
    live = history[-1] if history else None
    is_refresh = new.trained_at != new.created_at
    only_newer = live_at_start is None or (live_at_start in history and history[-1] > live_at_start)
    if live == live_at_start or (only_newer and not is_refresh):
        return Check.judged("still current", True, "No rollback or release stands in its way.")
    detail = f"Version {live} went live while this one was being made."
    return Check.judged("still current", False, detail)
