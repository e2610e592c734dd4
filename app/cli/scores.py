"""Evaluations as tables."""

from app.cli.terminal import Output
from model_store import Evaluation, Manifest

CUTOFFS = (5, 10, 20)


def show_comparison(manifest: Manifest, out: Output) -> None:
    """The model beside the baselines, on the validation sessions."""
    from training.evaluation.report.comparison import contenders, verdict

    if not manifest.validation:
        return
    examples = manifest.validation.examples
    out.say(f"Validation, on {examples:,} clicks of the latest sessions (%)", "bold")
    keys = "hr", "mrr", "ndcg", "coverage"
    out.table(
        ["", ">HR@20", ">MRR@20", ">NDCG@20", ">Coverage", ">HR@20 as served"],
        [
            [name, *(percent(scores.of(key)) for key in keys), percent(scores.served.of("hr"))]
            for name, scores in contenders(manifest)
        ],
    )
    sentence, model_leads = verdict(manifest)
    out.say(sentence, None if model_leads else "bold yellow")
    out.say()


def show_evaluation(title: str, scores: Evaluation, out: Output) -> None:
    from training.evaluation.report.comparison import splits

    out.say(f"{title}: {scores.examples:,} clicks to predict (%)", "bold")
    out.table(
        ["", *(f">@{k}" for k in CUTOFFS), ">95% interval @20"],
        [
            [
                metric.upper(),
                *(percent(scores.of(metric, k)) for k in CUTOFFS),
                " to ".join(map(percent, scores.interval(metric))),
            ]
            for metric in ("hr", "mrr", "ndcg")
        ],
    )
    out.table(
        ["", ">Clicks", ">HR@20", ">MRR@20"],
        [
            [name, f"{part.examples:,}", percent(part.of("hr")), percent(part.of("mrr"))]
            for name, part in splits(scores)
        ],
    )
    out.say(
        f"The lists covered {percent(scores.of('coverage'))}% of the catalogue. "
        f"{scores.unknown_targets:,} clicks were on unknown items, and count as misses."
    )
    out.say()


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.2f}"
