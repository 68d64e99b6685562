"""What askwell is measured against: one prompt with the whole schema, and no checks."""

import time
from dataclasses import replace

from pydantic import BaseModel

from agents.core.answer import Answer, QueryResult
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.tools import prompt_context


class Query(BaseModel):
    sql: str


def answer_with_one_prompt(question: Question, run: RunContext) -> Answer:
    """It sees names, types, keys and descriptions, and nothing that a build learned from the rows."""
    tables = filter(None, map(run.view.find_table, run.view.list_table_names()))
    schemas = "\n\n".join(prompt_context.format_schema(replace(table, profiles={}), run.view) for table in tables)
    parts = (
        wrap_data("schemas", schemas),
        wrap_data("notes", question.notes),
        run.date_context,
        wrap_question(question.text),
    )
    sql = ToolLoop(run, "writer", "baseline", Query).send(*parts).sql
    run.usage.seconds = round(time.monotonic() - run.started, 3)
    return replace(Answer.from_query("answered", "", QueryResult(sql)), usage=run.usage)
