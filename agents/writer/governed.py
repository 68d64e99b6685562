"""Step 2: a request compiled from the semantic model. The same request always gives the same SQL."""

from collections.abc import Callable, Iterator
from itertools import islice

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import Run
from agents.tools.execute import attempt
from agents.writer.metric_summary import conventions, dates, figures, units_of
from data.results import Result
from kg.metric_questions.change_questions import as_why
from kg.metric_questions.date_coverage import beyond, reaches_of, shortfalls
from kg.metric_questions.parser import Reading
from kg.metric_questions.suggest_dimensions import categories_of
from kg.metric_questions.to_text import as_written, dimension_in_words, in_words
from kg.metric_questions.trust import is_drafted, objections
from kg.schema.issues import Issue
from kg.search.definitions import meanings_of
from kg.semantic.compiler import Compiled, compile_request
from kg.semantic.measures import may_split
from kg.semantic.model import Model
from kg.semantic.query import Ambiguous, Request, Unanswerable
from kg.semantic.spec import Filter
from kg.sql_checks.explain import outline
from kg.store.glossary import Definition
from kg.view import View

Wording = Callable[[Request, Model], str]


def answer_request(said: str, reading: Reading, run: Run) -> Answer:
    """Raises `Ambiguous`, or `Unanswerable` when the question should go up the ladder."""
    view, request = run.view, reading.request
    compiled = compile_request(request, view.model, run.calendar)
    words = in_words(request, view.model)
    newer = objections(f"{said}\n{words}", reading.terms, request, compiled, view)
    if run.model and (newer or not reading.sure):
        raise Unanswerable("The model should read this.")
    if not reading.sure:
        raise Ambiguous("That is not stored just so. Did you mean this?", [request])
    tried = attempt(compiled.sql, run, compiled=True)
    if not tried.result:
        if tried.is_too_heavy:
            return tried.too_heavy(question=words, request=request)
        raise Unanswerable(f"The metric's query does not run. {tried.issues[0].message}")
    if compiled.filters_twice and _is_blank(tried.result):
        raise Unanswerable("The metric has a filter of its own that may leave out just those rows.")
    subject = words + dates(request, compiled.period, run.calendar)
    reaches = reaches_of(compiled, view)
    if _is_blank(tried.result) and (gap := beyond(compiled.period, reaches)):  # There, 0 would be a wrong number.
        return Answer(
            "declined", f"{subject}: there are no rows for that period. {gap}", sql=tried.sql, request=request
        )
    drafted, units = is_drafted(request, compiled, view), units_of(request, tried.result, view.model)
    answer = tried.answer(
        f"{subject}: {figures(request, tried.result, units)}",
        subject=subject,
        question=words,
        request=request,
        trust="drafted" if drafted else "governed",
        assumptions=[*reading.remarks, *dict.fromkeys(conventions(request, compiled, tried.result, drafted, run))],
        definitions=[*_meanings(request, view), *(meanings_of(term, view)[0] for term in reading.terms)],
        explanation=outline(compiled.tree, view),
        suggestions=[Suggestion(label, in_words(it, view.model)) for label, it in _next_steps(request, compiled, view)],
    )
    answer.units, answer.reaches = units, list(filter(None, reaches))
    answer.issues += shortfalls(compiled.period, request.compare, reaches, run.calendar.now.date())
    answer.issues += map(outdated_by, newer)
    is_one_change = request.compare and not request.metrics[1:] and not request.dimensions[1:]
    if is_one_change and may_split(compiled.measures, view.model.dialect):
        answer.suggestions.append(Suggestion("Why did it change?", as_why(request, view.model)))
    return answer


def ask_which(said: str, ambiguous: Ambiguous, word: Wording, run: Run) -> Answer:
    """The readings as buttons. Raises `Unanswerable` if one of them could not be answered anyway."""
    view, requests = run.view, []
    for request in ambiguous.readings:
        try:
            objections(said, (), request, compile_request(request, view.model, run.calendar), view)
            requests.append(request)
        except Ambiguous as further:
            requests += further.readings
    texts = list(dict.fromkeys(word(request, view.model) for request in requests))
    return Answer("clarify", str(ambiguous), suggestions=[Suggestion(text, text) for text in texts[:8]])


def outdated_by(entry: Definition) -> Issue:
    message = f"This query is older than what {entry.author} said of “{entry.term}”, and may not follow it: "
    return Issue("warning", "newer_definition", message + entry.meaning)


def _is_blank(result: Result) -> bool:
    return not any(cell for row in result.rows for cell in row)


def _meanings(request: Request, view: View) -> Iterator[Definition]:
    for part in [*map(view.model.metric, request.metrics), *(view.model.get(Filter, it) for it in request.filters)]:
        if part.description:
            yield Definition(as_written(part), part.description, part.place.partition(":")[0], imported=True)


def _next_steps(request: Request, compiled: Compiled, view: View) -> Iterator[tuple[str, Request]]:
    if request.limit or request.compare or any(it.operator != "is" for it in request.conditions):
        return
    bases = [measure.rows.entity for measure in compiled.measures]
    if not request.grain and all(measure.rows.time for measure in compiled.measures):
        period = compiled.period
        if period and period.previous():
            yield "Compare with before", request.model_copy(update={"compare": True})
        days = (period.end - period.start).days if period and period.start and period.end else 365
        if days > 1:
            grain = "month" if days > 62 else "day"
            yield f"By {grain}", request.model_copy(update={"grain": grain})
    for name in [] if request.dimensions else islice(categories_of(request, view), 1):
        cut = request.model_copy(update={"dimensions": [name]})
        yield f"By {dimension_in_words(name, bases[0], view.model)}", cut
