"""Find the definitions and notes that apply to a question. They are read from team.db, so they count without a build.

Jargon is a definition that belongs to no table. A note is a definition of a table or of one of its columns.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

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

MAX_DEFINITIONS = 30
MAX_MINED_DEFINITIONS = 8
MAX_CHOSEN_MEANING_CHARACTERS = 300


class TermSubject(NamedTuple):
    """A term as the glossary stores it, and the label of its table. As in the glossary, that is empty for jargon."""

    term: str
    table: str


def find_definitions(text: str, view: View, depth: int = 3) -> list[Definition]:
    """Return the jargon that a text uses, then the jargon that those meanings use in turn, down to `depth` levels.

    Within a level, longer terms come first.
    """
    jargon = [entry for entry in view.list_definitions() if not entry.table]
    found: list[Definition] = []
    texts = [text]
    for _ in range(depth):
        mentioned = [entry for entry in _select_mentioned(jargon, texts) if entry not in found]
        level = _apply_chosen_meanings(mentioned, text)
        found += sorted(level, key=lambda entry: -len(entry.key))
        texts = [entry.meaning for entry in level]
    return found[:MAX_DEFINITIONS]


def find_conflicting_definitions(text: str, view: View) -> list[Definition]:
    """Return the meanings of the first term in a text that has several.

    That happens when other channels define a term differently, and the asker's channel does not define it.
    """
    definitions = find_definitions(text, view)
    meanings_per_term = Counter(entry.key for entry in definitions)
    for key, count in meanings_per_term.items():
        if count > 1:
            return [entry for entry in definitions if entry.key == key]
    return []


def format_chosen_meaning(entry: Definition) -> str:
    """Return the words to add to a question so that `find_definitions` picks this meaning of a term."""
    return f"(where {entry.term} means: {entry.meaning[:MAX_CHOSEN_MEANING_CHARACTERS]})"


def find_mined_definitions(text: str, view: View, tables: Collection[str] | None = None) -> list[Definition]:
    """Return what table and column descriptions say about the terms in a text, except those that the team defined."""
    phrase = normalize_phrase(text)
    defined_terms = {normalize_phrase(entry.term) for entry in view.list_definitions()}
    definitions = []
    for mined in view.graph.find_mined_jargon(phrase):
        term = normalize_phrase(mined.term)
        if term in defined_terms or not contains_phrase(phrase, term):
            continue
        if tables is not None and mined.table not in tables:
            continue
        if not view.can_read_tables(mined.table):
            continue
        if not any(mined.is_from_column(name) for name in view.get_hidden_columns(mined.table)):
            definitions.append(Definition(mined.term, mined.meaning, mined.found_in, "", mined.table, imported=True))
    visible = [entry for entry in view.filter_definitions(definitions) if entry.meaning != WITHHELD_MEANING]
    return visible[:MAX_MINED_DEFINITIONS]


def find_table_notes(tables: Sequence[Table], view: View) -> list[Definition]:
    """Return the notes on these tables and their columns, and the jargon that is named like one of them."""
    labels = {table.label.lower() for table in tables}
    table_phrases = {name_to_phrase(table.name) for table in tables}
    names = set(labels)
    for table in tables:
        for column in table.columns:
            names.add(column.name.lower())
            names.add(f"{table.label}.{column.name}".lower())

    def applies(entry: Definition) -> bool:
        if entry.table:
            return entry.table.lower() in labels
        return entry.term.lower() in names or normalize_phrase(entry.term) in table_phrases

    return [entry for entry in view.list_definitions() if applies(entry)]


def find_query_notes(sql: str, view: View) -> list[Definition]:
    """Return the notes on the tables that a valid query reads."""
    return find_table_notes(view.find_referenced_tables(view.warehouse.parse(sql)), view)


def find_unknown_words(question: str, view: View) -> list[str]:
    """Return the words of a question that occur in no table, column, description, metric or defined term."""
    defined_terms = {term for entry in find_definitions(question, view) for term in extract_terms(entry.term)}

    def is_known(word: str) -> bool:
        term = stem(word)
        if word in STOP_WORDS or term in defined_terms:
            return True
        matches_a_table = (view.score_tables({term: 1}) * view.visible_tables).any()
        return bool(matches_a_table or search_metrics(word, view, limit=1))

    return [word for word in dict.fromkeys(split_words(question)) if not is_known(word)]


def look_up_term(term: str, view: View) -> list[Definition]:
    """Return the current definition of a term, or one for each channel that has its own."""
    return select_current_entries(_load_entries(term, view), view.search_profile.channel)[::-1]


def resolve_term_subject(term: str, view: View) -> TermSubject:
    """Work out whether a term names a table, a `table.column` or neither, and spell it as the glossary does."""
    if table := view.find_table(term):
        return TermSubject(table.label, table.label)
    # The names of tables and columns can both contain dots, so each dot is tried as the separator.
    dot_positions = [position for position, character in enumerate(term) if character == "."]
    for position in dot_positions:
        table = view.find_table(term[:position])
        column_name = term[position + 1 :].strip('"`')
        if table and (column := table.find_column(column_name)):
            return TermSubject(f"{table.label}.{column.name}", table.label)
    return TermSubject(term, table="")


def get_term_history(term: str, view: View) -> list[Definition]:
    """Return every entry for a term: the current ones, and then those that they replaced, latest first."""
    current = look_up_term(term, view)
    earlier = [entry for entry in reversed(_load_entries(term, view)) if entry not in current]
    return current + earlier


def _load_entries(term: str, view: View) -> list[Definition]:
    """Return a term's visible history: the entries on the table or column that it names, or else as jargon."""
    subject = resolve_term_subject(term, view)
    entries = view.glossary.get_history(make_term_key(subject.term, subject.table))
    if not entries:
        entries = view.glossary.get_history(make_term_key(term))
    return view.filter_definitions(entries)


def _select_mentioned(entries: list[Definition], texts: list[str]) -> list[Definition]:
    """Return the entries whose term occurs in any of the texts."""
    # A look at each term's first word rules out most of a large glossary cheaply.
    words = {word for text in texts for word in normalize_phrase(text)}
    candidates = (entry for entry in entries if entry.key and entry.key[0] in words)
    return [entry for entry in candidates if any(_mentions(text, entry.term) for text in texts)]


def _mentions(text: str, term: str) -> bool:
    if term.lower() in STOP_WORDS:  # Such a term must match in its exact case: "IT" and "US" are not "it" and "us".
        return term in (word.strip(".,?!:;()") for word in text.split())
    return contains_phrase(normalize_phrase(text), normalize_phrase(term))


def _apply_chosen_meanings(entries: list[Definition], question: str) -> list[Definition]:
    """Drop the other meanings of each term for which the question chooses one: see `format_chosen_meaning`."""
    chosen = {entry.key: entry for entry in entries if format_chosen_meaning(entry) in question}
    return [entry for entry in entries if entry.key not in chosen or chosen[entry.key] is entry]
