"""Rules for a query as a whole: the age of its tables, its result, and the question that it should answer."""

from collections.abc import Iterator
from datetime import timedelta

from sqlglot import exp

from kg.schema.issues import Issue
from kg.schema.tables import KnownTable
from kg.search.mentions import QuestionWords
from kg.search.values import ValueMatch, find_mentioned_values
from kg.sql_checks.rules.context import QueryInspection, make_warning
from kg.sql_checks.rules.lineage import ResolvedColumn
from kg.text.normalize import reads_clock
from kg.text.periods import Calendar
from kg.text.tokens import name_to_phrase, normalize_phrase, normalize_value, split_words
from kg.view import View

STALE_AFTER = timedelta(days=45)
MAX_PERIOD_WORDS = 4


def check_stale_table(query: QueryInspection) -> Iterator[Issue]:
    """Warn of a table without recent data, if the query uses the current date. In any other query, old data is fine."""
    if not reads_clock(query.tree):
        return
    cutoff = str(query.calendar.now.date() - STALE_AFTER)
    for column in _find_time_columns(query):
        table = column.table
        if table.latest_date and table.latest_date < cutoff:
            yield make_warning("stale_table", f"`{table.label}` has no data after {table.latest_date}.")


def check_empty_result(query: QueryInspection) -> Iterator[Issue]:
    """Warn if no rows match, even under an aggregate, and name a condition without which some would."""
    select = query.find_select(query.tree)
    if not select or not query.has_rows:
        return
    if query.result and any(cell for row in query.result.rows for cell in row):
        return
    any_row = select.build_probe([exp.convert(1)]).limit(1)
    if query.probe(any_row) != []:
        return
    for condition in dict.fromkeys(select.conditions):
        if query.skipped_a_probe:
            break
        other_conditions = [other.copy() for other in select.conditions if other != condition]
        relaxed = any_row.copy()
        relaxed.set("where", None)
        if query.probe(relaxed.where(*other_conditions, copy=False)):
            yield make_warning("empty_result", f"No rows match. Without {select.quote(condition)}, some would.")
            return
    yield make_warning("empty_result", "No rows match.")


def check_ignored_values(query: QueryInspection) -> Iterator[Issue]:
    """Warn of a value of the query's tables that the question names and the SQL does not use."""
    if not query.question:
        return
    normalized_sql = normalize_value(query.sql)
    labels = {table.label for table in query.tables}
    schema_words = _collect_schema_words(query)
    words = QuestionWords(query.question)
    for phrase, all_matches in find_mentioned_values(query.question, query.view).items():
        is_name = any(mention.is_written_as_name for mention in words.find(phrase))
        matches = [match for match in all_matches if match.table in labels and _is_meant(match, is_name, query.view)]
        if not matches or schema_words.issuperset(normalize_phrase(phrase)):
            continue
        spellings = [phrase, *(str(value) for match in matches for value in match.values)]
        if not any(normalize_value(spelling) in normalized_sql for spelling in spellings):
            yield make_warning(
                "ignored_value",
                f"The question mentions “{matches[0].values[0]}”, a value in `{matches[0].table}`, but the query does "
                "not use it.",
            )


def check_ignored_period(query: QueryInspection) -> Iterator[Issue]:
    """Warn if the question names a period, and the SQL uses no time column, no current date and none of its numbers."""
    period = _find_period_phrase(query.question, query.calendar)
    if not period:
        return
    normalized_sql = normalize_value(query.sql)
    uses_its_number = any(word.isdigit() and word in normalized_sql for word in period.split())
    if not uses_its_number and not reads_clock(query.tree) and not _find_time_columns(query):
        yield make_warning("ignored_period", f"The question is about “{period}”, but the query does not use any date.")


def note_latest_dates(query: QueryInspection) -> Iterator[Issue]:
    """Note the last date in each time column of a query that has run."""
    if query.result:
        columns = [(column.table, column.name) for column in _find_time_columns(query)]
        yield from describe_latest_dates(columns, query.calendar)


def describe_latest_dates(columns: list[tuple[KnownTable, str]], calendar: Calendar) -> Iterator[Issue]:
    """Yield a note for each last date of these columns. One with planned dates says nothing of how recent data is."""
    tomorrow = str(calendar.now.date() + timedelta(days=1))  # It is today in some time zone.
    columns_by_last_day: dict[str, list[str]] = {}
    for table, name in columns:
        profile = table.profiles.get(name)
        if profile and profile.kind == "time" and profile.span and profile.span[1][: len(tomorrow)] <= tomorrow:
            columns_by_last_day.setdefault(profile.span[1], []).append(f"{table.label}.{name}")
    for last_day, names in columns_by_last_day.items():
        yield Issue(
            "note", "data_through", f"When I last checked the data, {' and '.join(names)} ran through {last_day}."
        )


def _find_time_columns(query: QueryInspection) -> list[ResolvedColumn]:
    """Return each stored date or timestamp column that the query uses, once."""
    columns = {}
    for select in query.selects:
        for node in select.find_all(exp.Column):
            column = select.resolve_column(node)
            if column and column.kind == "time":
                columns[str(column)] = column
    return list(columns.values())


def _collect_schema_words(query: QueryInspection) -> set[str]:
    """Return the words in the names of the query's tables and of their columns."""
    words: set[str] = set()
    for table in query.tables:
        words.update(name_to_phrase(table.name))
        for column in table.columns:
            words.update(name_to_phrase(column.name))
    return words


def _is_meant(match: ValueMatch, is_written_as_name: bool, view: View) -> bool:
    """Return whether a phrase of the question names a stored value on purpose.

    A word that is not written as a name may match by chance, unless the column is a category with only a few values.
    """
    if not match.is_certain:
        return False
    table = view.find_table(match.table)
    profile = table.profiles.get(match.source) if table else None
    is_category = bool(profile and profile.values)
    return is_category or is_written_as_name


def _find_period_phrase(question: str, calendar: Calendar) -> str | None:
    """Return the longest phrase of a question that names a period."""
    words = split_words(question)
    for length in range(MAX_PERIOD_WORDS, 0, -1):
        for start in range(len(words)):
            phrase = " ".join(words[start : start + length])
            # A lone word such as "may" need not be a period, but "today" and "yesterday" are.
            is_ordinary_word = phrase.isalpha() and not phrase.endswith("day")
            if not is_ordinary_word and calendar.parse_period(phrase):
                return phrase
    return None
