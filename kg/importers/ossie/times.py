"""Find which Ossie fields are times, and which time dates the rows of a dataset.

Ossie does not say which time a metric is counted by. Where there is doubt none is chosen, so that a question about a
period is refused.
"""

from sqlglot import exp

from kg.importers.ossie.document import OssieField
from kg.schema.heuristics import is_named_like_time
from kg.schema.pii import is_people_table
from kg.schema.tables import KnownTable, classify_column
from kg.semantic.spec import GRAINS, Attribute, Entity, ModelSpec
from kg.text.tokens import name_to_phrase

_TIME_DATATYPES = ("date", "datetime", "datetimetz")
_TIME_WORDS = {"at", "date", "datetime", "day", "on", "time", "timestamp", "ts"}
_TABLE_WORDS = {"dim", "dimension", "fact", "fct"}
_CALENDAR_WORDS = {"calendar", "date", "day", "time"}


def holds_times(field: OssieField, value: exp.Expr, table: KnownTable) -> bool:
    """Return whether a field holds dates or timestamps. Ossie also marks a year or a month's name as a time."""
    is_time = field.dimension.is_time if field.dimension else None
    if is_time is False:
        return False
    if field.datatype:
        return field.datatype in _TIME_DATATYPES
    if not isinstance(value, exp.Column):
        is_cast = isinstance(value, exp.Cast) and value.to.is_type(*exp.DataType.TEMPORAL_TYPES)
        return is_cast or isinstance(value, exp.Date | exp.DateTrunc | exp.TimestampTrunc)
    column = table.find_column(value.name)
    kind = classify_column(column) if column else ""
    return kind == "time" or bool(kind == "text" and is_time and _is_named_like_moment(value.name))


def find_truncation(value: exp.Expr) -> str:
    """Return the unit that a time is truncated to, which is a day unless the SQL names a longer one."""
    units = [node.text("unit").lower() for node in value.find_all(exp.DateTrunc, exp.TimestampTrunc)]
    return max((unit for unit in units if unit in GRAINS), key=GRAINS.index, default="day")


def choose_own_time(entity: Entity, table: KnownTable, spec: ModelSpec) -> str | None:
    """Return the attribute that is named for the row's own event, as `order_date` is and `shipped_at` is not.

    A plain `date` or `created_at` counts only if it is the one time of rows that no other dataset refers to. Stores
    and subscriptions are not events.
    """
    if is_people_table(table) or _is_calendar(entity):
        return None
    nouns = set(name_to_phrase(entity.name)) - _TABLE_WORDS
    own_words = {*nouns, *(noun + word for noun in nouns for word in _TIME_WORDS)}
    is_event = len(_list_times(entity)) == 1 and not _is_referenced(entity, spec)
    candidates = []
    for attribute in _list_times(entity):
        events = _drop_prefix(attribute.name) - _TIME_WORDS
        if (events and events <= own_words) or (is_event and events <= {"created"}):
            candidates.append(attribute.name)
    return candidates[0] if len(candidates) == 1 else None


def choose_calendar_time(entity: Entity, spec: ModelSpec) -> str:
    """Return the date in a calendar dataset, for facts whose only time is one relationship to it. Otherwise ""."""
    if _list_times(entity) or _is_referenced(entity, spec):
        return ""
    calendars = {other.name: other for other in spec.entities if _is_calendar(other)}
    times = [
        f"{relationship.name}.{relationship.target}.{attribute.name}"
        for relationship in spec.relationships
        if relationship.source == entity.name and relationship.target in calendars
        for attribute in _list_times(calendars[relationship.target])
        if _drop_prefix(attribute.name) <= {"full", *_CALENDAR_WORDS}
    ]
    return times[0] if len(times) == 1 else ""


def _list_times(entity: Entity) -> list[Attribute]:
    return [attribute for attribute in entity.attributes if attribute.type == "time" and attribute.grain == "day"]


def _is_calendar(entity: Entity) -> bool:
    return not _CALENDAR_WORDS.isdisjoint(name_to_phrase(entity.name)) and (
        _drop_prefix(entity.name) <= _CALENDAR_WORDS | _TABLE_WORDS
    )


def _is_referenced(entity: Entity, spec: ModelSpec) -> bool:
    return any(relationship.target == entity.name for relationship in spec.relationships)


def _is_named_like_moment(name: str) -> bool:
    return is_named_like_time(name) and name_to_phrase(name)[-1] in _TIME_WORDS - {"day"}


def _drop_prefix(name: str) -> set[str]:
    """Return a name's words without a table's initial, as in `o_date`. Two letters may be a word, as in `to_date`."""
    first, *rest = name_to_phrase(name) or ("",)
    return set(rest) if rest and len(first) == 1 else {first, *rest}
