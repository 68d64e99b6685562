"""What an overview covers, and how words such as "only Germany" change that."""

from dataclasses import dataclass, field, replace

from agents.core.run_context import RunContext
from kg.metric_questions.parser import ParsedQuery, parse_follow_up
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Metric

_PLAIN_FIELDS = {"metrics", "period", "conditions", "filters"}


@dataclass(frozen=True)
class Scope:
    """The metrics, filter and period of a digest, or of a check for unusual days."""

    readings: list[ParsedQuery]
    """Each metric with the question's filter, and without a period."""
    period: str = ""
    """Empty if the question names none."""
    is_named: bool = False
    """The question names its metrics, so they are not the key metrics."""
    is_against_last_year: bool = False
    unfit: list[Metric] = field(default_factory=list)
    """The metrics to which the filter does not apply, or not in just one way."""


def is_plain(parsed: ParsedQuery) -> bool:
    """Return whether a reading is sure, and holds nothing but metrics, a filter and a period."""
    query = parsed.metric_query
    return parsed.is_certain and query.dump_fields().keys() <= _PLAIN_FIELDS and not query.uses_date_parts


def split_metrics(readings: list[ParsedQuery]) -> list[ParsedQuery]:
    """Return a reading for each metric, with only its filter."""
    cleared = {"grain": "", "period": "", "term_uses": []}
    return [
        replace(parsed, metric_query=parsed.metric_query.model_copy(update={"metrics": [name], **cleared}))
        for parsed in readings
        for name in parsed.metric_query.metrics
    ]


def edit_scope(scope: Scope, text: str, run: RunContext) -> Scope | None:
    """Apply words that change the period, the filter or the metrics. None if they say anything else."""
    edits = []
    unfit = list(scope.unfit)
    kept = []
    for reading in scope.readings:
        query = reading.metric_query.model_copy(update={"period": scope.period})
        try:
            parsed = parse_follow_up(text, query, run.view, run.calendar)
        except Unanswerable:
            parsed = None
        if not parsed or not parsed.is_certain:
            unfit.append(run.view.semantic_model.get_metric(query.metrics[0]))
            continue
        if not is_plain(parsed):
            return None
        edits.append(replace(parsed, terms=tuple(dict.fromkeys((*reading.terms, *parsed.terms)))))
        kept.append(parsed.metric_query.metrics == query.metrics)
    periods = {parsed.metric_query.period for parsed in edits}
    if len(periods) != 1:
        return None
    edited = replace(scope, readings=split_metrics(edits), period=periods.pop(), unfit=unfit)
    if all(kept):
        return edited
    by_metric = {parsed.metric_query.metrics[0]: parsed for parsed in edited.readings}
    return replace(edited, readings=list(by_metric.values()), is_named=True, unfit=[])
