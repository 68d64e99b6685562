"""Recognizes a question for one of the team's metrics that the import left out or the build withdrew."""

from collections.abc import Iterator

from kg.metric_questions.dimension_phrases import collect_name_phrases
from kg.metric_questions.words import Words
from kg.semantic.model import split_aggregate_name
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Entity, Metric, OmittedMetric
from kg.store.glossary import Definition
from kg.text.tokens import contains_phrase, extract_terms, name_to_phrase, normalize_phrase
from kg.view import View

_TOTAL_WORDS = {"count", "n", "num", "number", "of", "sum", "total"}
_AGGREGATE_BY_ABBREVIATION = {"avg": "average", "mean": "average", "min": "minimum", "max": "maximum"}
_MIN_SHARED_WORDS = 0.5
_WITHDRAWN_REASON = "its definition does not fit the warehouse. `askwell build` says which part"


def explain_omitted_metric(question: str, view: View) -> str | None:
    """Say why a metric that the question names cannot be computed, or return None if it names no such metric."""
    words = normalize_phrase(question)
    matches = [
        (len(phrase), metric)
        for metric in _iter_omitted_metrics(view)
        for phrase in collect_name_phrases(metric)
        if contains_phrase(words, phrase) and not _is_within_governed_name(phrase, words, view)
    ]
    if not matches:
        return None
    _, longest = max(matches, key=lambda match: match[0])
    return _explain(longest, view)


def describe_omitted_metrics(question: str, view: View, limit: int) -> list[str]:
    """Describe the omitted metrics whose names share most of their words with a question, the closest first."""
    terms = set(extract_terms(question))
    shares = {}
    for metric in _iter_omitted_metrics(view):
        names = [set(extract_terms(name)) for name in [metric.name, *metric.synonyms]]
        share = max(len(name & terms) / max(len(name), 1) for name in names)
        if share >= _MIN_SHARED_WORDS and (explanation := _explain(metric, view)):
            is_readable = metric.description and not view.mentions_hidden_name(metric.description, metric.tables)
            meaning = f" It means: {metric.description}" if is_readable else ""
            shares[explanation + meaning] = share
    return sorted(shares, key=lambda text: -shares[text])[:limit]


def require_no_stand_in(query: MetricQuery, question: str, view: View) -> None:
    """Raise `Unanswerable` if the query would answer in place of an omitted metric."""
    subjects = {subject for name in query.metrics for subject in _list_drafted_subjects(name, view)}
    for metric in _iter_omitted_metrics(view):
        for phrase in collect_name_phrases(metric):
            if _reduce_to_subject(phrase) in subjects or _is_read_in_parts(phrase, query, question, view):
                raise Unanswerable(_explain(metric, view) or "That has a definition which is not available here.")


def _iter_omitted_metrics(view: View) -> Iterator[OmittedMetric]:
    """Yield the team's metrics that the graph lacks, whatever the asker's policy."""
    governed = {name for kind, name in view.graph.governed_elements if kind == Metric.kind}
    for spec in view.sources.list_model_files():
        yield from (metric for metric in spec.omitted_metrics if metric.name not in governed)
        for metric in spec.metrics:
            if not metric.hidden and metric.name not in governed:
                tables = [entity.table for entity in spec.entities if metric.entity in (None, entity.name)]
                common = metric.model_dump(include={"name", "description", "synonyms", "source_location"})
                yield OmittedMetric(**common, reason=_WITHDRAWN_REASON, tables=tables)


def _explain(metric: OmittedMetric, view: View) -> str | None:
    """Name a metric and why it is missing, or return None if the asker's policy hides either."""
    if view.policy.clauses:
        entry = Definition(metric.name, metric.reason, metric.source_file)
        if not view.can_read_tables(*metric.tables) or view.filter_definitions([entry]) != [entry]:
            return None
    return f"The team's metric `{metric.name}` ({metric.source_file}) was left out: {metric.reason.rstrip('.')}."


def _is_within_governed_name(phrase: Words, words: Words, view: View) -> bool:
    """Return whether the phrase is, or is part of, the name of one of the team's working metrics in the question."""
    for start in range(len(words)):
        for end in range(start + 1, min(start + len(phrase) + 4, len(words) + 1)):
            if contains_phrase(words[start:end], phrase):
                names = view.graph.find_semantic_names(Metric.kind, words[start:end])
                if any((Metric.kind, name) in view.graph.governed_elements for name in names):
                    return True
    return False


def _is_read_in_parts(phrase: Words, query: MetricQuery, question: str, view: View) -> bool:
    """Return whether a name such as "active users" was read as another metric with a filter or a dimension.

    A working metric with a period is no stand-in: "revenue YTD" means the same either way.
    """
    words = normalize_phrase(question)
    subject = _reduce_to_subject(phrase)
    if len(subject) < 2 or not (contains_phrase(words, phrase) or contains_phrase(words, subject)):
        return False
    if _is_within_governed_name(subject, words, view):
        return False
    return bool(query.conditions or query.filters or query.dimensions or query.grain) and set(subject).isdisjoint(
        normalize_phrase(query.period)
    )


def _list_drafted_subjects(name: str, view: View) -> list[Words]:
    """Return the phrases for what a drafted metric counts or aggregates. A metric of the team's has none."""
    metric = view.semantic_model.get_metric(name)
    if not metric.inferred or not metric.entity:
        return []
    entity = view.semantic_model.get(Entity, metric.entity)
    nouns = collect_name_phrases(entity)
    aggregate = split_aggregate_name(name)
    if not aggregate:
        return [_reduce_to_subject(noun) for noun in nouns]
    attribute = entity.find_attribute(aggregate.attribute)
    numbers = collect_name_phrases(attribute) if attribute else {name_to_phrase(aggregate.attribute)}
    phrases = [(aggregate.function, *noun, *number) for noun in [(), *nouns] for number in numbers]
    counted = {_reduce_to_subject(noun) for noun in nouns}  # The sum of `orders.total` is not a count of orders.
    return [subject for phrase in phrases if (subject := _reduce_to_subject(phrase)) and subject not in counted]


def _reduce_to_subject(phrase: Words) -> Words:
    """Drop the words that only say "all of them", so that "number of licences" and "licence count" are the same."""
    return tuple(_AGGREGATE_BY_ABBREVIATION.get(word, word) for word in phrase if word not in _TOTAL_WORDS)
