"""Describes the tables that nobody has described: with the LLM if there is one, and otherwise from a template."""

from collections.abc import Callable, Mapping

from data.errors import AskwellError
from kg.build.cache import BuildCache
from kg.build.progress import ProgressCallback, track_progress
from kg.schema.records import Join
from kg.schema.tables import KnownTable
from kg.text.tokens import slugify

TableDescriber = Callable[[list[KnownTable]], Mapping[str, str]]
"""Takes a batch of tables, and returns their descriptions by label."""

TABLES_PER_BATCH = 20
MAX_TEMPLATE_TARGETS = 5
MAX_TEMPLATE_COLUMNS = 6


def generate_descriptions(
    tables: list[KnownTable], describe: TableDescriber | None, limit: int, cache: BuildCache, progress: ProgressCallback
) -> AskwellError | None:
    """Set `generated` on the tables that have no description, and return the error that cut this short, if any.

    A description is reused for as long as its table's columns stay the same, also without `describe`. At most `limit`
    new ones are written, in the order of `tables`.
    """
    undescribed = [table for table in tables if not table.description and table.columns]
    for table in undescribed:
        table.generated = cache.get("description", table.shape) or ""
    if not describe:
        return None

    pending = [table for table in undescribed if not table.generated][:limit]
    batches = [pending[start : start + TABLES_PER_BATCH] for start in range(0, len(pending), TABLES_PER_BATCH)]
    for batch in track_progress(batches, "Describing tables, in batches", progress):
        try:
            descriptions = describe(batch)
        except AskwellError as error:
            return error
        for table in batch:
            if description := descriptions.get(table.label, "").strip():
                table.generated = description
                cache.put("description", table.shape, description)
    return None


def describe_from_template(table: KnownTable, joins: list[Join]) -> str:
    """Describe a table by its key, the tables that it refers to, and its other columns.

    This only restates the schema, so it is made when it is shown, and is not stored or searched.
    """
    sentences = []
    if table.primary_key:
        sentences.append(f"One row per {' and '.join(table.primary_key)}.")

    foreign_keys = [join.link for join in joins if join.declared and join.link.left == table.label]
    targets = list(dict.fromkeys(link.right for link in foreign_keys))
    if targets:
        sentences.append(f"Refers to {', '.join(targets[:MAX_TEMPLATE_TARGETS])}.")

    key_columns = {*table.primary_key, *(column for join in joins for column in join.link.get_columns(table.label))}
    others = [slugify(column.name).replace("_", " ") for column in table.columns if column.name not in key_columns]
    if others:
        listed = ", ".join(others[:MAX_TEMPLATE_COLUMNS])
        if len(others) > MAX_TEMPLATE_COLUMNS:
            listed += f" and {len(others) - MAX_TEMPLATE_COLUMNS} more"
        sentences.append(f"Holds {listed}.")
    return " ".join(sentences)
