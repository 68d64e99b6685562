"""Q&A: the long tail. With a key the model answers, using tools if it must; without, terms are looked up."""

import re

from pydantic import BaseModel

from agents.core.answer import Answer, Question
from agents.core.run_context import Run
from agents.llm.tool_loop import Chat
from agents.prompts import as_data, as_question
from agents.results.number_check import grounded
from agents.tools import prompt_context
from agents.tools.execute import attempt
from agents.tools.metric_tools import MetricTools
from agents.tools.schema_tools import Toolbox
from data.results import Result
from kg.schema.issues import Issue
from kg.search.definitions import definitions_in, meanings_of, mined_in, notes_on, subject_of
from kg.semantic.spec import Metric
from kg.text.normalize import without_courtesies
from kg.text.tokens import phrase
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


def answer(question: Question, run: Run) -> Answer:
    if not run.model and (found := look_up(question.text, run.view)):
        return found
    run.step("looking into it")
    definitions = definitions_in(question.text, run.view)
    parts = [
        run.today,
        prompt_context.thread_data(question.earlier, run.view),
        as_data("definitions", prompt_context.definitions_text(definitions)),
        as_question(question.text),
    ]
    metric_tools = MetricTools(run.view, run.calendar).all_tools() if run.view.graph.governed else []
    chat = Chat(run, "qa", "qa", Reply, [*Toolbox(run.view, run.calendar).all_tools(), *metric_tools])
    reply = chat.send(*parts)
    result = Answer("answered" if reply.known else "declined", reply.text.strip() or "I could not find that out.")
    sources = [*parts, *chat.tool_results]
    if reply.sql.strip():
        tried = attempt(reply.sql.strip(), run)
        if tried.result:
            result = tried.answer(result.text, trust="generated")
            sources += [tried.sql, prompt_context.result_text(tried.result, run.view)]
        else:
            result.issues.append(Issue("warning", "sql_withheld", "The query for this answer did not run."))
    seen = "\n".join(sources)
    result.text = grounded(result.text, seen)
    used = {term.lower() for term in reply.definitions_used}
    result.definitions = [it for it in run.view.definitions() if it.term.lower() in used and it.meaning in seen]
    return result


def look_up(text: str, view: View) -> Answer | None:
    """The answer to "what does X mean?" or "describe X", where X is a term, a table or a column."""
    about = _ABOUT.fullmatch(without_courtesies(text))
    if not about or (about["bare"] is not None and not re.search(r"\bwhat(?: is|['’]s| are)\b", text, re.I)):
        return None
    term, label = subject_of(about["term"].strip("\"'`“”‘’"), view)
    if table := view.named(label):
        notes = notes_on([table], view)
        if term != label and (column := table.column(term[len(label) + 1 :])):
            text = f"`{term}` is of type {column.type or 'any'}. {column.description}"
            return Answer("answered", text.strip(), tables=[label], definitions=notes)
        columns = Result(
            ["column", "type", "description"], [[it.name, it.type, it.description] for it in table.columns]
        )
        text = f"`{label}` has {len(table.columns)} columns. {table.description}"
        return Answer("answered", text.strip(), result=columns, tables=[label], definitions=notes)
    texts = [f"{it.term}: {it.meaning} (from {it.author})" for it in meanings_of(term, view)]
    metrics = [it for it in map(view.model.metric, view.called(Metric, term)) if it.description]
    texts = texts or [f"{term}: {it.description} (from {it.place.partition(':')[0]})" for it in metrics]
    mined = [it for it in mined_in(term, view) if phrase(it.term) == phrase(term)]
    texts = texts or [f"{it.term}: {it.meaning} (from {it.author})" for it in mined]
    return Answer("answered", "\n".join(texts)) if texts else None
