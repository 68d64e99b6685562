"""Turn sources and rows of team.db into the plain data of an export, and back: no defaults, and no JSON in text."""

import json
from datetime import datetime
from typing import Any

from kg.semantic.parts import digest_model, iter_elements, relocate
from kg.semantic.query import MetricQuery
from kg.semantic.spec import ModelSpec
from kg.store.export_rows import Row
from kg.store.sources import ROW_COLUMNS, SAVED_IN_SLACK, Source, SourceRow

Record = dict[str, Any]

_METRIC_QUERY_FIELDS = ("request", "replaces")
_JSON_FIELDS = ("sections", "wordings", "meanings", "units")
_FIRST_FIELDS = ("question", "term", "table", "column")
_SOURCE_FIELDS = {"source", "kind", "project", "folder", "built_in", "time", "model_time", "checksum", "model"}
_CHECKSUM_LENGTH = 8


def make_checksum(model: ModelSpec | None) -> str:
    return digest_model(model)[:_CHECKSUM_LENGTH]


def dump_chat_row(row: Row) -> Record:
    """Return a row, or a section of a verified analysis, without its empty fields."""
    record = {name: row[name] for name in (*_FIRST_FIELDS, *row) if row.get(name)}
    for name, value in record.items():
        if name in _METRIC_QUERY_FIELDS:
            record[name] = MetricQuery.model_validate_json(value).model_dump(mode="json", exclude_defaults=True)
        elif name in _JSON_FIELDS:
            record[name] = json.loads(value)
        elif value == 1:
            record[name] = True
    if "sections" in record:
        record["sections"] = [dump_chat_row(section) for section in record["sections"]]
    return record


def load_chat_row(record: Record) -> Row:
    row = dict(record)
    _require_time(row.get("time", ""))
    if "sections" in row:
        row["sections"] = [{"sql": ""} | load_chat_row(section) for section in row["sections"]]
    for name in row.keys() & {*_METRIC_QUERY_FIELDS, *_JSON_FIELDS}:
        separators = (",", ":") if name in (*_METRIC_QUERY_FIELDS, "sections") else None
        row[name] = json.dumps(row[name], ensure_ascii=False, separators=separators)
    return row


def dump_source(source: Source, folder_number: int | None, is_built_in: bool) -> Record:
    """Return a source with its rows. A folder is given a number, since its path holds on one machine only."""
    record: Record = {"source": source.name, "kind": source.kind, "project": source.project, "folder": folder_number}
    record |= {"built_in": True} if is_built_in else {"time": source.time}
    record = {name: value for name, value in record.items() if value}
    if source.model and source.model_time != source.time and not is_built_in:
        record["model_time"] = source.model_time or None
    if source.model:
        record |= {"checksum": make_checksum(source.model), "model": _dump_model(source.model, source.kind)}
    return record | {table: [_dump_source_row(row) for row in rows] for table, rows in source.rows.items()}


def load_source(record: Record) -> Source:
    """Read what `dump_source` wrote. Raises `ValueError`, `TypeError` or `KeyError` if it is anything else."""
    name = str(record["source"])
    time = "" if record.get("built_in") else str(record["time"])
    _require_time(time)
    model = _load_model(record["model"], name) if "model" in record else None
    tables = [table for table in record if table not in _SOURCE_FIELDS]
    return Source(
        None,
        {table: [load_source_row(table, row) for row in record[table]] for table in tables},
        model,
        name=name,
        kind=str(record["kind"]),
        project=str(record.get("project", "")),
        folder=str(record.get("folder", "")),
        time=time,
        model_time=str(record.get("model_time", time) or "") if model else "",
    )


def load_source_row(table: str, record: Record) -> SourceRow:
    row = dict.fromkeys(ROW_COLUMNS[table], "") | record
    if table == "facts":
        row["value"] = json.dumps(row["value"])
    if len(row) != len(ROW_COLUMNS[table]) or not all(isinstance(value, str) for value in row.values()):
        raise ValueError(table)
    _require_time(row.get("time", ""))
    return row


def _require_time(text: str) -> None:
    if text:
        datetime.fromisoformat(text)


def _dump_source_row(row: SourceRow) -> Record:
    record: Record = {"question": row.get("question")} | row
    if "value" in record:
        record["value"] = json.loads(record["value"])
    return {name: value for name, value in record.items() if value not in ("", None)}


def _dump_model(spec: ModelSpec, kind: str) -> Record:
    record = {section: [element.dump_definition() for element in elements] for section, elements in spec if elements}
    if kind == SAVED_IN_SLACK:  # Its places name the authors.
        for section, items in record.items():
            for item, element in zip(items, getattr(spec, section), strict=True):
                item["place"] = element.source_location
    return record


def _load_model(record: Record, name: str) -> ModelSpec:
    if not record.keys() <= ModelSpec.model_fields.keys():
        raise ValueError(name)
    spec = ModelSpec.model_validate(record)
    return spec if any(element.source_location for _, element in iter_elements(spec)) else relocate(spec, name)
