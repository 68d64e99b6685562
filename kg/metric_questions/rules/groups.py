"""What the rows of the answer are: "by region", "monthly", "which products", "in total"."""

from kg.metric_questions.parts import Part, Reading, require
from kg.metric_questions.rules.restrictions import carries_restriction
from kg.semantic.model import ROWS_OF_ENTITY
from kg.semantic.query import MetricQuery, to_grain
from kg.text.periods import Period

MAX_DAYS_SHOWN_DAILY = 62
_SUBJECT_MARKERS = ("order", "quality", "sorted", "which", "count", "list", "all", "share", "breakdown")
_PRONOUNS = frozenset({"one", "ones", "them", "those", "these", "its", "their", "there"})
_GROUP = "dimension|unit"


def choose_grain(period: Period | None) -> str:
    """Return the grain that shows a period as a series."""
    if not period or not period.start or not period.end or (period.end - period.start).days > MAX_DAYS_SHOWN_DAILY:
        return "week" if period and period.unit == "week" else "month"
    return "day"


def read_subjects(reading: Reading) -> None:
    """Take what the question is about: the "products" of "top 3 products by revenue" or "which products made…"."""
    query = reading.query
    if query.records:
        return
    is_marked = query.thresholds or reading.mentions(*_SUBJECT_MARKERS) or reading.find(f"{_GROUP} by measure")
    previous_kind = ""
    for part in [part for part in reading.parts if part.text != "and"]:
        is_free = previous_kind not in ("by", "per", "each", "group")
        if part.kind in ("dimension", "unit") and is_free and is_marked and _can_be_subject(part, reading):
            reading.subjects.append(part)
        previous_kind = "group" if part.kind in ("dimension", "unit") and not is_free else part.kind
    if reading.take_all("when"):
        require(reading.mentions("order", "quality") and not reading.subjects)
        is_balance = any(measure.source.snapshot for measure in reading.list_measures())  # It may peak on any day.
        reading.subjects.append(Part("unit", "day" if is_balance else choose_grain(reading.period), "day"))
    if reading.subjects or reading.mentions("order", "quality", "sorted"):
        while found := reading.find("by average|count|growth|change? restriction? measure"):
            reading.remove(found[0])
    reading.take_all("list")
    if reading.subjects and not reading.previous:
        reading.take_all("all")
    reading.remove(*reading.subjects)


def _can_be_subject(part: Part, reading: Reading) -> bool:
    """Rule out a noun that only carries a restriction, as in "what share of revenue came from enterprise customers"."""
    if part in reading.find("not dimension|unit setting"):
        return False
    if part in reading.find("all dimension") and (reading.previous or not reading.query.thresholds):
        return False
    measure = reading.measure
    is_picked = reading.query.thresholds or reading.mentions("order", "quality", "sorted")
    if is_picked and not reading.subjects:
        return True
    is_first = measure is not None and part.position < measure.position
    if reading.mentions("share"):
        return not carries_restriction(part, reading)
    asks_which = any(word.kind == "which" and 0 < part.position - word.position <= 2 for word in reading.seen)
    return is_first and bool(is_picked or asks_which or reading.mentions("count", "list", "breakdown"))


def read_groups(reading: Reading) -> None:
    """Take "by region and month", "per store", "for each plan", "monthly" and "over time"."""
    while (found := reading.find("not dimension|unit setting")) and found[-1].text != "filter":  # "Drop the split"
        reading.remove(*found)
        require(found[1].value in [*reading.query.dimensions, reading.query.grain])
        reading.query.dimensions = [name for name in reading.query.dimensions if name != found[1].value]
        reading.query.grain = "" if found[1].kind == "unit" else reading.query.grain
    groups = list(reading.subjects)
    while found := reading.take(f"by|per|each {_GROUP}"):
        require(found[0].text != "a" and (found[0].text != "/" or found[1].kind == "unit"))
        groups.append(found[1])
        while following := _take_next_group(groups[-1], reading):
            groups.append(following)
    groups += reading.take_all("grain")
    if reading.take_all("breakdown"):
        require(groups)

    grains = {part.value for part in groups if part.kind != "dimension"}
    require(len(grains) <= 1)
    dimensions = [part for part in groups if part.kind == "dimension"]
    for part in dimensions:
        attribute = part.dimension.attribute if part.dimension else None
        require(not attribute or attribute.type != "time")
    names = [part.value for part in sorted(dimensions, key=lambda part: part in reading.subjects)]
    reading.new_dimensions = list(dict.fromkeys([*names, *reading.side_by_side]))
    if grains:
        reading.new_grain = grains.pop()
    elif reading.take_all("trend"):
        reading.new_grain = choose_grain(reading.period)
    reading.take_all("trend")


