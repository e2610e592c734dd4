"""A model beside its baselines, as both the command line and the report put it."""

from operator import itemgetter

from model_store import Evaluation, Manifest
from model_store.manifest import Figures

LABELS = {"own-items": "the session's own items"}


def contenders(manifest: Manifest) -> list[tuple[str, Evaluation]]:
    """The model first, then each baseline; empty for a version that was not validated."""
    if not manifest.validation:
        return []
    baselines = [
        (LABELS.get(name, name), scores)
        for name, scores in manifest.baselines.items()
        if name != manifest.model
    ]
    return [(f"{manifest.model} (this model)", manifest.validation), *baselines]


def verdict(manifest: Manifest) -> tuple[str, bool]:
    """A sentence on who wins, and whether it is the model."""
    (_, model), *baselines = contenders(manifest)
    defeats, doubts = [], []
    for metric in ("hr", "mrr"):
        name, best = max(((name, each.of(metric)) for name, each in baselines), key=itemgetter(1))
        figures = f"{name} on {metric.upper()}@20 ({best:.2%} against {model.of(metric):.2%})"
        if best > model.of(metric):
            defeats.append(figures)
        elif best >= model.interval(metric)[0]:
            doubts.append(figures)
    if defeats:
        return f"A baseline beats this model: {', and '.join(defeats)}.", False
    if doubts:
        return (
            f"The model leads, but is within the margin of error of {', and '.join(doubts)}.",
            True,
        )
    rivals = "every other baseline" if manifest.model in manifest.baselines else "every baseline"
    return f"The model beats {rivals} on HR@20 and MRR@20.", True


def splits(scores: Evaluation) -> list[tuple[str, Figures]]:
    """The parts of an evaluation that have examples, each with a label."""
    parts = [
        (f"After {length} click{'' if length == '1' else 's'}", part)
        for length, part in scores.by_length.items()
    ]
    parts += [
        ("Next item already in the session", scores.by_target["repeat"]),
        ("Next item new to the session", scores.by_target["new"]),
        ("As served: under the rules", scores.served),
    ]
    return [(label, part) for label, part in parts if part.examples]
