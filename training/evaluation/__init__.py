"""Replaying sessions through the engine, and what the ranks say."""

from model_store import Evaluation
from nextclick import Recommender
from nextclick.options import ExcludeSeen
from training.evaluation.replay import replay
from training.evaluation.summary import summarise
from training.progress import Progress, silent
from training.sessions import Sessions


def evaluate(
    recommender: Recommender,
    sessions: Sessions,
    *,
    exclude_seen: ExcludeSeen = "none",
    placement: str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    return summarise(replay(recommender, sessions, exclude_seen, progress, placement=placement))
