"""Read descriptions, jargon and past queries from CSV or JSON Lines. The columns show which a file holds."""

from collections.abc import Collection
from typing import NamedTuple

from kg.importers.context import ImportContext, describe_other_databases
from kg.importers.files.placeholders import YES_WORDS, is_null, means_no
from kg.importers.files.reader import Record, UnknownKind, read_records
from kg.importers.files.timestamps import parse_times
from kg.store.glossary import MAX_MEANING_LENGTH, MAX_TERM_LENGTH, make_term_key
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

_OTHER_HEADINGS = {
    "database": ("table_catalog", "database_name", "catalog"),
    "schema": ("table_schema", "schema_name", "dataset"),
    "table": ("table_name",),
    "column": ("column_name",),
    "description": ("column_comment", "comment", "remarks", "table_comment"),
    "sql": ("query_text", "sql_text", "statement_text", "querytxt", "query"),
    "user": ("user_name", "username", "usename", "user_email", "executed_by"),
    "time": ("start_time", "starttime", "query_start", "creation_time", "event_time", "created", "timestamp"),
    "date": ("start_date", "event_date", "query_date"),
}
"""What warehouses call a column in their own catalogs and logs. Of several in one file, the first here is read."""

_NAME_COLUMNS = ("table", "term")
"""In these, NULL and NaN are names like any other."""
_MAX_LISTED_LINES = 10


def read_tabular(text: str, suffix: str, context: ImportContext) -> tuple[RowsByTable, list[str]]:
    """Return a file's rows, and remarks on those that were skipped. Raises `ValueError` if the file is unusable."""
    records = read_records(text, suffix, is_header=_is_header)
    kind = _detect_kind({heading for record in records for heading in record.cells})
    if kind is None:
        raise UnknownKind(
            "no rows were found under known columns. Use the columns table, column, description; or term, meaning; "
            "or sql with any of question, user, time, verified_by. A semantic model's file name must end in .yml."
        )
    if kind == "descriptions":
        records = _separate_table_comments(records)
    for record in records:
        _normalize_cells(record.cells)
    if kind == "descriptions":
        return _read_descriptions(records, context)
    records, remarks = _drop_incomplete(kind, records)
    if kind == "jargon":
        _require_term_limits(records, context.stored_jargon)
        _require_one_meaning(records)
    else:
        remarks += _clear_placeholder_verifiers(records)
        for record, time in zip(records, parse_times(records), strict=True):
            record.cells["time"] = time
    return {kind: _make_rows(kind, records)}, remarks


def _is_header(headings: set[str]) -> bool:
    return headings - {""} != {"query"} and _detect_kind(headings) is not None  # On its own, "Query" is a title.


def _detect_kind(headings: set[str]) -> str | None:
    """Return the kind whose required columns are there, under askwell's own headings if possible."""
    renamed = {column for column, others in _OTHER_HEADINGS.items() if not headings.isdisjoint(others)}
    # A log's column of comments does not make it a catalog.
    for columns in (headings, headings | (renamed - {"description"}), headings | renamed):
        for kind, known in _COLUMNS_BY_KIND.items():
            if columns.issuperset(known.required):
                return kind
    return None


def _separate_table_comments(records: list[Record]) -> list[Record]:
    """Give each `table_comment` one record of its own, since a catalog repeats it beside each column."""
    table_records: dict[tuple[str, ...], Record] = {}
    others = []
    for record in records:
        comment = record.cells.get("table_comment", "")
        cells = {heading: text for heading, text in record.cells.items() if heading != "table_comment"}
        _normalize_cells(cells)
        if not is_null(comment) and comment:
            if cells.get("column"):
                names = {column: cells.get(column, "") for column in ("database", "schema", "table")}
                table_record = Record(record.line, {**names, "description": comment})
                table_records.setdefault(tuple(names.values()), table_record)
            elif not cells.get("description"):
                cells["description"] = comment
        others.append(Record(record.line, cells))
    return [*table_records.values(), *others]


