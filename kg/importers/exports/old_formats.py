"""Read exports of format 1, and the first ones of format 2: a model, and then one JSON row of team.db on each line."""

from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from kg.importers.exports.contents import Export
from kg.semantic.spec import ModelSpec
from kg.store import sources as kinds
from kg.store.export_rows import CHAT_SECTIONS, HELPFUL_SECTION, ChatRows, Row
from kg.store.sources import ROW_COLUMNS, Source
from kg.text.hashing import digest

_ROW_ADAPTER = TypeAdapter(tuple[str, dict[str, str | int]])


def read_old_export(model_yaml: str, model_digest: str, rows_text: str) -> Export:
    """Parse the two parts of an old export. Raises `ValueError` if it is damaged."""
    is_edited = digest(model_yaml.split()) != model_digest
    sources: list[Source] = []
    chat_rows: ChatRows = {}
    for line_number, line in enumerate(rows_text.split("\n"), model_yaml.count("\n") + 1):
        if line.strip():
            try:
                _add_row(*_ROW_ADAPTER.validate_json(line.removeprefix("- ")), sources, chat_rows)
            except (ValidationError, LookupError) as error:
                raise ValueError(f"line {line_number} has changed since it was exported. Export again.") from error
    files = []
    for source in sources:
        if source.name.startswith(kinds.HELPFUL_ANSWERS):
            chat_rows.setdefault(HELPFUL_SECTION, []).extend(source.rows.get("queries", []))
            continue
        model = source.model
        if is_edited and model:  # The edited YAML has no place for omitted metrics, so they stay.
            model = ModelSpec(omitted_metrics=model.omitted_metrics) if model.omitted_metrics else None
        if model or source.rows:
            model_time = source.time if model else ""
            files.append(replace(source, kind=_infer_kind(source), model=model, model_time=model_time))
    return Export(model_yaml if is_edited else "", files, chat_rows, is_old=True)


def _add_row(table: str, row: Row, sources: list[Source], chat_rows: ChatRows) -> None:
    """Add a row to the chat's, or to the source that was read last. Raises `LookupError` if it fits neither."""
    if table == "sources":
        path = Path(str(row["path"]))
        sources.append(Source(path, {}, name=path.name, time=str(row["time"])))
    elif table == "models":
        sources[-1] = replace(sources[-1], model=ModelSpec.model_validate_json(str(row["json"])))
    elif table in CHAT_SECTIONS:
        chat_rows.setdefault(table, []).append(row)
    else:
        sources[-1].rows.setdefault(table, []).append({column: str(row[column]) for column in ROW_COLUMNS[table]})


def _infer_kind(source: Source) -> str:
    if not source.name.lower().endswith(".json"):
        tables = (table for table in ("jargon", "queries") if table in source.rows)
        return kinds.MODEL if source.model else next(tables, "descriptions")
    if source.model:
        return kinds.DBT_SEMANTIC_MANIFEST
    has_only_comments = all(fact["kind"] == "comment" for fact in source.rows.get("facts", []))
    return kinds.DBT_CATALOG if has_only_comments and "descriptions" not in source.rows else kinds.DBT_MANIFEST
