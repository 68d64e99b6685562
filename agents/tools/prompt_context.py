"""Formats tables, definitions, examples, results and threads for a prompt.

Row values reach the LLM through the functions here, which withhold them unless `view.shares_values` is set.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from agents.core.question import ThreadMessage
from agents.prompts import wrap_data
from agents.results.formatting import clip
from agents.tools import schema_facts
from data.catalog import Column
from data.dialects import Dialect
from data.errors import QueryError
from data.results import Result, to_json
from data.sql.quoting import make_column_ref, make_table_ref
from kg.build.steps.descriptions import describe_from_template
from kg.schema.issues import Issue
from kg.schema.records import Example, Join
from kg.schema.tables import KnownTable
from kg.search.values import ValueMatch
from kg.semantic.query import MetricQuery
from kg.store.glossary import Definition
from kg.view import View

VALUES_WITHHELD = "(What rows hold is kept from you.)"

MAX_LISTED_SHARDS = 12
MAX_MATCHES_PER_VALUE = 8
MAX_THREAD_MESSAGES = 20

# Limits in characters.
MAX_COMMENT_LENGTH = 800
MAX_DESCRIPTION_LENGTH = 500
MAX_EXAMPLE_SQL_LENGTH = 3000
MAX_CELL_LENGTH = 200
MAX_ROW_LENGTH = 2000
MAX_MESSAGE_LENGTH = 3000
MAX_MESSAGE_SQL_LENGTH = 6000

_QUOTES = "\"'“”‘’"


def format_schemas(columns: Mapping[str, Collection[str] | None], view: View) -> str:
    """Format several tables, given the columns to keep by table label. None keeps all of a table's columns."""
    schemas = []
    for label, keep in columns.items():
        if table := view.find_table(label):
            schemas.append(format_schema(table, view, keep))
    return "\n\n".join(schemas)


def format_schema(table: KnownTable, view: View, keep: Collection[str] | None = None) -> str:
    """Format a table as CREATE TABLE, with all that is known of its rows, columns and joins as comments.

    With `keep`, a collection of lower-case column names, only those columns and the keys are shown.
    """
    joins = schema_facts.describe_joins(table, view)
    key = table.primary_key or schema_facts.find_undeclared_key(table, view)
    links = [*joins, *(join.link for join in view.list_joins(table.label))]
    keys = {*key, table.partition_column, *([table.wildcard.suffix_column] if table.wildcard else [])}
    keys |= {name for link in links for name in link.get_columns(table.label)}
    shown = [column for column in table.columns if keep is None or column.name.lower() in keep or column.name in keys]
    listed, rows = schema_facts.describe_lookup_rows(shown, table) if view.shares_values else ([], "")
    attributes = schema_facts.find_attributes(table, view)

    facts = [
        schema_facts.describe_marts(table, view),
        schema_facts.describe_row_count(table),
        schema_facts.describe_partitions(table),
    ]
    lines = [_format_create_line(table, view, facts)]
    for column in shown:
        attribute = attributes.get(column.name)
        meaning = attribute.description if attribute and attribute.description not in column.description else ""
        facts = [clip(meaning, MAX_DESCRIPTION_LENGTH), *schema_facts.describe_time(column, attribute, table, view)]
        if view.shares_values and column.name not in listed:
            facts += schema_facts.describe_values(column, table)
        lines.append(_format_column_line(column, view, facts))
    if len(shown) < len(table.columns):
        lines.append(f"  -- {len(table.columns) - len(shown)} columns that seem unrelated are left out")
    lines += _format_key("PRIMARY KEY" if table.primary_key else "UNIQUE", key, view)
    if key in table.unconfirmed_keys:
        lines.append("  -- That key is neither enforced nor checked, so its values may repeat")
    return "\n".join([*lines, ")", *(f"-- {text}" for text in [*joins.values(), rows] if text)])


def format_declared_schema(table: KnownTable, view: View) -> str:
    """Format a table with its types, descriptions and declared keys, and nothing that a build learned."""
    lines = [_format_create_line(table, view), *(_format_column_line(column, view) for column in table.columns)]
    keys = [join for join in view.list_joins(table.label) if join.declared and join.link.left == table.label]
    lines += [*_format_key("PRIMARY KEY", table.primary_key, view), ")", *(f"-- key: {join}" for join in keys)]
    return "\n".join(lines)


