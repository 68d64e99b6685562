"""Reads "how are we doing?" and its like, with any metrics, period and filter."""

import re
from dataclasses import replace

from agents.core.run_context import RunContext
from agents.watch.key_metrics import list_key_metrics
from agents.watch.scope import Scope, edit_scope, is_plain, split_metrics
from kg.metric_questions.parser import ParsedQuery, parse_question
from kg.semantic.query import MetricQuery, Unanswerable
from kg.text.normalize import strip_courtesies
from kg.text.periods import Calendar

MAX_FEATURED = 12
MAX_UNFEATURED = 6
_IS = r"(?: are|'re| is|'s|s| was| were| have| has)"
_DOING = r"(?:doing|going|looking|performing|tracking)"
_US = r"(?:we|it(?= going)|things|(?:the |our )?(?:business|company|numbers))"
_LEAD = r"(?:(?:can|could) you )?(?:(?:give|show|send|get|tell)(?: me| us)? |what(?:'s|'re| is| are| were) )?"
_OPENING = re.compile(
    rf"(?:how{_IS} {_US}(?: been)? {_DOING}"
    rf"|how(?: did| have| has) {_US} (?:do|done|go|perform|performed)"
    r"|how(?: is|'s|s| was) (?:the |our )?business"
    rf"|{_LEAD}(?:(?:the|our|my|an?) )?(?:(?P<pace>daily|weekly|monthly|quarterly|yearly|annual) )?"
    r"(?:key (?:metrics|numbers|figures)|kpis|(?:metrics |kpi )?digest|business (?:overview|summary)))"
    r"(?: overall)?(?:,? (?P<rest>.+))?"
)
_PERIOD_BY_PACE = {
    "daily": "yesterday",
    "weekly": "last week",
    "monthly": "last month",
    "quarterly": "last quarter",
    "yearly": "last year",
    "annual": "last year",
}
_PREPOSITION = re.compile(r"^(?:in|for|during|over|on|of|with|so far) ")
_OF_SUBJECT = re.compile(rf"how{_IS} (?P<subject>.+?)(?: been)? {_DOING}(?:,? (?P<rest>.+))?")
_SMALL_TALK = re.compile(rf"how{_IS} it going(?: today)?")
_OF_PERIOD = re.compile(r"how (?:was|did|has) (?P<period>.+?)(?: go| been)?")
_AGAINST_LAST_YEAR = re.compile(r",? ?\b(?:vs\.?|versus|against|compared (?:to|with)) (?:last year|a year ago)$")


def read_request(text: str, run: RunContext) -> Scope | None:
    """Return what a digest is to cover, or None unless every word of the text asks for one."""
    opening = _split_opening(text, run.calendar)
    if not opening:
        return None
    period, rest = opening
    rest, against_last_year = _AGAINST_LAST_YEAR.subn("", rest)
    scope = _read_clauses(rest, run)
    if not scope or not scope.readings:
        return None
    period = scope.period or period or ("this year" if against_last_year else "")
    return replace(scope, period=period, is_against_last_year=bool(against_last_year))


def find_implied_period(text: str) -> str:
    """Return the period that a request such as "weekly digest" implies, or "" for any other text."""
    match = _OPENING.fullmatch(strip_courtesies(text).rstrip("?!. "))
    return _PERIOD_BY_PACE.get(match["pace"], "") if match else ""


def _split_opening(text: str, calendar: Calendar) -> tuple[str, str] | None:
    """Return the period that the opening implies, as "weekly" does, and the other words. None without an opening."""
    words = strip_courtesies(text).rstrip("?!. ")
    if _SMALL_TALK.fullmatch(words):
        return None
    if match := _OPENING.fullmatch(words):
        return _PERIOD_BY_PACE.get(match["pace"], ""), match["rest"] or ""
    if match := _OF_SUBJECT.fullmatch(words):
        return "", f"{match['subject']} {match['rest'] or ''}".strip()
    match = _OF_PERIOD.fullmatch(words)
    return (match["period"], "") if match and calendar.parse_period(match["period"]) else None


def _read_clauses(clauses: str, run: RunContext) -> Scope | None:
    """Read words as metrics, a period and a filter, or return None if they say anything else."""
    metrics = list_key_metrics(run, MAX_FEATURED)
    metrics = metrics if metrics and metrics[0].featured else metrics[:MAX_UNFEATURED]
    scope = Scope([ParsedQuery(MetricQuery(metrics=[metric.name])) for metric in metrics])
    bare = _PREPOSITION.sub("", clauses)
    if not clauses or run.calendar.parse_period(bare):
        return replace(scope, period=bare)
    try:
        named = parse_question(bare, run.view, run.calendar)
    except Unanswerable:
        return None
    if named:
        return Scope(split_metrics([named]), named.metric_query.period, is_named=True) if is_plain(named) else None
    edited = edit_scope(scope, clauses, run)
    return edited if edited and not edited.is_named else None
