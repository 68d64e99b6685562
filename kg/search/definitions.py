"""The definitions and notes that bear on a question. They are read live, so they need no build."""

from collections.abc import Collection, Sequence

from data.catalog import Table
from kg.search.metrics import search_metrics
from kg.store.glossary import Definition, make_term_key, select_current_entries
from kg.text.tokens import (
    STOP_WORDS,
    contains_phrase,
    extract_terms,
    name_to_phrase,
    normalize_phrase,
    split_words,
    stem,
)
from kg.view import WITHHELD_MEANING, View

MAX_DEFINITIONS, MAX_MINED = 30, 8


def find_definitions(text: str, view: View, depth: int = 3) -> list[Definition]:
    """The jargon that `text` uses, then, to `depth`, the jargon that those meanings use in turn."""
    jargon = [entry for entry in view.list_definitions() if not entry.table]
    found: list[Definition] = []
    texts = [text]
    for _ in range(depth):
        said = {word for part in texts for word in normalize_phrase(part)}
        likely = (entry for entry in jargon if entry.key[:1] and entry.key[0] in said and entry not in found)
        level = [entry for entry in likely if any(_mentions(part, entry.term) for part in texts)]
        chosen = {entry.key: entry for entry in level if format_chosen_meaning(entry) in text}
        level = [entry for entry in level if chosen.get(entry.key, entry) is entry]
        found += sorted(level, key=lambda entry: -len(entry.key))
        texts = [entry.meaning for entry in level]
    return found[:MAX_DEFINITIONS]


def find_conflicting_definitions(text: str, view: View) -> list[Definition]:
    """The meanings of a term in `text` that other channels define differently, and the asker's does not."""
    used = find_definitions(text, view)
    return next((same for entry in used if len(same := [it for it in used if it.key == entry.key]) > 1), [])


def format_chosen_meaning(entry: Definition) -> str:
    """Words that, added to a question, pick this meaning of a term."""
    return f"(where {entry.term} means: {entry.meaning[:300]})"


def find_mined_definitions(text: str, view: View, tables: Collection[str] | None = None) -> list[Definition]:
    """What documents say in passing of the terms in `text`. What the team has defined outranks it."""
    said, defined = normalize_phrase(text), {normalize_phrase(entry.term) for entry in view.list_definitions()}
    found = [
        it
        for it in view.graph.find_mined_jargon(said)
        if contains_phrase(said, normalize_phrase(it.term)) and normalize_phrase(it.term) not in defined
    ]
    usable = [
        it
        for it in found
        if (tables is None or it.table in tables) and view.can_read_columns([it.table], it.found_in.split(".")[-1:])
    ]
    mined = view.filter_definitions(
        Definition(it.term, it.meaning, it.found_in, "", it.table, imported=True) for it in usable
    )
    return [it for it in mined if it.meaning != WITHHELD_MEANING][:MAX_MINED]


def find_table_notes(tables: Sequence[Table], view: View) -> list[Definition]:
    """Notes on these tables and their columns, and jargon that is named like one of them."""
    labels = {table.label.lower() for table in tables}
    nouns = {name_to_phrase(table.name) for table in tables}
    names = labels | {
        f"{prefix}{column.name}".lower()
        for table in tables
        for column in table.columns
        for prefix in ("", f"{table.label}.")
    }
    return [
        entry
        for entry in view.list_definitions()
        if (
            entry.table.lower() in labels
            if entry.table
            else entry.term.lower() in names or normalize_phrase(entry.term) in nouns
        )
    ]


def find_query_notes(sql: str, view: View) -> list[Definition]:
    """Notes on the tables that a valid query reads."""
    return find_table_notes(view.find_referenced_tables(view.warehouse.parse(sql)), view)


def find_unknown_words(question: str, view: View) -> list[str]:
    """The question's words that no table, column, description, metric or definition holds."""
    defined = {term for definition in find_definitions(question, view) for term in extract_terms(definition.term)}
    return [
        word
        for word in dict.fromkeys(split_words(question))
        if word not in STOP_WORDS
        and stem(word) not in defined
        and not (view.score_tables({stem(word): 1}) * view.visible_tables).any()
        and not search_metrics(word, view, 1)
    ]


def look_up_term(term: str, view: View) -> list[Definition]:
    """What is in force for a term: one entry, or one for each channel that has its own."""
    return select_current_entries(_recorded(term, view), view.search_profile.channel)[::-1]


def resolve_term_subject(term: str, view: View) -> tuple[str, str]:
    """A term as it is stored, and its table when it names a table or `table.column`."""
    if table := view.find_table(term):
        return table.label, table.label
    for at in (at for at, sign in enumerate(term) if sign == "."):
        table = view.find_table(term[:at])
        if table and (column := table.find_column(term[at + 1 :].strip('"`'))):
            return f"{table.label}.{column.name}", table.label
    return term, ""


def get_term_history(term: str, view: View) -> list[Definition]:
    """Everything recorded for a term, the entry in force first."""
    standing = look_up_term(term, view)
    return [*standing, *(entry for entry in reversed(_recorded(term, view)) if entry not in standing)]


def _recorded(term: str, view: View) -> list[Definition]:
    return view.filter_definitions(
        view.glossary.get_history(make_term_key(*resolve_term_subject(term, view)))
        or view.glossary.get_history(make_term_key(term))
    )


def _mentions(text: str, term: str) -> bool:
    if term.lower() in STOP_WORDS:  # "IT" and "US" are not "it" and "us".
        return term in (word.strip(".,?!:;()") for word in text.split())
    return contains_phrase(normalize_phrase(text), normalize_phrase(term))
