"""Q&A: the long tail. With a key the model answers, using tools if it must; without, terms are looked up."""

import re

from pydantic import BaseModel

from agents.core.answer import Answer, Question
from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.results.number_check import strip_unsourced_numbers
from agents.tools import prompt_context
from agents.tools.execute import validate_and_run
from agents.tools.metric_tools import MetricTools
from agents.tools.schema_tools import SchemaTools
from data.results import Result
from kg.schema.issues import Issue
from kg.search.definitions import (
    find_definitions,
    find_mined_definitions,
    find_table_notes,
    look_up_term,
    resolve_term_subject,
)
from kg.semantic.spec import Metric
from kg.text.normalize import strip_courtesies
from kg.text.tokens import normalize_phrase
from kg.view import View

_ABOUT = re.compile(
    r"(?:what (?:does|do) |(?:the )?(?:definition|meaning) of |define |describe |explain |"
    r"(?:what |which |the )?columns (?:are in|does|of|in) |(?P<bare>))"
    r"(?:an? |the )?(?P<term>.+?)(?: table)?(?: mean| stand for| have)?"
)


class Reply(BaseModel):
    known: bool
    text: str
    sql: str
    definitions_used: list[str]


def answer_with_qa(question: Question, run: RunContext) -> Answer:
    if not run.llm and (found := answer_by_lookup(question.text, run.view)):
        return found
    run.report_step("looking into it")
    definitions = find_definitions(question.text, run.view)
    parts = [
        run.date_context,
        prompt_context.format_thread(question.history, run.view),
        wrap_data("definitions", prompt_context.format_definitions(definitions)),
        wrap_question(question.text),
    ]
    metric_tools = MetricTools(run.view, run.calendar).all_tools() if run.view.graph.governed_elements else []
    chat = ToolLoop(run, "qa", "qa", Reply, [*SchemaTools(run.view, run.calendar).all_tools(), *metric_tools])
    reply = chat.send(*parts)
    result = Answer("answered" if reply.known else "declined", reply.text.strip() or "I could not find that out.")
    sources = [*parts, *chat.tool_results]
    if reply.sql.strip():
        tried = validate_and_run(reply.sql.strip(), run)
        if tried.result:
            result = tried.to_answer(result.text, trust="generated")
            sources += [tried.sql, prompt_context.format_result(tried.result, run.view)]
        else:
            result.issues.append(Issue("warning", "sql_withheld", "The query for this answer did not run."))
    seen = "\n".join(sources)
    result.text = strip_unsourced_numbers(result.text, seen)
    used = {term.lower() for term in reply.definitions_used}
    result.definitions = [it for it in run.view.list_definitions() if it.term.lower() in used and it.meaning in seen]
    return result


def answer_by_lookup(text: str, view: View) -> Answer | None:
    """The answer to "what does X mean?" or "describe X", where X is a term, a table or a column."""
    about = _ABOUT.fullmatch(strip_courtesies(text))
    if not about or (about["bare"] is not None and not re.search(r"\bwhat(?: is|['’]s| are)\b", text, re.I)):
        return None
    term, label = resolve_term_subject(about["term"].strip("\"'`“”‘’"), view)
    if table := view.find_table(label):
        notes = find_table_notes([table], view)
        if term != label and (column := table.find_column(term[len(label) + 1 :])):
            text = f"`{term}` is of type {column.type or 'any'}. {column.description}"
            return Answer("answered", text.strip(), tables=[label], definitions=notes)
        columns = Result(
            ["column", "type", "description"], [[it.name, it.type, it.description] for it in table.columns]
        )
        text = f"`{label}` has {len(table.columns)} columns. {table.description}"
        return Answer("answered", text.strip(), result=columns, tables=[label], definitions=notes)
    texts = [f"{it.term}: {it.meaning} (from {it.author})" for it in look_up_term(term, view)]
    metrics = [
        it for it in map(view.semantic_model.get_metric, view.find_semantic_names(Metric, term)) if it.description
    ]
    texts = texts or [f"{term}: {it.description} (from {it.place.partition(':')[0]})" for it in metrics]
    mined = [it for it in find_mined_definitions(term, view) if normalize_phrase(it.term) == normalize_phrase(term)]
    texts = texts or [f"{it.term}: {it.meaning} (from {it.author})" for it in mined]
    return Answer("answered", "\n".join(texts)) if texts else None
