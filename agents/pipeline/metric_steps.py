"""Steps 1 and 2: answers from a verified or metric query. None of them calls the model."""

from collections.abc import Callable
from dataclasses import replace

from agents.core.answer import Answer
from agents.core.question import MetricQuestion, Question
from agents.core.run_context import RunContext
from agents.pipeline.dropped_words import drops_number_or_negation
from agents.pipeline.state import Pass, QuestionState
from agents.pipeline.thread_state import carry_over, gives_same_figures, read_metric_query
from agents.router import RouteWithMetricQuery, asks_about_data, may_edit_unasked
from agents.writer.change_analysis import answer_change_question
from agents.writer.governed import ask_to_clarify
from agents.writer.metric_answer import resolve_metric_query, update_terms
from agents.writer.verified import answer_with_match
from kg.metric_questions.change_questions import ChangeQuestion, is_change_question, parse_change_question
from kg.metric_questions.parser import ParsedQuery, parse_follow_up, parse_question
from kg.metric_questions.resolve_values import resolve_filter_values
from kg.search.verified import is_usable
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable, WarehouseDiffers
from kg.taught.matching import SetAside, VerifiedQueries
from kg.taught.term_uses import TermChanged
from kg.taught.warnings import warn_of_set_aside
from kg.text.normalize import normalize_question


def edit_previous_query(state: QuestionState) -> Answer | Pass:
    """Apply a follow-up such as "by week" or "why did it drop?" to the thread's last query."""
    question = state.question
    run = state.run
    last_answer = question.last_query_answer
    if not last_answer or question.intent is not None or (question.overheard and not may_edit_unasked(question)):
        return Pass()
    previous = None if asks_about_data(question.text) else read_metric_query(last_answer, run)
    if not previous or not _reads_as_edit(question.text, previous, run):
        return Pass()
    if not last_answer.metric_query and not gives_same_figures(previous, last_answer.sql, run):
        return Pass("The last answer came from verified SQL that no metric matches, so I cannot change it.")
    if is_change_question(question.text):
        outcome = try_change_analysis(
            state, lambda: parse_change_question(question.text, previous, run.view, run.calendar)
        )
    else:
        outcome = _try_metric_query(state, lambda: parse_follow_up(question.text, previous, run.view, run.calendar))
    if isinstance(outcome, Answer):
        carry_over(last_answer, previous, outcome)
    return outcome


def use_verified_query(state: QuestionState) -> Answer | Pass:
    """Run the query that a steward verified for this question."""
    question = state.question
    saved = question.saved_query
    was_verified_by_words = saved and saved.was_verified and not (saved.asked_query and saved.asked_query.term_uses)
    if not _has_own_words(question) and not was_verified_by_words:
        return Pass()  # Its metric query says what it asks, and is looked up when it runs.
    verified = VerifiedQueries(state.run.view, state.run.calendar)
    try:
        match = verified.find(question.text)
        answer = answer_with_match(question.text, match, state.run) if match else None
    except SetAside as reason:
        state.notices.append(warn_of_set_aside(reason))
        return Pass(str(reason))
    if not answer:
        return Pass()
    answer.asked_query = verified.read_question(question.text)
    return _note_ignored_thread(answer, state)


def use_button_query(state: QuestionState) -> Answer | Pass:
    """Answer the metric query that a follow-up button carries."""
    asked = state.question.metric_question
    return try_metric_question(state, asked) if asked else Pass()


def try_metric_question(state: QuestionState, asked: MetricQuestion) -> Answer | Pass:
    """Answer a metric query that needs no parsing."""
    parsed = ParsedQuery(asked.metric_query)
    if asked.explain_change:
        return try_change_analysis(state, lambda: ChangeQuestion(state.question.text, parsed, 0))
    return _try_metric_query(state, lambda: parsed)


def parse_as_change_question(state: QuestionState) -> Answer | Pass:
    """Answer "why did revenue drop last month?", if the grammar accounts for every word."""
    run = state.run
    text = state.question.text
    if not _has_own_words(state.question):
        return Pass()
    outcome = try_change_analysis(state, lambda: parse_change_question(text, None, run.view, run.calendar))
    return _note_ignored_thread(outcome, state)


def parse_as_metric_query(state: QuestionState) -> Answer | Pass:
    """Answer "revenue by region last month", if the grammar accounts for every word."""
    run = state.run
    if not _has_own_words(state.question) or (state.question.intent is None and asks_about_data(state.question.text)):
        return Pass()
    outcome = _try_metric_query(state, lambda: parse_question(state.question.text, run.view, run.calendar))
    return _note_ignored_thread(outcome, state)


