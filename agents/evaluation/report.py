"""Summarize the outcomes of a run. The field names are part of the public JSON of `askwell eval`."""

from collections.abc import Iterable
from statistics import fmean, median
from typing import Any

from scipy.stats import binomtest

from agents.evaluation.outcomes import Outcome
from data.errors import AskwellError

CONFIDENCE_LEVEL = 0.95


def summarize_outcomes(outcomes: list[Outcome]) -> dict[str, Any]:
    """Return accuracy and cost figures over the cases that have a gold result."""
    scored = [outcome for outcome in outcomes if not outcome.excluded]
    if not scored:
        raise AskwellError(f"No case has a gold result, so there is nothing to score. {outcomes[0].excluded}")
    by_difficulty: dict[str, list[Outcome]] = {}
    for outcome in scored:
        if outcome.difficulty:
            by_difficulty.setdefault(outcome.difficulty, []).append(outcome)
    recalls = [outcome.table_recall for outcome in scored if outcome.table_recall is not None]
    usages = [outcome.usage for outcome in scored]
    tolerances = [outcome.passing_tolerance for outcome in scored if outcome.passing_tolerance]
    answered = [outcome for outcome in scored if outcome.status == "answered"]

    return _summarize_accuracy(scored) | {
        "by_difficulty": {level: _summarize_accuracy(group) for level, group in by_difficulty.items()},
        "excluded": len(outcomes) - len(scored),
        "interrupted": sum(1 for outcome in scored if outcome.interrupted),
        "unanswered": sum(1 for outcome in scored if outcome.status != "answered"),
        "wrong_without_warning": sum(1 for outcome in scored if _is_wrong_without_warning(outcome)),
        "wrong": sum(1 for outcome in answered if not outcome.correct),
        "wrong_with_warning": sum(1 for outcome in answered if outcome.warnings and not outcome.correct),
        "correct_with_warning": sum(1 for outcome in answered if outcome.warnings and outcome.correct),
        "k": max(outcome.candidates for outcome in scored),
        "pass_at_k": fmean(outcome.any_correct for outcome in scored),
        "valid_sql_rate": fmean(outcome.valid for outcome in scored),
        "mean_fix_rounds": _rounded_mean(outcome.repairs for outcome in scored),
        "table_recall": _rounded_mean(recalls) if recalls else None,
        "model_calls": _summarize_amounts([usage.model_calls for usage in usages]),
        "tokens": _summarize_amounts([usage.input_tokens + usage.output_tokens for usage in usages]),
        "seconds": _summarize_amounts([usage.seconds for usage in usages]),
        "only_rounding": len(tolerances),
        "passing_tolerance": max(tolerances, default=None),
        "failed": [
            name_case(outcome) | {"reason": outcome.reason, "passing_tolerance": outcome.passing_tolerance}
            for outcome in scored
            if not outcome.correct
        ],
        "excluded_cases": [name_case(outcome) | {"reason": outcome.reason} for outcome in outcomes if outcome.excluded],
    }


def name_case(outcome: Outcome) -> dict[str, Any]:
    """Return the fields by which every list in a report names a case."""
    return {"id": outcome.id, "question": outcome.question, "thread": outcome.thread or None}


def _is_wrong_without_warning(outcome: Outcome) -> bool:
    return outcome.status == "answered" and outcome.valid and not outcome.correct and not outcome.warnings


def _summarize_accuracy(scored: list[Outcome]) -> dict[str, Any]:
    correct_count = sum(1 for outcome in scored if outcome.correct)
    interval = binomtest(correct_count, len(scored)).proportion_ci(CONFIDENCE_LEVEL, "wilson")
    return {
        "cases": len(scored),
        "correct": correct_count,
        "execution_accuracy": correct_count / len(scored),
        "interval": [round(float(bound), 4) for bound in interval],
    }


def _summarize_amounts(amounts: list[float]) -> dict[str, float]:
    return {"median": median(amounts), "mean": _rounded_mean(amounts), "total": round(sum(amounts), 3)}


def _rounded_mean(amounts: Iterable[float]) -> float:
    return round(fmean(amounts), 4)
