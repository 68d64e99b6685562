"""The baseline that askwell is compared with: one prompt with the whole schema, and no checks."""

import time
from dataclasses import replace

from pydantic import BaseModel

from agents.core.answer import Answer, QueryResult
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.tools import prompt_context


# The shape of the LLM's reply. A docstring would become part of the schema that the LLM is sent.
class Query(BaseModel):
    sql: str


def answer_with_one_prompt(question: Question, run: RunContext) -> Answer:
    """Ask the LLM for SQL once, without running it.

    The prompt has names, types, keys and descriptions, but nothing that a build learned from the rows.
    """
    view = run.view
    tables = [view.find_table(name) for name in view.list_table_names()]
    schemas = "\n\n".join(prompt_context.format_declared_schema(table, view) for table in tables if table)
    prompt_parts = (
        wrap_data("schemas", schemas),
        wrap_data("notes", question.notes),
        question.output_rules,
        run.date_context,
        prompt_context.format_thread(question.history, view),
        wrap_question(question.text),
    )
    sql = ToolLoop(run, "writer", "baseline", Query).send(*prompt_parts).sql
    run.usage.seconds = round(time.monotonic() - run.started, 3)
    return replace(Answer.from_query("answered", "", QueryResult(sql)), usage=run.usage)
