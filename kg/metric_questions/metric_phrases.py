"""Finds what a question measures: metrics by name, a count of an entity, or a plain aggregate of a number."""

from collections.abc import Iterator

from kg.metric_questions.dimension_phrases import collect_name_phrases
from kg.metric_questions.parts import Part
from kg.metric_questions.words import Words, can_be_name, iter_splits, strip_first
from kg.schema.heuristics import describe_snapshot_risk, find_aggregation_risk
from kg.semantic.measures import is_count, is_sum_or_count
from kg.semantic.model import ROWS_OF_ENTITY
from kg.semantic.spec import Entity, Metric
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import View

_MAX_UNCHECKED_WORDS = 6
_IRREGULAR_PARTICIPLES = ("won", "lost", "sold", "paid", "sent", "spent")
_AGGREGATE_BY_WORD = {
    "sum": "sum",
    "total": "sum",
    "average": "average",
    "avg": "average",
    "mean": "average",
    "minimum": "minimum",
    "min": "minimum",
    "maximum": "maximum",
    "max": "maximum",
}


def iter_measure_parts(words: Words, view: View) -> Iterator[tuple[list[Part], int]]:
    """Yield the readings of each run of words that can be what a question measures, and where that run ends.

    A metric's name comes before a noun to count, and that before records to list. Then longer runs come first.
    """
    spans = [
        (start, start + length)
        for length in range(len(words), 0, -1)
        for start in range(len(words) - length + 1)
        if _may_name_measure(words[start : start + length], view)
    ]
    matchers = (
        ("metric", match_metrics),
        ("count", match_count_metrics),
        ("stock", _match_stocks),
        ("records", _match_records),
    )
    for naming, match in matchers:
        for start, end in spans:
            text = " ".join(words[start:end])
            if readings := match(words[start:end], view):
                yield [Part("measure", "", text, start, tuple(names), naming) for names in readings], end


def _may_name_measure(words: Words, view: View) -> bool:
    """Rule out, without a lookup, the words that no name ends in, and long runs that are no list of names."""
    if len(words) > _MAX_UNCHECKED_WORDS:
        unknown = set(normalize_phrase(" ".join(words))) - view.graph.semantic_words
        if not unknown <= {"and", "of", "the", *_AGGREGATE_BY_WORD}:
            return False
    last = normalize_phrase(words[-1])
    return words[-1] == "%" or (
        bool(last) and not view.graph.semantic_words.isdisjoint([last[-1], _to_gerund(last[-1])])
    )


def _to_gerund(verb: str) -> str:
    return f"{verb.removesuffix('ed')}ing"


def _match_reworded_names(words: Words, view: View) -> list[str]:
    """Return the team's metrics that "accounts churned", "won deals" or "bill" name as a verb."""
    names = []
    if len(words) == 1:
        names = match_named_metrics((_to_gerund(words[0]),), view)
    elif len(words) == 2 and any(word.endswith("ed") or word in _IRREGULAR_PARTICIPLES for word in words):
        names = match_named_metrics(words[::-1], view)
    return [name for name in names if not view.semantic_model.get_metric(name).inferred]


def _match_records(words: Words, view: View) -> list[list[str]]:
    entities = _find_entities(words, view) if can_be_name(words) else []
    governed = [entity for entity in entities if not entity.inferred]
    return [[f"{ROWS_OF_ENTITY}{entity.name}"] for entity in governed or entities]


def _match_stocks(words: Words, view: View) -> list[list[str]]:
    """Return a metric that counts all of an entity's rows under another name, as "signups" may count accounts."""
    model = view.semantic_model
    if not can_be_name(words) or match_count_metrics(words, view):
        return []
    readings = []
    for entity in _find_entities(words, view):
        metrics = filter(None, (model.find(Metric, name) for name in view.graph.list_governed_metrics(entity.table)))
        readings += [
            [metric.name]
            for metric in metrics
            if metric.entity == entity.name
            and metric.sql.replace(" ", "").upper() in ("COUNT(*)", "SUM(1)")
            and not (metric.filters or metric.where or metric.snapshot or metric.cumulative or metric.offset)
        ]
    return readings[:1]


def match_named_metrics(words: Words, view: View) -> list[str]:
    """Return the metrics that have these words as a name or a synonym. A metric's own name beats another's synonym."""
    spelled = tuple("pct" if word == "%" else word for word in words)
    names = view.find_semantic_names(Metric, " ".join(spelled)) if can_be_name(spelled) else []
    names = [name for name in names if (Metric.kind, name) in view.graph.governed_elements] or names
    if words[-1:] != ("%",):  # A label such as "Margin %" is indexed without its sign, and so may look like another.
        phrase = normalize_phrase(" ".join(words))
        return [name for name in names if name_to_phrase(name) == phrase] or names
    return names


