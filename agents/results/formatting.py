"""Cells and headings as people read them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import TypeGuard

from sqlglot import exp

from data.results import Cell
from kg.semantic.units import LABEL, PERCENT, POINT_UNITS, SHARE
from kg.text.tokens import split_words

NO_VALUE = "(none)"
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_LABELS = frozenset({"id", "code", "zip", "key", "sku", "no"})
_DATES = frozenset({"year", "yr", "month", "date", "day"})
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d.*))?")


def is_number(value: Cell) -> TypeGuard[int | float | Decimal]:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def is_label_number(value: Cell, column: str) -> bool:
    """Whether a number only names something, as a year or an id does."""
    said = split_words(column)
    is_date = (
        "per" not in said
        and not _DATES.isdisjoint(said)
        and re.fullmatch(r"(?:19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?", str(value))
    )
    return isinstance(value, int) and bool(is_date or _LABELS.intersection(said[-1:]))


def format_heading(column: str, question: str = "") -> str:
    """A word that the question has in capitals, as AOV, keeps them."""
    capitals = set(re.findall(r"\b[A-Z]{2,}\b", question))
    parts = (column.lower() if column.isupper() and "_" in column else column).split("_")
    text = " ".join(part.upper() if part.upper() in capitals else part for part in parts).strip() or column
    return text[:1].upper() + text[1:]


def format_cell(value: Cell, column: str = "", unit: str = "") -> str:
    if value is None:
        return NO_VALUE
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return _dated(value, column)
    if unit not in ("", LABEL):
        return _with_unit(value, unit)
    return str(value) if is_label_number(value, column) or (unit and isinstance(value, int)) else _plain(value)


def format_signed(change: Cell, unit: str) -> str:
    return "+" * (is_number(change) and change > 0) + format_cell(change, "", unit)


def format_column(cells: Sequence[Cell], column: str, unit: str = "") -> list[str]:
    """Plain numbers get as many decimals as the longest, so that they line up."""
    texts = [format_cell(cell, column, unit) for cell in cells]
    plain = [text.partition(".") for cell, text in zip(cells, texts, strict=True) if is_number(cell)]
    places = max((len(fraction) for _, _, fraction in plain), default=0)
    if unit or not 0 < places <= 4 or any("e" in text for parts in plain for text in parts):
        return texts
    return [f"{cell:,.{places}f}" if is_number(cell) else text for cell, text in zip(cells, texts, strict=True)]


def infer_units(columns: list[str], tree: exp.Expr) -> dict[str, str]:
    """What headings say beyond doubt. A "pct" that was never multiplied by 100 may be a share."""
    found = {}
    for column in columns:
        said = split_words(column)
        if not {"percent", "percentage", "pct"}.isdisjoint(said) and _is_times_100(column, tree):
            found[column] = PERCENT
        elif (
            said[1:]
            and said[-1].upper() in _SYMBOLS
            and {"cents", "k", "thousands", "millions", "per", "to"}.isdisjoint(said)
        ):
            found[column] = said[-1].upper()
    return found


def _is_times_100(name: str, tree: exp.Expr, passed: frozenset[int] = frozenset()) -> bool:
    """Whether every output of this name is, itself or through the outputs that it reads."""
    outputs = [it for it in tree.find_all(exp.Alias) if it.alias.lower() == name.lower() and id(it) not in passed]
    passed |= set(map(id, outputs))
    return bool(outputs) and all(
        any(_is_100(it) for product in output.find_all(exp.Mul) for it in product.flatten())
        or any(_is_times_100(column.name, tree, passed) for column in output.find_all(exp.Column))
        for output in outputs
    )


def _is_100(factor: exp.Expr) -> bool:
    return isinstance(factor, exp.Literal) and re.fullmatch(r"100(?:\.0*)?", factor.name) is not None


def _with_unit(value: int | float | Decimal, unit: str) -> str:
    if unit in POINT_UNITS:
        return _with_unit(value, POINT_UNITS[unit]).replace("%", " points")
    if unit in (PERCENT, SHARE):
        percent = float(value) * (100 if unit == SHARE else 1)
        is_nearly_none_or_all = any(1e-9 < abs(abs(percent) - end) < 0.05 for end in (0, 100))
        return f"{percent:.6g}%" if is_nearly_none_or_all else f"{percent:z,.1f}%"
    if not re.fullmatch("[A-Z]{3}", unit):
        return f"{_plain(value)} {unit}"
    is_small = 1e-9 < abs(float(value)) < 0.1
    amount = _plain(value) if is_small else f"{value:z,.{0 if unit == 'JPY' else 2}f}"
    return f"{'-' * amount.startswith('-')}{_SYMBOLS.get(unit, f'{unit} ')}{amount.removeprefix('-')}"


def _plain(value: int | float | Decimal) -> str:
    """A stored decimal keeps every digit. One that a division has drawn out is rounded like a float."""
    if isinstance(value, Decimal) and len(f"{value:f}".partition(".")[2]) <= 8:
        return f"{value:,f}"
    if isinstance(value, int):
        return f"{value:,}"
    value = float(value)
    if 0 < abs(value) < 0.01 or abs(value) >= 1e15:
        return f"{value:.4g}"
    whole, _, fraction = (f"{value:,.4f}" if abs(value) < 1 else f"{value:,.2f}").partition(".")
    fraction = fraction.rstrip("0")
    if not fraction and abs(value - round(value)) > 1e-9 * max(1, abs(value)) and abs(value) < 100:
        return f"{value:.10g}"  # 0.99996 is not 1.
    return f"{whole}.{fraction:0<2}" if fraction else whole


def _dated(text: str, column: str) -> str:
    with suppress(ValueError):
        if found := _MOMENT.fullmatch(text):
            day, clock = date.fromisoformat(found[1]), found[2]
            return f"{day.day} {day:%b %Y}" + (f" {clock}" if clock and clock != "00:00:00" else "")
        if re.fullmatch(r"\d{4}-\d\d", text) and "month" in split_words(column):
            return f"{date.fromisoformat(f'{text}-01'):%b %Y}"
    return text


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
