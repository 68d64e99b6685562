"""Dual-pathway pruning: one call deletes noise, another selects what matters, and a column goes only if both agree."""

from collections.abc import Iterator
from itertools import product

from pydantic import BaseModel

from agents.llm.tool_loop import Chat
from agents.prompts import as_data
from agents.tools import prompt_context
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Lab, in_parallel
from agents.writer.table_selection import MAX_RANKED, SCHEMA_BUDGET
from kg.schema.tables import KnownTable
from kg.search.columns import likely_columns

Kept = dict[str, set[str]]
"""Lower-case column names, by table label."""

BATCH_CHARACTERS = 30_000


class Part(BaseModel):
    table: str
    whole: bool
    columns: list[str]


class Parts(BaseModel):
    parts: list[Part]


def unpruned(lab: Lab, tables: list[KnownTable]) -> Kept:
    return {table.label: likely_columns(lab.question.subject, table, MAX_RANKED) for table in tables}


def prune(lab: Lab, plan: Plan, kept: Kept) -> Kept:
    """(all − deleted) + selected. A schema that is cheaper to send than to prune stays whole."""
    schemas = {label: prompt_context.schemas_text({label: columns}, lab.view) for label, columns in kept.items()}
    if sum(map(len, schemas.values())) <= SCHEMA_BUDGET:
        return kept
    lab.run.step("setting aside what is unrelated")

    def named(job: tuple[str, list[str]]) -> set[tuple[str, str, str]]:
        pathway, batch = job
        shown = as_data("schemas", "\n\n".join(schemas[label] for label in batch))
        reply = Chat(lab.run, "linker", f"explorer/{pathway}", Parts).send(
            shown, as_data("plan", str(plan)), *lab.asked()
        )
        return {
            (pathway, table.label, name.strip('"`').lower())
            for part in reply.parts
            if (table := lab.view.named(part.table)) and table.label in batch
            for name in (kept[table.label] if part.whole else part.columns)
        }

    marks = set().union(*in_parallel(named, product(("delete", "select"), _batches(schemas))))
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
