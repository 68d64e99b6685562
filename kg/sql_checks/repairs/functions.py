"""Repairs of calls to functions that the warehouse does not have."""

from collections.abc import Iterator
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from data.sql.parsing import tokenize
from kg.sql_checks.repairs.edit import MIN_NAME_LENGTH, Edit, find_only_similar_name
from kg.sql_checks.translate_functions import translate_call
from kg.view import View


def correct_functions(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each unknown function that is another engine's, or a misspelling of just one known function."""
    dialect = view.warehouse.dialect
    known_functions = view.warehouse.allowed_functions
    tokens = tokenize(sql, dialect)
    for index, (token, following) in enumerate(pairwise(tokens)):
        name = token.text.lower()
        is_call = token.token_type == TokenType.VAR and following.token_type == TokenType.L_PAREN
        if not is_call or name in known_functions:
            continue
        closing = _find_closing_bracket(tokens, index + 1)
        if not closing:
            continue
        if translation := translate_call(sql[token.start : closing.end + 1], dialect, known_functions):
            yield Edit(token.start, closing.end + 1, translation, f"this is how {dialect.title} writes it")
        elif len(name) >= MIN_NAME_LENGTH and (similar_name := find_only_similar_name(name, known_functions)):
            replacement = similar_name.upper() if token.text.isupper() else similar_name
            yield Edit(token.start, token.end + 1, replacement, "a mistyped function")


def _find_closing_bracket(tokens: list[Token], opening_index: int) -> Token | None:
    depth = 0
    for token in tokens[opening_index:]:
        if token.token_type == TokenType.L_PAREN:
            depth += 1
        elif token.token_type == TokenType.R_PAREN:
            depth -= 1
        if depth == 0:
            return token
    return None
