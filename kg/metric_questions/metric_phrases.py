"""What a question measures: metrics by name, a count of things, or a plain aggregate of a number."""

import re

from kg.metric_questions.clauses import Words, can_be_name
from kg.metric_questions.dimension_phrases import collect_name_phrases
from kg.semantic.measures import is_count, is_sum_or_count
from kg.semantic.spec import Entity, Metric
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import View

_AGGREGATES = {
    **dict.fromkeys(("sum", "total"), "sum"),
    **dict.fromkeys(("average", "avg", "mean"), "average"),
    **dict.fromkeys(("minimum", "min"), "minimum"),
    **dict.fromkeys(("maximum", "max"), "maximum"),
}
COUNT_OPENING = re.compile(r"how many|(?:total )?number of|count of|count")
MEASURE_OPENING = re.compile(r"how much|total|")


def match_count_metrics(words: Words, view: View) -> list[str]:
    """The metrics that "how many …" can mean."""
    text, model = " ".join(words), view.semantic_model
    things = [model.get(Entity, name) for name in view.find_semantic_names(Entity, text)] if can_be_name(words) else []
    things = [entity for entity in things if not entity.inferred] or things
    named = _named(words, view)
    if not things:
        return named or _named((*words, "count"), view)
    # "How many refunds" is not the metric that sums refunds. Each table that fits must have its count.
    counts = []
    for entity in things:
        own = [*named, *(it for noun in collect_name_phrases(entity) for it in _named((*noun, "count"), view))]
        fitting = [it for it in map(model.get_metric, dict.fromkeys(own)) if is_count(it, model.dialect)]
        fitting = [it for it in fitting if it.entity == entity.name] or [it for it in fitting if it.name in named]
        if not fitting:
            return []
        counts += [metric.name for metric in fitting]
    return list(dict.fromkeys(counts))


def match_metrics(words: Words, view: View) -> list[list[str]]:
    """Each reading of "revenue", "revenue and refunds" or "average invoice total", as its metrics."""
    if found := _named(words, view) or _aggregates(words, view):
        return [[name] for name in found]
    for at in (at for at, word in enumerate(words) if word in ("and", ",")):
        rest = words[at + 2 :] if words[at + 1 : at + 2] == ("and",) else words[at + 1 :]
        firsts = _named(words[:at], view) or _aggregates(words[:at], view)
        if pairs := [[first, *others] for first in firsts for others in match_metrics(rest, view)]:
            return pairs
    return []


def can_be_totalled(name: str, view: View) -> bool:
    """Whether "total …" can mean this metric: not an average or a ratio."""
    metric, dialect = view.semantic_model.get_metric(name), view.semantic_model.dialect
    return is_sum_or_count(metric.sql, dialect) if metric.sql else bool(metric.formula) and "/" not in metric.formula


def _named(words: Words, view: View) -> list[str]:
    return view.find_semantic_names(Metric, " ".join(words)) if can_be_name(words) else []


def _aggregates(words: Words, view: View) -> list[str]:
    """As in "sum of invoice total". Without its entity, a number must be the only one of its name."""
    if words[-1:] in (("total",), ("amount",)) and words[0] not in _AGGREGATES and words[1:]:
        words = ("sum", *words)
    if len(words) < 2 or words[0] not in _AGGREGATES or not can_be_name(words):
        return []
    rest = tuple(word for word in (words[2:] if words[1] == "of" else words[1:]) if word not in ("the", "all"))
    splits = [(rest[:at], rest[at:]) for at in range(1, len(rest))]
    splits += [(rest[at + 1 :], rest[:at]) for at, word in enumerate(rest) if word == "of"]
    found = []
    for noun, number in splits:
        for entity in (
            view.semantic_model.get(Entity, name) for name in view.find_semantic_names(Entity, " ".join(noun))
        ):
            spellings = {
                normalize_phrase(" ".join(number)),
                (*name_to_phrase(entity.name), *normalize_phrase(" ".join(number))),
            }
            numbers = [it for it in entity.attributes if it.type == "number" and spellings & collect_name_phrases(it)]
            found += [f"{_AGGREGATES[words[0]]}:{entity.name}.{attribute.name}" for attribute in numbers]
    anywhere = view.graph.find_semantic_names("number", normalize_phrase(" ".join(rest)))
    if not found and len(anywhere) == 1 and view.semantic_model.find(Entity, anywhere[0].partition(".")[0]):
        return [f"{_AGGREGATES[words[0]]}:{anywhere[0]}"]
    return list(dict.fromkeys(found))
