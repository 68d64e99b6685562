"""Parses questions about whether anything is unusual.

question = [is there | were there] (anything ODD | any ANOMALIES) [happening] {clause}
    | any (spikes | drops) {clause} | did anything (spike | drop) {clause}
    | (is | does) METRIC {clause} [look] ODD {clause}
"""

import re

from agents.core.run_context import RunContext
from agents.watch.key_metrics import list_key_metrics
from agents.watch.scope import Scope, split_metrics
from kg.metric_questions.parser import ParsedQuery, parse_follow_up, parse_question
from kg.semantic.query import MetricQuery
from kg.text.normalize import strip_courtesies

MAX_KEY_METRICS = 6
_ODD = r"(?:unusual|odd|strange|weird|abnormal|anomalous|unexpected|surprising|out of the ordinary)"
_JUMPS = r"(?:spikes?|dips?|drops|jumps|outliers?)"
_ANOMALIES = rf"(?:anomal(?:y|ies)|surprises|{_ODD} (?:days?|activity|numbers|figures|changes|movements|{_JUMPS}))"
_OPENER = r"(?:(?:is|are|was|were|has|have|did|does)(?: there)?(?: been)? |(?:do|did) you (?:see|notice) |see )?"
_REST = r"(?P<rest>(?:,? .+)?)"
_FRAMES = (
    re.compile(rf"{_OPENER}any {_JUMPS}(?: or {_JUMPS})?{_REST}"),
    re.compile(rf"(?:did|has) anything (?:drop(?:ped)?|dip(?:ped)?|spiked?|jump(?:ed)?|fall(?:en)?){_REST}"),
    re.compile(
        rf"{_OPENER}(?:(?:anything|something)(?: looks?| seem)? {_ODD}|(?:any |an |(?:check|look) for |find )?"
        rf"{_ANOMALIES})(?: happen(?:ed|ing)?| going on)?{_REST}"
    ),
    re.compile(
        rf"(?:what(?: is| was|'s| looks) )?{_ODD}(?P<rest>(?: (?:in|about|with|this|last|yesterday|today)\b.*)?)"
    ),
    re.compile(rf"(?:is|are|was|were|has|have|do|does|did) (?P<subject>.+?)(?: look| seem| been)? {_ODD}{_REST}"),
)
_LEADING_WORD = re.compile(r"^(?:in|on|for|with|about|during|over) ")
_EVERYTHING = re.compile(r"^(?:(?:in|with|about) )?(?:the|our) (?:key )?(?:data|numbers|metrics|figures)\b ?")
_LATELY = re.compile(r"\b(?:lately|recently)$")
_SUPPORTED_FIELDS = {"metrics", "conditions", "filters", "period"}


def is_unusual_question(text: str) -> bool:
    """Return whether a text has the frame of such a question, whatever it names."""
    return _find_clauses(text) is not None


def parse_unusual_question(text: str, run: RunContext) -> Scope | None:
    """Return what to check, or None if any word is left over.

    Without a named metric, they are the key metrics to which the question's filters apply.
    Raises `Ambiguous` or `Unanswerable`.
    """
    clauses = _find_clauses(text)
    if clauses is None:
        return None
    bare = _LEADING_WORD.sub("", clauses)
    if not bare or run.calendar.parse_period(bare):
        metrics = list_key_metrics(run, MAX_KEY_METRICS)
        return Scope([ParsedQuery(MetricQuery(metrics=[metric.name])) for metric in metrics], bare)
    if named := parse_question(bare, run.view, run.calendar):
        readings = [named]
    else:
        plain = (MetricQuery(metrics=[metric.name]) for metric in list_key_metrics(run, MAX_KEY_METRICS))
        edits = ((query, parse_follow_up(clauses, query, run.view, run.calendar)) for query in plain)
        readings = [edit for query, edit in edits if edit and edit.metric_query.metrics == query.metrics]
    if not readings or not all(map(_is_supported, readings)):
        return None
    return Scope(split_metrics(readings), readings[0].metric_query.period, is_named=bool(named))


def _find_clauses(text: str) -> str | None:
    words = strip_courtesies(text)
    match = next(filter(None, (frame.fullmatch(words) for frame in _FRAMES)), None)
    if not match:
        return None
    clauses = f"{match.groupdict().get('subject', '')} {match['rest'].strip(', ')}".strip()
    return _LATELY.sub("last 7 days", _EVERYTHING.sub("", clauses))


def _is_supported(parsed: ParsedQuery) -> bool:
    """Return whether a reading is sure, and asks for nothing but each day's figure."""
    query = parsed.metric_query
    fields = query.dump_fields().keys() - ({"grain"} if query.grain == "day" else set())
    return parsed.is_certain and fields <= _SUPPORTED_FIELDS and not query.uses_date_parts
