"""Descriptions for the tables that have none: by a model where one is handed in, otherwise from a template."""

from collections.abc import Callable, Mapping

from data.errors import AskwellError
from kg.build.cache import BuildCache
from kg.build.progress import ProgressCallback, track_progress
from kg.schema.records import Join
from kg.schema.tables import KnownTable
from kg.text.tokens import slugify

TableDescriber = Callable[[list[KnownTable]], Mapping[str, str]]
"""Gives descriptions by label."""

TABLES_AT_ONCE = 20


def describe_by_model(
    tables: list[KnownTable], describe: TableDescriber | None, limit: int, memo: BuildCache, progress: ProgressCallback
) -> list[str]:
    """At most `limit` new ones a build, in the order given. One is kept for as long as its table's columns stay."""
    missing = []
    for table in tables:
        if not table.description and table.columns:
            table.generated = memo.get("description", table.shape) or ""
            missing += [] if table.generated else [table]
    if not describe:
        return []
    todo = missing[:limit]
    batches = [todo[at : at + TABLES_AT_ONCE] for at in range(0, len(todo), TABLES_AT_ONCE)]
    for batch in track_progress(batches, "Describing tables, in batches", progress):
        try:
            texts = describe(batch)
        except AskwellError as error:
            return [f"Not all tables were described: {error}"]
        for table in batch:
            if text := texts.get(table.label, "").strip():
                table.generated = text
                memo.put("description", table.shape, text)
    return []


def describe_from_template(table: KnownTable, joins: list[Join]) -> str:
    """It only restates the schema, so it is made when shown and is not searched."""
    targets = dict.fromkeys(join.link.right for join in joins if join.declared and join.link.left == table.label)
    keys = {*table.primary_key, *(column for join in joins for column in join.link.get_columns(table.label))}
    others = [slugify(column.name).replace("_", " ") for column in table.columns if column.name not in keys]
    parts = [
        table.primary_key and f"One row per {' and '.join(table.primary_key)}.",
        targets and f"Refers to {', '.join(list(targets)[:5])}.",
        others and f"Holds {', '.join(others[:6])}{f' and {len(others) - 6} more' if others[6:] else ''}.",
    ]
    return " ".join(str(part) for part in parts if part)
