"""The top or bottom N rows, overall or within each group. Rows that tie with the last are kept."""

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from kg.semantic.columns import OutputColumn, find_group_keys
from kg.semantic.group_keys import make_unique_name
from kg.semantic.measures import drop_float_noise
from kg.semantic.plan import Plan, Rows
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.statement import Statement


def keep_top_rows(rows: Rows, plan: Plan) -> Rows:
    query = plan.query
    if not query.limit:
        return rows
    if not find_group_keys(rows.columns):
        raise Unanswerable("A limit needs a dimension or a grain to rank.")
    if query.grain and query.dimensions and not query.limit_within:
        raise Unanswerable(f"Say whether the limit applies within each {query.grain}, or drop the grain.")
    within = [name for group in query.limit_within for name in plan.key_names[group]]
    statement = plan.statement
    ranked_by = find_ranked_column(rows.columns, query.rank_by)
    figure = drop_float_noise(
        statement.column(ranked_by), statement.model.get_metric(query.metrics[0]), statement.model
    )
    ranks_periods = query.grain and query.grain not in query.limit_within
    required = [ranked_by, *(plan.key_names[query.grain] if ranks_periods else [])]
    return rank_rows(rows, figure, within, required, query, statement)


def find_ranked_column(columns: list[OutputColumn], role: str) -> str:
    """Return the column that order and limit go by: the first metric's value, or its change."""
    name = next((column.name for column in columns if column.role == role), None)
    if not name:
        raise Unanswerable("Ranking by the change needs a comparison with another period.")
    return name


def rank_rows(
    rows: Rows, figure: exp.Expr, within: list[str], required: list[str], query: MetricQuery, statement: Statement
) -> Rows:
    """Keep the query's `limit` highest or lowest rows by a figure, for each value of the columns `within`.

    A row that lacks a value in one of the `required` columns is not ranked.
    """
    order = exp.Ordered(this=figure, desc=query.order != "lowest" or None, nulls_first=False)
    rank = exp.Window(
        this=exp.Rank(), partition_by=[statement.column(name) for name in within], order=exp.Order(expressions=[order])
    )
    rank_name = make_unique_name("row_rank", (column.name for column in rows.columns))
    ranked = rows.wrap("candidates", statement)
    ranked.where(*(make_not_null_test(statement.column(name)) for name in required), copy=False)
    ranked.append("expressions", exp.Alias(this=rank, alias=statement.quote(rank_name)))
    select = Rows(ranked, rows.columns).wrap("ranked", statement)
    return Rows(select.where(statement.column(rank_name) <= query.limit, copy=False), rows.columns)