def strip_enum_values(column: Column) -> str:
    """Return a column's type without the list of values that an ENUM type spells out."""
    return column.type.partition("('")[0]


def format_description(table: KnownTable, view: View) -> str:
    """Return the description that people wrote, or else a generated one, marked as such."""
    if table.description:
        return table.description
    generated = table.generated or describe_from_template(table, view.list_joins(table.label))
    return f"(generated) {generated}" if generated else ""


def format_metadata(table: KnownTable, view: View, with_template: bool = True) -> str:
    """Summarize what is known about a table in one line.

    `with_template` allows a description made from a template. Without one, the only columns named are keys.
    """
    facts = [f"{table.label}:"]
    if table.is_view:
        facts.append("A view.")
    if table.certified:
        facts.append("Certified.")
    if with_template or table.description or table.generated:
        facts.append(clip(format_description(table, view), MAX_DESCRIPTION_LENGTH))
    facts.append(_describe_shards(table, view))
    if table.owner:
        facts.append(f"Owner: {table.owner}.")
    facts += [schema_facts.describe_marts(table, view), schema_facts.describe_row_count(table)]
    if view.shares_values and table.latest_date:
        facts.append(f"Data through {table.latest_date}.")
    if table.queries:
        facts.append(f"Read by {table.queries} past queries.")
    if sources := [label for label in table.built_from if view.can_read_tables(label)]:
        facts.append(f"Built from {', '.join(sources)}.")
    if joins := [_describe_join(join, table) for join in view.list_joins(table.label)[: schema_facts.MAX_JOINS]]:
        facts.append(f"Joins {', '.join(joins)}.")
    return _join_non_empty(" ", facts)


def format_definitions(definitions: Iterable[Definition]) -> str:
    """Format definitions and table notes, one per line and without duplicates."""
    lines = []
    for definition in dict.fromkeys(definitions):
        kind = "note" if definition.table else "definition"
        lines.append(f"{definition.term} ({kind}): {definition.meaning}")
    return "\n".join(lines)


def format_examples(examples: Iterable[Example], view: View) -> str:
    """Format past queries. Logged ones count as row values, because one may have been about a single person."""
    texts = []
    for example in examples:
        if example.verified_by:
            origin = "verified"
        elif example.synthetic:
            origin = "from a template"
        elif view.shares_values:
            origin = "unverified"
        else:
            continue
        texts.append(f"-- {origin}: {example.question or 'a past query'}\n{clip(example.sql, MAX_EXAMPLE_SQL_LENGTH)}")
    return "\n\n".join(texts)


def format_value_matches(
    matches_by_text: Mapping[str, list[ValueMatch]], view: View, tables: Collection[str] | None = None
) -> str:
    """Say which columns hold the values that a question mentions. With `tables`, only matches in those count."""
    lines = []
    for text, matches in matches_by_text.items():
        relevant = [match for match in matches if tables is None or match.table in tables]
        for match in relevant[:MAX_MATCHES_PER_VALUE]:
            lines.append(f"{text.strip(_QUOTES)}: {_describe_match(match, view)}")
    return "\n".join(dict.fromkeys(lines))


def format_issues(issues: Iterable[Issue], view: View) -> str:
    """Format a query's issues. If values are withheld, an issue that might quote one is given by its code alone."""
    lines = []
    for issue in issues:
        is_safe = view.shares_values or (issue.severity == "error" and not issue.may_quote_rows)
        message = issue.message if is_safe else f"{issue.code.replace('_', ' ')}. {VALUES_WITHHELD}"
        lines.append(f"{issue.severity}: {message}")
    return "\n".join(lines)


def format_error(error: Exception, view: View) -> str:
    """Return an error's message, unless it might quote values that are withheld."""
    if isinstance(error, QueryError) and error.may_quote_rows and not view.shares_values:
        return f"That failed on the data. {VALUES_WITHHELD}"
    return str(error)


