"""Conditions that several writers of SQL share."""

from sqlglot import exp


def is_set(value: exp.Expr) -> exp.Expr:
    return value.is_(exp.null()).not_()
