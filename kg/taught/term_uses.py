"""Applies a term's new meaning to a metric query that was read with the old one.

A query remembers each message that used a term, and what that message made of it. When the term changes, the message
is read again, and the difference between the two readings is applied to the query, whatever was edited since.
"""

from typing import Any

from kg.metric_questions.parser import digest_meanings, parse_follow_up, parse_question
from kg.semantic.query import MetricQuery, TermUse, Unanswerable
from kg.text.periods import Calendar
from kg.view import View

_Items = dict[tuple[str, ...], list[Any]]
"""A query's contents, by field or, for a condition, by its dimension and operator."""
_CONDITIONS = "conditions"


class TermChanged(Unanswerable):
    """A query rests on a term's old meaning, and the new one cannot be put in its place."""

    def __init__(self, use: TermUse) -> None:
        super().__init__(
            f"The meaning of “{use.terms[0]}” has changed, and I cannot apply that to the earlier query. "
            "Ask the whole question again."
        )


def has_changed_terms(query: MetricQuery, view: View) -> bool:
    return any(use.meanings != digest_meanings(use.text, view) for use in query.term_uses)


def apply_current_meanings(query: MetricQuery, view: View, calendar: Calendar) -> MetricQuery:
    """Return the query as its messages would be read today. Raises `TermChanged`."""
    uses = []
    for use in query.term_uses:
        if use.meanings == digest_meanings(use.text, view):
            uses.append(use)
            continue
        try:
            if use.before:
                parsed = parse_follow_up(use.text, MetricQuery(**use.before), view, calendar)
            else:
                parsed = parse_question(use.text, view, calendar)
            if not parsed or not parsed.is_certain:
                raise TermChanged(use)
            query = _merge(query, MetricQuery(**use.after), parsed.metric_query)
        except (Unanswerable, ValueError) as error:
            raise TermChanged(use) from error
        uses += parsed.metric_query.term_uses
    return query.model_copy(update={"term_uses": uses})


def _merge(query: MetricQuery, old_reading: MetricQuery, new_reading: MetricQuery) -> MetricQuery:
    """Make the edit that turns one reading into the other. Raises `ValueError` if it clashes with a later edit."""
    items, old, new = map(_split, (query, old_reading, new_reading))
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    if not all(item in items.get(key, []) for key in changed for item in old.get(key, [])):
        return query  # A later message put something else in the term's place.
    for key in changed:
        if key[0] == _CONDITIONS and key in items and key not in old:
            raise ValueError("The term and a later message restrict the same dimension.")
        kept = [item for item in items.pop(key, []) if item not in [*old.get(key, []), *new.get(key, [])]]
        if kept or key in new:
            items[key] = [*new.get(key, []), *kept]
    return _join(items)


def _split(query: MetricQuery) -> _Items:
    fields = query.dump_fields()
    items: _Items = {}
    for condition in query.conditions:
        key = (_CONDITIONS, condition.dimension, condition.operator)
        if key in items:
            raise ValueError("Two conditions cannot be told apart.")
        items[key] = list(condition.values)
    for name, value in fields.items():
        if name != _CONDITIONS:
            items[(name,)] = value if isinstance(value, list) else [value]
    return items


def _join(items: _Items) -> MetricQuery:
    fields: dict[str, Any] = {_CONDITIONS: []}
    empty = MetricQuery(metrics=[])
    for (name, *condition), values in items.items():
        if condition:
            fields[name].append({"dimension": condition[0], "operator": condition[1], "values": values})
        elif isinstance(getattr(empty, name), list):
            fields[name] = values
        else:
            [fields[name]] = values
    return MetricQuery(**fields)
