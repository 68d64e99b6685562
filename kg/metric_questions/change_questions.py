"""Questions about why a metric changed.

why = (why did | what made) (METRIC {clause} | it) VERB {clause}  |  what drove the NOUN [in METRIC] {clause}
"""

import re
from dataclasses import dataclass, replace

from kg.metric_questions.parser import ParsedQuery, parse_follow_up, parse_question
from kg.metric_questions.to_text import query_to_text
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery, Unanswerable
from kg.text.normalize import strip_courtesies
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
class ChangeQuestion:
    text: str
    parsed: ParsedQuery
    assumed_direction: int
    """What the asker takes for granted: 1 for a rise, -1 for a fall, or 0."""


def is_change_question(question: str) -> bool:
    return any(form.fullmatch(strip_courtesies(question)) for form in _FORMS)


def parse_change_question(
    question: str, last: MetricQuery | None, view: View, calendar: Calendar
) -> ChangeQuestion | None:
    """`last` is what "it" may stand for. Raises `Ambiguous` or `Unanswerable`."""
    text = strip_courtesies(question)
    if not (found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        return None
    subject, rest = found["subject"], found["rest"] or ""
    if subject not in (None, "it", "this", "that"):
        reading = parse_question(subject + rest, view, calendar)
    elif last:
        reading = parse_follow_up(rest, last, view, calendar) if rest else ParsedQuery(last)
    else:
        return None
    if not reading:
        return None
    period = reading.metric_query.period
    if "during" not in text.split() and not (last and last.period == period):
        reading = replace(
            reading, metric_query=reading.metric_query.model_copy(update={"period": _later_end(period, calendar)})
        )
    return ChangeQuestion(question, reading, bool(found["up"]) - bool(found["down"]))


def _later_end(phrase: str, calendar: Calendar) -> str:
    """A change "from October to November" is November's. A range of days is one period."""
    if not (ends := _ENDS.fullmatch(phrase)):
        return phrase
    whole, first, last = map(calendar.parse_period, (phrase, ends["first"], ends["last"]))
    if not whole or not first or not last or not (before := last.previous()):
        return phrase
    if (before.start, before.unit) == (whole.start, first.unit):
        return ends["last"]
    if last.unit == "day":
        return phrase
    raise Unanswerable("I hold a period against the one just before it. Name one, or a range after “during”.")


def format_change_question(request: MetricQuery, model: SemanticModel) -> str:
    metric = query_to_text(MetricQuery(metrics=request.metrics), model)
    ends = _ENDS.fullmatch(request.period)
    is_range = ends and ends["last"] not in ("date", "yesterday")
    period = f"during {ends['first']} to {ends['last']}" if ends and is_range else request.period
    rest = query_to_text(request.model_copy(update={"compare": False, "period": period}), model).removeprefix(metric)
    return f"Why did {metric if metric[1:2].isupper() else metric[0].lower() + metric[1:]} change{rest}?"
