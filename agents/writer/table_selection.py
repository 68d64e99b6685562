"""Chooses what the writer is shown: 20 tables ranked down to 7, and of wide ones only the columns that matter.

The tables of the metrics that the question touches are always added, with those that join them.
"""

from pydantic import BaseModel

from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.finder import MAX_CANDIDATE_TABLES, MAX_RANKED_TABLES, rank_tables
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.tools.metric_tools import find_touched_metrics
from agents.tools.prompt_context import format_schema
from agents.tools.schema_facts import find_finer_source
from data.errors import QueryError
from kg.schema.layers import asks_for_raw_data
from kg.schema.tables import KnownTable
from kg.search.columns import search_columns
from kg.search.metric_tables import find_metric_tables
from kg.search.tables import TableHit, find_candidate_tables
from kg.view import View

MAX_UNRANKED_SCHEMA_CHARACTERS = 12_000
"""Up to this size, schemas are cheaper to send than to rank."""
MAX_TOUCHED_METRICS = 5
WIDE_TABLE_COLUMNS = 50
MAX_RANKED_COLUMNS = 200


class Columns(BaseModel):
    table: str
    relevant: list[str]
    possibly_relevant: list[str]


class ColumnRanking(BaseModel):
    tables: list[Columns]


def select_tables(question: Question, run: RunContext) -> dict[str, set[str] | None]:
    """Return the tables to write from by name, each with the columns to show; None stands for all."""
    run.report_step("finding tables")
    text = question.search_text
    hits = find_candidate_tables(text, run.view, MAX_CANDIDATE_TABLES)
    previous = find_previous_tables(question, run)
    metrics = find_touched_metrics(question, run.view, MAX_TOUCHED_METRICS)

    def complete(found: list[TableHit]) -> list[KnownTable]:
        tables = _merge_tables([hit.table for hit in found], previous)
        labels = find_metric_tables(metrics, [table.label for table in tables], run.view)
        tables = _merge_tables(tables, [table for label in labels if (table := run.view.find_table(label))])
        return _merge_tables(tables, _find_finer_sources(tables, run.view))

    for candidates in (hits, _drop_tables_behind_marts(text, hits)):
        tables = complete(candidates)
        if sum(len(format_schema(table, run.view)) for table in tables) <= MAX_UNRANKED_SCHEMA_CHARACTERS:
            return {table.label: None for table in tables}

    if len(hits) > MAX_RANKED_TABLES:
        hits = rank_tables(text, hits, run, "ranker") or hits
    tables = complete(hits[:MAX_RANKED_TABLES])
    wide_tables = [table for table in tables if len(table.columns) > WIDE_TABLE_COLUMNS]
    columns = _select_columns(text, wide_tables, run) if wide_tables else {}
    return {table.label: columns.get(table.id) for table in tables}


def find_previous_tables(question: Question, run: RunContext) -> list[KnownTable]:
    """Return the tables of the thread's last queries, which a follow-up is likely to edit."""
    last = next((message for message in reversed(question.history) if message.sql), None)
    if not last:
        return []
    try:
        trees = map(run.view.warehouse.parse, [last.sql, *(later.sql for later in last.later_sections if later.sql)])
        return list({table.id: table for tree in trees for table in run.view.find_referenced_tables(tree)}.values())
    except QueryError:
        return []


def _drop_tables_behind_marts(question: str, hits: list[TableHit]) -> list[TableHit]:
    """Leave out the raw and staging tables whose marts were found too, unless the question asks for such data."""
    if asks_for_raw_data(question):
        return hits
    labels = {hit.table.label for hit in hits}
    return [hit for hit in hits if labels.isdisjoint(hit.table.marts) or hit.table.name.lower() in question.lower()]


def _find_finer_sources(tables: list[KnownTable], view: View) -> list[KnownTable]:
    """Return the tables that have the times of day which these tables have lost."""
    return [
        source for table in tables for column in table.columns if (source := find_finer_source(column, table, view))
    ]


def _merge_tables(first: list[KnownTable], second: list[KnownTable]) -> list[KnownTable]:
    return list({table.id: table for table in [*first, *second]}.values())


def _select_columns(question: str, tables: list[KnownTable], run: RunContext) -> dict[int, set[str]]:
    """Have the model choose each table's columns, by table id. Search chooses for a table that it skips."""
    run.report_step("choosing columns")
    schemas = [format_schema(table, run.view, search_columns(question, table, MAX_RANKED_COLUMNS)) for table in tables]
    ranker = ToolLoop(run, "ranker", "rank_columns", ColumnRanking)
    ranking = ranker.send(wrap_data("schemas", "\n\n".join(schemas)), wrap_question(question))
    selected = {table.id: search_columns(question, table, WIDE_TABLE_COLUMNS) for table in tables}
    for chosen in ranking.tables:
        if table := run.view.find_table(chosen.table):
            selected[table.id] = {name.strip('"').lower() for name in [*chosen.relevant, *chosen.possibly_relevant]}
    return selected