def _normalize_cells(cells: dict[str, str]) -> None:
    """Put each cell under askwell's heading for it, and empty those that stand for a missing value."""
    for column, others in _OTHER_HEADINGS.items():
        for heading in others:
            if heading in cells and column not in cells:
                cells[column] = cells.pop(heading)
    for column, text in cells.items():
        if is_null(text) and column not in _NAME_COLUMNS:
            cells[column] = ""


def _drop_incomplete(kind: str, records: list[Record]) -> tuple[list[Record], list[str]]:
    """Return the records that fill every required column, and a remark on the others."""
    required = _COLUMNS_BY_KIND[kind].required
    complete = []
    skipped_lines = []
    for record in records:
        if all(record.cells.get(column) for column in required):
            complete.append(record)
        else:
            skipped_lines.append(record.line)
    return complete, _describe_lines(f"skipped because {' or '.join(required)} is empty", skipped_lines)


def _make_rows(kind: str, records: list[Record]) -> list[SourceRow]:
    required, optional = _COLUMNS_BY_KIND[kind]
    return [{column: record.cells.get(column, "") for column in (*required, *optional)} for record in records]


def _read_descriptions(records: list[Record], context: ImportContext) -> tuple[RowsByTable, list[str]]:
    other_databases = context.find_other_databases(record.cells.get("database") for record in records)
    records = [record for record in records if record.cells.get("database") not in other_databases]
    for record in records:
        _qualify_table(record.cells)
    facts = [fact for record in records for fact in _read_table_facts(record)]
    # A row may state only facts, and then its description is not missing.
    records = [record for record in records if record.cells.get("description") or not _read_table_facts(record)]
    records, remarks = _drop_incomplete("descriptions", records)
    rows = {"descriptions": _make_rows("descriptions", records)}
    if facts:
        rows["facts"] = facts
    return rows, [*remarks, *describe_other_databases(other_databases)]


def _qualify_table(cells: dict[str, str]) -> None:
    """Put a row's schema before its table, unless the table's name has one already."""
    if cells.get("schema") and cells.get("table") and "." not in cells["table"]:
        cells["table"] = f"{cells['schema']}.{cells['table']}"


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
        if value in YES_WORDS:
            facts.append(make_fact(table, flag, ""))
        elif not means_no(value):
            raise ValueError(f"line {record.line}: “{cells[flag]}” under {flag} is neither yes nor no.")
    return facts


def _clear_placeholder_verifiers(records: list[Record]) -> list[str]:
    """Empty each `verified_by` that names nobody, and return a remark on them."""
    cleared_lines = []
    for record in records:
        verifier = record.cells.get("verified_by")
        if verifier and means_no(verifier):
            record.cells["verified_by"] = ""
            cleared_lines.append(record.line)
    return _describe_lines("not verified, because verified_by names nobody", cleared_lines)


def _require_term_limits(records: list[Record], stored_jargon: Collection[tuple[str, str]]) -> None:
    """Raise `ValueError` if a new term or meaning is one that `define` would refuse."""
    for record in records:
        term = record.cells["term"]
        meaning = record.cells["meaning"]
        if (term, meaning) in stored_jargon:
            continue
        if len(term) > MAX_TERM_LENGTH:
            raise ValueError(f"line {record.line}: the term is over {MAX_TERM_LENGTH} characters. Shorten it.")
        if not any(character.isalnum() for character in term):
            raise ValueError(f"line {record.line}: the term “{term}” has no letter or digit. Write it in words.")
        if len(meaning) > MAX_MEANING_LENGTH:
            raise ValueError(
                f"line {record.line}: the meaning of “{term}” is over {MAX_MEANING_LENGTH:,} characters. Shorten it."
            )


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


def _describe_lines(remark: str, line_numbers: list[int]) -> list[str]:
    """Return a remark with the first few lines that it applies to, as a list of one or none."""
    listed = [str(line_number) for line_number in line_numbers[:_MAX_LISTED_LINES]]
    if len(line_numbers) > _MAX_LISTED_LINES:
        listed.append("…")
    return [f"{remark}: line {', '.join(listed)}"] if listed else []
