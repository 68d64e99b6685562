"""The finder: ranked tables, each with why. The writer ranks its tables the same way."""

import re

from pydantic import BaseModel

from agents.core.answer import Answer, FoundTable
from agents.core.run_context import RunContext
from agents.llm.errors import LLMError
from agents.llm.roles import Role
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.tools import prompt_context
from kg.schema.issues import Issue
from kg.search.definitions import find_definitions, find_mined_definitions, find_table_notes
from kg.search.examples import search_examples
from kg.search.tables import TableHit, find_candidate_tables, search_tables
from kg.search.values import find_mentioned_values
from kg.text.tokens import extract_terms

MAX_CANDIDATE_TABLES = 20
MAX_RANKED_TABLES = 7
_ASKING_FOR_TABLES = re.compile(r"\b(?:which|what) tables?\b(?: (?:holds?|contains?|stores?))?", re.IGNORECASE)


class Scored(BaseModel):
    name: str
    score: int
    why: str


class Ranking(BaseModel):
    tables: list[Scored]


def find_tables(question: str, run: RunContext, limit: int = MAX_RANKED_TABLES) -> Answer:
    run.report_step("searching for tables")
    subject = _ASKING_FOR_TABLES.sub("", question)
    wants_any = subject != question and not extract_terms(subject)
    hits, issues = (find_candidate_tables if wants_any else search_tables)(subject, run.view, limit), []
    if run.llm:
        try:
            hits = rank_tables(
                question, find_candidate_tables(question, run.view, max(limit, MAX_CANDIDATE_TABLES)), run, "finder"
            )[:limit]
        except LLMError as error:
            issues.append(Issue("warning", "model_unavailable", f"{error} These tables are from search alone."))
    if not hits:
        text = "No table matches those words. Try other words for it, or teach me the term with define."
        return Answer("declined", text, issues=issues)
    return Answer(
        "answered",
        f"The best match is `{hits[0].table.label}`.",
        tables=[hit.table.label for hit in hits],
        found=[
            FoundTable(hit.table.label, hit.reason or prompt_context.format_description(hit.table, run.view))
            for hit in hits
        ],
        issues=issues,
    )


def rank_tables(question: str, hits: list[TableHit], run: RunContext, role: Role) -> list[TableHit]:
    """The tables that the model finds useful, best first. It sees no schemas: they cost recall and time."""
    view, tables = run.view, [hit.table for hit in hits]
    listing = "\n".join(
        prompt_context.format_metadata(hit.table, view, with_template=False) + (hit.reason and f" Match: {hit.reason}.")
        for hit in hits
    )
    asked, labels = set(extract_terms(question)), {table.label for table in tables}
    notes = [
        note for note in find_table_notes(tables, view) if asked & set(extract_terms(f"{note.term} {note.meaning}"))
    ]
    mined = find_mined_definitions(question, view, labels)
    examples = search_examples(question, view, 5)
    ranking = ToolLoop(run, role, "rank_tables", Ranking).send(
        wrap_data("tables", listing),
        wrap_data("values", prompt_context.format_value_matches(find_mentioned_values(question, view), view, labels)),
        wrap_data(
            "definitions",
            prompt_context.format_definitions([*find_definitions(question, view), *notes, *mined]),
        ),
        wrap_data("examples", "\n".join(f"{it.question} → {', '.join(it.tables)}" for it in examples if it.question)),
        wrap_question(question),
    )
    ranked: dict[int, TableHit] = {}
    for scored in sorted(ranking.tables, key=lambda scored: -scored.score):
        if table := view.find_table(scored.name):
            ranked.setdefault(table.id, TableHit(table, scored.why))
    return list(ranked.values())
