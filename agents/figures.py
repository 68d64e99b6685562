"""Numbers as people read them, and whether a sentence's numbers have a source."""

import re
from decimal import Decimal

from data.results import Cell
from kg.words import words

_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s|$)|$)", re.MULTILINE)
SMALL_COUNT = 12
"""Outside a result's summary, numbers up to this one count columns, steps and the like, and need no source."""
_SCALED = re.compile(r"(?:[kKM]|bn| ?(?:thousand|million|billion))\b")
_LABELS = frozenset({"id", "code", "zip", "key", "sku", "no"})
_DATES = frozenset({"year", "yr", "month", "date", "day"})


def show(value: Cell, column: str) -> str:
    """A cell as text. Decimals keep every digit; years and ids take no separators."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        if 0 < abs(value) < 0.01 or abs(value) >= 1e15:
            return f"{value:.4g}"
        text = f"{value:,.4f}" if abs(value) < 100 else f"{value:,.2f}"
        whole, _, fraction = text.partition(".")
        fraction = fraction.rstrip("0")
        if not fraction and abs(value - round(value)) > 1e-9 * max(1, abs(value)) and abs(value) < 100:
            return f"{value:.10g}"  # 0.99996 is not 1.
        return f"{whole}.{fraction:0<2}" if fraction else whole
    if isinstance(value, Decimal):
        return f"{value:,f}"
    heading = words(column)
    is_date = not _DATES.isdisjoint(heading) and re.fullmatch(r"(?:19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?", str(value))
    return str(value) if is_date or _LABELS.intersection(heading[-1:]) else f"{value:,}"


def unsupported(prose: str, source: str) -> list[str]:
    """The numbers in `prose` that are not in `source`, even after rounding or as a percentage."""
    known = {Decimal(number.replace(",", "")) for number in _NUMBER.findall(source)}
    loose = []
    for found in _NUMBER.finditer(prose):
        number = Decimal(found[0].replace(",", ""))
        slack = Decimal(5).scaleb(-1 - len(found[0].partition(".")[2]))
        factors = (1, 100) if prose[found.end() :].lstrip().startswith("%") else (1,)
        matches = any(abs(value * factor - number) <= slack for value in known for factor in factors)
        if not matches or (_SCALED.match(prose, found.end()) and found[0] + prose[found.end()] not in source):
            loose.append(found[0])
    return list(dict.fromkeys(loose))


def is_number(value: Cell) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def grounded(prose: str, source: str) -> str:
    """The prose, with a plain sentence in place of each one that has a number from nowhere."""

    def checked(sentence: re.Match[str]) -> str:
        loose = [it for it in unsupported(sentence[0], source) if not (it.isdigit() and int(it) <= SMALL_COUNT)]
        return "I left out a figure here that no query gave." if loose else sentence[0]

    return _SENTENCE.sub(checked, prose)
