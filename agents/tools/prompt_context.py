"""How the graph's contents, results and a thread are written out for a model. Row values pass only through here."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial

from agents.core.question import ThreadMessage
from agents.prompts import wrap_data
from agents.results.formatting import clip
from data.catalog import Column
from data.dialects import Dialect
from data.errors import QueryError
from data.results import Result, to_json
from data.sql.quoting import make_identifier, make_table_ref
from kg.build.steps.descriptions import describe_from_template
from kg.schema.issues import Issue
from kg.schema.records import Example
from kg.schema.tables import KnownTable
from kg.search.values import ValueMatch
from kg.store.glossary import Definition
from kg.view import View

MAX_JOINS = 12
MAX_THREAD_MESSAGES = 20
NO_VALUES = "(What rows hold is kept from you.)"
_QUOTES = "\"'“”‘’"


def format_schema(table: KnownTable, view: View, keep: Collection[str] | None = None) -> str:
    """CREATE TABLE text with descriptions and joins. With `keep`, only those columns and the keys."""
    dialect, joins = view.warehouse.dialect, view.list_joins(table.label)
    keys = {*table.primary_key, *(name for join in joins for name in join.link.get_columns(table.label))}
    shown = [it for it in table.columns if keep is None or it.name.lower() in keep or it.name in keys]

    name_of = partial(_spelled, dialect)

    def remark(text: str) -> str:
        return text and " -- " + clip(" ".join(text.split()), 800)

    about = " ".join(
        filter(
            None, [table.description or (table.generated and format_description(table, view)), shards_of(table, view)]
        )
    )
    target = make_table_ref(table, dialect)
    lines = [f"CREATE {'VIEW' if table.is_view else 'TABLE'} {target.sql(dialect.name)} ({remark(about)}"]
    lines += [
        f"  {name_of(it.name)} {it.type if view.shares_values else strip_enum_values(it)}".rstrip()
        + f",{remark(_about(it, table, view))}"
        for it in shown
    ]
    if len(shown) < len(table.columns):
        lines.append(f"  -- {len(table.columns) - len(shown)} columns that seem unrelated are left out")
    if table.primary_key:
        lines.append(f"  PRIMARY KEY ({', '.join(map(name_of, table.primary_key))})")
    # A declared key is shown at the table that holds it, and so once.
    own = [join for join in joins if not join.declared or join.link.left == table.label][:MAX_JOINS]
    return "\n".join([*lines, ")", *(f"-- {'key' if j.declared else 'past queries join'}: {j}" for j in own)])


def strip_enum_values(column: Column) -> str:
    """An ENUM's type spells out its values."""
    return column.type.partition("('")[0]


@lru_cache(20_000)
def _spelled(dialect: Dialect, name: str) -> str:
    return make_identifier(name, dialect).sql(dialect.name)


def format_schemas(columns: Mapping[str, Collection[str] | None], view: View) -> str:
    """Tables by label, each cut to the given columns."""
    return "\n\n".join(
        format_schema(table, view, keep) for label, keep in columns.items() if (table := view.find_table(label))
    )


def _about(column: Column, table: KnownTable, view: View) -> str:
    """Its description, and what the last build saw in it."""
    seen = table.profiles.get(column.name)
    if not seen or not view.shares_values:
        return clip(column.description, 500)
    missing = 1 - seen.filled / (table.rows or 1)
    facts = [
        clip(column.description, 500),
        f"Values: {clip(to_json(seen.values), 250)}"
        if seen.values
        else seen.top
        and f"{'Such as' if table.is_unique(column.name) else 'Commonest'}: {clip(to_json(seen.top), 120)}",
        seen.span and column.name not in table.primary_key and f"From {seen.span[0]} to {seen.span[1]}",
        missing and f"NULL in {max(missing, 0.01):.0%}",
    ]
    return " | ".join(str(fact) for fact in facts if fact)


def format_description(table: KnownTable, view: View) -> str:
    """What people wrote, or else what was generated, marked so."""
    made = not table.description and (table.generated or describe_from_template(table, view.list_joins(table.label)))
    return f"(generated) {made}" if made else table.description


def shards_of(table: KnownTable, view: View) -> str:
    shards = view.table_by_id(table.representative_id).shards
    listed = ", ".join(shards) if len(shards) <= MAX_JOINS else f"{shards[0]}, {shards[1]} … {shards[-1]}"
    return f"One of {len(shards)} tables with like columns: {listed}." if shards[1:] else ""


