"""What can be said of a question that needs a model when there is none. It never holds a number."""

from agents.answer import Answer, FoundTable, Suggestion
from agents.model import NO_KEY
from kg.knowledge import definitions_in
from kg.search import search_tables, unplaced_words
from kg.verified import related_questions
from kg.view import View


def without_model(question: str, view: View) -> Answer:
    hits, unplaced = search_tables(question, view, 5), unplaced_words(question, view)
    sentences = [
        "I cannot answer that without a model, and I will not guess.",
        unplaced and f"I could not place {', '.join(f'“{word}”' for word in unplaced[:10])}.",
        f"To have the SQL written, {NO_KEY}.",
        hits and "These tables look relevant:",
    ]
    return Answer(
        "declined",
        " ".join(str(sentence) for sentence in sentences if sentence),
        tables=[hit.table.label for hit in hits],
        found=[FoundTable(hit.table.label, hit.why) for hit in hits],
        definitions=definitions_in(question, view, depth=1),
        suggestions=[Suggestion(other, other) for other in related_questions(question, view)],
    )
