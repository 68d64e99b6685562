"""Tell whether a file's contents changed, and keep the times of the verified queries that did not."""

from collections import Counter
from collections.abc import Iterable, Mapping

from kg.store.sources import ROW_COLUMNS, RowsByTable, SourceRow

VerifiedTimes = Mapping[tuple[str, ...], str]


def collect_verified_times(rows: Iterable[SourceRow], source_time: str) -> VerifiedTimes:
    """Return when each verified query among a source's rows took effect."""
    return {_identify(row): row["time"] or source_time for row in rows if _is_verified(row)}


def apply_verified_times(rows: RowsByTable, times: VerifiedTimes) -> RowsByTable:
    """Give each verified query that has no time of its own the one that it had, so that it does not count as new."""
    if "queries" not in rows:
        return rows
    dated = [
        row | {"time": times.get(_identify(row), "")} if _is_verified(row) and not row["time"] else row
        for row in rows["queries"]
    ]
    return rows | {"queries": dated}


def have_same_rows(first: RowsByTable, second: RowsByTable, ignores_spacing: bool = False) -> bool:
    """Compare the rows of two sources, in any order."""

    def count(rows: list[SourceRow], columns: tuple[str, ...]) -> Counter[tuple[str, ...]]:
        cells = (tuple(row.get(column, "") for column in columns) for row in rows)
        if ignores_spacing:  # An editor may strip the ends of lines.
            cells = (tuple("".join(cell.split()) for cell in row) for row in cells)
        return Counter(cells)

    tables = [(first.get(table, []), second.get(table, []), columns) for table, columns in ROW_COLUMNS.items()]
    return all(one == other or count(one, columns) == count(other, columns) for one, other, columns in tables)


def _is_verified(row: SourceRow) -> bool:
    return bool(row["verified_by"] and row["question"])


def _identify(row: SourceRow) -> tuple[str, ...]:
    return row["question"], " ".join(row["sql"].split()), row["verified_by"]
