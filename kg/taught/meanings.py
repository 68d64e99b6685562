"""Tells what the team's terms in a question mean now, and which of them have changed since a query was written."""

from collections import defaultdict

from kg.search.definitions import find_definitions
from kg.store.glossary import Definition, select_current_entries
from kg.store.queries import Pairs
from kg.view import View


def read_meanings(text: str, view: View) -> Pairs:
    """Return each term that a text rests on, with its meaning."""
    meanings = defaultdict(list)
    for definition in find_definitions(text, view):
        meanings[definition.term.lower()].append(definition.meaning)
    return tuple((term, "\n".join(found)) for term, found in sorted(meanings.items()))


def find_changed_terms(text: str, meanings: Pairs, time: str, view: View) -> list[str]:
    """Return the terms of a text that no longer mean what they did at `time`.

    `meanings` were recorded then. For any other term, the glossary's history tells.
    """
    current = dict(read_meanings(text, view))
    changed = [term for term, meaning in meanings if current.get(term) != meaning]
    for definition in _list_defined_since(text, meanings, time, view):
        if (earlier := _list_meanings_at(time, definition, view)) and definition.meaning not in earlier:
            changed.append(definition.term)
    return changed


def find_new_terms(text: str, meanings: Pairs, time: str, view: View) -> list[Definition]:
    """Return the terms of a text that a person first defined after `time`."""
    defined = _list_defined_since(text, meanings, time, view)
    return [definition for definition in defined if not _list_meanings_at(time, definition, view)]


def _list_defined_since(text: str, meanings: Pairs, time: str, view: View) -> list[Definition]:
    recorded = dict(meanings)
    return [
        definition
        for definition in find_definitions(text, view)
        if definition.is_newer_than(time) and definition.term.lower() not in recorded
    ]


def _list_meanings_at(time: str, definition: Definition, view: View) -> list[str]:
    history = [entry for entry in view.glossary.get_history(definition.key) if not entry.is_newer_than(time)]
    return [entry.meaning for entry in select_current_entries(history, view.search_profile.channel)]
