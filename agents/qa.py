"""The Q&A agent, for questions that ask for no figure. Without a model, it looks up terms, tables and columns."""

import re

from pydantic import BaseModel

from agents.core.answer import Answer, QueryResult
from agents.core.question import Question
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
from kg.schema.tables import KnownTable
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

_ASKS_ABOUT_TERM = re.compile(
    r"(?:what do (?:we|you) mean by |what (?:does|do) |how do (?:we|you) (?:define|calculate|compute) |"
    r"how (?:is|are) (?=.+ (?:defined|calculated|computed)$)|"
    r"(?:the )?(?:definition|meaning) of |define |describe |explain |"
    r"(?:what |which |the )?columns (?:are in|does|of|in) |(?P<bare>))"
    r"(?:an? |the )?(?P<term>.+?)(?: table)?(?: mean| stand for| have| defined| calculated| computed)?"
)
_WHAT_IS = re.compile(r"\bwhat(?: is|['’]s| are)\b", re.IGNORECASE)


class Reply(BaseModel):
    known: bool
    text: str
    sql: str
    definitions_used: list[str]


def answer_with_qa(question: Question, run: RunContext) -> Answer:
    """Have the model answer with its tools. A number that no tool or query gave is left out."""
    view = run.view
    if not run.llm and (found := answer_by_lookup(question.text, view)):
        return found
    run.report_step("looking into it")
    prompt = [
        run.date_context,
        prompt_context.format_thread(question.history, view),
        wrap_data("definitions", prompt_context.format_definitions(find_definitions(question.text, view))),
        wrap_question(question.text),
    ]
    tools = SchemaTools(view, run.calendar).all_tools()
    if view.graph.governed_elements:
        tools += MetricTools(view, run.calendar).all_tools()
    loop = ToolLoop(run, "qa", "qa", Reply, tools)
    reply = loop.send(*prompt)

    execution = validate_and_run(reply.sql.strip(), run) if reply.sql.strip() else None
    sources = [*prompt, *loop.tool_results]
    if execution and execution.result:
        sources += [execution.sql, prompt_context.format_result(execution.result, view)]
    seen = "\n".join(sources)
    summary = strip_unsourced_numbers(reply.text.strip() or "I could not find that out.", seen)

    if execution and execution.result:
        answer = Answer.from_query("answered", summary, execution.to_query_result("generated"))
    else:
        answer = Answer("answered" if reply.known else "declined", summary)
        if execution:
            answer.general_issues.append(Issue("warning", "sql_withheld", "The query for this answer did not run."))
    cited_terms = {term.lower() for term in reply.definitions_used}
    answer.definitions = [
        definition
        for definition in view.list_definitions()
        if definition.term.lower() in cited_terms and definition.meaning in seen
    ]
    return answer


def answer_by_lookup(text: str, view: View) -> Answer | None:
    """Answer "what does X mean?" or "describe X", where X is a term, a table or a column."""
    match = _ASKS_ABOUT_TERM.fullmatch(strip_courtesies(text))
    # "What is" counts as a courtesy, so a bare term is only a question if the original text had it.
    if not match or (match["bare"] is not None and not _WHAT_IS.search(text)):
        return None
    term, table_name = resolve_term_subject(match["term"].strip("\"'`“”‘’"), view)
    if table := view.find_table(table_name):
        answer = _describe_table_or_column(table, term)
        answer.mentioned_tables = [table_name]
        answer.definitions = find_table_notes([table], view)
        return answer
    meanings = _list_meanings(term, view)
    return Answer("answered", "\n".join(meanings)) if meanings else None


def _describe_table_or_column(table: KnownTable, term: str) -> Answer:
    """Describe what `term` names: the table itself, or one of its columns as `table.column`."""
    if term != table.label and (column := table.find_column(term.removeprefix(f"{table.label}."))):
        return Answer("answered", f"`{term}` is of type {column.type or 'any'}. {column.description}".strip())
    listing = Result(
        ["column", "type", "description"], [[column.name, column.type, column.description] for column in table.columns]
    )
    summary = f"`{table.label}` has {len(table.columns)} columns. {table.description}".strip()
    return Answer.from_query("answered", summary, QueryResult(result=listing))


def _list_meanings(term: str, view: View) -> list[str]:
    """Return what the glossary says of a term, or else the semantic model, or else the tables' descriptions."""
    if definitions := look_up_term(term, view):
        return [f"{definition.term}: {definition.meaning} (from {definition.author})" for definition in definitions]
    metrics = [view.semantic_model.get_metric(name) for name in view.find_semantic_names(Metric, term)]
    if described := [metric for metric in metrics if metric.description]:
        return [f"{term}: {metric.description} (from {metric.source_file})" for metric in described]
    return [
        f"{mined.term}: {mined.meaning} (from {mined.author})"
        for mined in find_mined_definitions(term, view)
        if normalize_phrase(mined.term) == normalize_phrase(term)
    ]
