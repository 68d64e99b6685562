"""Tells whether written SQL gives the figures of a metric query."""

from agents.core.run_context import RunContext
from agents.results.compare import contains_result
from agents.tools.execute import run_compiled
from data.results import Result
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery, Unanswerable


def holds_figures(result: Result | None, metric_query: MetricQuery, run: RunContext) -> bool | None:
    """Run a metric query, and return whether a result holds all its figures, or None if that cannot be told."""
    try:
        compiled = compile_query(metric_query, run.view.semantic_model, run.calendar)
        expected = run_compiled(compiled, run).result if result and not result.truncated else None
    except Unanswerable:
        return None
    if not result or not expected or expected.truncated:
        return None
    positions = [position for position, column in enumerate(compiled.columns) if not column.is_group_key]
    rows = [[row[position] for position in positions] for row in expected.rows]
    if not any(cell for row in rows for cell in row):  # Any two queries agree on nothing.
        return None
    return contains_result(result, Result([expected.columns[position] for position in positions], rows))
