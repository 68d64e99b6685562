"""Find all of a query's errors at once, where the engine's EXPLAIN reports one at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rapidfuzz import fuzz, process
from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.catalog import make_table_label
from data.errors import QueryError
from data.sql.parsing import find_table_references, is_in_semantic_view
from kg.schema.issues import Issue
from kg.schema.name_resolution import NameResolver, Relation
from kg.schema.tables import KnownTable
from kg.sql_checks.ctes import refuse_cte_blowup
from kg.sql_checks.misquoted_names import find_misquoted_names, warn_of_quoted_names
from kg.view import View

UNKNOWN_NAME_CODES = ("unknown_table", "unknown_column")

MAX_SUGGESTIONS = 3
MIN_SUGGESTION_SCORE = 70
"""On rapidfuzz's scale, from 0 to 100."""
MAX_GAP_TO_BEST_SUGGESTION = 5


class _BadName(NamedTuple):
    """A name that is unknown or ambiguous, and the issue that reports it."""

    name: str
    issue: Issue


def validate_sql(sql: str, view: View) -> list[Issue]:
    """Return a query's errors or, if it has none, warnings of doubtful quotes and deprecated tables.

    The engine has the last word on names, because the graph may be a night old: a name that the graph does not know
    is reported only if the guard or the engine rejects the query too.
    """
    try:
        tree = view.warehouse.parse(sql)
        refuse_cte_blowup(tree, view.warehouse.dialect)
        bad_names = [*_find_unknown_tables(tree, view), *_find_bad_columns(NameResolver(tree, view.lookup_table))]
    except QueryError as error:
        return [_to_issue(error)]
    name_issues = [bad_name.issue for bad_name in bad_names]

    if misquoted := find_misquoted_names(tree, sql, view):
        message = (
            f'{view.warehouse.dialect.title} reads "{misquoted[0].name}" as text, and not as a name. '
            "Put names in backticks, and text in single quotes."
        )
        return [Issue("error", "syntax", message), *dict.fromkeys(name_issues)]
    if violations := view.warehouse.find_violations(tree, sql):
        guard_issues = [_to_issue(violation) for violation in violations]
        return list(dict.fromkeys(guard_issues + name_issues))
    try:
        view.validate(sql)
    except QueryError as error:
        issues = list(dict.fromkeys(name_issues))
        # Engines report an unknown name only in prose. If theirs mentions one of these names, it adds nothing.
        is_already_reported = any(bad_name.name.lower() in str(error).lower() for bad_name in bad_names)
        return issues if is_already_reported else [*issues, _to_issue(error)]
    return [*warn_of_quoted_names(tree, sql, view), *warn_of_deprecated_tables(view.find_referenced_tables(tree))]


def suggest_similar_names(name: str, known_names: Iterable[str]) -> str:
    """Return " Did you mean `x`?" to append to a message, or an empty string if no known name is close."""
    matches = process.extract(
        name,
        list(dict.fromkeys(known_names)),
        scorer=fuzz.WRatio,
        processor=str.lower,
        limit=MAX_SUGGESTIONS,
        score_cutoff=MIN_SUGGESTION_SCORE,
    )
    if not matches:
        return ""
    best_score = matches[0][1]
    closest = [f"`{match}`" for match, score, _ in matches if score >= best_score - MAX_GAP_TO_BEST_SUGGESTION]
    return f" Did you mean {' or '.join(closest)}?"


def _to_issue(error: QueryError) -> Issue:
    return Issue("error", error.code, str(error))


def _find_unknown_tables(tree: exp.Expr, view: View) -> Iterator[_BadName]:
    for table in find_table_references(tree):
        # A reference without a parent comes from `x IN name`, where the name may also be a list column.
        if table.parent and not is_in_semantic_view(table) and not view.lookup_table(table.db, table.name):
            label = make_table_label(table.db, table.name, view.warehouse.default_schema)
            message = f"There is no table `{label}`.{suggest_similar_names(label, view.list_table_names())}"
            yield _BadName(table.name, Issue("error", "unknown_table", message))


def _find_bad_columns(resolver: NameResolver) -> Iterator[_BadName]:
    """Yield each column reference that is ambiguous, has an unknown qualifier, or does not exist."""
    for scope, column in resolver.iter_columns():
        if aliases := resolver.find_ambiguous_aliases(scope, column):
            options = " or ".join(f"`{alias}.{column.name}`" for alias in aliases)
            message = f"`{column.name}` is ambiguous. Write {options}."
            yield _BadName(column.name, Issue("error", "ambiguous_column", message))
        if resolver.may_exist(scope, column):
            continue
        relations = resolver.find_candidate_relations(scope, column)
        if column.table and not relations:
            message = _describe_unknown_alias(column, scope, resolver)
            yield _BadName(column.table, Issue("error", "unknown_alias", message))
        else:
            message = _describe_unknown_column(column, relations)
            yield _BadName(column.name, Issue("error", "unknown_column", message))


def _describe_unknown_alias(column: exp.Column, scope: Scope, resolver: NameResolver) -> str:
    aliases = ", ".join(f"`{alias}`" for alias, _ in resolver.get_visible_relations(scope)) or "no tables"
    return f"`{column.table}.{column.name}` refers to a table that is not in this query. The query reads {aliases}."


def _describe_unknown_column(column: exp.Column, relations: list[Relation]) -> str:
    titles = dict.fromkeys(f"`{relation.title}`" for relation in relations if relation.title)
    location = f" in {' or '.join(titles)}" if titles else ""
    known_names = [name for relation in relations for name in relation.list_column_names()]
    message = f"There is no column `{column.name}`{location}.{suggest_similar_names(column.name, known_names)}"
    if isinstance(column.this, exp.Identifier) and column.this.quoted and not column.table:
        message += " If it is a text value, put it in single quotes."
    return message


def warn_of_deprecated_tables(tables: Iterable[KnownTable]) -> Iterator[Issue]:
    for table in tables:
        if table.deprecated:
            yield Issue("warning", "deprecated_table", f"`{table.label}` may be out of date. {table.description}")
