"""A second baseline: a plain agent with the table definitions and one SQL tool, and none of the team's knowledge."""

import time
from dataclasses import replace

from pydantic import BaseModel

from agents.core.answer import DOUBT, Answer, QueryResult
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.tool import Tool
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.tools.prompt_context import format_error, format_result, format_thread, strip_enum_values
from agents.writer.loop.tools import MAX_ROWS_SHOWN
from data.catalog import Table
from data.errors import QueryError
from data.sql.quoting import make_identifier, make_table_ref
from kg.schema.issues import Issue
from kg.view import View


# The shape of the LLM's reply. A docstring would become part of the schema that the LLM is sent.
class FinalQuery(BaseModel):
    sql: str
    sure: bool


def answer_with_plain_agent(question: Question, run: RunContext) -> Answer:
    """Let the LLM run queries until it gives its final SQL. If it is not sure, the answer has a warning."""
    view = run.view

    def run_sql(sql: str) -> str:
        """Run one read-only query and see its first rows."""
        run.count_query()
        try:
            return format_result(view.run(sql, MAX_ROWS_SHOWN), view)
        except QueryError as error:
            raise QueryError(format_error(error, view)) from error

    tables = [table for name in view.list_table_names() if (table := view.find_table(name))]
    reply = ToolLoop(run, "writer", "baseline_agent", FinalQuery, [Tool(run_sql)]).send(
        wrap_data("schemas", "\n\n".join(_format_definition(table, view) for table in tables)),
        wrap_data("notes", question.notes),
        question.output_rules,
        run.date_context,
        format_thread(question.history, view),
        wrap_question(question.text),
    )
    run.usage.seconds = round(time.monotonic() - run.started, 3)
    if not reply.sql.strip():
        return Answer("declined", "The agent gave no query.", usage=run.usage)
    doubts = [] if reply.sure else [Issue("warning", DOUBT, "The agent is not sure of its query.")]
    return replace(Answer.from_query("answered", "", QueryResult(reply.sql, issues=doubts)), usage=run.usage)


def _format_definition(table: Table, view: View) -> str:
    """Format a table's names, types and declared keys, without descriptions or profiles."""
    dialect = view.warehouse.dialect

    def quote(*names: str) -> str:
        return ", ".join(make_identifier(name, dialect).sql(dialect.name) for name in names)

    lines = [
        f"{quote(column.name)} {column.type if view.shares_values else strip_enum_values(column)}".rstrip()
        for column in table.columns
    ]
    if table.primary_key:
        lines.append(f"PRIMARY KEY ({quote(*table.primary_key)})")
    for join in view.list_joins(table.label):
        if join.declared and join.link.left == table.label:
            columns, references = zip(*join.link.pairs, strict=True)
            lines.append(f"FOREIGN KEY ({quote(*columns)}) REFERENCES {join.link.right} ({quote(*references)})")
    name = make_table_ref(table, dialect).sql(dialect.name)
    body = ",\n  ".join(lines)
    return f"CREATE {'VIEW' if table.is_view else 'TABLE'} {name} (\n  {body}\n)"
