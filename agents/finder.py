"""The finder agent: ranks tables for a question, each with the reason. The writer ranks its tables the same way."""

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
from kg.view import View

MAX_CANDIDATE_TABLES = 20
MAX_RANKED_TABLES = 7
MAX_EXAMPLES = 5
_ASKING_FOR_TABLES = re.compile(r"\b(?:which|what) tables?\b(?: (?:holds?|contains?|stores?))?", re.IGNORECASE)


class Scored(BaseModel):
    name: str
    score: int
    why: str


class Ranking(BaseModel):
    tables: list[Scored]


def find_tables(question: str, run: RunContext, limit: int = MAX_RANKED_TABLES) -> Answer:
    """List the tables for a question, best first: ranked by the model, or by search alone without one."""
    run.report_step("searching for tables")
    view = run.view
    hits = _search(question, view, limit)
    issues = []
    if run.llm:
        candidates = find_candidate_tables(question, view, max(limit, MAX_CANDIDATE_TABLES))
        try:
            hits = rank_tables(question, candidates, run, "finder")[:limit]
        except LLMError as error:
            issues.append(Issue("warning", "model_unavailable", f"{error} These tables are from search alone."))
    if not hits:
        text = "No table matches those words. Try other words, or teach me the term with define."
        return Answer("declined", text, general_issues=issues)
    found = [
        FoundTable(hit.table.label, hit.reason or prompt_context.format_description(hit.table, view)) for hit in hits
    ]
    return Answer(
        "answered",
        f"The best match is `{found[0].name}`.",
        mentioned_tables=[table.name for table in found],
        found=found,
        general_issues=issues,
    )


def rank_tables(question: str, hits: list[TableHit], run: RunContext, role: Role) -> list[TableHit]:
    """Return the tables that the model finds useful, best first. It sees no schemas: they cost recall and time."""
    ranking = ToolLoop(run, role, "rank_tables", Ranking).send(*_build_ranking_prompt(question, hits, run.view))
    ranked: dict[int, TableHit] = {}
    for scored in sorted(ranking.tables, key=lambda scored: -scored.score):
        if table := run.view.find_table(scored.name):
            ranked.setdefault(table.id, TableHit(table, scored.why))
    return list(ranked.values())


def _search(question: str, view: View, limit: int) -> list[TableHit]:
    """Search by the question's subject. "Which tables are there?" has none, so any table will do."""
    subject = _ASKING_FOR_TABLES.sub("", question)
    if subject != question and not extract_terms(subject):
        return find_candidate_tables(subject, view, limit)
    return search_tables(subject, view, limit)


def _build_ranking_prompt(question: str, hits: list[TableHit], view: View) -> list[str]:
    tables = [hit.table for hit in hits]
    table_names = {table.label for table in tables}
    terms = set(extract_terms(question))
    notes = [
        note
        for note in find_table_notes(tables, view)
        if terms.intersection(extract_terms(f"{note.term} {note.meaning}"))
    ]
    definitions = [*find_definitions(question, view), *notes, *find_mined_definitions(question, view, table_names)]
    examples = [
        f"{example.question} → {', '.join(example.tables)}"
        for example in search_examples(question, view, MAX_EXAMPLES)
        if example.question
    ]
    values = find_mentioned_values(question, view)
    return [
        wrap_data("tables", "\n".join(_describe_hit(hit, view) for hit in hits)),
        wrap_data("values", prompt_context.format_value_matches(values, view, table_names)),
        wrap_data("definitions", prompt_context.format_definitions(definitions)),
        wrap_data("examples", "\n".join(examples)),
        wrap_question(question),
    ]


def _describe_hit(hit: TableHit, view: View) -> str:
    metadata = prompt_context.format_metadata(hit.table, view, with_template=False)
    return f"{metadata} Match: {hit.reason}." if hit.reason else metadata
