"""Repairs that need no model. Each is an edit of the typed text, made only when there is one thing it can be."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from rapidfuzz.distance import OSA
from sqlglot import exp
from sqlglot.optimizer.scope import Scope
from sqlglot.tokenizer_core import Token, TokenType

from data.catalog import make_table_label
from data.dialects import Dialect
from data.errors import QueryError
from data.sql.parsing import find_table_references, tokenize
from data.sql.quoting import make_identifier
from kg.schema.issues import select_errors
from kg.schema.name_resolution import NameResolver
from kg.sql_checks.translate_functions import translate_call
from kg.sql_checks.validate import validate_sql
from kg.text.tokens import name_to_phrase
from kg.view import View

MAX_EDITS = 12
_KEYWORDS = """SELECT DISTINCT FROM WHERE GROUP ORDER HAVING LIMIT OFFSET JOIN INNER LEFT RIGHT OUTER UNION INTERSECT
    EXCEPT BETWEEN LIKE WITH CASE WHEN THEN ELSE DESC NULL USING EXISTS OVER PARTITION""".split()  # noqa: SIM905
_AFTER_A_LIST = {"FROM", "WHERE", "GROUP BY", "ORDER BY", "HAVING", "LIMIT", "UNION", ")", ",", ";"}


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str
    why: str

    def applied(self, sql: str) -> str:
        return sql[: self.start] + self.text + sql[self.end :]


def repair_without_llm(sql: str, view: View) -> tuple[str, list[str]] | None:
    """A valid query and what was changed, or None when any fault has no sure repair."""
    changes: list[str] = []
    for _ in range(MAX_EDITS):
        if not select_errors(validate_sql(sql, view)):
            return sql, list(dict.fromkeys(changes))
        if not (edit := _next_edit(sql, view)):
            return None
        was = sql[edit.start : edit.end]
        changes.append(f"`{was}` → `{edit.text}`: {edit.why}" if edit.text else f"Removed {edit.why}")
        sql = edit.applied(sql)
    return None


def _next_edit(sql: str, view: View) -> Edit | None:
    finders: list[Callable[[str, View], Iterator[Edit]]] = [_stray_commas, _keywords, _tables, _columns, _functions]
    for finder in finders:
        try:
            if edit := next(finder(sql, view), None):
                return edit
        except QueryError:
            continue
    return None


def _stray_commas(sql: str, view: View) -> Iterator[Edit]:
    tokens = tokenize(sql, view.warehouse.dialect)
    for token, after in zip(tokens, [*tokens[1:], None], strict=False):
        ends_list = not after or (after.text.upper() in _AFTER_A_LIST and not _is_quoted(after))
        if token.token_type == TokenType.COMMA and ends_list:
            yield Edit(token.start, token.end + 1, "", f"the stray comma in line {token.line}")


def _keywords(sql: str, view: View) -> Iterator[Edit]:
    """A word one slip from a keyword, where the keyword makes the query parse or takes away an unknown name."""
    before = _fault_count(sql, view)
    tokens = tokenize(sql, view.warehouse.dialect)
    uses = Counter(token.text for token in tokens)
    suspects = [it for it in tokens if it.token_type == TokenType.VAR and uses[it.text] < 4]
    edits = [
        Edit(token.start, token.end + 1, keyword.lower() if token.text.islower() else keyword, "a mistyped keyword")
        for token in suspects
        for keyword in _KEYWORDS
        if len(token.text) > 2
        and OSA.distance(token.text.upper(), keyword, score_cutoff=1) == 1
        and not view.find_table(token.text)
    ]
    edits = edits[:MAX_EDITS]
    better = [edit for edit in edits if _fault_count(edit.applied(sql), view) < before]
    # Two slips can hide each other from the parser, so they are tried together as well.
    if not better and 1 < len({edit.start for edit in edits}) == len(edits):
        together = sql
        for edit in reversed(edits):
            together = edit.applied(together)
        better = edits if _fault_count(together, view) < before else []
    if better and sum(edit.start == better[0].start for edit in better) == 1:
        yield better[0]


def _tables(sql: str, view: View) -> Iterator[Edit]:
    tree, dialect = view.warehouse.parse(sql), view.warehouse.dialect
    ctes = [cte.alias for cte in tree.find_all(exp.CTE)]
    for table in find_table_references(tree):
        if table.parent and not view.lookup_table(table.db, table.name):
            prefix = make_table_label(table.db, "", view.warehouse.default_schema).lower()
            real = [
                it[len(prefix) :]
                for it in view.list_table_names()
                if it.lower().startswith(prefix) and (prefix or "." not in it)
            ]
            if name := _only_near(table.name, [*real, *ctes]):
                yield _rename(table.this, name, dialect, "the only table with so close a name")


def _columns(sql: str, view: View) -> Iterator[Edit]:
    names, dialect = NameResolver(view.warehouse.parse(sql), view.lookup_table), view.warehouse.dialect
    for scope, column in names.iter_columns():
        if names.may_exist(scope, column):
            continue
        relations = names.find_candidate_relations(scope, column)
        own = [origin.column if origin else name for it in relations for name, origin in it.columns.items()]
        outputs = [] if column.table else [it.alias for it in scope.expression.expressions if it.alias]
        near, holders = _only_near(column.name, [*own, *outputs]), _holders(names, scope, column, view)
        if column.table and len(holders) == 1 and not near:
            wrong, typed = (
                column.args["table"].meta,
                _alias_as_typed(scope, holders[0]).sql(dialect.name, comments=False),
            )
            yield Edit(wrong["start"], wrong["end"] + 1, typed, f"that is the table with `{column.name}`")
        elif near and not holders:
            yield _rename(column.this, near, dialect, "the only column with so close a name")
        elif (
            not column.table
            and sql[column.this.meta["start"]] == '"'
            and isinstance(column.parent, exp.Predicate)
            and column.arg_key != "this"
        ):
            start, end = column.this.meta["start"], column.this.meta["end"] + 1
            yield Edit(start, end, exp.convert(column.name).sql(dialect.name), "text takes single quotes")


def _functions(sql: str, view: View) -> Iterator[Edit]:
    tokens, known = tokenize(sql, view.warehouse.dialect), view.warehouse.allowed_functions
    for at, token in enumerate(tokens[:-1]):
        name = token.text.lower()
        is_call = token.token_type == TokenType.VAR and tokens[at + 1].token_type == TokenType.L_PAREN
        if is_call and name not in known and (close := _closing(tokens, at + 1)):
            if same := translate_call(sql[token.start : close.end + 1], view.warehouse.dialect, known):
                yield Edit(token.start, close.end + 1, same, "this warehouse spells it so")
            elif len(name) > 3 and (near := _only_near(name, known)):
                yield Edit(
                    token.start, token.end + 1, near.upper() if token.text.isupper() else near, "a mistyped function"
                )


def _holders(names: NameResolver, scope: Scope, column: exp.Column, view: View) -> list[str]:
    """The aliases that a qualified column may have been meant to have."""
    reach = names.get_visible_relations(scope)
    holders = [alias for alias, it in reach if column.table and column.name.lower() in it.columns]
    if column.table.lower() not in dict(reach):
        titled = [
            alias for alias, it in reach if alias in holders and _only_near(column.table, [alias, it.title], exact=True)
        ]
        holders = titled if len(titled) == 1 else holders
    test = column.parent
    other = (test.right if column.arg_key == "this" else test.left) if isinstance(test, exp.EQ) else None
    if isinstance(other, exp.Column) and other.table and len(holders) > 1:  # A join is between two tables.
        holders = [alias for alias in holders if alias != other.table.lower()]
    return list(dict.fromkeys(holders))


def _alias_as_typed(scope: Scope, alias: str) -> exp.Expr:
    """With its own quotes or none, since they decide its letter case."""
    for name, node in scope.references:
        named = node.parent if isinstance(node.parent, exp.Subquery) and not isinstance(node, exp.Table) else node
        if name.lower() == alias and isinstance(typed := (named.args.get("alias") or named).this, exp.Identifier):
            return typed
    return _alias_as_typed(scope.parent, alias) if scope.parent else exp.to_identifier(alias)


def _only_near(typed: str, real: Collection[str], exact: bool = False) -> str | None:
    """The one name that is a slip away, or the same words in another form. Other digits make another name."""
    low = typed.lower()

    def is_near(name: str) -> bool:
        same_digits = [it for it in low if it.isdigit()] == [it for it in name if it.isdigit()]
        is_slip = len(name) > 3 and OSA.distance(low, name.lower(), score_cutoff=1) <= 1
        return same_digits and (is_slip or "".join(name_to_phrase(typed)) == "".join(name_to_phrase(name)))

    found = {name.lower(): name for name in real if (exact or name.lower() != low) and is_near(name)}
    return next(iter(found.values())) if len(found) == 1 else None


def _fault_count(sql: str, view: View) -> int:
    found = select_errors(validate_sql(sql, view))
    return sum(1 if issue.code.startswith(("unknown", "ambiguous")) else 100 for issue in found)


def _rename(name: exp.Expr, real: str, dialect: Dialect, why: str) -> Edit:
    return Edit(name.meta["start"], name.meta["end"] + 1, make_identifier(real, dialect).sql(dialect.name), why)


def _is_quoted(token: Token) -> bool:
    return token.token_type in (TokenType.STRING, TokenType.IDENTIFIER)


def _closing(tokens: list[Token], opening: int) -> Token | None:
    depth = 0
    for token in tokens[opening:]:
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if not depth:
            return token
    return None
