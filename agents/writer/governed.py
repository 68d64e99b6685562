"""Step 2: answers a metric query with SQL compiled from the semantic model."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from agents.core.answer import Answer, QueryResult
from agents.core.run_context import RunContext
from agents.tools.execute import answer_over_limit, run_compiled
from agents.writer.follow_ups import suggest_follow_ups, suggest_query
from agents.writer.groupings import find_groupings
from agents.writer.headline import explain_meaning, write_headline
from agents.writer.late_start import find_late_start
from agents.writer.metric_assumptions import list_assumptions
from agents.writer.metric_summary import state_finding
from agents.writer.result_units import add_metric_units
from agents.writer.time_checks import require_times_of_day, warn_of_unfinished_comparison
from data.results import Result
from kg.metric_questions.date_coverage import (
    PARTLY_COVERED,
    DateRange,
    check_coverage,
    describe_gap,
    find_date_ranges,
)
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import format_element_name, query_to_text
from kg.metric_questions.trust import find_newer_terms, require_unambiguous, uses_inferred_elements
from kg.schema.issues import Issue
from kg.search.definitions import look_up_term
from kg.semantic.columns import OutputColumn
from kg.semantic.compiler import CompiledQuery, compile_query
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.semantic.spec import Filter, Metric
from kg.sql_checks.explain import explain_query
from kg.store.glossary import Definition
from kg.taught.notes.review import find_newer_notes
from kg.taught.warnings import warn_of_newer_definition
from kg.view import View

MAX_READINGS = 8


def answer_metric_query(question: str, parsed: ParsedQuery, run: RunContext, written_at: str = "") -> Answer:
    """Compile, run and summarize a metric query. `question` is what the asker typed, if anything.

    `written_at` is when a steward verified it, if one did.
    Raises `Ambiguous`, or `Unanswerable` when a later step should take the question.
    """
    view = run.view
    metric_query = parsed.metric_query
    compiled = compile_query(metric_query, view.semantic_model, run.calendar)
    wording = query_to_text(metric_query, view.semantic_model)
    both_wordings = f"{question}\n{wording}"
    require_unambiguous(metric_query, compiled, view, question=both_wordings, applied_terms=parsed.terms)
    written_at = written_at or view.sources.last_model_import_time()
    newer_terms = find_newer_terms(both_wordings, parsed.terms, written_at, view)
    if run.llm and (newer := newer_terms or find_newer_notes(compiled.sql, written_at, view)):
        term = newer[0].term
        raise Unanswerable(f"The team's definition of “{term}” is newer than the metric, so this needs written SQL.")
    if run.llm and not parsed.is_certain:
        raise Unanswerable("An uncertain value needs the model to read the question.")
    if not parsed.is_certain:
        raise Ambiguous("I found no exact match for that value. Did you mean this?", [metric_query])

    run.require_conformance(compiled.features)  # The next probe would misread the same fault.
    require_times_of_day(metric_query, compiled, run)
    execution = run_compiled(compiled, run)
    query = replace(execution.to_query_result(), metric_query=metric_query, written_at=written_at)
    result = execution.result
    if not result:
        if not execution.is_over_limit:
            failure = "The metric's query does not run. " if execution.reached_warehouse else ""
            raise Unanswerable(failure + execution.issues[0].message)
        answer = answer_over_limit(execution, query)
        return replace(answer, question=wording) if execution.is_over_scan_limit else answer

    date_ranges = find_date_ranges(compiled, view)
    subject = write_headline(wording, metric_query, compiled, run)
    if _is_blank(result, execution.columns):
        if compiled.overlaps_metric_filter and not _has_rows_below_thresholds(metric_query, run):
            raise Unanswerable("The metric has a filter of its own that may leave out just those rows.")
        if gap := describe_gap(compiled.period, date_ranges):  # Outside the data, 0 would be a wrong number.
            text = f"{subject}: there are no rows for that period. {gap}"
            return Answer.from_query("declined", text, QueryResult(execution.sql, metric_query=metric_query))

    is_drafted = uses_inferred_elements(metric_query, compiled, view)
    query.trust = "drafted" if is_drafted else "governed"
    query.subject = subject
    query.period = compiled.period
    query.previous_period = compiled.previous_period
    query.year_start = run.calendar.year_start
    query.columns = add_metric_units(query.columns, metric_query, compiled, view)
    query.groupings = find_groupings(metric_query, compiled, view.semantic_model, run.calendar)
    query.date_ranges = [date_range for date_range in date_ranges if date_range]
    query.explanation = explain_query(compiled.tree, view)
    query.assumptions = [*parsed.remarks, *list_assumptions(metric_query, compiled, result, run, is_drafted=is_drafted)]
    query.issues += _check_dates(metric_query, compiled, date_ranges, run.calendar.now.date())
    query.issues += _check_unread_start(compiled, run)
    query.issues += map(warn_of_newer_definition, newer_terms)

    finding = state_finding(query, compiled, view.semantic_model, run.calendar.now.date())
    meaning = explain_meaning(question, metric_query, view.semantic_model)
    answer = Answer.from_query("answered", f"{meaning}{subject}: {finding}", query)
    answer.question = wording
    answer.definitions = _list_definitions(parsed, view)
    answer.suggestions = suggest_follow_ups(parsed, query, compiled, run)
    return answer


def ask_to_clarify(question: str, ambiguous: Ambiguous, run: RunContext, *, explain_change: bool) -> Answer:
    """Offer the readings of an ambiguous query as buttons.

    Raises `Unanswerable` if one of them could not be answered anyway.
    """
    model = run.view.semantic_model
    readings: list[MetricQuery] = []
    for candidate in ambiguous.candidates:
        try:
            require_unambiguous(candidate, compile_query(candidate, model, run.calendar), run.view, question=question)
        except Ambiguous as further:
            readings += further.candidates
        else:
            readings.append(candidate)
    suggestions = (suggest_query(reading, model, explain_change=explain_change) for reading in readings)
    distinct = {suggestion.question: suggestion for suggestion in suggestions}
    return Answer("clarify", str(ambiguous), suggestions=list(distinct.values())[:MAX_READINGS])


def _is_blank(result: Result, columns: list[OutputColumn]) -> bool:
    """Return whether a result has no rows, or no figure but 0. A series may list periods that have no rows."""
    filled = [position for position, column in enumerate(columns) if column.role != "time"]
    return not any(row[position] for row in result.rows for position in filled)


def _has_rows_below_thresholds(query: MetricQuery, run: RunContext) -> bool:
    """Return whether there are groups, so that only the query's thresholds can have left its result empty."""
    if not query.thresholds:
        return False
    unbounded = query.model_copy(update={"thresholds": [], "count_groups": False})
    execution = run_compiled(compile_query(unbounded, run.view.semantic_model, run.calendar), run)
    return execution.result is not None and not _is_blank(execution.result, execution.columns)