def format_result(result: Result, view: View) -> str:
    """Format a result as one JSON array per line, headings first, followed by the row count."""
    if not view.shares_values:
        return f"The query ran. {VALUES_WITHHELD}"  # Even the headings can be values, as a PIVOT's are.
    rows = [[clip(cell, MAX_CELL_LENGTH) if isinstance(cell, str) else cell for cell in row] for row in result.rows]
    lines = [clip(to_json(row), MAX_ROW_LENGTH) for row in [result.columns, *rows]]
    if result.truncated:
        lines.append(f"These are the first {len(rows)} rows; there are more.")
    else:
        lines.append(f"Rows: {len(rows)}")
    return "\n".join([*lines, *result.warnings])


def format_thread(history: Sequence[ThreadMessage], view: View) -> str:
    """Format a thread's latest messages, and its first one, which sets the subject."""
    first = history[:1]
    latest = history[1:][-MAX_THREAD_MESSAGES:]
    return wrap_data("thread", "\n".join(_format_message(message, view) for message in [*first, *latest]))


def _format_create_line(table: KnownTable, view: View, facts: Sequence[str] = ()) -> str:
    dialect = view.warehouse.dialect
    kind = "VIEW" if table.is_view else "TABLE"
    name = make_table_ref(table, dialect).sql(dialect.name)
    # A description from a template would only repeat the columns below.
    description = format_description(table, view) if table.description or table.generated else ""
    comment = _join_non_empty(" ", [clip(description, MAX_DESCRIPTION_LENGTH), _describe_shards(table, view), *facts])
    return f"CREATE {kind} {name} ({_format_comment(comment)}"


def _format_column_line(column: Column, view: View, facts: Sequence[str] = ()) -> str:
    column_type = column.type if view.shares_values else strip_enum_values(column)
    declaration = f"{_quote_name(column.name, view.warehouse.dialect)} {column_type}".rstrip()
    comment = _join_non_empty(" | ", [clip(column.description, MAX_DESCRIPTION_LENGTH), *facts])
    return f"  {declaration},{_format_comment(comment)}"


def _format_key(kind: str, names: Sequence[str], view: View) -> list[str]:
    return [f"  {kind} ({', '.join(_quote_name(name, view.warehouse.dialect) for name in names)})"] if names else []


def _describe_join(join: Join, table: KnownTable) -> str:
    return f"{join.link.get_other_table(table.label)} on {' and '.join(join.link.get_columns(table.label))}"


def _describe_shards(table: KnownTable, view: View) -> str:
    shards = view.table_by_id(table.representative_id).shards
    if len(shards) < 2:
        return ""
    names = ", ".join(shards) if len(shards) <= MAX_LISTED_SHARDS else f"{shards[0]}, {shards[1]} … {shards[-1]}"
    return f"{'Reads' if table.wildcard else 'One of'} {len(shards)} tables with like columns: {names}."


def _describe_match(match: ValueMatch, view: View) -> str:
    is_plain_column = match.source.isidentifier()
    location = f"{match.table}.{match.source}" if is_plain_column else f"({match.source}) of {match.table}"
    values = to_json(list(match.values)) if view.shares_values else "such a value"
    doubt = "" if match.is_certain else " (unsure)"
    return f"{location} holds {values}{doubt}"


def _format_message(message: ThreadMessage, view: View) -> str:
    is_withheld = message.by_bot and not view.shares_values  # The bot's answers quote rows.
    fields: dict[str, object] = {
        "from": "askwell" if message.by_bot else message.speaker,
        "text": VALUES_WITHHELD if is_withheld else clip(message.text, MAX_MESSAGE_LENGTH),
    }
    fields |= _format_query_fields(message.sql, message.metric_query)
    if message.later_sections:
        fields["later_sections"] = [
            _format_query_fields(later.sql, later.metric_query) for later in message.later_sections
        ]
    return to_json(fields)


def _format_query_fields(sql: str, metric_query: MetricQuery | None) -> dict[str, object]:
    fields: dict[str, object] = {"sql": clip(sql, MAX_MESSAGE_SQL_LENGTH)} if sql else {}
    if metric_query:
        fields["request"] = metric_query.dump_fields()
    return fields


def _format_comment(text: str) -> str:
    if not text:
        return ""
    return " -- " + clip(" ".join(text.split()), MAX_COMMENT_LENGTH)


@lru_cache(20_000)
def _quote_name(name: str, dialect: Dialect) -> str:
    return make_column_ref(name, dialect).sql(dialect.name)


def _join_non_empty(separator: str, texts: Iterable[str]) -> str:
    return separator.join(text for text in texts if text)
