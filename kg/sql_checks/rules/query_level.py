"""Rules about a query as a whole: its tables' age, its result, and the question that it is meant to answer."""

from collections.abc import Iterator
from datetime import timedelta

from sqlglot import exp

from kg.schema.issues import Issue
from kg.search.values import find_mentioned_values
from kg.sql_checks.rules.context import QueryInspection, ResolvedColumn, warning
from kg.text.normalize import reads_clock
from kg.text.tokens import name_to_phrase, normalize_phrase, normalize_value, split_words

STALE_AFTER = timedelta(days=45)
MAX_PERIOD_WORDS = 4


def stale_table(whole: QueryInspection) -> Iterator[Issue]:
    """An old table is no fault in itself, but is one in a question about now."""
    cutoff = str(whole.calendar.now.date() - STALE_AFTER)
    for column in _times_used(whole) if reads_clock(whole.tree) else []:
        if column.table.latest_date and column.table.latest_date < cutoff:
            yield warning(
                "stale_table",
                f"`{column.table.label}` has no data after {column.table.latest_date}.",
            )


def recency(whole: QueryInspection) -> Iterator[Issue]:
    ending: dict[str, list[str]] = {}
    for column in _times_used(whole) if whole.result else []:
        if column.profile and column.profile.span:
            ending.setdefault(column.profile.span[1], []).append(f"{column.table.label}.{column.name}")
    for day, names in ending.items():
        yield Issue("note", "data_through", f"At the last build, {' and '.join(names)} ran through {day}.")


def empty_result(whole: QueryInspection) -> Iterator[Issue]:
    """No rows, or an aggregate over none, with the condition without which there would be some."""
    top = next((select for select in whole.selects if select.node is whole.tree), None)
    if not top or not whole.has_rows or (whole.result and any(cell for row in whole.result.rows for cell in row)):
        return
    source = top.variant([exp.convert(1)]).limit(1)
    if whole.probe(source) != []:
        return
    for condition in top.conditions:
        if whole.gave_up:
            break
        others = source.copy()
        others.set("where", None)
        if whole.probe(others.where(*(it.copy() for it in top.conditions if it is not condition), copy=False)):
            yield warning("empty_result", f"No rows match. Without {top.text(condition)}, some would.")
            return
    yield warning("empty_result", "No rows match.")


def ignored_words(whole: QueryInspection) -> Iterator[Issue]:
    if not whole.question:
        return
    written, labels = normalize_value(whole.sql), {table.label for table in whole.tables}
    titles = [name for table in whole.tables for name in (table.name, *(column.name for column in table.columns))]
    names = {word for title in titles for word in name_to_phrase(title)}
    for text, matches in find_mentioned_values(whole.question, whole.view).items():
        # A column with few values is a category. In any other, a word of the question may match by chance.
        held = [
            it
            for it in matches
            if it.is_certain and it.table in labels and (_is_category(it.table, it.source, whole) or not text.islower())
        ]
        spellings = [text, *(str(value) for match in held for value in match.values)]
        if (
            held
            and not names.issuperset(normalize_phrase(text))
            and not any(normalize_value(it) in written for it in spellings)
        ):
            yield warning(
                "ignored_value",
                f"The question names “{held[0].values[0]}” of `{held[0].table}`, and the query does not use it.",
            )
    said = split_words(whole.question)
    phrases = (" ".join(said[at : at + size]) for size in range(MAX_PERIOD_WORDS, 0, -1) for at in range(len(said)))
    named = next(
        (
            it
            for it in phrases
            if (" " in it or not it.isalpha() or it.endswith("day")) and whole.calendar.parse_period(it)
        ),
        None,
    )
    has_its_number = any(word.isdigit() and word in written for word in (named or "").split())
    if named and not has_its_number and not reads_clock(whole.tree) and not _times_used(whole):
        yield warning("ignored_period", f"The question is about “{named}”, and the query looks at no date.")


def _is_category(label: str, column: str, whole: QueryInspection) -> bool:
    table = whole.view.find_table(label)
    return bool(table and column in table.profiles and table.profiles[column].values)


def _times_used(whole: QueryInspection) -> list[ResolvedColumn]:
    found = (select.stored(column) for select in whole.selects for column in select.all(exp.Column))
    return list({str(it): it for it in found if it and it.kind == "time"}.values())
