"""What the writer is shown: 20 tables ranked down to 7, and wide ones cut to the columns that matter."""

from pydantic import BaseModel

from agents.core.answer import Question
from agents.core.run_context import Run
from agents.finder import CANDIDATES, KEPT, rank
from agents.llm.tool_loop import Chat
from agents.prompts import as_data, as_question
from agents.tools import prompt_context
from data.errors import QueryError
from kg.schema.tables import KnownTable
from kg.search.columns import likely_columns
from kg.search.tables import candidates

SCHEMA_BUDGET = 12_000
"""Characters of schema text that are cheaper to send than to rank."""
WIDE, MAX_RANKED = 50, 200


class Columns(BaseModel):
    table: str
    relevant: list[str]
    possibly_relevant: list[str]


class ColumnRanking(BaseModel):
    tables: list[Columns]


def select(question: Question, run: Run) -> dict[str, set[str] | None]:
    """The labels of the tables to write from, each with the columns to show; None stands for all."""
    run.step("finding tables")
    view, subject = run.view, question.subject
    hits, earlier = candidates(subject, view, CANDIDATES), earlier_tables(question, run)

    def with_earlier(tables: list[KnownTable]) -> list[KnownTable]:
        return list({table.id: table for table in [*tables, *earlier]}.values())

    tables, keep = with_earlier([hit.table for hit in hits]), {}
    if sum(len(prompt_context.schema_of(table, view)) for table in tables) > SCHEMA_BUDGET:
        ranked = (rank(subject, hits, run, "ranker") if len(hits) > KEPT else []) or hits
        tables = with_earlier([hit.table for hit in ranked[:KEPT]])
        keep = _columns_to_keep(subject, [table for table in tables if len(table.columns) > WIDE], run)
    return {table.label: keep.get(table.id) for table in tables}


def earlier_tables(question: Question, run: Run) -> list[KnownTable]:
    """A follow-up edits the last query, so that query's tables come along."""
    sql = next((said.sql for said in reversed(question.earlier) if said.sql), "")
    try:
        return run.view.tables_in(run.view.warehouse.parse(sql))
    except QueryError:
        return []


def _columns_to_keep(question: str, wide: list[KnownTable], run: Run) -> dict[int, set[str]]:
    if not wide:
        return {}
    run.step("choosing columns")
    view = run.view
    schemas = [prompt_context.schema_of(table, view, likely_columns(question, table, MAX_RANKED)) for table in wide]
    chat = Chat(run, "ranker", "rank_columns", ColumnRanking)
    ranking = chat.send(as_data("schemas", "\n\n".join(schemas)), as_question(question))
    return {table.id: likely_columns(question, table, WIDE) for table in wide} | {
        table.id: {name.strip('"').lower() for name in [*chosen.relevant, *chosen.possibly_relevant]}
        for chosen in ranking.tables
        if (table := view.named(chosen.table))
    }
