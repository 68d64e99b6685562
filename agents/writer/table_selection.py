"""What the writer is shown: 20 tables ranked down to 7, and wide ones cut to the columns that matter."""

from pydantic import BaseModel

from agents.core.answer import Question
from agents.core.run_context import RunContext
from agents.finder import MAX_CANDIDATE_TABLES, MAX_RANKED_TABLES, rank_tables
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.tools import prompt_context
from data.errors import QueryError
from kg.schema.tables import KnownTable
from kg.search.columns import search_columns
from kg.search.tables import find_candidate_tables

MAX_UNRANKED_SCHEMA_CHARACTERS = 12_000
"""Characters of schema text that are cheaper to send than to rank."""
WIDE, MAX_RANKED_COLUMNS = 50, 200


class Columns(BaseModel):
    table: str
    relevant: list[str]
    possibly_relevant: list[str]


class ColumnRanking(BaseModel):
    tables: list[Columns]


def select_tables(question: Question, run: RunContext) -> dict[str, set[str] | None]:
    """The labels of the tables to write from, each with the columns to show; None stands for all."""
    run.report_step("finding tables")
    view, subject = run.view, question.search_text
    hits, earlier = find_candidate_tables(subject, view, MAX_CANDIDATE_TABLES), find_previous_tables(question, run)

    def with_earlier(tables: list[KnownTable]) -> list[KnownTable]:
        return list({table.id: table for table in [*tables, *earlier]}.values())

    tables, keep = with_earlier([hit.table for hit in hits]), {}
    if sum(len(prompt_context.format_schema(table, view)) for table in tables) > MAX_UNRANKED_SCHEMA_CHARACTERS:
        ranked = (rank_tables(subject, hits, run, "ranker") if len(hits) > MAX_RANKED_TABLES else []) or hits
        tables = with_earlier([hit.table for hit in ranked[:MAX_RANKED_TABLES]])
        keep = _columns_to_keep(subject, [table for table in tables if len(table.columns) > WIDE], run)
    return {table.label: keep.get(table.id) for table in tables}


def find_previous_tables(question: Question, run: RunContext) -> list[KnownTable]:
    """A follow-up edits the last query, so that query's tables come along."""
    sql = next((said.sql for said in reversed(question.history) if said.sql), "")
    try:
        return run.view.find_referenced_tables(run.view.warehouse.parse(sql))
    except QueryError:
        return []


def _columns_to_keep(question: str, wide: list[KnownTable], run: RunContext) -> dict[int, set[str]]:
    if not wide:
        return {}
    run.report_step("choosing columns")
    view = run.view
    schemas = [
        prompt_context.format_schema(table, view, search_columns(question, table, MAX_RANKED_COLUMNS)) for table in wide
    ]
    chat = ToolLoop(run, "ranker", "rank_columns", ColumnRanking)
    ranking = chat.send(wrap_data("schemas", "\n\n".join(schemas)), wrap_question(question))
    return {table.id: search_columns(question, table, WIDE) for table in wide} | {
        table.id: {name.strip('"').lower() for name in [*chosen.relevant, *chosen.possibly_relevant]}
        for chosen in ranking.tables
        if (table := view.find_table(chosen.table))
    }
