"""Formats cells and headings for people to read, and infers the units of a query's columns."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import TypeGuard

from sqlglot import exp

from agents.results.periods import format_bucket, format_day, parse_first_day
from data.results import Cell
from kg.semantic.columns import OutputColumn
from kg.semantic.date_parts import DATE_PARTS, HOUR_OF_DAY
from kg.semantic.units import LABEL, PERCENT, POINT_UNITS, SHARE
from kg.text.tokens import split_words

Number = int | float | Decimal

NULL_TEXT = "(none)"
MAX_ALIGNED_DECIMALS = 4
MAX_STORED_DECIMALS = 8
"""A Decimal with more decimal places than this is taken to come from a division."""
_FLOAT_NOISE = 1e-9

_CURRENCY_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_IDENTIFIER_WORDS = frozenset({"id", "code", "zip", "key", "sku", "no"})
_DATE_WORDS = frozenset({"year", "yr", "month", "date", "day"})
_PERCENT_WORDS = frozenset({"percent", "percentage", "pct"})
_SCALE_OR_RATE_WORDS = frozenset({"cents", "k", "thousands", "millions", "per", "to"})
"""With one of these in its name, a column such as `usd_to_eur` is not a plain amount of the currency it ends in."""

_CURRENCY_CODE = re.compile("[A-Z]{3}")
_NUMERIC_DATE = re.compile(r"(?:19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?")  # 2024, 202403 or 20240315
_ISO_TIMESTAMP = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)(?:[ T](?P<time>\d\d:\d\d:\d\d.*))?")
_ISO_MONTH = re.compile(r"\d{4}-\d\d")


def clip(text: str, limit: int) -> str:
    """Shorten text to `limit` characters, ending it with an ellipsis if anything was removed."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def is_number(value: Cell) -> TypeGuard[Number]:
    """Return whether a cell is a number. Booleans are not."""
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def is_label_number(value: Cell, column: str) -> bool:
    """Return whether a number only names something, as a year or an ID does."""
    if not isinstance(value, int):
        return False
    words = split_words(column)
    if words and words[-1] in _IDENTIFIER_WORDS:
        return True
    is_date_column = "per" not in words and not _DATE_WORDS.isdisjoint(words)
    return is_date_column and _NUMERIC_DATE.fullmatch(str(value)) is not None


def format_heading(column: str, question: str = "") -> str:
    """Turn a column name into a heading. A word that the question has in capitals, such as AOV, keeps them."""
    acronyms = set(re.findall(r"\b[A-Z]{2,}\b", question))
    name = column.lower() if column.isupper() and "_" in column else column
    words = [word.upper() if word.upper() in acronyms else word for word in name.split("_")]
    heading = " ".join(words).strip() or column
    return heading[:1].upper() + heading[1:]


def format_cell(value: Cell, column: str = "", unit: str = "") -> str:
    """Format one value. The column's name helps to recognise IDs, years and months."""
    if value is None:
        return NULL_TEXT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return _format_if_date(value, column)
    if unit and unit != LABEL:
        return _format_with_unit(value, unit)
    if is_label_number(value, column) or (unit == LABEL and isinstance(value, int)):
        return str(value)
    return _format_number(value)


def format_label(value: Cell, column: OutputColumn, year_start: int = 1) -> str:
    """Format a cell that names its row, such as a quarter, an hour or an ID."""
    if column.grain and (first_day := parse_first_day(value)):
        return format_bucket(first_day, column.grain, year_start)
    if column.is_group_key and column.name.lower() == DATE_PARTS[HOUR_OF_DAY].column and is_number(value):
        return f"{int(value):02}:00"
    return format_cell(value, column.name, LABEL)


def remove_float_noise(value: float) -> float:
    """Return the short decimal that adding floats has narrowly missed, or else the number as it is."""
    for places in (2, 6):
        rounded = round(value, places)
        if rounded and math.isclose(value, rounded, rel_tol=1e-12, abs_tol=_FLOAT_NOISE):
            return rounded
    return value


def format_signed(change: Cell, unit: str) -> str:
    """Format a change, with a plus sign if it is positive."""
    text = format_cell(change, unit=unit)
    return f"+{text}" if is_number(change) and change > 0 else text


def format_column(cells: Sequence[Cell], column: str, unit: str = "") -> list[str]:
    """Format a column's cells. Numbers without a unit get equally many decimal places, so that they line up."""
    texts = [format_cell(cell, column, unit) for cell in cells]
    numbers = [text for cell, text in zip(cells, texts, strict=True) if is_number(cell)]
    places = max((_count_decimal_places(text) for text in numbers), default=0)
    has_exponent = any("e" in text for text in numbers)
    if unit or has_exponent or not 0 < places <= MAX_ALIGNED_DECIMALS:
        return texts
    return [f"{cell:,.{places}f}" if is_number(cell) else text for cell, text in zip(cells, texts, strict=True)]


