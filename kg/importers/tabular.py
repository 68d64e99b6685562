"""Lists in CSV or JSON Lines: descriptions, jargon and past queries."""

from kg.importers.file_reader import Record, read_records
from kg.importers.timestamps import to_iso
from kg.store.glossary import make_term_key
from kg.store.sources import fact

# Per kind: the columns that mark it and that every row fills, then the optional ones.
_SHAPES = {
    "descriptions": (("table", "description"), ("column",)),
    "jargon": (("term", "meaning"), ("channel",)),
    "queries": (("sql",), ("question", "user", "time", "verified_by")),
}
_YES = {"1", "true", "x", "y", "yes", "✓", "✔"}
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


def read_list(text: str, suffix: str) -> tuple[dict[str, list[dict[str, str]]], list[str]]:
    """Its rows by kind, and remarks on those left out. Raises `ValueError` with the line at fault."""
    records = read_records(text, suffix, lambda names: _kind_of(names) is not None)
    kind = _kind_of({name for record in records for name in record.cells})
    if kind is None:
        raise ValueError(
            "no rows were found under known columns. Use table, column, description; or term, meaning; "
            "or sql with any of question, user, time, verified_by. Name a semantic model .yml."
        )
    marks = [mark for record in records for mark in _marks(record)] if kind == "descriptions" else []
    rows, remarks = _rows(kind, [it for it in records if not marks or it.cells.get("description") or not _marks(it)])
    return {kind: rows} | ({"facts": marks} if marks else {}), remarks


def _marks(record: Record) -> list[dict[str, str]]:
    """A table's owner, and whether it is certified or deprecated."""
    cells = record.cells
    if cells.get("column") or not cells.get("table"):
        return []
    marks = [fact(cells["table"], "owner", cells["owner"])] if cells.get("owner") else []
    for name in ("certified", "deprecated"):
        said = cells.get(name, "").lower().rstrip(".")
        if said and said not in _NOBODY and said not in _YES:
            raise ValueError(f"line {record.line}: “{cells[name]}” under {name} is neither yes nor no.")
        marks += [fact(cells["table"], name, "")] if said in _YES else []
    return marks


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
        first = seen.setdefault((record.cells.get("channel", ""), *make_term_key(record.cells["term"])), record)
        if first.cells["meaning"] != record.cells["meaning"]:
            raise ValueError(
                f"lines {first.line} and {record.line} give “{record.cells['term']}” two meanings. Keep one, "
                "or give each its channel."
            )
