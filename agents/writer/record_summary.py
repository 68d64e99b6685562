"""States what a list of records shows: the fields of a single one, or how many there are and which comes first."""

from agents.core.answer import QueryResult
from agents.results.formatting import clip, format_cell, is_number
from agents.results.row_names import name_rows
from agents.subtasks.summarizer import MAX_CELL_LENGTH, MAX_LISTED_COLUMNS
from data.results import Cell
from kg.semantic.query import MetricQuery, Records


def describe_records(answered: QueryResult, query: MetricQuery, records: Records) -> str:
    """Describe a result that has at least one record."""
    assert answered.result
    rows = answered.result.rows
    if len(rows) == 1 and not answered.result.truncated:
        others = [position for position, cell in enumerate(rows[0]) if cell is not None]
        positions = list(dict.fromkeys([*answered.find_asked_columns(), *others]))
        return "; ".join(_describe_field(answered, rows[0], position) for position in positions[:MAX_LISTED_COLUMNS])

    text = f"{len(rows):,} rows"
    if answered.result.truncated:
        text = f"more than {text}, of which only the first {len(rows):,} were fetched"
    elif 0 < query.limit < len(rows):
        text += ", because of a tie for the last place"
    position = answered.find_column(records.sort_by)
    if position is None or not is_number(rows[0][position]):
        return text
    tied = [row for row in rows if row[position] == rows[0][position]]
    [name] = name_rows(rows[:1], answered.groupings, answered.columns)
    name = f"#{name}" if name.isdigit() else name
    holder = f"{len(tied):,} tie for" if len(tied) > 1 else f"{clip(name, MAX_CELL_LENGTH)} has"
    return f"{text}; {holder} the {query.order or 'highest'} {_describe_field(answered, rows[0], position, ',')}"


def _describe_field(answered: QueryResult, row: list[Cell], position: int, separator: str = "") -> str:
    column = answered.columns[position]
    value = clip(format_cell(row[position], column.name, column.unit), MAX_CELL_LENGTH)
    return f"{column.name.replace('_', ' ')}{separator} {value}"
