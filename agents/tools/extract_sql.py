"""Extracts the SQL from a pasted message, where it may be fenced or bare and come with an error or a remark."""

import re

from rapidfuzz.distance import OSA

_FENCED_BLOCK = re.compile(r"(?P<fence>`{3,}|^~{3,})(?P<code>.*?)(?:(?P=fence)(?!`)|\Z)", re.M | re.S)
_FENCE_TAG = re.compile(r"""[\w+#./{}-]+(?: \w+=(?:"[^"\n]*"|\S+))*(?:[ \t\r]*\n| )""")
_INLINE_QUERY = re.compile(r"`(?P<code>(?:select|with)\s[^`]*)`", re.I)

_QUERY_START = r"""select\b(?!\ list\ expression)|with\s+(?:recursive\s+)?(?:\w+|["`\[][^\n]*?["`\]])\s*(?:\(|as\b)"""
_OTHER_STATEMENTS = "insert|update|delete|merge|create|drop|alter|truncate|set|declare|use|explain|from|pivot"
_STATEMENT_START = re.compile(rf"[\s(]*(?:--|/\*|\{{[{{%#]|{_QUERY_START})", re.I)
_OTHER_STATEMENT_START = re.compile(rf"\s*(?:{_OTHER_STATEMENTS})\b", re.I)
_QUERY_WITHIN_LINE = re.compile(rf"(?<=\s)(?:{_QUERY_START})", re.I)
_LEAD_IN = re.compile(r"\w[^()=*;'\"`]*(?:[:?]|\b(?:fix|this|query))\s*|fix\s*|\w+(?:=[#>]|>)\s*", re.I)
"""Prose that introduces a query, such as "can you fix this:", or a shell's prompt."""
_QUOTED_BY_ERROR = re.compile(r"\s*LINE \d+:|.*\n[ \t]*-*\^")
"""A line of the query that an error message repeats, with a caret under it."""

