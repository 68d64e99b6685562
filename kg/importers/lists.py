"""Lists in CSV or JSON Lines: descriptions, jargon and past queries."""

from kg.importers.records import Record, read_records
from kg.importers.times import to_iso
from kg.team.glossary import key_of

# Per kind: the columns that mark it and that every row fills, then the optional ones.
_SHAPES = {
    "descriptions": (("table", "description"), ("column",)),
    "jargon": (("term", "meaning"), ()),
    "queries": (("sql",), ("question", "user", "time", "verified_by")),
}
_NOBODY = {
    "-",
    "0",
    "false",
    "n",
    "n/a",
    "na",
    "no",
    "nobody",
    "none",
    "null",
    "pending",
    "tbd",
    "unverified",
}


def read_list(text: str, suffix: str) -> tuple[str, list[dict[str, str]], list[str]]:
    """Its kind, its rows, and remarks on those left out. Raises `ValueError` with the line at fault."""
    records = read_records(text, suffix, lambda names: _kind_of(names) is not None)
    kind = _kind_of({name for record in records for name in record.cells})
    if kind is None:
        raise ValueError(
            "no rows were found under known columns. Use table, column, description; or term, meaning; "
            "or sql with any of question, user, time, verified_by. Name a semantic model .yml."
        )
    return kind, *_rows(kind, records)


def _kind_of(names: set[str]) -> str | None:
    return next((kind for kind, (needed, _) in _SHAPES.items() if names >= set(needed)), None)


def _rows(kind: str, records: list[Record]) -> tuple[list[dict[str, str]], list[str]]:
    needed, optional = _SHAPES[kind]
    whole: list[Record] = []
    partial: list[Record] = []
    for record in records:
        (whole if all(record.cells.get(name) for name in needed) else partial).append(record)
    rows = [{name: record.cells.get(name, "") for name in (*needed, *optional)} for record in whole]
    if kind == "jargon":
        _require_one_meaning(whole)
    if kind == "queries":
        for row, time in zip(rows, to_iso(whole), strict=True):
            row["time"] = time
            if row["verified_by"].lower() in _NOBODY:
                row["verified_by"] = ""
    lines = ", ".join(str(record.line) for record in partial[:10]) + (", …" if len(partial) > 10 else "")
    return rows, [f"left out, for want of {' or '.join(needed)}: line {lines}"] if partial else []


def _require_one_meaning(records: list[Record]) -> None:
    seen: dict[tuple[str, ...], Record] = {}
    for record in records:
        first = seen.setdefault(key_of(record.cells["term"]), record)
        if first.cells["meaning"] != record.cells["meaning"]:
            raise ValueError(
                f"lines {first.line} and {record.line} give “{record.cells['term']}” two meanings. Keep one."
            )
