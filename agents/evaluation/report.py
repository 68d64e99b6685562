"""Outcomes as figures. The fields are public."""

from collections.abc import Callable, Iterable
from statistics import fmean, median
from typing import Any

from scipy.stats import binomtest

from agents.evaluation.outcomes import Outcome
from data.errors import AskwellError


def summarize_outcomes(outcomes: list[Outcome]) -> dict[str, Any]:
    scored = [it for it in outcomes if not it.excluded]
    if not scored:
        raise AskwellError(f"No case has a gold result, so there is nothing to score. {outcomes[0].excluded}")
    levels = dict.fromkeys(it.difficulty for it in scored if it.difficulty)
    recalls = [it.table_recall for it in scored if it.table_recall is not None]

    def spread(amount: Callable[[Outcome], float]) -> dict[str, float]:
        amounts = list(map(amount, scored))
        return {"median": median(amounts), "mean": _mean(amounts), "total": round(sum(amounts), 3)}

    return _accuracy(scored) | {
        "by_difficulty": {level: _accuracy([it for it in scored if it.difficulty == level]) for level in levels},
        "excluded": len(outcomes) - len(scored),
        "interrupted": sum(it.interrupted for it in scored),
        "unanswered": sum(it.status != "answered" for it in scored),
        "wrong_without_warning": sum(
            it.status == "answered" and it.valid and not it.correct and not it.warnings for it in scored
        ),
        "k": max(it.candidates for it in scored),
        "pass_at_k": fmean(it.any_correct for it in scored),
        "valid_sql_rate": fmean(it.valid for it in scored),
        "mean_fix_rounds": _mean(it.repairs for it in scored),
        "table_recall": _mean(recalls) if recalls else None,
        "model_calls": spread(lambda it: it.usage.model_calls),
        "tokens": spread(lambda it: it.usage.input_tokens + it.usage.output_tokens),
        "seconds": spread(lambda it: it.usage.seconds),
    }


def _accuracy(scored: list[Outcome]) -> dict[str, Any]:
    correct = sum(it.correct for it in scored)
    interval = binomtest(correct, len(scored)).proportion_ci(0.95, "wilson")
    return {
        "cases": len(scored),
        "correct": correct,
        "execution_accuracy": correct / len(scored),
        "interval": [round(float(end), 4) for end in interval],
    }


def _mean(amounts: Iterable[float]) -> float:
    return round(fmean(amounts), 4)
