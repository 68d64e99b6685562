"""Parses and writes questions about why a metric changed.

why = (why did | what made) (METRIC {clause} | it) VERB {clause}  |  what drove the NOUN [in METRIC] {clause}
    | (why | why is that | what happened) {clause}
"""

import re
from dataclasses import dataclass, replace

from kg.metric_questions.parser import ParsedQuery, parse_follow_up, parse_question
from kg.metric_questions.rules.periods import RANGE
from kg.metric_questions.to_text import query_to_text
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery, Unanswerable
from kg.text.normalize import strip_courtesies
from kg.text.periods import Calendar, Period, make_duration
from kg.view import View

_ENDS_CLAUSE = r"(?=$|,| (?:in|on|for|during|this|last|today|yesterday|vs|compared)\b)"
"""Tells "why is revenue low" from "why did tickets of low priority drop"."""
_CHANGE = (
    r"(?:(?P<down>drop(?:ped|ping)?|fall(?:en|ing)?|fell|decreased?|declined?|dip(?:ped)?|shrink|"
    rf"(?:(?:go|gone|going|went) )?down|lower|low{_ENDS_CLAUSE})"
    r"|(?P<up>risen?|rising|rose|increased?|grow(?:n|th|ing)?|grew|jump(?:ed)?|spiked?|"
    rf"(?:(?:go|gone|going|went) )?up|higher|high{_ENDS_CLAUSE})|changed?|differen(?:t|ce))"
)
_OPENER = r"(?:(?:and|but|so|ok|okay|oh|hm+|wow|thanks|any idea|do you know|explain)\b[ ,.!]*)*"
_REST = r"(?P<rest>(?:,? .+)?)"
_WHY_DID = re.compile(
    rf"{_OPENER}(?:why(?:'s| did| has| have| is| are| was| were)?|how come|what made) (?P<subject>.+?) {_CHANGE}{_REST}"
)
_WHAT_DROVE = re.compile(
    rf"{_OPENER}(?:(?:what (?:drove|caused|explains)|(?:what(?:'s| is) )?(?:driving|behind)) )(?:the|this|that) "
    rf"{_CHANGE}(?: in (?P<subject>.+)|{_REST})"
)
_PLAIN_WHY = re.compile(
    rf"{_OPENER}(?:why(?: is that|'s that|s that| is this| was that| did that happen)?(?: so| though)?|how come|"
    rf"what (?:happened|changed)|what (?:drove|caused|explains) (?:it|this|that))"
    r"(?P<rest>(?:,? (?:in|during|from|between|for|by|vs|last|this) .+)?)"
)
_NAMES_NOTHING = re.compile(r"(?:it|this|that|they|the|there an?)?(?: ?so)?")
_FRAME_WORDS = frozenset(
    {"why", "come", "go", "gone", "went", "drove", "driving", "caused", "explains", "happened", "than"}
)
_THAN = re.compile(r" than(?: in)? ")
_YEAR_BEFORE = "previous year"


@dataclass(frozen=True)
class ChangeQuestion:
    """A question about why a metric differs between two periods."""

    text: str
    parsed: ParsedQuery
    assumed_direction: int
    """What the asker takes for granted: 1 for a rise, -1 for a fall, or 0."""


def is_change_question(question: str) -> bool:
    return _match_change_question(strip_courtesies(question)) is not None


def is_change_word(word: str) -> bool:
    """Return whether a word belongs to the frame of a question about a change, as "why" and "drop" do."""
    return word in _FRAME_WORDS or re.fullmatch(_CHANGE, word) is not None


def is_plain_why(question: str) -> bool:
    """Return whether a message asks why without saying of what."""
    return _PLAIN_WHY.fullmatch(strip_courtesies(question)) is not None


def parse_change_question(
    question: str, last: MetricQuery | None, view: View, calendar: Calendar
) -> ChangeQuestion | None:
    """Parse a question about a change, as an edit of `last` if there is one. Raises `Ambiguous` or `Unanswerable`."""
    text = strip_courtesies(question)
    match = _match_change_question(text)
    if not match:
        return None
    groups = match.groupdict(default="")
    subject = groups.get("subject", "")
    clauses = _THAN.sub(" vs ", ("" if _NAMES_NOTHING.fullmatch(subject) else subject) + groups["rest"])
    parsed = _edit_last(clauses, last, view, calendar) if last else parse_question(clauses, view, calendar)
    if not parsed:
        return None
    query = parsed.metric_query
    keeps_last_period = last is not None and last.period == query.period
    if "during" not in text.split() and not keeps_last_period and not query.compare_to:
        parsed = replace(parsed, metric_query=_split_range(query, calendar))
    direction = bool(groups.get("up")) - bool(groups.get("down"))
    return ChangeQuestion(question, parsed, assumed_direction=direction)


