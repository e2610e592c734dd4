"""The last steps of `train` and `refresh`: report, publish and, if nothing objects, promote."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

from model_store import Manifest, ModelStore, Version
from nextclick import Recommender
from training.export.tuning import RECALL
from training.report import write_report
from training.sessions import Sessions

REPORT_FILE = "report.html"
LOW_RECALL = 0.99


@dataclass(frozen=True)
class Outcome:
    version: Version
    promoted: bool
    seconds: float
    notes: Sequence[str]
    """What the user should know about this run."""


def release(
    store: ModelStore,
    draft: Recommender,
    manifest: Manifest,
    started: float,
    notes: Sequence[str],
    examples: tuple[Recommender, Sessions] | None = None,
) -> Outcome:
    """`examples` are for the report: an engine, and sessions that it has not seen."""
    write_report(draft.folder / REPORT_FILE, manifest, *(examples or (draft, None)))
    version = store.publish(draft.folder, manifest)
    if not manifest.objections:
        store.promote(version.name)
    if manifest.index and (recall := manifest.index[RECALL]) < LOW_RECALL:
        notes = [*notes, f"The search index finds only {recall:.1%} of an exact search's top 20."]
    return Outcome(version, not manifest.objections, monotonic() - started, notes)
