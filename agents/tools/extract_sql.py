"""Extracts the SQL from a pasted message, where it may be fenced or bare and come with an error or a remark."""

import re

from data.dialects import DIALECTS

_LANGUAGE_TAGS = "|".join(["sql", *DIALECTS, *(dialect.title for dialect in DIALECTS.values())])
_FENCED_BLOCK = re.compile(rf"```(?:(?:{_LANGUAGE_TAGS})\s)?(.*?)(?:```|$)", re.I | re.S)
_INLINE_QUERY = re.compile(r"`((?:select|with)\s[^`]*)`", re.I)
_BARE_QUERY_START = re.compile(r"(?:^|(?<=[:?\n])|(?<=fix )|(?<=this ))\s*(?=(?:select|with)\s)", re.I)
_LEAD_IN = re.compile(r"\w[^()=*;]*(?:[:?]|\b(?:fix|this|query))\s*|fix\s*", re.I)
"""Prose that introduces a query, such as "can you fix this:"."""
_ERROR_KINDS = "binder|catalog|parser?|conversion|syntax|sql|runtime|invalid input|out of range|not implemented"
_ERROR_START = re.compile(
    # Strings and comments are matched first, so that nothing inside them is taken for an error.
    r"'[^']*'|--[^\n]*|/\*.*?\*/|(?P<error>"
    rf"(?<!\S)(?:(?:{_ERROR_KINDS}) )?[\w.]*(?:error|exception)(?: \[\w+\]| (?:near|at) line \d+)?:(?!:)"
    r"|(?<!\S)no such (?:column|table|function):"
    # Words after a semicolon that do not start another statement.
    r"|(?<=;)(?=\s+(?!(?:select|with|insert|update|delete|create|drop|alter|set)\b)[^\W\d]))",
    re.I | re.S,
)
_QUOTED = re.compile(
    # Comments and properly quoted text are matched first, so that they stay as they are.
    r"""'[^']*'(?![^\W\d])|"[^"]*"|--[^\n]*|/\*.*?\*/"""
    r"""|[‘’‚'](?P<string>(?:[^‘’']|(?<=\w)’(?=\w))*)[‘’']|[“”„"](?P<identifier>[^“”"]*)[“”"]""",
    re.S,
)
_STRING_OR_NO_BREAK_SPACE = re.compile("(?P<string>'[^']*')|\u00a0")
_SIGNS_OF_CODE = ("SELECT", "*", "(", "=", "_", ";")


def contains_sql(message: str) -> bool:
    """Return whether a message holds a query, as opposed to prose such as "select the best from these"."""
    if "```" in message or message.startswith("SELECT "):
        return True
    sql, _ = split_sql_and_remark(message)
    sql = sql.lower()
    has_query_shape = sql.startswith(("select", "with", "--", "/*")) and re.search(r"\sfrom\s", sql) is not None
    is_meant_as_code = any(sign in message for sign in _SIGNS_OF_CODE) or "fix" in message.lower()
    return has_query_shape and is_meant_as_code


def split_sql_and_remark(message: str) -> tuple[str, str]:
    """Split a message into the query and everything else, such as a question or an error message."""
    sql, remark = _split_code_block(message) or _split_bare_query(message)
    if error := _find_error(sql):
        remark = f"{remark} {sql[error.start() :]}"
        sql = sql[: error.start()]
    return sql.strip(), remark.strip()


def straighten_quotes(sql: str) -> str:
    """Replace curly quotes and no-break spaces with plain ones, except inside text that is already quoted."""
    sql = _QUOTED.sub(_straighten_match, sql)
    return _STRING_OR_NO_BREAK_SPACE.sub(lambda match: match["string"] or " ", sql)


def _split_code_block(message: str) -> tuple[str, str] | None:
    """Take as the query the first code block that is not an error message. Return None if there are no blocks."""
    blocks = list(_FENCED_BLOCK.finditer(message)) or list(_INLINE_QUERY.finditer(message))
    if not blocks:
        return None
    query_block = next((block for block in blocks if not _has_error_in_first_line(block[1])), blocks[0])
    before = message[: query_block.start()].rstrip()
    after = message[query_block.end() :].lstrip()
    return query_block[1], f"{before} {after}".replace("```", " ")


def _split_bare_query(message: str) -> tuple[str, str]:
    """Take the whole message as the query, apart from a lead-in or an error message before it."""
    start = _BARE_QUERY_START.search(message)
    before = message[: start.start()] if start else ""
    if _LEAD_IN.fullmatch(before) or _find_error(before):
        return message[len(before) :], before
    return message, ""


def _has_error_in_first_line(text: str) -> bool:
    first_line = text.strip().partition("\n")[0]
    return _find_error(first_line) is not None


def _find_error(text: str) -> re.Match[str] | None:
    return next((match for match in _ERROR_START.finditer(text) if match["error"] is not None), None)


def _straighten_match(match: re.Match[str]) -> str:
    if match["string"] is not None:
        return "'" + match["string"].replace("’", "''") + "'"
    if match["identifier"] is not None:
        return f'"{match["identifier"]}"'
    return match[0]
