"""Setting, showing and removing a definition, for the terminal and for chat alike."""

import re
from dataclasses import dataclass, field, replace

from kg.search.definitions import get_term_history, look_up_term, resolve_term_subject
from kg.sql_checks.validate import suggest_similar_names
from kg.store.glossary import Definition
from kg.text.tokens import normalize_phrase
from kg.view import WITHHELD_MEANING, View

MAX_TERM_LENGTH, MAX_MEANING_LENGTH = 100, 2000
SHOWN_HISTORY = 5
_SEPARATORS = (re.compile(r"(?<![<>!])=|:(?:\s|$)|\smeans(?:\s|$)", re.IGNORECASE), re.compile(":"))


class InvalidInput(ValueError):
    """A fault in one part of a form or command."""

    def __init__(self, part: str, message: str) -> None:
        super().__init__(message)
        self.field_name = part


@dataclass(frozen=True)
class DefinitionReply:
    text: str
    details: list[str] = field(default_factory=list)
    definition: Definition | None = None
    found: bool = True


def parse_definition(text: str) -> tuple[str, str | None]:
    """`TERM = meaning`, `TERM: meaning` or `TERM means …`. A term on its own has no meaning."""
    found = next(filter(None, (separator.search(text) for separator in _SEPARATORS)), None)
    return (_tidy(text[: found.start()]), text[found.end() :].strip()) if found else (_tidy(text), None)


def save_definition(
    term: str, meaning: str, author: str, author_id: str, view: View, is_steward: bool = True
) -> DefinitionReply:
    term, meaning = _tidy(term), meaning.strip()
    if not normalize_phrase(term) or len(term) > MAX_TERM_LENGTH:
        raise InvalidInput(
            "term", f"Give a term of up to {MAX_TERM_LENGTH} characters, as in: churn = no order in a year"
        )
    if not meaning or len(meaning) > MAX_MEANING_LENGTH:
        raise InvalidInput("meaning", f"Give “{term}” a meaning of 1 to {MAX_MEANING_LENGTH:,} characters.")
    term, table = resolve_term_subject(term, view)
    before = look_up_term(term, view)
    locked = _require_unlocked(before, is_steward)
    entry = Definition(
        term,
        meaning,
        author,
        table=table,
        author_id=author_id,
        channel="" if table or locked else view.search_profile.channel,
        locked=locked,
    )
    view.glossary.record(entry)
    details = [f"It is sent along whenever {table} is used." if table else "It counts from the next question."]
    for other in (it for it in before if it.key == entry.key):
        stays = other in view.glossary.list_current(other.channel)
        details.append(f"{'Another channel keeps' if stays else 'It replaces'} what {_signed(other)}")
    if "." in term and " " not in term and not table:
        details.append("No table or column has this name, so it was saved as jargon.")
    return DefinitionReply(f"{'Noted on' if table else 'Defined'} {term}: {meaning}", details, entry)


def show_definition(term: str, view: View) -> DefinitionReply:
    history = get_term_history(term, view)
    if not history:
        terms = [entry.term for entry in view.list_definitions()]
        return DefinitionReply(f"“{term}” is not defined.{suggest_similar_names(term, terms)}", found=False)
    in_force, latest = look_up_term(term, view), history[0]
    earlier = [
        f"{'In another channel' if entry in view.glossary.list_current(entry.channel) else 'Before that'}, {_signed(entry)}"
        for entry in history[1 : SHOWN_HISTORY + 1]
    ]
    if not in_force:
        return DefinitionReply(f"“{term}” is not defined: {_signed(latest)}", earlier, found=False)
    return DefinitionReply(
        f"{latest.term}: {latest.meaning}",
        [f"From {latest.author}, {latest.time[:10]}.{' Locked.' * latest.locked}", *earlier],
        latest,
    )


def remove_definition(term: str, author: str, author_id: str, view: View, is_steward: bool = True) -> DefinitionReply:
    shown = show_definition(term, view)
    if not (entry := shown.definition):
        return shown
    _require_unlocked([entry], is_steward)
    view.glossary.record(
        Definition(entry.term, "", author, table=entry.table, author_id=author_id, channel=entry.channel)
    )
    return DefinitionReply(f"Removed “{entry.term}”. Its history is kept.", [f"It was what {_signed(entry)}"])


def set_definition_lock(term: str, locked: bool, view: View, is_steward: bool = True) -> DefinitionReply:
    """A locked term has one meaning in every channel. Its author and time stay, as the meaning does."""
    if not is_steward:
        raise InvalidInput("term", "Only a steward can lock or unlock a definition.")
    shown = show_definition(term, view)
    if not shown.definition:
        return shown
    if shown.definition.meaning == WITHHELD_MEANING:
        raise InvalidInput("term", f"“{term}” is defined with data that is not open to you.")
    entry = replace(shown.definition, locked=locked, channel="", imported=False)
    view.glossary.record(entry)
    return DefinitionReply(f"{'Locked' if locked else 'Unlocked'} {entry.term}: {entry.meaning}", [], entry)


def _require_unlocked(entries: list[Definition], is_steward: bool) -> bool:
    locked = any(entry.locked for entry in entries)
    if locked and not is_steward:
        raise InvalidInput("term", f"“{entries[0].term}” is locked. Ask a steward to change it.")
    return locked


def _signed(entry: Definition) -> str:
    day = entry.time[:10]
    return f"{entry.author} said on {day}: {entry.meaning}" if entry.meaning else f"{entry.author} removed it on {day}."


def _tidy(term: str) -> str:
    return " ".join(term.split()).strip("\"'`“”‘’*? ")
