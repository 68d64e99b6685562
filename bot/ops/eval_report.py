"""Builds the report of an evaluation, and formats it for the terminal."""

from typing import Any

from agents.evaluation.compare_runs import compare_runs
from agents.evaluation.outcomes import Outcome
from agents.evaluation.report import summarize_outcomes
from bot.ops.eval_runner import EvalRunner, GraphKind, format_tolerance

GRAPH_DESCRIPTIONS: dict[GraphKind, str] = {
    "schema": "the schema only (a lower bound)",
    "synthetic": "descriptions, profiles and a synthetic history (the fair figure)",
    "mined": "mined from the questions and their gold SQL (an upper bound, because the answers leak)",
    "team": "the team's own, with each case hidden while it is asked",
}
TITLE_WIDTH = 31
_CHANGE_TITLES = {"mended": "Mended", "broke": "Broke", "new": "New", "gone": "Gone", "not_compared": "Not compared"}


def build_report(runner: EvalRunner, outcomes: list[Outcome], earlier_run: list[Outcome] | None) -> dict[str, Any]:
    """Return the public JSON fields of `askwell eval`. Scoring predictions uses no graph."""
    graph = runner.graph if runner.predictions is None else None
    return {
        "suite": runner.suite.name,
        "setup": runner.setup,
        "graph": graph,
        "leaky": graph == "mined",
        **summarize_outcomes(outcomes),
        "overlap": None if graph in (None, "team") else runner.overlap,
        "tolerance": runner.tolerance or None,
        "comparison": compare_runs(earlier_run, outcomes, runner.suite.cases) if earlier_run else None,
    }


def format_report(report: dict[str, Any]) -> str:
    """Format a report: its figures, the cases that failed, and what changed since an earlier run."""
    parts = [
        _format_figures(report),
        _format_cases("Failed", report["failed"]),
        _format_cases("Excluded", report["excluded_cases"]),
    ]
    if count := report["only_rounding"]:
        misses, them = ("1 miss is", "it") if count == 1 else (f"{count:,} misses are", "them")
        parts.append(
            f"{misses} only rounding. --tolerance {format_tolerance(report['passing_tolerance'])} passes {them}."
        )
    if comparison := report["comparison"]:
        counts = ", ".join(f"{len(comparison[name]):,} {name}" for name in ("mended", "broke", "new", "gone"))
        setup = "" if comparison["setup"] == report["setup"] else f" ({comparison['setup']})"
        parts.append(f"Since the earlier run{setup}: {counts}, {comparison['unchanged']:,} unchanged.")
        parts += [_format_cases(title, comparison[name], name == "mended") for name, title in _CHANGE_TITLES.items()]
    return "\n\n".join(filter(None, parts))


def _format_cases(title: str, cases: list[dict[str, Any]], is_past: bool = False) -> str:
    """List cases under a title, each with its reason. With `is_past`, the reasons are those of the earlier run."""
    lines = [f"{title} ({len(cases):,})"] if cases else []
    for case in cases:
        remarks = [f"thread {case['thread']}"] if case["thread"] else []
        if "correct" in case:
            remarks.append("correct" if case["correct"] else "not correct")
        if case.get("edited"):
            remarks.append("the case was edited")
        question = " ".join(case["question"].split())
        lines.append(f"  {question} ({'; '.join(remarks)})" if remarks else f"  {question}")
        if reason := case.get("reason"):
            tolerance = case.get("passing_tolerance")
            advice = f"; passes with --tolerance {format_tolerance(tolerance)}" if tolerance else ""
            lines.append(f"    {'before: ' if is_past else ''}{reason}{advice}")
    return "\n".join(lines)


def _format_figures(report: dict[str, Any]) -> str:
    """Format a report's figures as two columns, leaving out those that do not apply."""
    rows: dict[str, object] = {}
    if report["graph"]:
        rows["Graph"] = GRAPH_DESCRIPTIONS[report["graph"]]
    rows["Execution accuracy"] = _format_accuracy(report)
    for difficulty, figures in report["by_difficulty"].items():
        rows[f"  {difficulty}"] = _format_accuracy(figures)
    if report["k"] > 1:
        rows[f"Pass@{report['k']}"] = f"{report['pass_at_k']:.1%}"
    rows["Wrong without a warning"] = report["wrong_without_warning"]
    rows["Wrong with a warning"] = f"{report['wrong_with_warning']} of {report['wrong']}"
    rows["Correct with a warning"] = f"{report['correct_with_warning']} of {report['correct']}"
    rows["Unanswered"] = report["unanswered"]
    if report["interrupted"]:
        rows["Interrupted"] = f"{report['interrupted']}, counted as wrong; use --resume to retry"
    rows["Excluded, with no gold result"] = report["excluded"]
    rows["Valid SQL"] = f"{report['valid_sql_rate']:.1%}"
    if report["table_recall"] is not None:
        rows["Table recall"] = f"{report['table_recall']:.1%}"
    if report["overlap"] is not None:
        rows["Cases found in the graph"] = report["overlap"]
    if report["graph"]:
        rows["Mean fix rounds"] = f"{report['mean_fix_rounds']:.2f}"
        rows["Model calls"] = _format_amounts(report["model_calls"])
        rows["Tokens"] = _format_amounts(report["tokens"])
        rows["Seconds"] = _format_amounts(report["seconds"])

    lines = [f"{title:<{TITLE_WIDTH}}{value}" for title, value in rows.items()]
    return "\n".join([f"{report['suite']} ({report['setup']})", *lines])


def _format_accuracy(figures: dict[str, Any]) -> str:
    low, high = figures["interval"]
    counts = f"{figures['correct']} of {figures['cases']}"
    return f"{figures['execution_accuracy']:.1%} ({counts}; 95% interval {low:.1%} to {high:.1%})"


def _format_amounts(amounts: dict[str, float]) -> str:
    return "median {median:,.6g}, mean {mean:,.1f}, total {total:,.0f}".format_map(amounts)
