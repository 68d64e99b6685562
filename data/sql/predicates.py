"""Build and inspect conditions that involve NULL."""

from sqlglot import exp


def make_not_null_test(value: exp.Expr) -> exp.Expr:
    return value.is_(exp.null()).not_()


def find_null_rejected_column(condition: exp.Expr) -> exp.Column | None:
    """Return the column that must not be NULL for this condition to hold, if there is one."""
    can_hold_for_null = isinstance(condition, exp.Is | exp.NullSafeEQ | exp.NullSafeNEQ) or condition.find(exp.All)
    if can_hold_for_null or not isinstance(condition, exp.Predicate):
        return None
    return condition.this if isinstance(condition.this, exp.Column) else None
