"""Dual-pathway pruning: one call deletes noise, another selects what matters, and a column goes only if both agree."""

from collections.abc import Iterator
from itertools import product

from pydantic import BaseModel

from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.tools import prompt_context
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Exploration, map_in_parallel
from agents.writer.table_selection import MAX_RANKED_COLUMNS, MAX_UNRANKED_SCHEMA_CHARACTERS
from kg.schema.tables import KnownTable
from kg.search.columns import search_columns

ColumnsByTable = dict[str, set[str]]
"""Lower-case column names, by table label."""

BATCH_CHARACTERS = 30_000


class Part(BaseModel):
    table: str
    whole: bool
    columns: list[str]


class Parts(BaseModel):
    parts: list[Part]


def list_likely_columns(lab: Exploration, tables: list[KnownTable]) -> ColumnsByTable:
    return {table.label: search_columns(lab.question.search_text, table, MAX_RANKED_COLUMNS) for table in tables}


def prune_schema(lab: Exploration, plan: Plan, kept: ColumnsByTable) -> ColumnsByTable:
    """(all − deleted) + selected. A schema that is cheaper to send than to prune stays whole."""
    schemas = {label: prompt_context.format_schemas({label: columns}, lab.view) for label, columns in kept.items()}
    if sum(map(len, schemas.values())) <= MAX_UNRANKED_SCHEMA_CHARACTERS:
        return kept
    lab.run.report_step("setting aside what is unrelated")

    def named(job: tuple[str, list[str]]) -> set[tuple[str, str, str]]:
        pathway, batch = job
        shown = wrap_data("schemas", "\n\n".join(schemas[label] for label in batch))
        reply = ToolLoop(lab.run, "linker", f"explorer/{pathway}", Parts).send(
            shown, wrap_data("plan", str(plan)), *lab.format_question()
        )
        return {
            (pathway, table.label, name.strip('"`').lower())
            for part in reply.parts
            if (table := lab.view.find_table(part.table)) and table.label in batch
            for name in (kept[table.label] if part.whole else part.columns)
        }

    marks = set().union(*map_in_parallel(named, product(("delete", "select"), _batches(schemas))))
    fused = {
        label: {it for it in columns if ("delete", label, it) not in marks or ("select", label, it) in marks}
        for label, columns in kept.items()
    }
    return {label: columns for label, columns in fused.items() if columns} or kept


def _batches(schemas: dict[str, str]) -> Iterator[list[str]]:
    batch: list[str] = []
    for label, text in schemas.items():
        if batch and len(text) + sum(len(schemas[it]) for it in batch) > BATCH_CHARACTERS:
            yield batch
            batch = []
        batch.append(label)
    yield batch
