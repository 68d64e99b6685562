"""Questions about why a metric changed.

why = (why did | what made) (METRIC {clause} | it) VERB {clause}  |  what drove the NOUN [in METRIC] {clause}
"""

import re
from dataclasses import dataclass

from kg.grammar.reader import Reading, read, read_follow_up
from kg.grammar.wording import in_words
from kg.questions import without_courtesies
from kg.semantic.model import Model
from kg.semantic.periods import Calendar
from kg.semantic.request import Request
from kg.view import View

_MOVE = (
    r"(?:(?P<down>drop(?:ped)?|fall(?:en)?|decreased?|declined?|dip(?:ped)?|(?:go(?:ne)? )?down|lower)"
    r"|(?P<up>risen?|increased?|grow(?:n|th)?|jump(?:ed)?|(?:go(?:ne)? )?up|higher)|changed?)"
)
_FORMS = (
    re.compile(rf"(?:why (?:did|has|have|is|are|was|were)|what made) (?P<subject>.+?) {_MOVE}(?P<rest>(?:,? .+)?)"),
    re.compile(
        rf"what (?:drove|caused|explains) (?:the|this|that) {_MOVE}(?: in (?P<subject>.+)|(?P<rest>(?:,? .+)?))"
    ),
)


@dataclass(frozen=True)
class Why:
    said: str
    reading: Reading
    direction: int
    """What the asker takes for granted: 1 for a rise, -1 for a fall, or 0."""


def read_why(question: str, last: Request | None, view: View, calendar: Calendar) -> Why | None:
    """`last` is what "it" may stand for. Raises `Ambiguous`."""
    text = without_courtesies(question)
    if not (found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        return None
    subject, rest = found["subject"], found["rest"] or ""
    if subject not in (None, "it", "this", "that"):
        reading = read(subject + rest, view, calendar)
    elif last:
        reading = read_follow_up(rest, last, view, calendar) if rest else Reading(last)
    else:
        return None
    return Why(question, reading, bool(found["up"]) - bool(found["down"])) if reading else None


def as_why(request: Request, model: Model) -> str:
    metric = in_words(Request(metrics=request.metrics), model)
    rest = in_words(request.model_copy(update={"compare": False}), model).removeprefix(metric)
    return f"Why did {metric if metric[1:2].isupper() else metric[0].lower() + metric[1:]} change{rest}?"
