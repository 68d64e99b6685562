"""A message with a query in it, as people paste one: fenced or bare, with an error or a remark."""

import re

_FENCED = re.compile(r"```(?:(?:sql|sqlite|duckdb|postgres(?:ql)?)\s)?(.*?)(?:```|$)", re.I | re.S)
_INLINE = re.compile(r"`((?:select|with)\s[^`]*)`", re.I)
_START = re.compile(r"(?:^|(?<=[:?\n])|(?<=fix )|(?<=this ))\s*(?=(?:select|with)\s)", re.I)
_LEAD_IN = re.compile(r"\w[^()=*;]*(?:[:?]|\b(?:fix|this|query))\s*|fix\s*", re.I)
_KINDS = "binder|catalog|parser?|conversion|syntax|sql|runtime|invalid input|out of range|not implemented"
_ERROR = re.compile(
    r"'[^']*'|--[^\n]*|/\*.*?\*/|(?P<error>"
    rf"(?<!\S)(?:(?:{_KINDS}) )?[\w.]*(?:error|exception)(?: \[\w+\]| (?:near|at) line \d+)?:(?!:)"
    r"|(?<!\S)no such (?:column|table|function):"
    r"|(?<=;)(?=\s+(?!(?:select|with|insert|update|delete|create|drop|alter|set)\b)[^\W\d]))",
    re.I | re.S,
)
_QUOTED = re.compile(
    r"""'[^']*'(?![^\W\d])|"[^"]*"|--[^\n]*|/\*.*?\*/"""
    r"""|[‘’‚'](?P<text>(?:[^‘’']|(?<=\w)’(?=\w))*)[‘’']|[“”„"](?P<name>[^“”"]*)[“”"]""",
    re.S,
)


def contains_sql(message: str) -> bool:
    sql = split_sql_and_remark(message)[0].lower()
    opens = sql.startswith(("select", "with", "--", "/*")) and bool(re.search(r"\sfrom\s", sql))
    typed_as_code = any(sign in message for sign in ("SELECT", "*", "(", "=", "_", ";")) or "fix" in message.lower()
    return "```" in message or message.startswith("SELECT ") or (opens and typed_as_code)


def split_sql_and_remark(message: str) -> tuple[str, str]:
    """The query, and whatever else was said."""
    blocks = list(_FENCED.finditer(message)) or list(_INLINE.finditer(message))
    if blocks:
        block = next((it for it in blocks if not _error_at(it[1].strip().partition("\n")[0])), blocks[0])
        sql, rest = (
            block[1],
            f"{message[: block.start()].rstrip()} {message[block.end() :].lstrip()}".replace("```", " "),
        )
    else:
        start = _START.search(message)
        before = message[: start.start()] if start else ""
        rest = before if _LEAD_IN.fullmatch(before) or _error_at(before) else ""
        sql = message[len(rest) :]
    if error := _error_at(sql):
        sql, rest = sql[: error.start()], f"{rest} {sql[error.start() :]}"
    return sql.strip(), rest.strip()


def straighten_quotes(sql: str) -> str:
    """Undo a keyboard's curly quotes and fixed spaces, except inside text that is already quoted."""

    def straight(found: re.Match[str]) -> str:
        if found["text"] is not None:
            return "'" + found["text"].replace("’", "''") + "'"
        return found[0] if found["name"] is None else f'"{found["name"]}"'

    mended = _QUOTED.sub(straight, sql)
    return re.sub("('[^']*')|\u00a0", lambda found: found[1] or " ", mended)


def _error_at(text: str) -> re.Match[str] | None:
    return next((found for found in _ERROR.finditer(text) if found["error"] is not None), None)
