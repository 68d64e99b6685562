"""Whether a sentence's numbers have a source."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s|$)|$)", re.MULTILINE)
SMALL_COUNT = 12
"""Outside a result's summary, numbers up to this one count columns, steps and the like, and need no source."""
_SCALED = re.compile(r"(?:[kKM]|bn| ?(?:thousand|million|billion))\b")


def find_unsourced_numbers(prose: str, source: str) -> list[str]:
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


def strip_unsourced_numbers(prose: str, source: str) -> str:
    """The prose, with a plain sentence in place of each one that has a number from nowhere."""

    def checked(sentence: re.Match[str]) -> str:
        loose = [
            it for it in find_unsourced_numbers(sentence[0], source) if not (it.isdigit() and int(it) <= SMALL_COUNT)
        ]
        return "I left out a figure here that no query gave." if loose else sentence[0]

    return _SENTENCE.sub(checked, prose)