def infer_units(columns: list[str], tree: exp.Expr) -> dict[str, str]:
    """Return the units that the column names of a query make certain, by column.

    A "pct" column counts as a percentage only if the query multiplies it by 100. Otherwise it may be a share of 1.
    """
    units = {}
    for column in columns:
        words = split_words(column)
        if not _PERCENT_WORDS.isdisjoint(words) and is_multiplied_by_100(column, tree):
            units[column] = PERCENT
        elif len(words) > 1 and words[-1].upper() in _CURRENCY_SYMBOLS and _SCALE_OR_RATE_WORDS.isdisjoint(words):
            units[column] = words[-1].upper()
    return units


def is_multiplied_by_100(name: str, tree: exp.Expr, visited: frozenset[int] = frozenset()) -> bool:
    """Return whether every alias with this name is multiplied by 100, itself or in an alias that it reads."""
    aliases = [
        alias for alias in tree.find_all(exp.Alias) if alias.alias.lower() == name.lower() and id(alias) not in visited
    ]
    if not aliases:
        return False
    visited |= {id(alias) for alias in aliases}
    return all(
        _has_factor_100(alias)
        or any(is_multiplied_by_100(column.name, tree, visited) for column in alias.find_all(exp.Column))
        for alias in aliases
    )


def _has_factor_100(expression: exp.Expr) -> bool:
    return any(
        isinstance(factor, exp.Literal) and re.fullmatch(r"100(?:\.0*)?", factor.name)
        for product in expression.find_all(exp.Mul)
        for factor in product.flatten()
    )


def _format_with_unit(value: Number, unit: str) -> str:
    if unit in POINT_UNITS:
        return _format_with_unit(value, POINT_UNITS[unit]).replace("%", " points")
    if unit == PERCENT:
        return _format_percent(float(value))
    if unit == SHARE:
        return _format_percent(float(value) * 100)
    if _CURRENCY_CODE.fullmatch(unit):
        return _format_money(value, unit)
    return f"{_format_number(value)} {unit}"


def _format_percent(percent: float) -> str:
    """Format with one decimal place, or with more where rounding would wrongly give 0% or 100%."""
    is_nearly_0_or_100 = any(_FLOAT_NOISE < abs(abs(percent) - end) < 0.05 for end in (0, 100))
    return f"{percent:.6g}%" if is_nearly_0_or_100 else f"{percent:z,.1f}%"


def _format_money(value: Number, currency: str) -> str:
    is_tiny = _FLOAT_NOISE < abs(float(value)) < 0.1
    places = 0 if currency == "JPY" else 2
    amount = _format_number(value) if is_tiny else f"{value:z,.{places}f}"
    sign = "-" if amount.startswith("-") else ""
    symbol = _CURRENCY_SYMBOLS.get(currency, f"{currency} ")
    return f"{sign}{symbol}{amount.removeprefix('-')}"


def _format_number(value: Number) -> str:
    """Format a number that has no unit. A stored decimal keeps every digit; a quotient is rounded like a float."""
    if isinstance(value, Decimal) and _count_decimal_places(f"{value:f}") <= MAX_STORED_DECIMALS:
        return f"{value:,f}"
    if isinstance(value, int):
        return f"{value:,}"
    return _format_float(float(value))


def _format_float(value: float) -> str:
    magnitude = abs(value)
    if 0 < magnitude < 0.01 or magnitude >= 1e15:
        return f"{value:.4g}"
    places = 4 if magnitude < 1 else 2
    whole, _, fraction = f"{value:,.{places}f}".partition(".")
    fraction = fraction.rstrip("0")
    if fraction:
        return f"{whole}.{fraction:0<2}"
    if magnitude < 100 and abs(value - round(value)) > _FLOAT_NOISE * max(1, magnitude):
        # Do not show 0.99996 as 1.
        return f"{value:.10g}" if round(value, 3).is_integer() else f"{value:.3f}"
    return whole


def _count_decimal_places(number: str) -> int:
    return len(number.partition(".")[2])


def _format_if_date(text: str, column: str) -> str:
    """Format an ISO date as "5 Mar 2024" and an ISO month as "Mar 2024". Return any other text unchanged."""
    with suppress(ValueError):
        if match := _ISO_TIMESTAMP.fullmatch(text):
            day_text = format_day(date.fromisoformat(match["day"]))
            return day_text if match["time"] in (None, "00:00:00") else f"{day_text} {match['time']}"
        if _ISO_MONTH.fullmatch(text) and "month" in split_words(column):
            return f"{date.fromisoformat(f'{text}-01'):%b %Y}"
    return text