def format_metadata(table: KnownTable, view: View, with_template: bool = True) -> str:
    """What is known about a table. Without the template's description, it names no columns but keys."""
    partners = [
        f"{join.link.get_other_table(table.label)} on {' and '.join(join.link.get_columns(table.label))}"
        for join in view.list_joins(table.label)[:MAX_JOINS]
    ]
    built_from = [label for label in table.built_from if view.can_read_tables(label)]
    facts = [
        table.is_view and "A view.",
        table.certified and "Certified.",
        (with_template or table.description or table.generated) and clip(format_description(table, view), 500),
        shards_of(table, view),
        table.owner and f"Owner: {table.owner}.",
        table.rows is not None and f"Rows: {table.rows:,}.",
        view.shares_values and table.latest_date and f"Data through {table.latest_date}.",
        table.queries and f"Read by {table.queries} past queries.",
        built_from and f"Built from {', '.join(built_from)}.",
        partners and f"Joins {', '.join(partners)}.",
    ]
    return " ".join([f"{table.label}:", *(str(fact) for fact in facts if fact)])


def format_definitions(definitions: Iterable[Definition]) -> str:
    return "\n".join(
        f"{it.term} ({'note' if it.table else 'definition'}): {it.meaning}" for it in dict.fromkeys(definitions)
    )


def format_examples(examples: Iterable[Example], view: View) -> str:
    """A logged query may have been about one person's row."""
    examples = [it for it in examples if view.shares_values or it.verified_by or it.synthetic]
    return "\n\n".join(f"-- {_standing(it)}: {it.question or 'a past query'}\n{clip(it.sql, 3000)}" for it in examples)


def _standing(example: Example) -> str:
    return "verified" if example.verified_by else "from a template" if example.synthetic else "unverified"


def format_value_matches(
    found: Mapping[str, list[ValueMatch]], view: View, tables: Collection[str] | None = None
) -> str:
    def held(match: ValueMatch) -> str:
        return to_json(list(match.values)) if view.shares_values else "such a value"

    lines = (
        f"{text.strip(_QUOTES)}: {_place_of(it)} holds {held(it)}{'' if it.is_certain else ' (unsure)'}"
        for text, matches in found.items()
        for it in [match for match in matches if tables is None or match.table in tables][:8]
    )
    return "\n".join(dict.fromkeys(lines))


def _place_of(match: ValueMatch) -> str:
    return f"{match.table}.{match.source}" if match.source.isidentifier() else f"({match.source}) of {match.table}"


def format_issues(issues: Iterable[Issue], view: View) -> str:
    def told(issue: Issue) -> str:
        is_safe = view.shares_values or (issue.severity == "error" and not issue.may_quote_rows)
        return issue.message if is_safe else f"{issue.code.replace('_', ' ')}. {NO_VALUES}"

    return "\n".join(f"{issue.severity}: {told(issue)}" for issue in issues)


def format_error(error: Exception, view: View) -> str:
    is_safe = view.shares_values or not (isinstance(error, QueryError) and error.may_quote_rows)
    return str(error) if is_safe else f"That failed on the data. {NO_VALUES}"


def format_result(result: Result, view: View) -> str:
    if not view.shares_values:
        return f"The query ran. {NO_VALUES}"  # Even its headings can be values, as a PIVOT's are.
    rows = [[clip(cell, 200) if isinstance(cell, str) else cell for cell in row] for row in result.rows]
    end = f"These are the first {len(rows)} rows; there are more." if result.truncated else f"Rows: {len(rows)}"
    return "\n".join([*(clip(to_json(row), 2000) for row in [result.columns, *rows]), end])


def format_thread(earlier: Sequence[ThreadMessage], view: View) -> str:
    """The thread's first message, which sets its subject, and its latest ones."""
    kept = [*earlier[:1], *earlier[1:][-MAX_THREAD_MESSAGES:]]
    entries = (
        {
            "from": "askwell" if said.by_bot else said.speaker,
            "text": clip(said.text, 3000) if view.shares_values or not said.by_bot else NO_VALUES,
        }
        | ({"sql": clip(said.sql, 6000)} if said.sql else {})
        | ({"request": said.metric_query.model_dump(exclude_defaults=True)} if said.metric_query else {})
        for said in kept
    )
    return wrap_data("thread", "\n".join(map(to_json, entries)))