_ERROR_KINDS = (
    "binder|catalog|parser?|conversion|syntax|sql(?: compilation| execution| access control)?|runtime|invalid input"
    "|out of range|not implemented|database|compilation|query"
)
_ERROR_HEADINGS = (
    rf"(?:\d{{6}} \(\w{{5}}\): |\[\w+\](?:\[\w+\])? |psql:\S+ )?(?:(?:{_ERROR_KINDS}) )?(?:\w+(?:\.|::))*\w*"
    r"(?:error|exception)(?: \[\w+\]| \d+ \(\w+\)| code|(?: (?:near|at) line \d+))?:(?!\S)",
    r"\d{6} \(\w{5}\):",
    r"query (?:\S+ )?failed(?: \(\S+\))?:",
    r"(?:\w+: )?line \d+(?::\d+)?:",
    r"msg \d+, level \d+",
    r"ora-\d{5}:",
    r"code: \d+\. ",
    r"\w+error\(type=",
    r"(?:database|compilation|runtime) error in (?:model|test|sql)",
    r"traceback \(most recent",
    r"no such (?:column|table|function):",
    r"unrecognized name:",
    r'near "[^"]*": syntax error',
    r"you have an error in your sql",
)
_PROSE_PHRASES = (
    r"(?:does not|doesn't) exist|not found(?:[:.!]| in \w)|cannot be \w+|could not \w+"
    r"|is not (?:a )?(?:recognized|valid)|is ambiguous"
    r"|invalid (?:identifier|column name|object name|input)|unknown (?:column|function)|(?:syntax|compilation) error"
    r"|(?:why|what|how) (?:is|does|do|am)\b|(?:can|could) (?:you|someone)"
    r"|incorrect syntax|(?:division|divide) by zero|no matching signature|must appear in|permission denied"
    r"|ambiguous column|misuse of|mismatched input|list expression references|at \[\d+:\d+\]"
)
_CLAUSE_WORDS = "select|from|where|and|or|on|when|then|else|having|group|order|join|left|inner|union|limit|lambda"
_ERROR_START = re.compile(
    # Strings, quoted names, comments and templates are matched first, so that nothing in them is taken for an error.
    r"""'[^']*'|"[^"\n]*"|`[^`\n]*`|--[^\n]*|/\*.*?\*/|\{[{%#][^{}]*\}|(?P<error>"""
    rf"(?<!\S)(?:{'|'.join(_ERROR_HEADINGS)})"
    # A line that starts with no clause, and has a phrase of an error or a question, or several words before a colon.
    rf"|^[ \t]*(?!(?:{_CLAUSE_WORDS})\b(?! list expression))(?=[^\W\d]|\[[A-Z_.]+\] )"
    rf"""(?=(?:'[^'\n]*'|"[^"\n]*"|`[^`\n]*`|(?!--|/\*)[^'"`\n=])*?\b(?:{_PROSE_PHRASES})|\w+(?: \w+)+:(?!\S))"""
    # Words after a semicolon that neither start another statement nor continue this one.
    rf"|(?<=;)(?=\s+(?!(?:with|{_CLAUSE_WORDS}|{_OTHER_STATEMENTS})\b)[^\W\d]))",
    re.I | re.M | re.S,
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
    code, outside = _split_code_block(message) or (message, "")
    start = _find_query_start(code) or 0
    sql = code[start:]
    error = _find_error(sql)
    end = error.start() if error else len(sql)
    remarks = (part.strip() for part in (outside, code[:start], sql[end:]))
    return _drop_repetition(sql[:end].strip()), " ".join(filter(None, remarks))


def straighten_quotes(sql: str) -> str:
    """Replace curly quotes and no-break spaces with plain ones, except inside text that is already quoted."""
    sql = _QUOTED.sub(_straighten_match, sql)
    return _STRING_OR_NO_BREAK_SPACE.sub(lambda match: match["string"] or " ", sql)


def _split_code_block(message: str) -> tuple[str, str] | None:
    """Return the code block that holds the query, and the text around it. Return None if there is no such block."""
    blocks = list(_FENCED_BLOCK.finditer(message))
    if not blocks and not _STATEMENT_START.match(message):
        blocks = list(_INLINE_QUERY.finditer(message))
    if not blocks:
        return None
    candidates = []
    for block in blocks:
        outside = f"{message[: block.start()].rstrip()}\n{message[block.end() :].lstrip()}"
        candidates.append((_drop_fence_tag(block["code"]), outside.replace("```", "\n")))
    # An error message can quote the query, so a block that starts with the query comes first.
    starts = [_find_query_start(code) for code, _ in candidates]
    found = [index for index, start in enumerate(starts) if start is not None]
    code, outside = candidates[min(found, key=lambda index: starts[index] != 0, default=0)]
    if not found and _find_query_start(outside) is not None:  # Only the error is in a block.
        return outside, code
    return code, " ".join(outside.split("\n"))


def _drop_fence_tag(code: str) -> str:
    """Remove a language's name: a word that is not SQL, alone on the first line or right before a statement."""
    tag = _FENCE_TAG.match(code)
    if not tag or _starts_statement(code) or _OTHER_STATEMENT_START.match(code):
        return code
    rest = code[tag.end() :]
    is_tag = tag[0].endswith("\n") or _starts_statement(rest) or _OTHER_STATEMENT_START.match(rest)
    return rest if is_tag else code


def _find_query_start(text: str) -> int | None:
    """Return where the query starts, after any lead-in or error message, or None if nothing looks like one."""
    if _starts_statement(text):
        return 0
    lines = [line.start() for line in re.finditer(r"^[ \t]*\S", text, re.M) if _starts_statement(text[line.start() :])]
    within_lines = [word.start() for word in _QUERY_WITHIN_LINE.finditer(text)]
    first = min(lines + within_lines, default=None)
    if first is not None and _LEAD_IN.fullmatch(text[:first].lstrip()) and not _is_quoted_by_error(text, first):
        return first
    if _OTHER_STATEMENT_START.match(text) and not _find_error(text.partition("\n")[0]):
        return 0
    for start in lines + within_lines:
        above = text[:start]
        # Anything but an error or whole lines of prose may be a part of the query, which must not be dropped.
        is_prose = start in lines and not re.search(r"\b(?:from|union|as)\b|\(\s*$", above, re.I)
        if (is_prose or _find_error(above)) and not _is_quoted_by_error(text, start):
            return start
    return None


def _starts_statement(text: str) -> bool:
    """Return whether text starts as a query does, perhaps with a typo in SELECT or WITH."""
    if _STATEMENT_START.match(text) or re.match(r"\s*w[ith]{2,4}\s+\w+\s+as\s*\(", text, re.I):
        return True
    first_word = re.match(r"\s*(\w+)\s", text)
    return first_word is not None and OSA.distance(first_word[1].lower(), "select") == 1


def _is_quoted_by_error(text: str, position: int) -> bool:
    line_start = text.rfind("\n", 0, position) + 1
    return _QUOTED_BY_ERROR.match(text, line_start) is not None


def _drop_repetition(sql: str) -> str:
    """Return one copy of a query that is there twice, because the error above it ends by repeating it."""
    first_line = sql.partition("\n")[0].rstrip("; \r")
    for repeat in re.finditer(f"\n(?={re.escape(first_line)})", sql):
        second = sql[repeat.end() :]
        if sql[: repeat.start()].strip().rstrip(";") == second.rstrip(";"):
            return second
    return sql


def _find_error(text: str) -> re.Match[str] | None:
    return next((match for match in _ERROR_START.finditer(text) if match["error"] is not None), None)


def _straighten_match(match: re.Match[str]) -> str:
    if match["string"] is not None:
        return "'" + match["string"].replace("’", "''") + "'"
    if match["identifier"] is not None:
        return f'"{match["identifier"]}"'
    return match[0]
