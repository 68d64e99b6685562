"""Holds a query against the team's notes on the tables that it reads."""

from typing import Literal

from kg.search.definitions import find_query_notes
from kg.store.glossary import Definition
from kg.taught.notes.check import bears_on, check_note
from kg.view import View

Verdict = Literal["followed", "ignored", "unknown"]


def check_notes(sql: str, view: View) -> dict[Definition, Verdict]:
    """Return each note that bears on a valid query, and whether the query follows it."""
    return {note: check_note(note, sql, view) for note in find_query_notes(sql, view) if bears_on(note, sql, view)}


def find_newer_notes(sql: str, time: str, view: View) -> list[Definition]:
    """Return the notes that people wrote after `time`, except those that the query is known to follow."""
    if not any(note.is_newer_than(time) for note in find_query_notes(sql, view)):
        return []
    verdicts = check_notes(sql, view)
    return [note for note, verdict in verdicts.items() if note.is_newer_than(time) and verdict != "followed"]