def format_change_question(query: MetricQuery, model: SemanticModel) -> str:
    """Write the question that asks why the query's metric changed."""
    period = query.period
    ends = RANGE.fullmatch(period)
    if ends and ends["last"] not in ("date", "yesterday"):  # "Year to date" is not a range.
        period = f"during {ends['first']} to {ends['last']}"
    metric = query_to_text(MetricQuery(metrics=query.metrics), model)
    plain = MetricQuery(**query.model_dump(include={"metrics", "dimensions", "conditions", "filters", "grain"}))
    worded = plain.model_copy(
        update={"period": period, "compare": bool(query.compare_to), "compare_to": query.compare_to}
    )
    rest = query_to_text(worded, model).removeprefix(metric)
    is_acronym = metric[1:2].isupper()
    subject = metric if is_acronym else metric[0].lower() + metric[1:]
    return f"Why did {subject} change{rest}?"


def _match_change_question(text: str) -> re.Match[str] | None:
    return _WHAT_DROVE.fullmatch(text) or _WHY_DID.fullmatch(text) or _PLAIN_WHY.fullmatch(text)


def _edit_last(clauses: str, last: MetricQuery, view: View, calendar: Calendar) -> ParsedQuery | None:
    """Apply a why's clauses to the thread's query. A period that they name wins over its grain and its comparison."""
    if not clauses:
        return ParsedQuery(last)
    timeless = MetricQuery(
        metrics=last.metrics, conditions=last.conditions, filters=last.filters, term_uses=last.term_uses
    )
    alone = parse_follow_up(clauses, timeless, view, calendar)
    if not alone:
        return None
    if alone.metric_query.period:
        period = calendar.borrow_year(alone.metric_query.period, calendar.parse_period(last.period))
        is_same = not last.grain and calendar.parse_period(period) == calendar.parse_period(last.period)
        compare_to = last.compare_to if is_same or last.compare_to == _YEAR_BEFORE else ""
        edits = {
            "dimensions": last.dimensions,
            "period": last.period,
            "compare": bool(compare_to),
            "compare_to": compare_to,
        }
        whole = parse_follow_up(clauses, timeless.model_copy(update=edits), view, calendar)
        return replace(whole, metric_query=_keep_transforms(whole.metric_query, last)) if whole else None
    return parse_follow_up(clauses, last, view, calendar)


def _keep_transforms(query: MetricQuery, last: MetricQuery) -> MetricQuery:
    """Carry over what the thread's figures were, so that the answer can say what it does not explain."""
    if query.metrics != last.metrics:
        return query
    names = ("share", "running", "rolling", "average_per", "count_groups")
    return query.model_copy(update={name: getattr(last, name) for name in names})


def _split_range(query: MetricQuery, calendar: Calendar) -> MetricQuery:
    """Read "from January to March" as March against January. A longer range of days stays whole."""
    ends = RANGE.fullmatch(query.period)
    if not ends:
        return query
    whole = calendar.parse_period(query.period)
    first = calendar.parse_period(ends["first"])
    last = calendar.parse_period(ends["last"])
    before_last = last.previous() if last else None
    if not whole or not whole.start or not first or not last or not before_last:
        return query
    if before_last.start == whole.start and before_last.unit == first.unit:
        return query.model_copy(update={"period": ends["last"]})
    if last.unit == "day":
        return query
    if first.unit != last.unit:
        raise Unanswerable("Those two periods differ in length. Name two alike, or put “during” before a range.")
    earlier = Period(whole.start, whole.start + make_duration(first.unit, first.count), first.unit, first.count)
    phrases = (ends["first"], calendar.borrow_year(ends["first"], earlier))
    compare_to = next((phrase for phrase in phrases if calendar.parse_period(phrase) == earlier), str(earlier))
    return query.model_copy(update={"period": ends["last"], "compare": True, "compare_to": compare_to})
