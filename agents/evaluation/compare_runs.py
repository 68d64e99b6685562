"""Compare a run with an earlier one. The field names are part of the public JSON of `askwell eval`."""

from typing import Any

from agents.evaluation.outcomes import Outcome
from agents.evaluation.report import name_case
from agents.evaluation.suite import Case


def compare_runs(earlier: list[Outcome], current: list[Outcome], suite_cases: list[Case]) -> dict[str, Any]:
    """List the cases that were mended, broke, are new or are gone.

    A case that is in the suite but was not selected is not gone. One that either run could not score is not compared.
    """
    before_by_id = _match_cases(earlier, suite_cases)
    lists: dict[str, list[dict[str, Any]]] = {"mended": [], "broke": [], "new": [], "gone": [], "not_compared": []}
    unchanged = 0
    for now in current:
        before = before_by_id.get(now.id)
        if before is None:
            lists["new"].append(name_case(now) | {"correct": now.correct})
        elif not now.is_scored:
            lists["not_compared"].append(name_case(now) | {"reason": now.reason})
        elif not before.is_scored:
            lists["not_compared"].append(name_case(now) | {"reason": f"in the earlier run, {before.reason}"})
        elif before.correct == now.correct:
            unchanged += 1
        else:
            is_edited = (before.question, before.gold_sql, before.earlier) != (now.question, now.gold_sql, now.earlier)
            change = name_case(now) | {"reason": now.reason or before.reason, "edited": is_edited}
            lists["mended" if now.correct else "broke"].append(change)
    kept = {before.id for before in before_by_id.values()}
    lists["gone"] = [name_case(before) | {"correct": before.correct} for before in earlier if before.id not in kept]
    return {"setup": earlier[0].setup, **lists, "unchanged": unchanged}


def _match_cases(earlier: list[Outcome], cases: list[Case]) -> dict[str, Outcome]:
    """Return the earlier outcome of each case that has one. If its id has changed, its words identify it."""
    unmatched = {outcome.id: outcome for outcome in earlier}
    matched = {case.id: unmatched.pop(case.id) for case in cases if case.id in unmatched}
    by_words = {(outcome.thread, outcome.question): outcome for outcome in unmatched.values()}
    for case in cases:
        if case.id not in matched and (outcome := by_words.pop((case.thread, case.question), None)):
            matched[case.id] = outcome
    return matched
