"""Repairs of other engines' syntax: names in backticks or square brackets, and TOP."""

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects import Dialect
from data.sql.parsing import tokenize
from data.sql.quoting import make_identifier
from kg.sql_checks.misquoted_names import find_misquoted_names
from kg.sql_checks.repairs.edit import Edit
from kg.view import View

_QUOTED_NAME = re.compile(
    # Strings, comments and names in double quotes are matched first, so that they stay as they are.
    r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/"""
    r"|`(?P<backticked>(?:[^`\n]|``)+)`"
    r"|(?<![\w)\]\"'])\[(?!(?:null|true|false)\])(?P<bracketed>(?=[^\[\]]*[^\W\d])[\w $#%&/-]+)\]"
    r"|(?P<list>\[|\b(?:array|list|unnest)\w*\s*[(\[]|\b(?:in|any|all)\s*\[|\bany\s*\(\s*\[)",
    re.I | re.S,
)
_ENDS_WITH_TABLE_KEYWORD = re.compile(r"\b(?:from|join)\s*$", re.I)
_TOP = re.compile(r"top(?:\s+(\d+)(?![\w.])|\s*\(\s*(\d+)\s*\))\s*+(?!percent\b|with\s+ties\b|from\b|as\b|,)", re.I)
_BEFORE_TOP = (TokenType.SELECT, TokenType.DISTINCT, TokenType.ALL)
_SET_OPERATIONS = (TokenType.UNION, TokenType.INTERSECT, TokenType.EXCEPT)
_ROW_LIMITS = (TokenType.LIMIT, TokenType.OFFSET, TokenType.FETCH)


def requote_names(sql: str, view: View) -> list[Edit]:
    """Return an edit for each name in backticks or square brackets, unless the engine reads those as quotes.

    In a query that has lists, square brackets are left alone, because `[total]` is a list too.
    """
    dialect = view.warehouse.dialect
    matches = list(_QUOTED_NAME.finditer(sql))
    has_lists = any(match["list"] for match in matches)
    names = [
        match
        for match in matches
        if (match["backticked"] or (match["bracketed"] and not has_lists)) and not _is_name_quote(match[0], dialect)
    ]
    if not names:
        return []
    stored_names = _collect_stored_names(sql, view)
    edits = []
    for match in names:
        name = (match["backticked"] or match["bracketed"]).replace("``", "`")
        is_table_path = match["backticked"] and _ENDS_WITH_TABLE_KEYWORD.search(sql, 0, match.start())
        parts = name.split(".") if is_table_path else [name]
        replacement = ".".join(_spell_name(part, stored_names, dialect) for part in parts)
        edits.append(Edit(match.start(), match.end(), replacement, f"this is how {dialect.title} writes a name"))
    return edits


def requote_misquoted_names(sql: str, view: View) -> Iterator[Edit]:
    """Yield one edit for all the names in double quotes, if the engine reads those as text."""
    dialect = view.warehouse.dialect
    names = find_misquoted_names(view.warehouse.parse(sql), sql, view)
    requoted = sql
    for name in sorted(names, key=lambda name: name.meta["start"], reverse=True):
        spelling = make_identifier(name.name, dialect).sql(dialect.name)
        requoted = requoted[: name.meta["start"]] + spelling + requoted[name.meta["end"] + 1 :]
    if names:
        summary = "No double quotes around " + ", ".join(dict.fromkeys(f"`{name.name}`" for name in names))
        yield Edit(0, len(sql), requoted, f"{dialect.title} reads those as text", summary)


def has_backticked_names(sql: str) -> bool:
    return any(match["backticked"] for match in _QUOTED_NAME.finditer(sql))


def replace_top(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each `TOP n` that a LIMIT at the end of its SELECT can replace."""
    dialect = view.warehouse.dialect
    tokens = tokenize(sql, dialect)
    for index in range(1, len(tokens)):
        top = _TOP.match(sql, tokens[index].start)
        if not top or tokens[index - 1].token_type not in _BEFORE_TOP:
            continue
        before = _list_tokens_of_level(tokens[index::-1], TokenType.R_PAREN, TokenType.L_PAREN)
        after = _list_tokens_of_level(tokens[index:], TokenType.L_PAREN, TokenType.R_PAREN)
        # TOP limits one branch of a UNION, where LIMIT would limit them all.
        if any(token.token_type in (*_SET_OPERATIONS, *_ROW_LIMITS) for token in (*before, *after)):
            continue
        end = after[-1].end + 1
        limit = f"LIMIT {top[1] or top[2]}"
        separator = "\n" if "\n" in sql[top.end() : end] else " "
        summary = f"`{top[0].strip()}` → `{limit}`"
        replacement = sql[top.end() : end] + separator + limit
        yield Edit(top.start(), end, replacement, f"this is how {dialect.title} writes it", summary)


def _list_tokens_of_level(tokens: list[Token], opening: TokenType, closing: TokenType) -> list[Token]:
    """Return the tokens up to the end of the enclosing brackets or the statement, without those in inner brackets."""
    level = []
    depth = 0
    for token in tokens:
        if token.token_type == opening:
            depth += 1
        elif token.token_type == closing:
            depth -= 1
        if depth < 0 or token.token_type == TokenType.SEMICOLON:
            break
        if depth == 0:
            level.append(token)
    return level


def _is_name_quote(quoted: str, dialect: Dialect) -> bool:
    example = f"{quoted[0]}name{quoted[-1]}"
    return tokenize(example, dialect)[0].token_type == TokenType.IDENTIFIER


def _collect_stored_names(sql: str, view: View) -> dict[str, str]:
    """Return the stored spelling of the tables that a query's text mentions, and of their columns, by lower case."""
    text = sql.lower()
    names: dict[str, str] = {}
    for label in view.list_table_names():
        if label.rpartition(".")[2].lower() in text and (table := view.find_table(label)):
            stored = [table.schema, table.name, *(column.name for column in table.columns)]
            names |= {name.lower(): name for name in stored}
    return names


def _spell_name(name: str, stored_names: dict[str, str], dialect: Dialect) -> str:
    """Write a name whose letter case did not matter where it came from, as the warehouse needs it."""
    if stored := stored_names.get(name.lower()):
        return make_identifier(stored, dialect).sql(dialect.name)
    needs_quotes = dialect.needs_quotes(name.lower()) and dialect.needs_quotes(name.upper())
    return exp.Identifier(this=name, quoted=needs_quotes).sql(dialect.name)
