"""Setting, showing and removing a definition, for the terminal and for chat alike."""

import re
from dataclasses import dataclass, field

from kg.knowledge import history_of, meanings_of, subject_of
from kg.sql.check import nearest
from kg.team.glossary import Definition
from kg.view import View
from kg.words import phrase

MAX_TERM, MAX_MEANING = 100, 2000
SHOWN_HISTORY = 5
_SEPARATORS = (re.compile(r"(?<![<>!])=|:(?:\s|$)|\smeans(?:\s|$)", re.IGNORECASE), re.compile(":"))


class BadDefinition(ValueError):
    def __init__(self, part: str, message: str) -> None:
        super().__init__(message)
        self.part = part


@dataclass(frozen=True)
class Outcome:
    text: str
    details: list[str] = field(default_factory=list)
    in_force: Definition | None = None
    found: bool = True


def parse(text: str) -> tuple[str, str | None]:
    """`TERM = meaning`, `TERM: meaning` or `TERM means …`. A term on its own has no meaning."""
    found = next(filter(None, (separator.search(text) for separator in _SEPARATORS)), None)
    return (_tidy(text[: found.start()]), text[found.end() :].strip()) if found else (_tidy(text), None)


def teach(term: str, meaning: str, author: str, author_id: str, view: View) -> Outcome:
    term, meaning = _tidy(term), meaning.strip()
    if not phrase(term) or len(term) > MAX_TERM:
        raise BadDefinition("term", f"Give a term of up to {MAX_TERM} characters, as in: churn = no order in a year")
    if not meaning or len(meaning) > MAX_MEANING:
        raise BadDefinition("meaning", f"Give “{term}” a meaning of 1 to {MAX_MEANING:,} characters.")
    term, table = subject_of(term, view)
    before = meanings_of(term, view)
    entry = Definition(
        term, meaning, author, table=table, author_id=author_id, channel="" if table else view.asker.channel
    )
    view.glossary.record(entry)
    details = [f"It is sent along whenever {table} is used." if table else "It counts from the next question."]
    for other in (it for it in before if it.key == entry.key):
        stays = other in view.glossary.current(other.channel)
        details.append(f"{'Another channel keeps' if stays else 'It replaces'} what {_signed(other)}")
    if "." in term and " " not in term and not table:
        details.append("No table or column has this name, so it was saved as jargon.")
    return Outcome(f"{'Noted on' if table else 'Defined'} {term}: {meaning}", details, entry)


def show(term: str, view: View) -> Outcome:
    history = history_of(term, view)
    if not history:
        terms = [entry.term for entry in view.definitions()]
        return Outcome(f"“{term}” is not defined.{nearest(term, terms)}", found=False)
    in_force, latest = meanings_of(term, view), history[0]
    earlier = [
        f"{'In another channel' if entry in view.glossary.current(entry.channel) else 'Before that'}, {_signed(entry)}"
        for entry in history[1 : SHOWN_HISTORY + 1]
    ]
    if not in_force:
        return Outcome(f"“{term}” is not defined: {_signed(latest)}", earlier, found=False)
    return Outcome(f"{latest.term}: {latest.meaning}", [f"From {latest.author}, {latest.time[:10]}.", *earlier], latest)


def remove(term: str, author: str, author_id: str, view: View) -> Outcome:
    shown = show(term, view)
    if not (entry := shown.in_force):
        return shown
    view.glossary.record(
        Definition(entry.term, "", author, table=entry.table, author_id=author_id, channel=entry.channel)
    )
    return Outcome(f"Removed “{entry.term}”. Its history is kept.", [f"It was what {_signed(entry)}"])


def _signed(entry: Definition) -> str:
    day = entry.time[:10]
    return f"{entry.author} said on {day}: {entry.meaning}" if entry.meaning else f"{entry.author} removed it on {day}."


def _tidy(term: str) -> str:
    return " ".join(term.split()).strip("\"'`“”‘’*? ")
