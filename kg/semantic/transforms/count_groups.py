"""How many groups there are, as in "how many customers had more than 10 orders"."""

from sqlglot import exp

from kg.semantic.columns import OutputColumn, find_group_keys
from kg.semantic.group_keys import make_unique_name
from kg.semantic.plan import Plan, Rows
from kg.semantic.query import Unanswerable
from kg.semantic.statement import group_by_first


def count_groups(rows: Rows, plan: Plan) -> Rows:
    """Count the values of the last dimension, or else the periods. Any other group keys stay."""
    if not plan.query.count_groups:
        return rows
    if not find_group_keys(rows.columns):
        raise Unanswerable("To count groups, name something to group by.")
    statement = plan.statement
    counted = list(plan.key_names.values())[-1]
    keys = [column for column in rows.columns if column.is_group_key and column.name not in counted]
    name = make_unique_name(f"{counted[-1]}_count", (key.name for key in keys))
    outputs: dict[str, exp.Expr] = {key.name: statement.column(key.name) for key in keys}
    outputs[name] = exp.Count(this=statement.column(counted[0]))  # Rows with no customer are not a customer.
    select = statement.select_from(statement.add_cte("matches", rows.select), outputs)
    return Rows(group_by_first(select, len(keys)), [*keys, OutputColumn(name, "value", name)])
