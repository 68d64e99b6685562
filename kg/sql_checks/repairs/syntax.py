"""Repairs of stray commas and mistyped keywords."""

import re
from collections import Counter
from collections.abc import Iterator

from rapidfuzz.distance import OSA
from sqlglot.tokenizer_core import Token, TokenType

from data.sql.parsing import tokenize
from kg.schema.issues import select_errors
from kg.sql_checks.repairs.edit import Edit
from kg.sql_checks.validate import validate_sql
from kg.view import View

MIN_KEYWORD_LENGTH = 3
MAX_KEYWORD_CANDIDATES = 12
MAX_USES_OF_A_TYPO = 3
"""A word that a query uses more often is a name, and not a mistyped keyword."""
SEVERE_ERROR_WEIGHT = 100
"""How many bad names one other error counts as. A query that does not parse may be hiding any number of them."""

_KEYWORDS = """SELECT DISTINCT FROM WHERE GROUP ORDER HAVING LIMIT OFFSET JOIN INNER LEFT RIGHT OUTER UNION INTERSECT
    EXCEPT BETWEEN LIKE WITH CASE WHEN THEN ELSE DESC NULL USING EXISTS OVER PARTITION""".split()  # noqa: SIM905
_NEVER_AFTER_A_COMMA = {"FROM", "WHERE", "GROUP BY", "ORDER BY", "HAVING", "LIMIT", "UNION", ")", ",", ";"}
_BEFORE_A_LIST = (TokenType.IN, TokenType.OVER, TokenType.USING)
_BAD_NAME_CODES = {"unknown_table", "unknown_column", "unknown_alias", "unknown_function", "ambiguous_column"}


def remove_client_command(sql: str, view: View) -> Iterator[Edit]:
    r"""Yield an edit for a final `\G` or `\g`, with which a command-line client ends a statement."""
    if command := re.search(r"\s*\\[gG];?\s*$", sql):
        yield Edit(command.start(), command.end(), "", f"`{command[0].strip()}`, which is for a command-line client")


def remove_stray_commas(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each comma that no list item follows, unless a function's argument may be missing there."""
    tokens = tokenize(sql, view.warehouse.dialect)
    in_call = [False]  # For each open bracket, whether it holds a function's arguments.
    for previous, token, following in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.token_type == TokenType.L_PAREN:
            is_subquery = following is not None and following.token_type in (TokenType.SELECT, TokenType.WITH)
            in_call.append(previous is not None and previous.token_type not in _BEFORE_A_LIST and not is_subquery)
        elif token.token_type == TokenType.R_PAREN and len(in_call) > 1:
            in_call.pop()
        is_stray = token.token_type == TokenType.COMMA and (following is None or _cannot_follow_comma(following))
        if is_stray and not in_call[-1]:
            yield Edit(token.start, token.end + 1, "", f"the stray comma in line {token.line}")


def correct_keywords(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for a word that is one typo from a keyword, if the keyword leaves the query with fewer errors."""
    errors_before = _weigh_errors(sql, view)
    candidates = list(_propose_keywords(sql, view))[:MAX_KEYWORD_CANDIDATES]
    helpful = [edit for edit in candidates if _weigh_errors(edit.apply(sql), view) < errors_before]

    # Two typos can hide each other from the parser, so their corrections are also tried together.
    has_one_candidate_per_word = len({edit.start for edit in candidates}) == len(candidates)
    if not helpful and len(candidates) > 1 and has_one_candidate_per_word:
        corrected = sql
        for edit in reversed(candidates):
            corrected = edit.apply(corrected)
        if _weigh_errors(corrected, view) < errors_before:
            helpful = candidates

    edits_of_first_word = [edit for edit in helpful if edit.start == helpful[0].start]
    if len(edits_of_first_word) == 1:
        yield edits_of_first_word[0]


def _cannot_follow_comma(token: Token) -> bool:
    is_quoted = token.token_type in (TokenType.STRING, TokenType.IDENTIFIER)
    return not is_quoted and token.text.upper() in _NEVER_AFTER_A_COMMA


def _propose_keywords(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each keyword that a word is one typo from, unless the word names a table."""
    tokens = tokenize(sql, view.warehouse.dialect)
    uses = Counter(token.text for token in tokens)
    for token in tokens:
        word = token.text
        if token.token_type != TokenType.VAR or len(word) < MIN_KEYWORD_LENGTH or uses[word] > MAX_USES_OF_A_TYPO:
            continue
        for keyword in _KEYWORDS:
            if OSA.distance(word.upper(), keyword, score_cutoff=1) == 1 and not view.find_table(word):
                replacement = keyword.lower() if word.islower() else keyword
                yield Edit(token.start, token.end + 1, replacement, "a mistyped keyword")


def _weigh_errors(sql: str, view: View) -> int:
    """Return how far a query is from being valid, where 0 is valid."""
    errors = select_errors(validate_sql(sql, view))
    return sum(1 if error.code in _BAD_NAME_CODES else SEVERE_ERROR_WEIGHT for error in errors)
