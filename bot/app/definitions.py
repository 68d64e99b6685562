"""Saves, shows, removes and locks definitions, for every interface."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from agents.subtasks.term_trial import describe_term_trial
from kg.search.definitions import get_term_history, look_up_term, resolve_term_subject
from kg.sql_checks.validate import suggest_similar_names
from kg.store.glossary import MAX_MEANING_LENGTH, MAX_TERM_LENGTH, Definition, make_term_key, select_current_entries
from kg.text.periods import Calendar
from kg.text.tokens import normalize_phrase
from kg.view import WITHHELD_MEANING, View

MAX_EARLIER_ENTRIES = 5
_SEPARATORS = (re.compile(r"(?<![<>!])=|:(?:\s|$)|\smeans(?:\s|$)", re.IGNORECASE), re.compile(":"))
"""Tried in order. A colon with no space after it comes last, because it may be part of a term such as “1:1 call”."""


class InvalidInput(ValueError):
    """One field of a form or command is invalid."""

    def __init__(self, field_name: str, message: str) -> None:
        super().__init__(message)
        self.field_name = field_name


@dataclass(frozen=True)
class DefinitionReply:
    """What to tell the user after a definition command."""

    text: str
    details: list[str] = field(default_factory=list)
    definition: Definition | None = None
    found: bool = True

    @property
    def is_withheld(self) -> bool:
        """Whether the term is defined, but the user may not read its meaning."""
        return self.definition is not None and self.definition.meaning == WITHHELD_MEANING


def parse_definition(text: str) -> tuple[str, str | None]:
    """Split `TERM = meaning`, `TERM: meaning` or `TERM means …`. The meaning is None for a term on its own."""
    for separator in _SEPARATORS:
        if match := separator.search(text):
            return _clean_term(text[: match.start()]), text[match.end() :].strip()
    return _clean_term(text), None


def save_definition(
    term: str, meaning: str, author: str, author_id: str, view: View, is_steward: bool = True, *, adds: bool = False
) -> DefinitionReply:
    """Define a term or, if the term names a table or column, save a note on it. With `adds`, earlier notes stay."""
    term = _clean_term(term)
    meaning = meaning.strip()
    if not normalize_phrase(term) or len(term) > MAX_TERM_LENGTH:
        raise InvalidInput(
            "term", f"Enter a term of up to {MAX_TERM_LENGTH} characters. For example: churn = no order in a year"
        )
    if not meaning or len(meaning) > MAX_MEANING_LENGTH:
        raise InvalidInput("meaning", f"Enter a meaning for “{term}” of up to {MAX_MEANING_LENGTH:,} characters.")

    term, table = resolve_term_subject(term, view)
    existing = look_up_term(term, view)
    if adds and not table:
        raise InvalidInput(
            "term", f"No table or column is called “{term}”. Only a note can be added; a term has one meaning."
        )
    is_locked = any(entry.locked for entry in existing)
    if is_locked:
        _require_steward_for_locked(existing[0], is_steward)
    # Notes and locked terms apply in every channel.
    channel = "" if table or is_locked else view.search_profile.channel
    saved = Definition(
        term, meaning, author, table=table, author_id=author_id, channel=channel, locked=is_locked, is_added=adds
    )
    _record(saved, view)
    action = "Noted on" if table else "Defined"
    return DefinitionReply(f"{action} {term}: {meaning}", _describe_effects(saved, existing, view), saved)


def show_definition(term: str, view: View) -> DefinitionReply:
    """Return a term's current meaning and its history."""
    history = get_term_history(term, view)
    if not history:
        known_terms = [entry.term for entry in view.list_definitions()]
        return DefinitionReply(f"“{term}” is not defined.{suggest_similar_names(term, known_terms)}", found=False)

    latest, *earlier = history
    history_lines = []
    for entry in earlier[: MAX_EARLIER_ENTRIES + len(look_up_term(term, view)[1:])]:
        beside = "Also" if entry.table else "In another channel"
        opening = beside if _is_current(entry, view) else "Before that"
        history_lines.append(f"{opening}, {_describe_entry(entry)}")
    if not look_up_term(term, view):
        return DefinitionReply(f"“{term}” is not defined: {_describe_entry(latest)}", history_lines, found=False)

    attribution = f"From {latest.author}, {_format_date(latest)}."
    if latest.locked:
        attribution += " Locked."
    return DefinitionReply(f"{latest.term}: {latest.meaning}", [attribution, *history_lines], latest)


