"""The finder: ranked tables, each with why. The writer ranks its tables the same way."""

from pydantic import BaseModel

from agents import context
from agents.answer import Answer, FoundTable
from agents.loop import Chat
from agents.model import ModelError, Role
from agents.prompts import as_data, as_question
from agents.run import Run
from kg.knowledge import definitions_in, notes_on
from kg.search import Hit, candidates, search_examples, search_tables
from kg.sql.issues import Issue

CANDIDATES = 20
KEPT = 7


class Scored(BaseModel):
    name: str
    score: int
    why: str


class Ranking(BaseModel):
    tables: list[Scored]


def find(question: str, run: Run, limit: int = KEPT) -> Answer:
    run.step("searching for tables")
    hits, issues = search_tables(question, run.view, limit), []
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
        found=[FoundTable(hit.table.label, hit.why) for hit in hits],
        issues=issues,
    )


def rank(question: str, hits: list[Hit], run: Run, role: Role) -> list[Hit]:
    """The tables that the model finds useful, best first. It sees no schemas: they cost recall and time."""
    view, tables = run.view, [hit.table for hit in hits]
    listing = "\n".join(context.metadata_of(hit.table, view) + (hit.why and f" Match: {hit.why}.") for hit in hits)
    examples = search_examples(question, view, 5)
    ranking = Chat(run, role, "rank_tables", Ranking).send(
        as_data("tables", listing),
        as_data(
            "definitions",
            context.definitions_text([*definitions_in(question, view), *notes_on(tables, view)]),
        ),
        as_data("examples", "\n".join(f"{it.question} → {', '.join(it.tables)}" for it in examples if it.question)),
        as_question(question),
    )
    ranked: dict[int, Hit] = {}
    for scored in sorted(ranking.tables, key=lambda scored: -scored.score):
        if table := view.named(scored.name):
            ranked.setdefault(table.id, Hit(table, scored.why))
    return list(ranked.values())
