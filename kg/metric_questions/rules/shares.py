"""Shares: "revenue mix by plan", "what percent of tickets were urgent", "EMEA as a share of total revenue"."""

from kg.metric_questions.parts import Part, Reading, require
from kg.semantic.query import Share


def read_share(reading: Reading) -> None:
    markers = reading.take_all("share")
    if not markers:
        return
    query = reading.query
    require(not query.records)
    # "What % of orders are large" is not each order's share.
    require(not any(part.dimension and part.is_entity and not part.dimension.path for part in reading.subjects))
    reading.take_all("total|overall|all")
    for repeated in reading.take_all("metric"):  # "EMEA revenue as a share of total revenue"
        require(list(repeated.metrics) == query.metrics)
    parts = _find_part(markers, reading)
    if parts:
        names = list(dict.fromkeys(part.restricted_name for part in parts))
        within = [
            name
            for name in query.dimensions
            if name not in names and not any(other.startswith(f"{name}.") for other in names)
        ]
        query.share = Share(of=names, within=within)
        return
    if not query.dimensions and reading.previous and (query.conditions or query.filters):
        names = [*query.filters, *(condition.dimension for condition in query.conditions)]
        query.share = Share(of=names[-1:])
        return
    require(query.dimensions or query.grain)
    parents = [part.value for part in list_parents(reading) if part.value in query.dimensions]
    query.share = Share(within=parents if len(parents) < len(query.dimensions) else [])


def list_parents(reading: Reading) -> list[Part]:
    """Return the groups that follow "within", "each" or "per", as the store does in "top 3 products in each store"."""
    pairs = zip(reading.seen, reading.seen[1:], strict=False)
    return [group for word, group in pairs if word.kind in ("each", "per") and group.kind in ("dimension", "unit")]


def _find_part(markers: list[Part], reading: Reading) -> list[Part]:
    """Return the restrictions that pick out the part. Any others hold for the whole as well."""
    restrictions = reading.restrictions
    measure = reading.measure
    first_marker = markers[0].position
    if not measure:
        return [part for part in restrictions if not reading.query.dimensions]
    before_marker = [part for part in restrictions if part.position < first_marker]
    if first_marker < measure.position:
        if before_marker:
            return before_marker
        verbs = [part.position for part in reading.seen if part.kind == "verb" and part.position > measure.position]
        for verb in reversed(verbs):
            if after_verb := [part for part in restrictions if part.position > verb]:
                return after_verb
    if reading.query.dimensions and not reading.side_by_side:
        # "Percent of urgent tickets by channel" may be the urgent share of each channel, or each channel's share.
        is_open = (
            first_marker < measure.position
            and markers[0].text != "share"
            and reading.measure
            and reading.measure.naming == "count"
        )
        require(not (is_open and restrictions))
        return []
    require(len(restrictions) <= 1 or before_marker or len({part.restricted_name for part in restrictions}) == 1)
    return before_marker or restrictions
