"""Work out which CTE each name in a query means, to measure the query and to run parts of it on their own."""

from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError

MAX_TABLE_READS = 2_000
"""A planner copies a CTE for each use, so its work doubles with each CTE that joins the one before it to itself."""

_CTE_NUMBER = "askwell_cte"


def count_table_reads(tree: exp.Expr, dialect: Dialect) -> int:
    """Return how many tables a query reads once each use of a CTE is replaced by its body."""
    reads_by_cte: dict[int, int] = {}

    def count_reads(query: exp.Expr) -> int:
        nodes = query.walk(prune=lambda node: isinstance(node, exp.With))
        ctes = (_find_cte(node, dialect) for node in nodes if isinstance(node, exp.Table))
        return max(1, sum(reads_by_cte.get(id(cte), 1) for cte in ctes))

    for cte in _list_ctes(tree):
        reads_by_cte[id(cte)] = count_reads(cte.this)
    return count_reads(tree)


def refuse_cte_blowup(tree: exp.Expr, dialect: Dialect) -> None:
    """Raise `QueryError` if a query would be too large to plan."""
    if count_table_reads(tree, dialect) > MAX_TABLE_READS:
        raise QueryError(
            f"The query's CTEs use each other so often that it reads tables more than {MAX_TABLE_READS:,} times. "
            "Split it into smaller ones.",
            "too_complex",
        )


class CteIndex:
    """The CTEs of a query and of its views, each under a name that shadows nothing."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._ctes: list[exp.CTE] = []

    def add_query(self, tree: exp.Expr) -> None:
        """Mark each use of a CTE in `tree`. The marks are not part of the SQL, and copies of a node keep them."""
        numbers = {}
        for cte in _list_ctes(tree):
            numbers[id(cte)] = len(self._ctes)
            self._ctes.append(cte)
        for reference in tree.find_all(exp.Table):
            if used := _find_cte(reference, self._dialect):
                reference.meta[_CTE_NUMBER] = numbers[id(used)]

    def attach(self, query: exp.Query) -> exp.Query:
        """Return a copy of a query that is made from marked parts, with one WITH for just the CTEs that it needs."""
        query = query.copy()
        needed: dict[int, exp.CTE] = {}
        pending = _rename_uses(query)
        while pending:
            number = pending.pop()
            if number not in needed:
                cte = self._ctes[number].copy()
                cte.args["alias"].set("this", _make_name(number))
                needed[number] = cte
                pending += _rename_uses(cte)
        if needed:
            is_recursive = any(_is_recursive(self._ctes[number]) for number in needed)
            query.set("with_", exp.With(expressions=[needed[key] for key in sorted(needed)], recursive=is_recursive))
        return query


def _list_ctes(tree: exp.Expr) -> list[exp.CTE]:
    """Return the CTEs of a query, each after those that it can read."""
    ctes: list[exp.CTE] = []
    clauses = [node for node in tree.walk(prune=lambda node: isinstance(node, exp.With)) if isinstance(node, exp.With)]
    for clause in clauses:
        for cte in clause.expressions:
            ctes += [*_list_ctes(cte.this), cte]
    return ctes


def _is_recursive(cte: exp.CTE) -> bool:
    return bool(cte.parent and cte.parent.args.get("recursive")) and isinstance(cte.this.unnest(), exp.Union)


def _find_cte(reference: exp.Table, dialect: Dialect) -> exp.CTE | None:
    """Return the CTE that a name in a FROM clause means, or None if it means a stored table."""
    if reference.db:
        return None
    name = reference.name.lower()
    node: exp.Expr = reference
    while parent := node.parent:
        visible: list[exp.CTE] = []
        clause = parent.args.get("with_")
        if isinstance(node, exp.CTE):
            end = (node.index or 0) + _is_recursive(node)
            visible = parent.expressions if dialect.allows_forward_cte_references else parent.expressions[:end]
        elif clause and clause is not node:
            visible = clause.expressions
        if cte := next((cte for cte in visible if cte.alias.lower() == name), None):
            return cte
        node = parent
    return None


def _rename_uses(part: exp.Expr) -> list[int]:
    """Remove the WITH clauses from a part of a query, rename the CTEs that it reads, and return their numbers."""
    for clause in list(part.find_all(exp.With)):
        clause.pop()
    uses = [reference for reference in part.find_all(exp.Table) if _CTE_NUMBER in reference.meta]
    for reference in uses:
        if not reference.alias:
            reference.set("alias", exp.TableAlias(this=reference.this))
        reference.set("this", _make_name(reference.meta[_CTE_NUMBER]))
    return [reference.meta[_CTE_NUMBER] for reference in uses]


def _make_name(number: int) -> exp.Identifier:
    return exp.to_identifier(f"askwell_cte_{number}")
