"""Judge a result by a team's own rule, and say in a few words how a wrong one differs from the gold."""

from collections import Counter

from agents.evaluation.columns import Column, list_columns
from agents.evaluation.suite import Verdict
from agents.evaluation.tolerance import ColumnPair, find_rounding_tolerance, match_columns, rows_agree
from agents.results.compare import contains_result, round_cell
from agents.results.formatting import is_number
from data.dialects import Dialect
from data.results import Cell, Result


def judge_result(result: Result, sql: str, gold: Result, gold_sql: str, dialect: Dialect, tolerance: float) -> Verdict:
    """Return whether a result holds the gold rows, with figures within the tolerance, and if not, why."""
    if contains_result(result, gold):
        return Verdict(True)
    if result.truncated or len(result.rows) != len(gold.rows):
        count = f"over {len(result.rows):,}" if result.truncated else f"{len(result.rows):,}"
        return Verdict(False, f"wrong number of rows: expected {len(gold.rows):,}, got {count}")
    if len(result.columns) < len(gold.columns):
        return Verdict(False, f"too few columns: expected {len(gold.columns)}, got {len(result.columns)}")

    given = list_columns(result, sql, dialect)
    wanted = list_columns(gold, gold_sql, dialect)
    if tolerance and match_columns(given, wanted, tolerance):
        return Verdict(True)
    if needed := find_rounding_tolerance(given, wanted):
        return Verdict(False, f"only rounding: {_describe_difference(given, wanted, [tolerance])}", needed)
    return Verdict(False, _describe_difference(given, wanted, [tolerance, None]))


def _describe_difference(given: list[Column], gold: list[Column], tolerances: list[float | None]) -> str:
    """Name a gold value that the result lacks under each of the tolerances, and what it has in its place."""
    unused = list(given)
    unmatched = []
    for wanted in gold:
        pairs = (ColumnPair(wanted, column, tolerance) for tolerance in tolerances for column in unused)
        if match := next((pair for pair in pairs if rows_agree([pair])), None):
            unused = [column for column in unused if column is not match.given]
        else:
            unmatched.append(wanted)
    if not unmatched:
        return "the expected values, but in the wrong rows"

    wanted = unmatched[0]
    nearest = max(unused, key=lambda column: _rate_likeness(wanted, column))
    side_by_side = list(zip(_list_unshared(wanted, nearest), _list_unshared(nearest, wanted), strict=True))
    rules = [ColumnPair(wanted, nearest, tolerance) for tolerance in tolerances]
    differing = (cells for cells in side_by_side if not any(rule.agrees(*cells) for rule in rules))
    expected, got = next(differing, side_by_side[0])
    return f"expected {_format_cell(expected)}, got {_format_cell(got)}"


def _rate_likeness(gold: Column, given: Column) -> tuple[bool, bool, int, float]:
    """Rate how likely it is that a column was meant as the gold one: by name, kind, shared values and size."""
    gold_figures = [float(cell) for cell in gold.cells if is_number(cell)]
    given_figures = [float(cell) for cell in given.cells if is_number(cell)]
    return (
        gold.name.lower() == given.name.lower(),
        bool(gold_figures) == bool(given_figures),
        -len(_list_unshared(gold, given)),
        -abs(sum(gold_figures) - sum(given_figures)),
    )


def _list_unshared(column: Column, other: Column) -> list[Cell]:
    """List the cells of a column that the other lacks, in order of value."""
    unshared = Counter(map(round_cell, column.cells)) - Counter(map(round_cell, other.cells))
    return sorted(unshared.elements(), key=lambda cell: (0, cell, "") if is_number(cell) else (1, 0, str(cell)))


def _format_cell(cell: Cell) -> str:
    if cell is None:
        return "NULL"
    return f"“{cell}”" if isinstance(cell, str) else str(cell)
