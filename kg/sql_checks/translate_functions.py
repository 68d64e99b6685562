"""Translate a call of another engine's function into the warehouse's own SQL, if the allow-list has that call.

The arguments are copied as they were typed. sqlglot's own translations are not used: they change from one release to
the next, and often run but give a different result.
"""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from data.dialects import Dialect
from data.dialects.foreign import TIME_FIELDS, TRANSLATIONS, TimeFields, Translation
from data.errors import QueryError
from data.sql.parsing import parse

_PLACEHOLDER = re.compile(r"\{(\d)\}")
_BEFORE_WHOLE_EXPRESSION = ("(", ", ", "WHEN ", "THEN ", "ELSE ")
_AFTER_WHOLE_EXPRESSION = (")", ",", " THEN", " ELSE", " END", " AS ")
_SINGLE_OPERAND = re.compile(r"[\w.]+(?:\([^()']*\))?|'[^']*'")
_FORMAT_SEPARATORS = "-/:., "


def translate_call(name: str, arguments: Sequence[str], dialect: Dialect) -> Iterator[tuple[Translation, str]]:
    """Yield each entry of the allow-list that fits a call, with the call in the warehouse's SQL."""
    for translation in TRANSLATIONS:
        template = translation.find_template(dialect.name)
        if not template or name not in translation.names.split() or not _accepts(translation, arguments, dialect):
            continue
        translated = list(arguments)
        if translation.format_argument is not None:
            typed = arguments[translation.format_argument]
            formats = (
                _translate_format(typed, fields, TIME_FIELDS[dialect.name]) for fields in translation.format_fields
            )
            if not (time_format := next(filter(None, formats), None)):
                continue
            translated[translation.format_argument] = time_format
        yield translation, _fill_template(template, translated)


def _accepts(translation: Translation, arguments: Sequence[str], dialect: Dialect) -> bool:
    return (
        len(arguments) == translation.argument_count
        and all(re.fullmatch(pattern, arguments[index]) for index, pattern in translation.literals.items())
        and all(_is_plain_expression(argument, dialect) for argument in arguments)
    )


def _is_plain_expression(argument: str, dialect: Dialect) -> bool:
    """Return whether an argument is a value, without DISTINCT, ORDER BY, a name or the like."""
    try:
        bracketed = parse(f"({argument})", dialect)
    except QueryError:
        return False
    return isinstance(bracketed, exp.Paren | exp.Subquery) and not isinstance(bracketed.this, exp.Alias | exp.Kwarg)


def _translate_format(literal: str, source: TimeFields, target: TimeFields) -> str | None:
    """Respell a quoted time format. Return None unless it has only fields that both sides know, and separators."""
    if not re.fullmatch(r"'[^']+'", literal):
        return None
    spellings = {typed: own for typed, own in zip(source, target, strict=True) if typed and own}
    parts = re.findall("|".join([*spellings, "."]), literal[1:-1], re.S)
    if any(part not in spellings and part not in _FORMAT_SEPARATORS for part in parts):
        return None
    # Letters can run together into another field, as MM and MM do in MMMM.
    fields = [part for part in parts if part in spellings]
    if not fields or len(set(fields)) < len(fields):
        return None
    return "'" + "".join(spellings.get(part, part) for part in parts) + "'"


def _fill_template(template: str, arguments: Sequence[str]) -> str:
    """Put the arguments into a template, in brackets wherever an operator could bind to a part of one."""

    def fill(placeholder: re.Match[str]) -> str:
        argument = arguments[int(placeholder[1])]
        starts_expression = template[: placeholder.start()].endswith(_BEFORE_WHOLE_EXPRESSION)
        ends_expression = template[placeholder.end() :].startswith(_AFTER_WHOLE_EXPRESSION)
        is_safe = (starts_expression and ends_expression) or _SINGLE_OPERAND.fullmatch(argument)
        return argument if is_safe else f"({argument})"

    return _PLACEHOLDER.sub(fill, template)
