"""What can be said of a question that needs a model when there is none. It never holds a number."""

from agents.core.answer import Answer, FoundTable
from agents.core.run_context import Run
from agents.llm.errors import NO_KEY
from agents.writer.verified import related
from kg.search.definitions import definitions_in, unknown_words
from kg.search.tables import search_tables
from kg.search.values import values_in
from kg.text.normalize import NEGATION
from kg.text.periods import Calendar
from kg.text.tokens import words
from kg.view import View

_GRAMMAR_WORDS = {"last", "this", "today", "yesterday", "day", "week", "month", "quarter", "year"}
_GRAMMAR_WORDS |= {"number", "count", "top", "drop", "fall", "rise", "change", "increase", "decrease"}


def without_model(question: str, obstacle: str, run: Run) -> Answer:
    view = run.view
    hits = search_tables(question, view, 5)
    unplaced = unplaced_words(question, view, run.calendar)
    unplaced += [word for word in NEGATION.findall(question) if word.lower() not in unplaced]
    sentences = [
        "I cannot answer that without a model, and I will not guess.",
        obstacle or (unplaced and f"I could not place {', '.join(f'“{word}”' for word in unplaced[:10])}."),
        f"To have the SQL written, {NO_KEY}.",
        hits and "These tables look relevant:",
    ]
    return Answer(
        "declined",
        " ".join(str(sentence) for sentence in sentences if sentence),
        tables=[hit.table.label for hit in hits],
        found=[FoundTable(hit.table.label, hit.why) for hit in hits],
        definitions=definitions_in(question, view, depth=1),
        suggestions=related(question, view),
    )


def unplaced_words(question: str, view: View, calendar: Calendar) -> list[str]:
    values = [text for text, matches in values_in(question, view).items() if matches[0].sure]
    placed = {*words(" ".join(values)), *_GRAMMAR_WORDS}
    return [word for word in unknown_words(question, view) if word not in placed and not calendar.period(word)]
