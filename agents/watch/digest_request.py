"""Reads "how are we doing?" and its like, with any period and filter."""

import re
from dataclasses import dataclass, field, replace

from agents.core.run_context import RunContext
from kg.metric_questions.parser import ParsedQuery, parse_follow_up
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Metric
from kg.text.normalize import strip_courtesies

_US = r"(?:we|things|(?:the |our )?(?:business|company|numbers))"
_LEAD = r"(?:(?:can|could) you )?(?:(?:give|show|send|get|tell)(?: me| us)? |what(?:'s|'re| is| are| were) )?"
_OPENING = re.compile(
    rf"(?:how(?: are|'re| is|'s|s| was| were| have| has) {_US}(?: been)? (?:doing|going|looking|performing)"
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
_PREPOSITION = re.compile(r"^(?:in|for|during|over|on|of|so far) ")
_SCOPE_FIELDS = {"metrics", "period", "conditions", "filters"}


@dataclass(frozen=True)
class DigestRequest:
    """What a digest is to cover."""

    period: str
    """Empty if the question names none."""
    readings: list[ParsedQuery]
    """Each metric with the question's filter, and without a period."""
    unfit: list[Metric] = field(default_factory=list)
    """The metrics to which the filter does not apply, or not in just one way."""


def split_opening(text: str) -> tuple[str, str] | None:
    """Return the period that a word such as "weekly" implies and the words after the opening, or None without one."""
    match = _OPENING.fullmatch(strip_courtesies(text).rstrip("?!. "))
    return (_PERIOD_BY_PACE.get(match["pace"], ""), match["rest"] or "") if match else None


def read_request(implied_period: str, rest: str, metrics: list[Metric], run: RunContext) -> DigestRequest | None:
    """Read the words after the opening as a period and a filter, or return None if they say anything else."""
    phrase = _PREPOSITION.sub("", rest)
    if not rest or run.calendar.parse_period(phrase):
        return DigestRequest(phrase or implied_period, [ParsedQuery(MetricQuery(metrics=[m.name])) for m in metrics])

    readings = []
    unfit = []
    periods = set()
    for metric in metrics:
        try:
            parsed = parse_follow_up(rest, MetricQuery(metrics=[metric.name]), run.view, run.calendar)
        except Unanswerable:
            parsed = None
        if not parsed or not parsed.is_certain:
            unfit.append(metric)
            continue
        query = parsed.metric_query
        fields = query.dump_fields().keys()
        if query.metrics != [metric.name] or not {"metrics"} < fields <= _SCOPE_FIELDS or query.uses_date_parts:
            return None
        periods.add(query.period)
        readings.append(replace(parsed, metric_query=query.model_copy(update={"period": "", "term_uses": []})))
    return DigestRequest(periods.pop() or implied_period, readings, unfit) if len(periods) == 1 else None
