"""Saves an answer's sections, and answers with saved ones. The words of such an answer come from its fresh results."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from agents.core.answer import Answer, QueryResult, Section, Trust
from agents.core.question import SavedQuery
from agents.core.run_context import RunContext
from agents.tools.execute import OVER_LIMIT_CODES, answer_over_limit, validate_and_run
from agents.writer.change_analysis import answer_change_question
from agents.writer.choices import check_choice, describe_fixed_values, find_choices
from agents.writer.governed import answer_metric_query
from agents.writer.written_summary import answer_with_written_query
from data.errors import QueryError
from data.warehouse import Warehouse
from kg.metric_questions.change_questions import ChangeQuestion
from kg.metric_questions.parser import ParsedQuery
from kg.schema.issues import Issue
from kg.semantic.query import Unanswerable
from kg.sql_checks.explain import explain_query
from kg.store.glossary import Definition
from kg.store.sections import SavedSection
from kg.taught.meanings import find_new_terms
from kg.taught.notes.review import find_newer_notes
from kg.taught.term_uses import apply_current_meanings
from kg.taught.warnings import warn_of_newer_definition
from kg.view import View

MetricRunner = Callable[[ParsedQuery, RunContext], Answer]


@dataclass
class _RerunSection(Section):
    """A section with what it was run from, since its result cannot tell what an earlier one chose."""

    source: SavedSection = field(kw_only=True)


def save_sections(answer: Answer, warehouse: Warehouse) -> tuple[SavedSection, ...]:
    """Return what it takes to run each of an answer's queries again."""
    saved = []
    for section in answer.sections:
        query = section.query
        if not query:
            continue
        entry = SavedSection(
            sql=query.sql or "",
            request=query.metric_query.model_dump_json() if query.metric_query else "",
            explain_change=query.is_change_analysis,
            title=query.subject,
            trust=query.trust or "",
            explanation=query.explanation,
            assumptions=tuple(query.assumptions),
        )
        if isinstance(section, _RerunSection):
            entry = replace(entry, explain_change=section.source.explain_change, choices=section.source.choices)
        elif answer.query and query is not answer.query:
            entry = replace(entry, choices=find_choices(answer.question, answer.query, query, warehouse))
        saved.append(entry)
    if day := answer.overview_day:
        return tuple(replace(entry, choices=(), overview_day=str(day)) for entry in saved or [SavedSection("")])
    return tuple(saved)


def _answer_as_compiled(parsed: ParsedQuery, run: RunContext) -> Answer:
    return answer_metric_query("", parsed, run)


def run_section(
    question: str, saved: SavedSection, whole: SavedQuery, run: RunContext, answer_metric: MetricRunner
) -> Answer:
    """Answer with one section of a saved query. Raises `Unanswerable` for a metric query that no longer fits."""
    if metric_query := saved.metric_query:
        parsed = ParsedQuery(apply_current_meanings(metric_query, run.view, run.calendar))
        if saved.explain_change:
            return answer_change_question(ChangeQuestion(question, parsed, 0), run)
        return answer_metric(parsed, run)

    view = run.view
    execution = validate_and_run(saved.sql, run)
    query = execution.to_query_result(_keep_label(saved))
    query.subject = saved.title
    query.written_at = whole.time
    query.assumptions = list(saved.assumptions)
    if execution.is_over_limit:
        return answer_over_limit(execution, query)
    if not execution.result:
        text = "That query does not run. Correct it with /fix, or ask the question again."
        return Answer.from_query("failed", text, execution.to_query_result())
    query.explanation = explain_query(view.warehouse.parse(saved.sql), view)
    query.issues += map(warn_of_newer_definition, find_new_terms(question, whole.meanings, whole.time, view))
    return answer_with_written_query(query, run)


def run_analysis(
    question: str, whole: SavedQuery, run: RunContext, answer_metric: MetricRunner = _answer_as_compiled
) -> Answer:
    """Answer with several saved sections. The first one's finding is the summary.

    If one does not run, none is shown and the failure has no query: the cause may be that the reader may not see it.
    """
    saved = whole.sections
    parts = []
    for number, source in enumerate(saved, 1):
        try:
            part = run_section("" if source.request else question, source, whole, run, answer_metric)
            if part.status == "failed" and not any(issue.code in OVER_LIMIT_CODES for issue in part.issues):
                raise Unanswerable(part.issues[0].message)
        except Unanswerable as error:
            text = f"Section {number} of that analysis no longer runs. Ask again, or have the data team update it."
            return Answer("failed", text, general_issues=[Issue("error", error.code, str(error))])
        parts.append(part)

    titles = [_name_section(number, *pair) for number, pair in enumerate(zip(saved, parts, strict=True), 1)]
    sections = [_build_section(*entry) for entry in zip(titles, saved, parts, strict=True)]
    first = parts[0]
    answer = Answer(first.status, sections[0].text if first.result else first.summary, question=question)
    answer.sections = sections
    answer.definitions = list(dict.fromkeys(definition for part in parts for definition in part.definitions))
    for title, source, section in zip(titles, saved, sections, strict=True):
        for choice in source.choices:
            section.text = f"{section.text.removesuffix('.')}. This section {describe_fixed_values(choice)}"
            if first.query and (warning := check_choice(choice, first.query, title)):
                answer.general_issues.append(warning)
    return answer


def find_definitions_since(saved: SavedQuery, question: str, view: View) -> list[Definition]:
    """Return the terms and notes that people wrote after a query was saved, and that it may not follow."""
    definitions = find_new_terms(question, saved.meanings, saved.time, view)
    for section in saved.sections:
        with suppress(QueryError):  # Running it will say what is wrong.
            definitions += find_newer_notes(section.sql, saved.time, view)
    return definitions


def _keep_label(saved: SavedSection) -> Trust | None:
    """Return the label that written SQL keeps by itself. Any other holds only while what gave it still does."""
    return "generated" if saved.trust == "generated" else None


def _name_section(number: int, saved: SavedSection, part: Answer) -> str:
    """Return a section's title. A metric query's saved one has old dates."""
    fresh = part.query.subject if part.query else ""
    return (fresh if saved.request else saved.title) or f"Section {number}"


def _build_section(title: str, saved: SavedSection, part: Answer) -> Section:
    query = part.query or QueryResult()
    if saved.request and part.status == "declined":  # Its SQL would give a misleading 0.
        query = QueryResult(metric_query=saved.metric_query)
    elif saved.request and not query.result:
        query = replace(query, metric_query=saved.metric_query)
    elif not query.result:
        query = replace(query, subject=saved.title, trust=_keep_label(saved), assumptions=list(saved.assumptions))
    has_title = bool(saved.request and query.result)
    return _RerunSection(part.summary if has_title else f"{title}: {part.summary}", query, source=saved)
