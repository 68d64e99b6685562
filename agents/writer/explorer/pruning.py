"""Prunes a schema that is too large for a prompt.

One LLM call names the columns to delete, and another the columns to select. A column is removed only if the first
names it and the second does not.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel

from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.tools.prompt_context import format_schemas
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Exploration, map_in_parallel

ColumnsByTable = dict[str, set[str]]
"""Lower-case column names, by table label."""

Pathway = Literal["delete", "select"]
PATHWAYS: tuple[Pathway, ...] = ("delete", "select")
MAX_UNPRUNED_SCHEMA_CHARACTERS = 30_000
"""About 8,000 tokens. Up to this size, pruning would cost more calls and columns than it saves."""
MAX_BATCH_CHARACTERS = 30_000


# A whole table, or some of its columns.
class SchemaPart(BaseModel):
    table: str
    whole: bool
    columns: list[str]


class PruningReply(BaseModel):
    parts: list[SchemaPart]


class _PruningCall(NamedTuple):
    pathway: Pathway
    schemas: dict[str, str]
    """The text of each table in the call's batch, by label."""


def prune_schema(exploration: Exploration, plan: Plan, columns: ColumnsByTable) -> ColumnsByTable:
    """Remove the columns and tables that are unrelated to the question.

    A schema that is cheaper to send than to prune is returned whole, as is one of which nothing would be left.
    """
    schemas = {label: format_schemas({label: names}, exploration.view) for label, names in columns.items()}
    if sum(len(schema) for schema in schemas.values()) <= MAX_UNPRUNED_SCHEMA_CHARACTERS:
        return columns
    exploration.run.report_step("setting aside what is unrelated")
    calls = [_PruningCall(pathway, batch) for pathway in PATHWAYS for batch in _split_into_batches(schemas)]
    replies = map_in_parallel(lambda call: _ask_for_columns(exploration, plan, columns, call), calls)

    named: dict[Pathway, ColumnsByTable] = {pathway: {} for pathway in PATHWAYS}
    for call, reply in zip(calls, replies, strict=True):
        named[call.pathway] |= reply
    pruned = {}
    for label, names in columns.items():
        removed = named["delete"].get(label, set()) - named["select"].get(label, set())
        if remaining := names - removed:
            pruned[label] = remaining
    return pruned or columns


def normalize_column_name(name: str) -> str:
    """Convert a column name, as the LLM wrote it, to the form used in `ColumnsByTable`."""
    return name.strip('"`').lower()


def _ask_for_columns(
    exploration: Exploration, plan: Plan, columns: ColumnsByTable, call: _PruningCall
) -> ColumnsByTable:
    """Return the columns that the LLM names in one call. Tables outside the call's batch are ignored."""
    reply = ToolLoop(exploration.run, "linker", f"explorer/{call.pathway}", PruningReply).send(
        wrap_data("schemas", "\n\n".join(call.schemas.values())),
        wrap_data("plan", str(plan)),
        *exploration.format_question(),
    )
    named: ColumnsByTable = {}
    for part in reply.parts:
        table = exploration.view.find_table(part.table)
        if table and table.label in call.schemas:
            names = columns[table.label] if part.whole else part.columns
            named.setdefault(table.label, set()).update(normalize_column_name(name) for name in names)
    return named


def _split_into_batches(schemas: dict[str, str]) -> Iterator[dict[str, str]]:
    batch: dict[str, str] = {}
    batch_size = 0
    for label, schema in schemas.items():
        if batch and batch_size + len(schema) > MAX_BATCH_CHARACTERS:
            yield batch
            batch = {}
            batch_size = 0
        batch[label] = schema
        batch_size += len(schema)
    yield batch