def use_routed_query(state: QuestionState) -> Answer | Pass:
    """Answer the metric query that the router filled in, unless it visibly dropped part of the question."""
    route = state.route
    if not isinstance(route, RouteWithMetricQuery) or not route.request or route.unplaced:
        return Pass()
    metric_query = route.request
    if drops_number_or_negation(metric_query, state.question.text):
        return Pass("The router's metric query leaves out a number or a negation of the question.")

    def resolve() -> ParsedQuery:
        resolved, remarks = resolve_filter_values(metric_query, state.run.view)
        caveat = "A model chose the metric and filters from your words."
        return ParsedQuery(resolved, (*remarks, *route.assumptions, caveat))

    outcome = _try_metric_query(state, resolve)
    if isinstance(outcome, Answer) and outcome.trust == "drafted":
        return Pass("The router chose a metric that the team has not defined.")
    return outcome


def _has_own_words(question: Question) -> bool:
    """Return False if a question's text is only the bot's wording of its metric query, which is never parsed again."""
    saved = question.saved_query
    return not question.metric_question and (not saved or saved.stands_alone or not saved.metric_question)


def _find_verified_sql(text: str, run: RunContext) -> str | None:
    """Return the SQL that was verified for these very words."""
    words = normalize_question(text)
    entries = (entry for entry in run.view.sources.queries.list_verified() if words in entry.keys)
    return next((entry.sql for entry in entries if is_usable(entry, run.view)), None)


def _reads_as_edit(text: str, previous: MetricQuery, run: RunContext) -> bool:
    """Return whether a message edits a query. One with verified SQL does so only if the metrics agree with that."""
    try:
        if is_change_question(text):
            change = parse_change_question(text, previous, run.view, run.calendar)
            edited = change.parsed if change else None
        else:
            edited = parse_follow_up(text, previous, run.view, run.calendar)
    except Unanswerable:  # It was understood, and answering it will say what is wrong or ask back.
        return not _find_verified_sql(text, run)
    if not edited:
        return False
    verified_sql = _find_verified_sql(text, run)
    if not verified_sql:
        return True
    alone = VerifiedQueries(run.view, run.calendar).read_question(text)
    return alone is not None and alone != edited.metric_query and gives_same_figures(alone, verified_sql, run)


def _try_metric_query(state: QuestionState, parse: Callable[[], ParsedQuery | None]) -> Answer | Pass:
    def answer() -> Answer | None:
        parsed = parse()
        return resolve_metric_query(state.question.text, parsed, state.run) if parsed else None

    return _try_semantic_model(state, answer, explain_change=False)


def try_change_analysis(state: QuestionState, parse: Callable[[], ChangeQuestion | None]) -> Answer | Pass:
    """Answer why a metric changed, if `parse` finds such a question."""

    def answer() -> Answer | None:
        change_question = parse()
        if not change_question:
            return None
        current = update_terms(change_question.parsed, state.run)
        return answer_change_question(replace(change_question, parsed=current), state.run)

    return _try_semantic_model(state, answer, explain_change=True)


def _try_semantic_model(
    state: QuestionState, make_answer: Callable[[], Answer | None], *, explain_change: bool
) -> Answer | Pass:
    """Turn an ambiguous query into a question back, and one that the semantic model refuses into a `Pass`."""
    question = state.question
    try:
        try:
            answer = make_answer()
        except Ambiguous as ambiguous:
            return ask_to_clarify(question.text, ambiguous, state.run, explain_change=explain_change)
    except (TermChanged, WarehouseDiffers) as error:
        return Answer("declined", str(error))
    except Unanswerable as error:
        return Pass(str(error))
    if not answer:
        return Pass()
    saved = question.saved_query
    if answer.trust == "drafted" and saved and not saved.metric_question and not saved.was_verified:
        return Pass()  # The model's query was preferred to the drafted metric.
    if answer.trust == "drafted" and state.run.llm and (question.notes or question.effort == "deep"):
        return Pass("A drafted metric takes no account of the question's notes or of a wish to dig deeper.")
    return answer


def _note_ignored_thread(outcome: Answer | Pass, state: QuestionState) -> Answer | Pass:
    """Say so when a question in a thread was answered before anything had read the thread."""
    is_unread = bool(state.question.history) and state.question.intent is None
    if is_unread and isinstance(outcome, Answer) and outcome.query and outcome.result:
        outcome.query.assumptions.append("The question is read on its own, without the messages before it.")
    return outcome