def remove_definition(term: str, author: str, author_id: str, view: View, is_steward: bool = True) -> DefinitionReply:
    """Remove a term's current meaning, and keep its history."""
    reply = show_definition(term, view)
    entry = reply.definition
    if not entry:
        return reply
    if entry.locked:
        _require_steward_for_locked(entry, is_steward)
    removal = Definition(entry.term, "", author, table=entry.table, author_id=author_id, channel=entry.channel)
    removed = look_up_term(term, view) if entry.table else [entry]
    _record(removal, view)
    details = [f"Before that, {_describe_entry(earlier)}" for earlier in removed]
    return DefinitionReply(f"Removed “{entry.term}”. Its history is kept.", details)


def set_definition_lock(term: str, locked: bool, view: View, is_steward: bool = True) -> DefinitionReply:
    """Lock or unlock a term, keeping its meaning, author and time. A locked term means the same in every channel."""
    if not is_steward:
        raise InvalidInput("term", "Only a steward can lock or unlock a definition.")
    reply = show_definition(term, view)
    if not reply.definition:
        return reply
    entries = look_up_term(term, view)[::-1] if reply.definition.table else [reply.definition]
    for position, current in enumerate(entries):
        entry = replace(current, locked=locked, channel="", imported=False, is_added=position > 0)
        _record(entry, view)
    action = "Locked" if locked else "Unlocked"
    return DefinitionReply(f"{action} {entry.term}: {entry.meaning}", [], entry)


def _record(change: Definition, view: View) -> None:
    """Add an entry to the glossary, unless it would replace, remove or override one that its author may not read."""
    history = view.glossary.get_history(change.key)
    affected = [
        entry
        for channel in {entry.channel for entry in history}
        for entry in select_current_entries(history, channel)
        if entry.channel == channel and entry not in select_current_entries([*history, change], channel)
    ]
    # A term is looked up both as jargon and as a note, and a hidden column's name is taken for jargon.
    for key in {make_term_key(change.term), make_term_key(change.term, table=change.term)}:
        affected += select_current_entries(view.glossary.get_history(key), view.search_profile.channel)
    if not _can_read(affected, view):
        raise InvalidInput(
            "term",
            f"The definition of “{change.term}” refers to data that you do not have access to, so you cannot change "
            "it. Ask someone who has access.",
        )
    view.glossary.record(change)


def _can_read(entries: list[Definition], view: View) -> bool:
    return view.filter_definitions(entries) == entries


def _require_steward_for_locked(entry: Definition, is_steward: bool) -> None:
    if not is_steward:
        raise InvalidInput("term", f"“{entry.term}” is locked. Ask a steward to change it.")


def _describe_effects(saved: Definition, existing: list[Definition], view: View) -> list[str]:
    """Say when a new definition applies, and what became of the earlier ones."""
    lines = [f"It applies whenever {saved.table} is used." if saved.table else "It applies from the next question."]
    if not _can_read([saved], view):
        lines.append("It refers to data that you do not have access to, so you cannot read or change it from now on.")
    elif not saved.table:  # The trial runs no query, so any calendar will do.
        lines += describe_term_trial(saved, view, Calendar(datetime.now(UTC)))
    for entry in existing:
        if entry.key == saved.key:
            beside = "It adds to" if saved.table else "Another channel keeps"
            opening = beside if _is_current(entry, view) else "It replaces"
            lines.append(f"{opening} what {_describe_entry(entry)}")
    if saved.table and existing and not saved.is_added:
        lines.append("To keep a note and give another, use `/define add` or `askwell define --add`.")
    looks_like_column = "." in saved.term and " " not in saved.term
    if looks_like_column and not saved.table:
        lines.append("No table or column has this name, so it was saved as an ordinary term.")
    return lines


def _is_current(entry: Definition, view: View) -> bool:
    """Return whether an entry still applies in the channel where it was defined."""
    return entry in view.filter_definitions(select_current_entries(view.glossary.get_history(entry.key), entry.channel))


def _describe_entry(entry: Definition) -> str:
    if entry.meaning:
        return f"{entry.author} said on {_format_date(entry)}: {entry.meaning}"
    return f"{entry.author} removed it on {_format_date(entry)}."


def _format_date(entry: Definition) -> str:
    return entry.time[: len("YYYY-MM-DD")]


def _clean_term(term: str) -> str:
    """Collapse white space, and strip the quotes and punctuation around a term."""
    return " ".join(term.split()).strip("\"'`“”‘’*? ")
