"""Read descriptions, jargon and past queries from CSV or JSON Lines. The columns show which a file holds."""

from typing import NamedTuple

from kg.importers.file_reader import Record, read_records
from kg.importers.timestamps import parse_times
from kg.store.glossary import make_term_key
from kg.store.sources import RowsByTable, SourceRow, make_fact


class _Columns(NamedTuple):
    required: tuple[str, ...]
    """These identify the kind of file, and every row must fill them."""
    optional: tuple[str, ...]


_COLUMNS_BY_KIND = {
    "descriptions": _Columns(required=("table", "description"), optional=("column",)),
    "jargon": _Columns(required=("term", "meaning"), optional=("channel",)),
    "queries": _Columns(required=("sql",), optional=("question", "user", "time", "verified_by")),
}
"""Each kind is named after the table of team.db that stores its rows."""

_YES_WORDS = {"1", "true", "x", "y", "yes", "✓", "✔"}
_NO_WORDS = {"-", "0", "false", "n", "n/a", "na", "no", "nobody", "none", "null", "pending", "tbd", "unverified"}
_MAX_LISTED_LINES = 10


def read_tabular(text: str, suffix: str) -> tuple[RowsByTable, list[str]]:
    """Return a file's rows, and remarks on those that were skipped. Raises `ValueError` if the file is unusable."""
    records = read_records(text, suffix, is_header=lambda columns: _detect_kind(columns) is not None)
    kind = _detect_kind({column for record in records for column in record.cells})
    if kind is None:
        raise ValueError(
            "no rows were found under known columns. Use the columns table, column, description; or term, meaning; "
            "or sql with any of question, user, time, verified_by. A semantic model's file name must end in .yml."
        )
    facts: list[SourceRow] = []
    if kind == "descriptions":
        facts = [fact for record in records for fact in _read_table_facts(record)]
        # A row may state only facts, and then its description is not missing.
        records = [record for record in records if record.cells.get("description") or not _read_table_facts(record)]

    required = _COLUMNS_BY_KIND[kind].required
    complete = []
    skipped_lines = []
    for record in records:
        if all(record.cells.get(column) for column in required):
            complete.append(record)
        else:
            skipped_lines.append(record.line)

    rows = {kind: _make_rows(kind, complete)}
    if facts:
        rows["facts"] = facts
    remarks = [_describe_skipped(skipped_lines, required)] if skipped_lines else []
    return rows, remarks


def _detect_kind(columns: set[str]) -> str | None:
    return next((kind for kind, known in _COLUMNS_BY_KIND.items() if columns.issuperset(known.required)), None)


def _read_table_facts(record: Record) -> list[SourceRow]:
    """Return what a row says about a table's owner, and about whether it is certified or deprecated."""
    cells = record.cells
    table = cells.get("table")
    if not table or cells.get("column"):
        return []
    facts = []
    if cells.get("owner"):
        facts.append(make_fact(table, "owner", cells["owner"]))
    for flag in ("certified", "deprecated"):
        value = cells.get(flag, "").lower().rstrip(".")
        if value in _YES_WORDS:
            facts.append(make_fact(table, flag, ""))
        elif value and value not in _NO_WORDS:
            raise ValueError(f"line {record.line}: “{cells[flag]}” under {flag} is neither yes nor no.")
    return facts


def _make_rows(kind: str, records: list[Record]) -> list[SourceRow]:
    required, optional = _COLUMNS_BY_KIND[kind]
    rows = [{column: record.cells.get(column, "") for column in (*required, *optional)} for record in records]
    if kind == "jargon":
        _require_one_meaning(records)
    if kind == "queries":
        for row, time in zip(rows, parse_times(records), strict=True):
            row["time"] = time
            if row["verified_by"].lower() in _NO_WORDS:
                row["verified_by"] = ""
    return rows


def _require_one_meaning(records: list[Record]) -> None:
    """Raise `ValueError` if a term has two different meanings for the same channel."""
    first_records: dict[tuple[str, ...], Record] = {}
    for record in records:
        key = (record.cells.get("channel", ""), *make_term_key(record.cells["term"]))
        first = first_records.setdefault(key, record)
        if first.cells["meaning"] != record.cells["meaning"]:
            raise ValueError(
                f"lines {first.line} and {record.line} give “{record.cells['term']}” two meanings. Keep one, "
                "or give each its own channel."
            )


def _describe_skipped(line_numbers: list[int], required: tuple[str, ...]) -> str:
    listed = [str(line_number) for line_number in line_numbers[:_MAX_LISTED_LINES]]
    if len(line_numbers) > _MAX_LISTED_LINES:
        listed.append("…")
    return f"skipped because {' or '.join(required)} is empty: line {', '.join(listed)}"
