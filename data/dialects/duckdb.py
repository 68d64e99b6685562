"""DuckDB's SQL."""

from sqlglot import exp

from data.dialects.base import Dialect, add_table_sample, convert_timezone_with_sqlglot, widen_float

_PROMPT_NOTES = (
    "The engine is DuckDB. Shift dates as in date_trunc('month', CURRENT_DATE) - INTERVAL 1 MONTH, and cast a "
    "truncated timestamp to DATE before showing it. Text values take single quotes."
)
_TIPS = {
    "pattern_matching": "LIKE is case-sensitive; ILIKE is not.",
    "date_difference": (
        "date_diff counts boundaries crossed, not whole units that have passed; date_sub counts whole ones."
    ),
}


class DuckdbDialect(Dialect):
    name = "duckdb"
    title = "DuckDB"
    reserved_words = frozenset()
    row_id = "rowid"

    declares_keys = True
    may_violate_keys = False
    has_dynamic_typing = False
    keeps_operand_scale = False
    allows_ungrouped_columns = False
    allows_forward_cte_references = False
    allows_table_after_in = False
    allows_show_as_subquery = True

    prompt_notes = _PROMPT_NOTES
    tips = _TIPS

    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        return convert_timezone_with_sqlglot(value, source, target)

    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        return value  # Its date is taken in the session's zone.

    def keep_fractions(self, tree: exp.Expr) -> None:
        """Do nothing: quotients and means are floating-point numbers already."""

    def to_exact_number(self, value: exp.Expr, declared_type: str) -> exp.Expr:
        return widen_float(value, "double") if declared_type == "FLOAT" else value

    def sample_rows(self, query: exp.Select, wanted_rows: int, table_rows: int) -> exp.Select:
        # SYSTEM would take only a few runs of 2,048 neighbouring rows.
        return add_table_sample(query, "BERNOULLI", wanted_rows / table_rows)
