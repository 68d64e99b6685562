"""The finder: ranked tables, each with why. The writer ranks its tables the same way."""

import re

from pydantic import BaseModel

from agents.core.answer import Answer, FoundTable
from agents.core.run_context import Run
from agents.llm.errors import ModelError
from agents.llm.roles import Role
from agents.llm.tool_loop import Chat
from agents.prompts import as_data, as_question
from agents.tools import prompt_context
from kg.schema.issues import Issue
from kg.search.definitions import definitions_in, mined_in, notes_on
from kg.search.examples import search_examples
from kg.search.tables import Hit, candidates, search_tables
from kg.search.values import values_in
from kg.text.tokens import terms

CANDIDATES = 20
KEPT = 7
_ASKING_FOR_TABLES = re.compile(r"\b(?:which|what) tables?\b(?: (?:holds?|contains?|stores?))?", re.IGNORECASE)


class Scored(BaseModel):
    name: str
    score: int
    why: str


class Ranking(BaseModel):
    tables: list[Scored]


def find(question: str, run: Run, limit: int = KEPT) -> Answer:
    run.step("searching for tables")
    subject = _ASKING_FOR_TABLES.sub("", question)
    wants_any = subject != question and not terms(subject)
    hits, issues = (candidates if wants_any else search_tables)(subject, run.view, limit), []
    if run.model:
        try:
            hits = rank(question, candidates(question, run.view, max(limit, CANDIDATES)), run, "finder")[:limit]
        except ModelError as error:
            issues.append(Issue("warning", "model_unavailable", f"{error} These tables are from search alone."))
    if not hits:
        text = "No table matches those words. Try other words for it, or teach me the term with define."
        return Answer("declined", text, issues=issues)
    return Answer(
        "answered",
        f"The best match is `{hits[0].table.label}`.",
        tables=[hit.table.label for hit in hits],
        found=[
            FoundTable(hit.table.label, hit.why or prompt_context.description_of(hit.table, run.view)) for hit in hits
        ],
        issues=issues,
    )


def rank(question: str, hits: list[Hit], run: Run, role: Role) -> list[Hit]:
    """The tables that the model finds useful, best first. It sees no schemas: they cost recall and time."""
    view, tables = run.view, [hit.table for hit in hits]
    listing = "\n".join(
        prompt_context.metadata_of(hit.table, view, with_template=False) + (hit.why and f" Match: {hit.why}.")
        for hit in hits
    )
    asked, labels = set(terms(question)), {table.label for table in tables}
    notes = [note for note in notes_on(tables, view) if asked & set(terms(f"{note.term} {note.meaning}"))]
    mined = mined_in(question, view, labels)
    examples = search_examples(question, view, 5)
    ranking = Chat(run, role, "rank_tables", Ranking).send(
        as_data("tables", listing),
        as_data("values", prompt_context.values_text(values_in(question, view), view, labels)),
        as_data(
            "definitions",
            prompt_context.definitions_text([*definitions_in(question, view), *notes, *mined]),
        ),
        as_data("examples", "\n".join(f"{it.question} → {', '.join(it.tables)}" for it in examples if it.question)),
        as_question(question),
    )
    ranked: dict[int, Hit] = {}
    for scored in sorted(ranking.tables, key=lambda scored: -scored.score):
        if table := view.named(scored.name):
            ranked.setdefault(table.id, Hit(table, scored.why))
    return list(ranked.values())