def match_metrics(words: Words, view: View) -> list[list[str]]:
    """Return each reading of "revenue", "revenue and refunds" or "average invoice total" as a list of metric names."""
    if names := _match_one_metric(words, view):
        return [[name] for name in names]
    for first, rest in iter_splits(words, ("and", ",", "&")):
        readings = [
            [name, *others]
            for name in _match_one_metric(first, view)
            for others in match_metrics(strip_first(rest, ("and",)), view)
        ]
        if readings:
            return readings
    return []


def match_count_metrics(words: Words, view: View) -> list[list[str]]:
    """Return each reading of the words after "how many" as a list of one metric name."""
    named = match_named_metrics(words, view) or _match_reworded_names(words, view)
    entities = _find_entities(words, view) if can_be_name(words) else []
    if not entities:
        return [[name] for name in named or match_named_metrics((*words, "count"), view)]

    governed = [entity for entity in entities if not entity.inferred]
    names = []
    for entity in governed or entities:
        counts = _find_counts(entity, named, view)
        if not counts:  # This entity may be the one meant, so another's count would be a guess.
            return []
        names += counts
    return [[name] for name in dict.fromkeys(names)]


def find_count_risk(words: Words, view: View) -> str | None:
    """Return why the draft has no count of the entity that the words name, if that is because it could mislead."""
    if not can_be_name(words) or match_count_metrics(words, view):
        return None
    for entity in _find_entities(words, view):
        if entity.is_snapshot:
            return describe_snapshot_risk(entity.table)
        if (table := view.find_table(entity.table)) and (risk := find_aggregation_risk(table)):
            return risk
    return None


def can_be_totalled(name: str, view: View) -> bool:
    """Return whether "total …" can mean this metric, which rules out averages and ratios."""
    metric = view.semantic_model.get_metric(name)
    if metric.sql:
        return is_sum_or_count(metric.sql, view.semantic_model.dialect)
    return bool(metric.formula) and "/" not in metric.formula


def _match_one_metric(words: Words, view: View) -> list[str]:
    return match_named_metrics(words, view) or _match_aggregates(words, view) or _match_reworded_names(words, view)


def _find_entities(words: Words, view: View) -> list[Entity]:
    return [view.semantic_model.get(Entity, name) for name in view.find_semantic_names(Entity, " ".join(words))]


def _find_counts(entity: Entity, named: list[str], view: View) -> list[str]:
    """Return the metrics that count an entity, among `named` and those called "<entity> count".

    Only counts qualify: "how many refunds" is not the metric that sums refunds.
    """
    model = view.semantic_model
    candidates = list(named)
    for noun in collect_name_phrases(entity):
        candidates += match_named_metrics((*noun, "count"), view)
    metrics = [model.get_metric(name) for name in dict.fromkeys(candidates)]
    counts = [metric for metric in metrics if is_count(metric, model.dialect)]
    own_counts = [metric.name for metric in counts if metric.entity == entity.name]
    return own_counts or [metric.name for metric in counts if metric.name in named]


def _match_aggregates(words: Words, view: View) -> list[str]:
    """Return the plain aggregates that words such as "average of invoice total" can mean."""
    if len(words) < 2:
        return []
    if words[0] not in _AGGREGATE_BY_WORD and words[-1] in ("total", "amount"):
        words = ("sum", *words)
    if words[0] not in _AGGREGATE_BY_WORD or not can_be_name(words):
        return []
    function = _AGGREGATE_BY_WORD[words[0]]
    subject = tuple(word for word in strip_first(words[1:], ("of",)) if word not in ("the", "all"))
    numbers = _match_qualified_numbers(subject, view) or _match_unique_number(subject, view)
    return [f"{function}:{number}" for number in numbers]


def _match_qualified_numbers(words: Words, view: View) -> list[str]:
    """Return the numbers, as `entity.attribute`, that "invoice total" or "total of invoices" can mean."""
    splits = [(words[:index], words[index:]) for index in range(1, len(words))]
    splits += [(after, before) for before, after in iter_splits(words, ("of",))]
    numbers = []
    for entity_words, attribute_words in splits:
        for entity in _find_entities(entity_words, view):
            numbers += _match_entity_numbers(entity, attribute_words)
    return list(dict.fromkeys(numbers))


def _match_entity_numbers(entity: Entity, words: Words) -> list[str]:
    """Return the entity's numbers that words can name. For invoices, "total" also names `invoice_total`."""
    phrase = normalize_phrase(" ".join(words))
    spellings = {phrase, name_to_phrase(entity.name) + phrase}
    return [
        f"{entity.name}.{attribute.name}"
        for attribute in entity.attributes
        if attribute.type == "number" and spellings & collect_name_phrases(attribute)
    ]


def _match_unique_number(words: Words, view: View) -> list[str]:
    """Return a number that is named without its entity, if no other has that name and the asker may see it."""
    numbers = view.graph.find_semantic_names("number", normalize_phrase(" ".join(words)))
    if len(numbers) != 1:
        return []
    entity_name, _, _ = numbers[0].partition(".")
    return numbers if view.semantic_model.find(Entity, entity_name) else []
