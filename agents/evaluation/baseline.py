"""What askwell is measured against: one prompt with the whole schema, and no checks."""

import time
from dataclasses import replace

from pydantic import BaseModel

from agents.core.answer import Answer, Question
from agents.core.run_context import Run
from agents.llm.tool_loop import Chat
from agents.prompts import as_data, as_question
from agents.tools import prompt_context


class Query(BaseModel):
    sql: str


def one_prompt(question: Question, run: Run) -> Answer:
    """It sees names, types, keys and descriptions, and nothing that a build learned from the rows."""
    tables = filter(None, map(run.view.named, run.view.labels()))
    schemas = "\n\n".join(prompt_context.schema_of(replace(table, profiles={}), run.view) for table in tables)
    parts = as_data("schemas", schemas), as_data("notes", question.notes), run.today, as_question(question.text)
    sql = Chat(run, "writer", "baseline", Query).send(*parts).sql
    run.usage.seconds = round(time.monotonic() - run.started, 3)
    return Answer("answered", "", sql=sql, usage=run.usage)
