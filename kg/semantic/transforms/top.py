"""The top or bottom N rows, overall or within each group. Rows that tie with the last are kept."""

from sqlglot import exp

from kg.semantic.columns import OutputColumn, find_group_keys
from kg.semantic.plan import Plan, Rows
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.statement import Statement

_RANK = "row_rank"


def keep_top_rows(rows: Rows, plan: Plan) -> Rows:
    query = plan.query
    if not query.limit:
        return rows
    if not find_group_keys(rows.columns):
        raise Unanswerable("A limit needs a dimension or a grain to rank.")
    if not set(query.limit_within) < plan.key_names.keys():
        raise Unanswerable("A limit can only apply within some of the query's own dimensions, or its grain.")
    if query.grain and query.dimensions and not query.limit_within:
        raise Unanswerable(f"Say whether the limit applies within each {query.grain}, or drop the grain.")
    within = [name for group in query.limit_within for name in plan.key_names[group]]
    return rank_rows(rows, find_ranked_column(rows.columns, query), within, query, plan.statement)


def find_ranked_column(columns: list[OutputColumn], query: MetricQuery) -> str:
    """Return the column that order and limit go by: the first metric's value, or its change."""
    name = next((column.name for column in columns if column.role == query.rank_by), None)
    if not name:
        raise Unanswerable("Ranking by the change needs a comparison with another period.")
    return name


def rank_rows(rows: Rows, ranked_by: str, within: list[str], query: MetricQuery, statement: Statement) -> Rows:
    """Keep the query's `limit` highest or lowest rows by one column, for each value of the columns `within`."""
    order = exp.Ordered(this=statement.column(ranked_by), desc=query.order != "lowest" or None, nulls_first=False)
    rank = exp.Window(
        this=exp.Rank(), partition_by=[statement.column(name) for name in within], order=exp.Order(expressions=[order])
    )
    ranked = rows.wrap("candidates", statement).where(statement.column(ranked_by).is_(exp.null()).not_(), copy=False)
    ranked.append("expressions", exp.Alias(this=rank, alias=statement.quote(_RANK)))
    select = Rows(ranked, rows.columns).wrap("ranked", statement)
    return Rows(select.where(statement.column(_RANK) <= query.limit, copy=False), rows.columns)
