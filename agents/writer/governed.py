"""Step 2: a request compiled from the semantic model. The same request always gives the same SQL."""

from collections.abc import Callable, Iterator
from itertools import islice

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import RunContext
from agents.tools.execute import validate_and_run
from agents.writer.metric_summary import describe_period, list_assumptions, map_column_units, summarize_values
from data.results import Result
from kg.metric_questions.change_questions import format_change_question
from kg.metric_questions.date_coverage import check_coverage, describe_gap, find_date_ranges
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.suggest_dimensions import suggest_dimensions
from kg.metric_questions.to_text import dimension_to_text, format_element_name, query_to_text
from kg.metric_questions.trust import objections, uses_inferred_elements
from kg.schema.issues import Issue
from kg.search.definitions import look_up_term
from kg.semantic.compiler import CompiledQuery, compile_query
from kg.semantic.measures import are_additive
from kg.semantic.model import SemanticModel
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.semantic.spec import Filter
from kg.sql_checks.explain import explain_query
from kg.store.glossary import Definition
from kg.view import View

Wording = Callable[[MetricQuery, SemanticModel], str]


def answer_metric_query(said: str, reading: ParsedQuery, run: RunContext) -> Answer:
    """Raises `Ambiguous`, or `Unanswerable` when the question should go up the ladder."""
    view, request = run.view, reading.metric_query
    compiled = compile_query(request, view.semantic_model, run.calendar)
    words = query_to_text(request, view.semantic_model)
    newer = objections(f"{said}\n{words}", reading.terms, request, compiled, view)
    if run.llm and (newer or not reading.is_certain):
        raise Unanswerable("The model should read this.")
    if not reading.is_certain:
        raise Ambiguous("That is not stored just so. Did you mean this?", [request])
    tried = validate_and_run(compiled.sql, run, compiled=True)
    if not tried.result:
        if tried.is_over_limit:
            return tried.to_over_limit_answer(question=words, request=request)
        raise Unanswerable(f"The metric's query does not run. {tried.issues[0].message}")
    if compiled.overlaps_metric_filter and _is_blank(tried.result):
        raise Unanswerable("The metric has a filter of its own that may leave out just those rows.")
    subject = words + describe_period(request, compiled.period, run.calendar)
    reaches = find_date_ranges(compiled, view)
    if _is_blank(tried.result) and (gap := describe_gap(compiled.period, reaches)):  # There, 0 would be a wrong number.
        return Answer(
            "declined", f"{subject}: there are no rows for that period. {gap}", sql=tried.sql, request=request
        )
    drafted, units = (
        uses_inferred_elements(request, compiled, view),
        map_column_units(request, tried.result, view.semantic_model),
    )
    answer = tried.to_answer(
        f"{subject}: {summarize_values(request, tried.result, units)}",
        subject=subject,
        question=words,
        request=request,
        trust="drafted" if drafted else "governed",
        assumptions=[*reading.remarks, *dict.fromkeys(list_assumptions(request, compiled, tried.result, drafted, run))],
        definitions=[*_meanings(request, view), *(look_up_term(term, view)[0] for term in reading.terms)],
        explanation=explain_query(compiled.tree, view),
        suggestions=[
            Suggestion(label, query_to_text(it, view.semantic_model))
            for label, it in _next_steps(request, compiled, view)
        ],
    )
    answer.units, answer.reaches = units, list(filter(None, reaches))
    answer.issues += check_coverage(compiled.period, request.compare, reaches, run.calendar.now.date())
    answer.issues += map(warn_of_newer_definition, newer)
    is_one_change = request.compare and not request.metrics[1:] and not request.dimensions[1:]
    if is_one_change and are_additive(compiled.measures, view.semantic_model.dialect):
        answer.suggestions.append(
            Suggestion("Why did it change?", format_change_question(request, view.semantic_model))
        )
    return answer


def ask_to_clarify(said: str, ambiguous: Ambiguous, word: Wording, run: RunContext) -> Answer:
    """The readings as buttons. Raises `Unanswerable` if one of them could not be answered anyway."""
    view, requests = run.view, []
    for request in ambiguous.candidates:
        try:
            objections(said, (), request, compile_query(request, view.semantic_model, run.calendar), view)
            requests.append(request)
        except Ambiguous as further:
            requests += further.candidates
    texts = list(dict.fromkeys(word(request, view.semantic_model) for request in requests))
    return Answer("clarify", str(ambiguous), suggestions=[Suggestion(text, text) for text in texts[:8]])


def warn_of_newer_definition(entry: Definition) -> Issue:
    message = f"This query is older than what {entry.author} said of “{entry.term}”, and may not follow it: "
    return Issue("warning", "newer_definition", message + entry.meaning)


def _is_blank(result: Result) -> bool:
    return not any(cell for row in result.rows for cell in row)


def _meanings(request: MetricQuery, view: View) -> Iterator[Definition]:
    for part in [
        *map(view.semantic_model.get_metric, request.metrics),
        *(view.semantic_model.get(Filter, it) for it in request.filters),
    ]:
        if part.description:
            yield Definition(format_element_name(part), part.description, part.place.partition(":")[0], imported=True)


def _next_steps(request: MetricQuery, compiled: CompiledQuery, view: View) -> Iterator[tuple[str, MetricQuery]]:
    if request.limit or request.compare or any(it.operator != "is" for it in request.conditions):
        return
    bases = [measure.source.entity for measure in compiled.measures]
    if not request.grain and all(measure.source.time for measure in compiled.measures):
        period = compiled.period
        if period and period.previous():
            yield "Compare with before", request.model_copy(update={"compare": True})
        days = (period.end - period.start).days if period and period.start and period.end else 365
        if days > 1:
            grain = "month" if days > 62 else "day"
            yield f"By {grain}", request.model_copy(update={"grain": grain})
    for name in [] if request.dimensions else islice(suggest_dimensions(request, view), 1):
        cut = request.model_copy(update={"dimensions": [name]})
        yield f"By {dimension_to_text(name, bases[0], view.semantic_model)}", cut
