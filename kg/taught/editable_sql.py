"""Replaces nodes of a verified query's syntax tree, and leaves the rest of its text as the steward wrote it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from data.errors import QueryError
from data.sql.parsing import parse, tokenize
from kg.schema.name_resolution import ColumnOrigin, NameResolver
from kg.view import View

Replacement = tuple[exp.Expr, exp.Expr]
"""A node, and the one to put in its place."""
Splice = tuple[int, int, str]
"""The start and the end of a stretch of text, and the text to put in its place."""

_MAX_OPERAND_TOKENS = 60
_BEFORE_OPERAND = {"=", "<>", "!=", "<", "<=", ">", ">=", "(", ",", "between", "and", "or", "where", "on", "when"}


class UnclearPlace(ValueError):
    """A part of a verified question cannot be tied to its query. The message gives the cause and the way out."""


class EditableSql:
    """A query's text with its own copy of the tree."""

    def __init__(self, sql: str, view: View) -> None:
        self.sql = sql
        self.view = view
        self.dialect = view.warehouse.dialect
        try:
            self.tree = view.warehouse.parse(sql).copy()
            self._resolver = NameResolver(self.tree, view.lookup_table)
        except QueryError as error:
            raise UnclearPlace(f"The SQL cannot be read. {error}") from error

    @cached_property
    def _origins(self) -> dict[int, ColumnOrigin | None]:
        return {id(node): self._resolver.find_origin(scope, node) for scope, node in self._resolver.iter_columns()}

    def find_origin(self, node: exp.Expr) -> ColumnOrigin | None:
        """Return the stored column that a node refers to, or None if it is anything else."""
        return self._origins.get(id(node.unnest()))

    def list_origins(self, node: exp.Expr) -> list[ColumnOrigin]:
        """Return the stored columns that an expression uses."""
        return [origin for column in node.find_all(exp.Column) if (origin := self.find_origin(column))]

    def quote(self, node: exp.Expr) -> str:
        """Return a node's SQL in backticks, for a message."""
        return f"`{node.sql(self.dialect.name, comments=False)}`"

    def rewrite(self, replacements: Sequence[Replacement]) -> str:
        """Return the text with nodes replaced, having checked that it reads back as the edited tree."""
        changes = [(old, new) for old, new in replacements if old != new or old.name != new.name]
        if not changes:
            return self.sql
        sql = apply_splices(self.sql, self.make_splices(changes))
        if not self._reads_as(sql, changes):
            raise UnclearPlace(f"I cannot replace {self.quote(changes[0][0])} safely. Write it as a plain literal.")
        return sql

    def make_splices(self, replacements: Sequence[Replacement]) -> list[Splice]:
        return [self._make_splice(old, new) for old, new in replacements]

    def _make_splice(self, old: exp.Expr, new: exp.Expr) -> Splice:
        text = new.sql(self.dialect.name)
        if isinstance(old, exp.Literal | exp.Identifier) and "start" in old.meta:
            return old.meta["start"], old.meta["end"] + 1, text
        for start, end in self._iter_spans(old):
            if self._reads_as(apply_splices(self.sql, [(start, end, text)]), [(old, new)]):
                return start, end, text
        raise UnclearPlace(f"I cannot replace {self.quote(old)} safely. Write it as a plain literal.")

    def _iter_spans(self, node: exp.Expr) -> Iterator[tuple[int, int]]:
        """Yield the stretches of text that parse as a node, for which sqlglot keeps no position."""
        tokens = tokenize(self.sql, self.dialect)
        for first in range(1, len(tokens)):
            if tokens[first - 1].text.lower() not in _BEFORE_OPERAND:
                continue
            depth = 0
            for last in tokens[first : first + _MAX_OPERAND_TOKENS]:
                depth += (last.token_type == TokenType.L_PAREN) - (last.token_type == TokenType.R_PAREN)
                if depth < 0 or (not depth and last.token_type == TokenType.AND):
                    break
                if not depth and self._parse(self.sql[tokens[first].start : last.end + 1]) == node:
                    yield tokens[first].start, last.end + 1

    def _reads_as(self, sql: str, replacements: Sequence[Replacement]) -> bool:
        new_by_id = {id(old): new for old, new in replacements}
        expected = self.tree.copy()
        for original, copy in list(zip(self.tree.walk(), expected.walk(), strict=True)):
            if id(original) in new_by_id:
                copy.replace(new_by_id[id(original)].copy())
        actual = self._parse(sql)
        return actual is not None and actual.sql(self.dialect.name, comments=False) == expected.sql(
            self.dialect.name, comments=False
        )

    def _parse(self, sql: str) -> exp.Expr | None:
        try:
            return parse(sql, self.dialect)
        except QueryError:
            return None


def apply_splices(sql: str, splices: Sequence[Splice]) -> str:
    """Apply splices that do not overlap."""
    for start, end, text in sorted(splices, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql
