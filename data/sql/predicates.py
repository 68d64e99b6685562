"""Conditions that several writers of SQL share."""

from sqlglot import exp


def make_not_null_test(value: exp.Expr) -> exp.Expr:
    return value.is_(exp.null()).not_()


def find_null_rejected_column(condition: exp.Expr) -> exp.Column | None:
    """The column that must not be NULL for this condition to hold."""
    takes_null = isinstance(condition, exp.Is | exp.NullSafeEQ | exp.NullSafeNEQ) or condition.find(exp.All)
    subject = condition.this if isinstance(condition, exp.Predicate) and not takes_null else None
    return subject if isinstance(subject, exp.Column) else None
