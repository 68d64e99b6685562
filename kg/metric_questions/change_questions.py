"""Questions about why a metric changed.

why = (why did | what made) (METRIC {clause} | it) VERB {clause}  |  what drove the NOUN [in METRIC] {clause}
"""

import re
from dataclasses import dataclass, replace

from kg.metric_questions.parser import Reading, read, read_follow_up
from kg.metric_questions.to_text import in_words
from kg.semantic.model import Model
from kg.semantic.query import Request, Unanswerable
from kg.text.normalize import without_courtesies
from kg.text.periods import Calendar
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
_ENDS = re.compile(r"(?:from |between )?(?P<first>.+) (?:to|through|and) (?P<last>.+)")


@dataclass(frozen=True)
class Why:
    said: str
    reading: Reading
    direction: int
    """What the asker takes for granted: 1 for a rise, -1 for a fall, or 0."""


def asks_why(question: str) -> bool:
    return any(form.fullmatch(without_courtesies(question)) for form in _FORMS)


def read_why(question: str, last: Request | None, view: View, calendar: Calendar) -> Why | None:
    """`last` is what "it" may stand for. Raises `Ambiguous` or `Unanswerable`."""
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
    if not reading:
        return None
    period = reading.request.period
    if "during" not in text.split() and not (last and last.period == period):
        reading = replace(reading, request=reading.request.model_copy(update={"period": _later_end(period, calendar)}))
    return Why(question, reading, bool(found["up"]) - bool(found["down"]))


def _later_end(phrase: str, calendar: Calendar) -> str:
    """A change "from October to November" is November's. A range of days is one period."""
    if not (ends := _ENDS.fullmatch(phrase)):
        return phrase
    whole, first, last = map(calendar.period, (phrase, ends["first"], ends["last"]))
    if not whole or not first or not last or not (before := last.previous()):
        return phrase
    if (before.start, before.unit) == (whole.start, first.unit):
        return ends["last"]
    if last.unit == "day":
        return phrase
    raise Unanswerable("I hold a period against the one just before it. Name one, or a range after “during”.")


def as_why(request: Request, model: Model) -> str:
    metric = in_words(Request(metrics=request.metrics), model)
    ends = _ENDS.fullmatch(request.period)
    is_range = ends and ends["last"] not in ("date", "yesterday")
    period = f"during {ends['first']} to {ends['last']}" if ends and is_range else request.period
    rest = in_words(request.model_copy(update={"compare": False, "period": period}), model).removeprefix(metric)
    return f"Why did {metric if metric[1:2].isupper() else metric[0].lower() + metric[1:]} change{rest}?"
