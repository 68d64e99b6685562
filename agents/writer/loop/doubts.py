"""Puts the writer's doubt on its answer, with what the other reading would change."""

import math
from dataclasses import replace

from agents.core.answer import DOUBT, Answer, Suggestion
from agents.core.question import MetricQuestion
from agents.results.compare import results_agree
from agents.results.formatting import format_cell, is_label_number, is_number
from agents.writer.loop.reply import Doubt
from data.results import Result
from kg.schema.issues import Issue

NEGLIGIBLE_DIFFERENCE = 0.005


def add_doubt(answer: Answer, doubt: Doubt, other: Answer | None) -> None:
    """Warn of the open point, and offer the other reading as the first button. `other` is its answer, if it ran.

    A point that is known to make next to no difference is only an assumption.
    """
    lines = [" ".join(doubt.point.split())]
    if other and (effect := _compare_readings(answer, other)):
        lines.append(effect)
    if (
        other
        and other.result
        and answer.result
        and len(answer.sections) == 1
        and _are_close(answer.result, other.result)
    ):
        answer.queries[0].assumptions.append(" ".join(lines))
    else:
        answer.general_issues.append(Issue("warning", DOUBT, "\n".join(lines)))
    if reading := doubt.other_reading:
        query = other.query if other else None
        asked = MetricQuestion(query.metric_query, query.is_change_analysis) if query and query.metric_query else None
        rest = [suggestion for suggestion in answer.suggestions if suggestion.question != reading.question]
        answer.suggestions = [Suggestion(reading.label, reading.question, asked), *rest]


def _are_close(chosen: Result, other: Result) -> bool:
    """Return whether both results are one row, with nearly the same figures."""
    if chosen.columns != other.columns or not len(chosen.rows) == len(other.rows) == 1:
        return False
    for position, (column, cell, rival) in enumerate(zip(chosen.columns, chosen.rows[0], other.rows[0], strict=True)):
        if is_number(cell) and is_number(rival) and not is_label_number(cell, column):
            if not math.isclose(cell, rival, rel_tol=NEGLIGIBLE_DIFFERENCE):
                return False
        elif cell != rival and not (position and is_number(chosen.rows[0][0]) and isinstance(cell, str)):
            return False  # Only text that follows the figure, such as the names behind it, may differ.
    return True


def _compare_readings(chosen: Answer, other: Answer) -> str | None:
    """Say whether the other reading has other figures. None if its result cannot tell."""
    if not chosen.result or not other.result or (chosen.result.truncated and other.result.truncated):
        return None
    if results_agree(chosen.result, other.result):
        first_rows = [replace(result, rows=result.rows[:1]) for result in (chosen.result, other.result)]
        if results_agree(*first_rows):
            return "The other reading gives the same figures."
        return "The other reading changes which row comes first."
    if other.query and len(chosen.result.rows) == len(other.result.rows) == 1:
        chosen_cells = dict(zip(chosen.result.columns, chosen.result.rows[0], strict=True))
        for column, cell in zip(other.query.columns, other.result.rows[0], strict=True):
            counterparts = [chosen_cells[column.name]] if column.name in chosen_cells else chosen.result.rows[0]
            if cell is not None and cell not in counterparts:
                figure = format_cell(cell, column.name, column.unit)
                return f"With the other reading, {column.name.replace('_', ' ')} would be {figure}."
    return "The other reading changes the result."
