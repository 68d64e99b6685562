"""Parses and writes questions about why a metric changed.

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

_CHANGE = (
    r"(?:(?P<down>drop(?:ped)?|fall(?:en)?|decreased?|declined?|dip(?:ped)?|(?:go(?:ne)? )?down|lower)"
    r"|(?P<up>risen?|increased?|grow(?:n|th)?|jump(?:ed)?|(?:go(?:ne)? )?up|higher)|changed?)"
)
_WHY_DID = re.compile(
    rf"(?:why (?:did|has|have|is|are|was|were)|what made) (?P<subject>.+?) {_CHANGE}(?P<rest>(?:,? .+)?)"
)
_WHAT_DROVE = re.compile(
    rf"what (?:drove|caused|explains) (?:the|this|that) {_CHANGE}(?: in (?P<subject>.+)|(?P<rest>(?:,? .+)?))"
)
_RANGE = re.compile(r"(?:from |between )?(?P<first>.+) (?:to|through|and) (?P<last>.+)")
_PRONOUNS = ("it", "this", "that")


@dataclass(frozen=True)
class ChangeQuestion:
    """A question about why a metric differs from the period before."""

    text: str
    parsed: ParsedQuery
    assumed_direction: int
    """What the asker takes for granted: 1 for a rise, -1 for a fall, or 0."""


def is_change_question(question: str) -> bool:
    return _match_change_question(strip_courtesies(question)) is not None


def parse_change_question(
    question: str, last: MetricQuery | None, view: View, calendar: Calendar
) -> ChangeQuestion | None:
    """Parse a question about a change, in which "it" stands for `last`. Raises `Ambiguous` or `Unanswerable`."""
    text = strip_courtesies(question)
    match = _match_change_question(text)
    if not match:
        return None
    parsed = _parse_subject(match["subject"], match["rest"] or "", last, view, calendar)
    if not parsed:
        return None
    query = parsed.metric_query
    keeps_last_period = last is not None and last.period == query.period
    if "during" not in text.split() and not keeps_last_period:
        period = _choose_period_to_explain(query.period, calendar)
        parsed = replace(parsed, metric_query=query.model_copy(update={"period": period}))
    return ChangeQuestion(question, parsed, assumed_direction=bool(match["up"]) - bool(match["down"]))


def format_change_question(query: MetricQuery, model: SemanticModel) -> str:
    """Write the question that asks why the query's metric changed."""
    period = query.period
    ends = _RANGE.fullmatch(period)
    if ends and ends["last"] not in ("date", "yesterday"):  # "Year to date" is not a range.
        period = f"during {ends['first']} to {ends['last']}"
    metric = query_to_text(MetricQuery(metrics=query.metrics), model)
    rest = query_to_text(query.model_copy(update={"compare": False, "period": period}), model).removeprefix(metric)
    is_acronym = metric[1:2].isupper()
    subject = metric if is_acronym else metric[0].lower() + metric[1:]
    return f"Why did {subject} change{rest}?"


def _match_change_question(text: str) -> re.Match[str] | None:
    return _WHY_DID.fullmatch(text) or _WHAT_DROVE.fullmatch(text)


def _parse_subject(
    subject: str | None, rest: str, last: MetricQuery | None, view: View, calendar: Calendar
) -> ParsedQuery | None:
    """Parse what changed, together with the clauses after the verb."""
    if subject and subject not in _PRONOUNS:
        return parse_question(subject + rest, view, calendar)
    if not last:
        return None
    return parse_follow_up(rest, last, view, calendar) if rest else ParsedQuery(last)


def _choose_period_to_explain(phrase: str, calendar: Calendar) -> str:
    """Return the period whose change is meant: November for "from October to November", but a range of days whole."""
    ends = _RANGE.fullmatch(phrase)
    if not ends:
        return phrase
    whole = calendar.parse_period(phrase)
    first = calendar.parse_period(ends["first"])
    last = calendar.parse_period(ends["last"])
    before_last = last.previous() if last else None
    if not whole or not first or not last or not before_last:
        return phrase
    if before_last.start == whole.start and before_last.unit == first.unit:
        return ends["last"]
    if last.unit == "day":
        return phrase
    raise Unanswerable(
        "I can only compare a period with the one just before it. Name one period, or put “during” before a range."
    )
