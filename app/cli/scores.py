"""Evaluations as tables."""

from typing import Any

from app.cli.terminal import Output
from model_store import Manifest

CUTOFFS = (5, 10, 20)


def show_comparison(manifest: Manifest, out: Output) -> None:
    """The model beside the baselines, on the validation sessions."""
    from training.report.comparison import contenders, verdict

    if not manifest.validation:
        return
    examples = manifest.validation["examples"]
    out.say(f"Validation, on {examples:,} clicks of the latest sessions (%)", "bold")
    keys = ("hr@20", "mrr@20", "ndcg@20", "coverage@20")
    out.table(
        ["", ">HR@20", ">MRR@20", ">NDCG@20", ">Coverage", ">HR@20 as served"],
        [
            [name, *(percent(scores[key]) for key in keys), percent(scores["served"]["hr@20"])]
            for name, scores in contenders(manifest)
        ],
    )
    sentence, model_leads = verdict(manifest)
    out.say(sentence, None if model_leads else "bold yellow")
    out.say()


def show_evaluation(title: str, scores: dict[str, Any], out: Output) -> None:
    from training.report.comparison import splits

    out.say(f"{title}: {scores['examples']:,} clicks to predict (%)", "bold")
    out.table(
        ["", *(f">@{k}" for k in CUTOFFS), ">95% interval @20"],
        [
            [
                metric.upper(),
                *(percent(scores[f"{metric}@{k}"]) for k in CUTOFFS),
                " to ".join(map(percent, scores["intervals"].get(f"{metric}@20", ()))),
            ]
            for metric in ("hr", "mrr", "ndcg")
        ],
    )
    out.table(
        ["", ">Clicks", ">HR@20", ">MRR@20"],
        [
            [name, f"{part['examples']:,}", percent(part["hr@20"]), percent(part["mrr@20"])]
            for name, part in splits(scores)
        ],
    )
    out.say(
        f"The lists covered {percent(scores['coverage@20'])}% of the catalogue. "
        f"{scores['unknown_targets']:,} clicks were on unknown items, and count as misses."
    )
    out.say()


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.2f}"
