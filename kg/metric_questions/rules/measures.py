"""What is measured: "how many orders", "total revenue", "revenue vs refunds"."""

from kg.metric_questions.metric_phrases import can_be_totalled
from kg.metric_questions.parts import Part, Reading, require
from kg.semantic.query import Records
from kg.semantic.spec import Entity

_EDIT_KINDS = ("opener", "instead", "also", "only")
_BARE_KINDS = {"measure", "count", "total", "verb", "which"}
_MODIFIER_KINDS = ("restriction", "not", "grain", "period", "total", "overall")
"""These may stand between "how many" and its noun."""
_RESTRICTING_WORDS = frozenset({"of", "in", "for", "on", "at", "during", "with", "where", "whose", "that"})
"""In "revenue for large orders", the second metric says which rows count, and is not another figure to show."""


def read_measure(reading: Reading) -> None:
    """Set the metrics. In a follow-up they replace the previous ones, or with "also" join them."""
    query = reading.query
    measure = reading.measure
    if not measure:
        return
    if reading.previous:
        is_bare = all(part.kind in _BARE_KINDS for part in reading.seen)
        require(is_bare or reading.mentions(*_EDIT_KINDS))  # Anything else is a new question.
        require(measure.naming != "records" or reading.mentions("list"))
    if reading.previous and not query.records and reading.take_all("also"):
        query.metrics = list(dict.fromkeys([*query.metrics, *measure.metrics]))
    else:
        query.metrics = list(measure.metrics)
        query.thresholds = [threshold for threshold in query.thresholds if threshold.metric in query.metrics]
        query.records = Records() if measure.naming == "records" else None
        query.count_groups = query.count_groups and bool(query.thresholds)

    before = [part for part in reading.parts if part.position < measure.position]
    _take_how_many(measure, before, reading)
    if totals := [part for part in before if part.kind == "total" or part.text == "total"]:
        require(measure.naming != "records" and all(can_be_totalled(name, reading.view) for name in measure.metrics))
        reading.remove(*totals)


def _take_how_many(measure: Part, before: list[Part], reading: Reading) -> None:
    """Take the words that ask for a count of the measure. Those in "how many accounts had tickets" are not such."""
    opening = [part for part in before if part.kind not in _MODIFIER_KINDS][-1:]
    if opening and opening[0].kind == "count":
        require(measure.naming in ("count", "stock"))
        reading.remove(*opening)
    elif measure.naming in ("count", "stock") and not reading.take("measure count"):
        require(not reading.mentions("count") or reading.mentions("dimension", "unit"))
        if measure.naming == "stock":
            require(reading.mentions("by", "per", "each", "share") and not reading.mentions("order"))


def read_other_metrics(reading: Reading) -> None:
    """Add the metrics in "revenue vs refunds" or "revenue and number of orders"."""
    query = reading.query
    while found := reading.take("measure versus|also? count|total? metric") or reading.take("versus|also metric"):
        first, *connectors, other = found
        between = reading.words[first.end : other.position]
        is_listed = between and _RESTRICTING_WORDS.isdisjoint(between)
        require(not query.records and (connectors or first.kind != "measure" or is_listed))
        if other.naming == "count" and not connectors and first.kind == "measure":
            require(not reading.mentions("order", "quality", "which"))  # The noun is then what is ranked.
        if any(part.kind == "count" for part in connectors):
            require(reading.is_count(other.metrics[0]))
        query.metrics = list(dict.fromkeys([*query.metrics, *other.metrics]))
        reading.take_all("compare")


def check_measure(reading: Reading) -> None:
    """Refuse words that promise more than the metric gives."""
    query = reading.query
    measure = reading.measure
    if reading.take_all("level"):
        _require_level(reading)
    if not measure:
        if reading.take_all("count"):  # "How many in total?"
            require(all(map(reading.is_count, query.metrics)))
    elif measure.naming == "stock":
        require(not query.period and not query.grain)
        reading.remarks.append(f"“{measure.text}” are counted by the metric {query.metrics[0].replace('_', ' ')}.")
    elif measure.naming == "count" and not reading.mentions("count") and not reading.previous:
        _require_figure_of_bare_noun(reading)
    elif measure.naming == "metric" and reading.asks_to_show and not reading.mentions("count", "total"):
        is_noun = reading.view.find_semantic_names(Entity, measure.text) and reading.is_count(measure.metrics[0])
        require(not is_noun or query.dimensions or query.grain or query.has_figure_transform or query.records)


def _require_level(reading: Reading) -> None:
    """Keep "right now" and "at the end of March" from becoming a total over time."""
    query = reading.query
    sources = [measure.source for measure in reading.list_measures()]
    is_level = all(source.snapshot or any(timing.cumulative for timing in source.timings) for source in sources)
    counts_things = reading.measure is not None and reading.measure.naming != "metric"
    has_state = query.records or query.conditions or query.filters
    require(is_level or (counts_things and has_state and not query.period and not query.grain))


def _require_figure_of_bare_noun(reading: Reading) -> None:
    """Take "tickets last month" for a count, but not "tickets in Japan" or "tracks by name", which may be lists."""
    query = reading.query
    may_be_list = reading.subjects or any(map(_may_mean_sort_order, reading.seen))
    is_grouped = query.grain or (query.dimensions and not may_be_list)
    is_computed = query.has_figure_transform or query.thresholds or (query.limit and reading.subjects)
    is_governed = not reading.model.get_metric(query.metrics[0]).inferred
    asks_for_rows = reading.asks_to_show or reading.mentions("list") or reading.words[0] == "which"
    require(is_grouped or is_computed or (query.period and is_governed and not asks_for_rows))


def _may_mean_sort_order(part: Part) -> bool:
    """Return whether "by" this dimension could be a sort order: it is a number, or it tells single rows apart."""
    dimension = part.dimension
    if part.kind != "dimension" or not dimension:
        return False
    attribute = dimension.attribute
    if attribute and attribute.type == "number":
        return True
    return not dimension.path and (not attribute or attribute.personal or attribute.name in dimension.entity.label)