def _check_dates(
    query: MetricQuery, compiled: CompiledQuery, date_ranges: list[DateRange | None], today: date
) -> Iterator[Issue]:
    """Warn of missing data, and of a comparison with a day that is not over."""
    if query.period or not query.grain:  # A series over all the data starts and ends where the data does.
        yield from check_coverage(compiled.period, compiled.previous_period, date_ranges, today)
    yield from warn_of_unfinished_comparison(compiled)


def _check_unread_start(compiled: CompiledQuery, run: RunContext) -> Iterator[Issue]:
    """Warn if the data begins within the earlier of two compared periods, where the build could not tell."""
    for source in dict.fromkeys(measure.source for measure in compiled.measures):
        if compiled.previous_period and (first := find_late_start(source, compiled.previous_period, run)):
            message = f"I found no rows in the weeks before {first}, so the change may be due to missing data."
            yield Issue("warning", PARTLY_COVERED, message)


def _list_definitions(parsed: ParsedQuery, view: View) -> list[Definition]:
    """Return the descriptions of the query's metrics and filters, and the team's terms that it rests on."""
    model = view.semantic_model
    elements: list[Metric | Filter] = [model.get_metric(name) for name in parsed.metric_query.metrics]
    elements += [model.get(Filter, name) for name in parsed.metric_query.filters]
    described = [
        Definition(format_element_name(element), element.description, element.source_file, imported=True)
        for element in elements
        if element.description
    ]
    return [*described, *(entry for term in parsed.terms for entry in look_up_term(term, view)[:1])]
