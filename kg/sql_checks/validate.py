"""The validator: every fault of a query at once, where EXPLAIN gives one at a time."""

from collections.abc import Iterable, Iterator

from rapidfuzz import fuzz, process
from sqlglot import exp

from data.catalog import make_table_label
from data.errors import QueryError
from data.sql.parsing import find_table_references
from kg.schema.issues import Issue
from kg.schema.name_resolution import NameResolver
from kg.view import View

UNKNOWN_NAME_CODES = ("unknown_table", "unknown_column")


def validate_sql(sql: str, view: View) -> list[Issue]:
    try:
        tree = view.warehouse.parse(sql)
        unknown = dict([*_unknown_tables(tree, view), *_unknown_columns(NameResolver(tree, view.lookup_table))])
    except QueryError as error:
        return [_issue(error)]
    if faults := view.warehouse.find_violations(tree, sql):
        return list(dict.fromkeys([*map(_issue, faults), *unknown]))
    try:
        view.validate(sql)
    except QueryError as error:
        repeats = any(name.lower() in str(error).lower() for name in unknown.values())
        return [*unknown] if repeats else [*unknown, _issue(error)]
    # The engine has the last word on names: the graph may be a night old.
    return list(_deprecated(tree, view))


def _issue(error: QueryError) -> Issue:
    return Issue("error", error.code, str(error))


def _unknown_tables(tree: exp.Expr, view: View) -> Iterator[tuple[Issue, str]]:
    for table in find_table_references(tree):
        if table.parent and not view.lookup_table(table.db, table.name):
            label = make_table_label(table.db, table.name, view.warehouse.default_schema)
            message = f"There is no table `{label}`.{suggest_similar_names(label, view.list_table_names())}"
            yield Issue("error", "unknown_table", message), table.name


def _unknown_columns(names: NameResolver) -> Iterator[tuple[Issue, str]]:
    for scope, column in names.iter_columns():
        if holders := names.find_ambiguous_aliases(scope, column):
            spelled = " or ".join(f"`{alias}.{column.name}`" for alias in holders)
            yield Issue("error", "ambiguous_column", f"`{column.name}` is ambiguous. Write {spelled}."), column.name
        if names.may_exist(scope, column):
            continue
        relations = names.find_candidate_relations(scope, column)
        if column.table and not relations:
            aliases = ", ".join(f"`{alias}`" for alias, _ in names.get_visible_relations(scope)) or "nothing"
            message = f"`{column.table}.{column.name}` names no table of its query, which reads {aliases}."
            yield Issue("error", "unknown_alias", message), column.table
            continue
        place = " or ".join(dict.fromkeys(f"`{relation.title}`" for relation in relations if relation.title))
        real = (origin.column if origin else name for it in relations for name, origin in it.columns.items())
        message = (
            f"There is no column `{column.name}`{place and ' in ' + place}.{suggest_similar_names(column.name, real)}"
        )
        if isinstance(column.this, exp.Identifier) and column.this.quoted and not column.table:
            message += " If it is a text value, put it in single quotes."
        yield Issue("error", "unknown_column", message), column.name


def suggest_similar_names(name: str, real: Iterable[str]) -> str:
    choices = list(dict.fromkeys(real))
    found = process.extract(name, choices, scorer=fuzz.WRatio, processor=str.lower, limit=3, score_cutoff=70)
    best = [f"`{match}`" for match, score, _ in found if score >= found[0][1] - 5]
    return f" Did you mean {' or '.join(best)}?" if best else ""


def _deprecated(tree: exp.Expr, view: View) -> Iterator[Issue]:
    for table in view.find_referenced_tables(tree):
        if table.deprecated:
            yield Issue("warning", "deprecated_table", f"`{table.label}` may be out of date. {table.description}")