def _take_next_group(last: Part, reading: Reading) -> Part | None:
    """Take the "month" of "by region and month"."""
    following = next((part for part in reading.parts if part.position > last.position and part.text != "and"), None)
    between = [part for part in reading.seen if following and last.position < part.position < following.position]
    if not following or following.kind not in ("dimension", "unit") or any(part.text != "and" for part in between):
        return None
    if not {"and", ","}.intersection(reading.words[last.end : following.position]):
        return None
    reading.remove(following)
    return following


def apply_groups(reading: Reading) -> None:
    """Set the groups. In a follow-up they replace the previous ones, or with "also" join them."""
    query = reading.query
    new_dimensions = reading.new_dimensions
    if new_dimensions or reading.new_grain:
        require(not query.records or reading.previous)
        if query.records:
            require(not query.metrics[0].startswith(ROWS_OF_ENTITY))
            query.records = None
        is_added = bool(reading.previous and reading.take_all("also"))
        require(not _refers_to_picked_rows(reading))
        if query.count_groups and not reading.subjects and query.dimensions:  # What is counted stays last.
            query.dimensions = list(dict.fromkeys([*new_dimensions, query.dimensions[-1]]))
            query.grain = to_grain(reading.new_grain or query.grain)
            return
        if reading.mentions("instead") and not (query.grain if reading.new_grain else query.dimensions):
            query.dimensions = []
            query.grain = ""
        if new_dimensions:
            query.dimensions = list(dict.fromkeys([*(query.dimensions if is_added else []), *new_dimensions]))
        query.grain = to_grain(reading.new_grain or query.grain)
    wants_total = not reading.mentions("share") and reading.take_all("overall")
    if (
        wants_total
        and not new_dimensions
        and not reading.new_grain
        and not (query.thresholds and reading.mentions("count"))
    ):
        query.dimensions = []
        query.grain = ""
        query.records = query.records if reading.measure else None
    previous = reading.previous
    if previous and (query.dimensions, query.grain) != (previous.dimensions, previous.grain):
        _drop_outdated_transforms(query, previous)


def _refers_to_picked_rows(reading: Reading) -> bool:
    """Return whether a follow-up such as "break that one down by region" is about the winners of a ranking."""
    previous = reading.previous
    if not previous or previous.count_groups or not (previous.limit or previous.thresholds):
        return False
    pronouns = _PRONOUNS | {"that", "it", "this"} if previous.limit == 1 else _PRONOUNS
    return not pronouns.isdisjoint(reading.words) and not reading.mentions("instead")


def _drop_outdated_transforms(query: MetricQuery, previous: MetricQuery) -> None:
    """Drop what a follow-up's new groups leave without a meaning."""
    if query.dimensions != previous.dimensions or not query.dimensions:
        query.limit = 0
        query.order = ""
        query.limit_within = []
        query.rank_by = "value"
        query.conditions = [condition for condition in query.conditions if condition.operator != "is_set"]
        if query.thresholds == previous.thresholds:
            query.thresholds = []
            query.count_groups = False
    elif query.limit:
        query.limit_within = [name for name in query.limit_within if name != previous.grain] + [query.grain]
    if not query.grain:
        query.running = ""
        query.rolling = 0
        if previous.grain and query.compare_to == f"previous {previous.grain}":
            query.compare = False
            query.compare_to = ""
    elif previous.grain and query.compare_to == f"previous {previous.grain}" != "previous year":
        query.compare_to = f"previous {query.grain}"
    if query.share and query.share.of:
        query.share.within = list(query.dimensions)
    elif query.share:
        query.share.within = []
        query.share = query.share if query.dimensions or query.grain else None
