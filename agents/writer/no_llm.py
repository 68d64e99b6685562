"""The reply to a question that needs a model when none is set up. It never holds a number."""

from agents.core.answer import Answer, FoundTable
from agents.core.run_context import RunContext
from agents.llm.errors import SET_KEY_ADVICE
from agents.writer.verified import suggest_related_questions
from kg.search.definitions import find_definitions, find_unknown_words
from kg.search.tables import search_tables
from kg.search.values import find_mentioned_values
from kg.text.normalize import NEGATION
from kg.text.periods import Calendar
from kg.text.tokens import split_words
from kg.view import View

MAX_TABLES = 5
MAX_LISTED_WORDS = 10
_GRAMMAR_WORDS = {"last", "this", "today", "yesterday", "day", "week", "month", "quarter", "year"}
_GRAMMAR_WORDS |= {"number", "count", "top", "drop", "fall", "rise", "change", "increase", "decrease"}


def answer_without_llm(question: str, reason: str | None, run: RunContext) -> Answer:
    """Decline, and name the likely tables. `reason` is why the semantic model could not answer, if it understood."""
    view = run.view
    hits = search_tables(question, view, MAX_TABLES)
    sentences = ["I cannot answer that without a language model, and I will not guess."]
    if reason:
        sentences.append(reason)
    else:
        unrecognized = find_unrecognized_words(question, view, run.calendar)
        unrecognized += [word for word in NEGATION.findall(question) if word.lower() not in unrecognized]
        if unrecognized:
            listed = ", ".join(f"“{word}”" for word in unrecognized[:MAX_LISTED_WORDS])
            sentences.append(f"I did not understand {listed}.")
    skip = hits[0].table.describe_skip() if hits else ""
    if skip and skip not in (reason or ""):
        sentences.append(f"{skip}. Another `askwell build` may help.")
    sentences.append(f"To have the SQL written, whoever runs askwell can {SET_KEY_ADVICE}.")
    if hits:
        sentences.append("These tables look relevant:")
    return Answer(
        "declined",
        " ".join(sentences),
        mentioned_tables=[hit.table.label for hit in hits],
        found=[FoundTable(hit.table.label, hit.reason) for hit in hits],
        definitions=find_definitions(question, view, depth=1),
        suggestions=suggest_related_questions(question, view),
    )


def find_unrecognized_words(question: str, view: View, calendar: Calendar) -> list[str]:
    """Return the question's words that name no table, column, term, stored value or period."""
    values = [text for text, matches in find_mentioned_values(question, view).items() if matches[0].is_certain]
    known = {*split_words(" ".join(values)), *_GRAMMAR_WORDS}
    unknown = find_unknown_words(question, view)
    return [word for word in unknown if word not in known and not calendar.parse_period(word)]
