"""The reply to a question that needs a model when none is set up. It never holds a number."""

from itertools import chain, islice

from agents.core.answer import Answer, FoundTable, Suggestion
from agents.core.question import MetricQuestion, Question
from agents.core.run_context import RunContext
from agents.llm.errors import SET_KEY_ADVICE
from agents.subtasks.starter_questions import iter_likely_metrics
from agents.writer.verified import suggest_related_questions
from kg.metric_questions.change_questions import is_change_question, is_change_word
from kg.metric_questions.nearest_questions import UnreadQuestion
from kg.metric_questions.vocabulary import list_grammar_words
from kg.metric_questions.words import MAX_WORDS
from kg.search.definitions import find_definitions, find_unknown_words
from kg.search.metrics import search_metrics
from kg.search.tables import search_tables
from kg.search.values import find_mentioned_values
from kg.semantic.spec import Metric
from kg.text.periods import WEEKDAYS, Calendar
from kg.text.tokens import split_words
from kg.view import View

MAX_TABLES = 5
MAX_NEAREST = 3
MAX_SUGGESTIONS = 4
MAX_LISTED_WORDS = 10
_GRAMMAR_WORDS = {"last", "this", "today", "yesterday", "day", "week", "month", "quarter", "year"}
_GRAMMAR_WORDS |= {"number", "count", "top", "drop", "fall", "rise", "change", "increase", "decrease"}


def answer_without_llm(question: Question, reason: str | None, run: RunContext) -> Answer:
    """Decline, and offer the nearest questions that work.

    `reason` is why the semantic model could not answer, if it understood.
    """
    view = run.view
    text = question.text
    last_answer = question.last_query_answer
    last_query = last_answer.metric_query if last_answer else None
    matching = [element for element in search_metrics(text, view, MAX_NEAREST) if isinstance(element, Metric)]
    likely_metrics = (metric.name for metric in chain(matching, iter_likely_metrics(view)))
    unread = UnreadQuestion.read(text, last_query, likely_metrics, view, run.calendar)
    sentences = [reason or _describe_unread(question, unread, run)]
    sentences.append("I cannot answer that without a language model, and I will not guess.")
    hits = search_tables(text, view, MAX_TABLES)
    skip = hits[0].table.describe_skip() if hits else ""
    if skip and skip not in (reason or ""):
        sentences.append(f"{skip}. Another `askwell build` may help.")
    if question.is_from_operator:
        sentences.append(f"To have the SQL written, {SET_KEY_ADVICE}.")
    if hits:
        sentences.append("These tables look relevant:")
    return Answer(
        "declined",
        " ".join(sentences),
        mentioned_tables=[hit.table.label for hit in hits],
        found=[FoundTable(hit.table.label, hit.reason) for hit in hits],
        definitions=find_definitions(text, view, depth=1),
        suggestions=_suggest_questions(text, unread, view),
    )


def find_unrecognized_words(question: str, view: View, calendar: Calendar) -> list[str]:
    """Return the question's words that name no table, column, term, stored value or period."""
    values = [text for text, matches in find_mentioned_values(question, view).items() if matches[0].is_certain]
    known = {*split_words(" ".join(values)), *_GRAMMAR_WORDS}
    unknown = find_unknown_words(question, view)
    return [word for word in unknown if word not in known and not calendar.parse_period(word)]


def find_undefined_terms(question: str, view: View, calendar: Calendar) -> list[str]:
    """Return the unrecognized words that a team might define, which numbers and everyday words are not."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # Slow to import.

    everyday = list_grammar_words() | ENGLISH_STOP_WORDS | set(WEEKDAYS)
    words = find_unrecognized_words(question, view, calendar)
    return [word for word in words if word[0].isalpha() and len(word) > 1 and word not in everyday]


def _describe_unread(question: Question, unread: UnreadQuestion, run: RunContext) -> str:
    """Say which words were not understood or, if all were, what else is missing."""
    text = question.text
    if is_change_question(text) and not unread.base:
        return "To say why a figure changed, I need a metric and a period, as in “why did revenue drop in March?”."
    if unread.words and (unread.base or unread.stand_ins):
        words = unread.list_unknown_words()
    else:
        words = find_unrecognized_words(text, run.view, run.calendar)
    if is_change_question(text):  # Its own words, such as "why", are not the metric grammar's.
        words = [word for word in words if not is_change_word(word)]
    if words:
        listed = ", ".join(f"“{word}”" for word in words[:MAX_LISTED_WORDS])
        return f"I did not understand {listed}."
    if len(text.split()) > MAX_WORDS:
        return "That is longer than the questions that I can read."
    if unread.base:
        return "I know those words, but not what they ask together."
    if question.last_query_answer:
        return "I cannot change the last answer, so ask the whole question."
    return "I found no metric in that."


def _suggest_questions(text: str, unread: UnreadQuestion, view: View) -> list[Suggestion]:
    """Return the nearest questions in the asker's own words, then related verified ones."""
    nearest = [
        Suggestion(question, question, MetricQuestion(metric_query))
        for question, metric_query in islice(unread.iter_nearest(), MAX_NEAREST)
    ]
    return [*nearest, *suggest_related_questions(text, view)][:MAX_SUGGESTIONS]
