"""A model beside its baselines, as both the command line and the report put it."""

from typing import Any

from model_store import Manifest

Scores = dict[str, Any]
LABELS = {"own-items": "the session's own items"}


def contenders(manifest: Manifest) -> list[tuple[str, Scores]]:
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
    for metric in ("hr@20", "mrr@20"):
        name, best = max(baselines, key=lambda baseline: baseline[1][metric])
        figures = f"{metric.upper()} ({best[metric]:.2%} against {model[metric]:.2%})"
        if best[metric] > model[metric]:
            defeats.append(f"{name} on {figures}")
        elif best[metric] >= model["intervals"][metric][0]:
            doubts.append(f"{name} on {figures}")
    if defeats:
        return f"A baseline beats this model: {', and '.join(defeats)}.", False
    if doubts:
        return (
            f"The model leads, but is within the margin of error of {', and '.join(doubts)}.",
            True,
        )
    rivals = "every other baseline" if manifest.model in manifest.baselines else "every baseline"
    return f"The model beats {rivals} on HR@20 and MRR@20.", True


def splits(scores: Scores) -> list[tuple[str, Scores]]:
    """The parts of an evaluation that have examples, each with a label."""
    parts = [
        (f"After {length} click{'' if length == '1' else 's'}", part)
        for length, part in scores["by_length"].items()
    ]
    parts += [
        ("Next item already in the session", scores["by_target"].get("repeat")),
        ("Next item new to the session", scores["by_target"].get("new")),
        ("As served: without the current item", scores["served"]),
    ]
    return [(label, part) for label, part in parts if part and part["examples"]]
