"""What can be said of a question that needs a model when there is none. It never holds a number."""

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

_GRAMMAR_WORDS = {"last", "this", "today", "yesterday", "day", "week", "month", "quarter", "year"}
_GRAMMAR_WORDS |= {"number", "count", "top", "drop", "fall", "rise", "change", "increase", "decrease"}


def answer_without_llm(question: str, obstacle: str, run: RunContext) -> Answer:
    view = run.view
    hits = search_tables(question, view, 5)
    unplaced = find_unrecognized_words(question, view, run.calendar)
    unplaced += [word for word in NEGATION.findall(question) if word.lower() not in unplaced]
    sentences = [
        "I cannot answer that without a model, and I will not guess.",
        obstacle or (unplaced and f"I could not place {', '.join(f'“{word}”' for word in unplaced[:10])}."),
        f"To have the SQL written, {SET_KEY_ADVICE}.",
        hits and "These tables look relevant:",
    ]
    return Answer(
        "declined",
        " ".join(str(sentence) for sentence in sentences if sentence),
        tables=[hit.table.label for hit in hits],
        found=[FoundTable(hit.table.label, hit.reason) for hit in hits],
        definitions=find_definitions(question, view, depth=1),
        suggestions=suggest_related_questions(question, view),
    )


def find_unrecognized_words(question: str, view: View, calendar: Calendar) -> list[str]:
    values = [text for text, matches in find_mentioned_values(question, view).items() if matches[0].is_certain]
    placed = {*split_words(" ".join(values)), *_GRAMMAR_WORDS}
    return [
        word for word in find_unknown_words(question, view) if word not in placed and not calendar.parse_period(word)
    ]
