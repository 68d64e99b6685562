"""Checks that the numbers in the LLM's prose come from text that it was shown."""

import re
from decimal import Decimal

MAX_SMALL_COUNT = 12
"""Outside a result's summary, whole numbers up to this one count columns, steps and the like, and need no source."""

_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s|$)|$)", re.MULTILINE)
_SCALE_SUFFIX = re.compile(r"(?:[kKM]|bn| ?(?:thousand|million|billion))\b")


def find_unsourced_numbers(prose: str, source: str) -> list[str]:
    """Return the numbers in `prose` that are not in `source`, even after rounding or as a percentage."""
    source_values = {_parse_number(text) for text in _NUMBER.findall(source)}
    unsourced = [
        match[0]
        for match in _NUMBER.finditer(prose)
        if not _matches_any_value(match, source_values) or _has_unsourced_scale(match, source)
    ]
    return list(dict.fromkeys(unsourced))


def strip_unsourced_numbers(prose: str, source: str) -> str:
    """Replace each sentence that has an unsourced number with one that says a figure was left out."""

    def check_sentence(sentence: re.Match[str]) -> str:
        if all(_is_small_count(number) for number in find_unsourced_numbers(sentence[0], source)):
            return sentence[0]
        return "I left out a figure here that no query gave."

    return _SENTENCE.sub(check_sentence, prose)


def _parse_number(text: str) -> Decimal:
    return Decimal(text.replace(",", ""))


def _matches_any_value(match: re.Match[str], values: set[Decimal]) -> bool:
    """Return whether one of the values rounds to the matched number. Before "%", 100 times a value counts too."""
    number = _parse_number(match[0])
    decimal_places = len(match[0].partition(".")[2])
    tolerance = Decimal(5).scaleb(-1 - decimal_places)  # Half a unit of the last digit.
    is_percentage = match.string[match.end() :].lstrip().startswith("%")
    factors = (1, 100) if is_percentage else (1,)
    return any(abs(value * factor - number) <= tolerance for value in values for factor in factors)


def _has_unsourced_scale(match: re.Match[str], source: str) -> bool:
    """Return whether the number has a suffix such as "k" or "million" that it does not have in the source."""
    prose = match.string
    if not _SCALE_SUFFIX.match(prose, match.end()):
        return False
    return match[0] + prose[match.end()] not in source


def _is_small_count(number: str) -> bool:
    return number.isdigit() and int(number) <= MAX_SMALL_COUNT
