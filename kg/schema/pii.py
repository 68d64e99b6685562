"""Detects the columns that hold personal data or secrets, whose values are never indexed."""

import re
from collections.abc import Collection

from data.catalog import Column, Table
from kg.text.tokens import name_to_phrase, normalize_phrase

_PEOPLE_WORDS = frozenset(
    normalize_phrase(
        "customer user employee staff person people patient member contact agent client student applicant candidate "
        "lead subscriber rider driver guest worker owner manager recipient buyer account profile rep"
    )
)
_PERSONAL_DATA_WORDS = frozenset(
    normalize_phrase(
        "email mail phone telephone mobile fax address street zip zipcode postal postcode ssn passport iban birth dob "
        "birthday password secret token hash ip surname firstname lastname fullname nickname username login diagnosis"
    )
)
_NAME_QUALIFIERS = frozenset({"first", "last", "middle", "given", "family", "full", "maiden", "display"})
_PII_NOTICE = re.compile(r"\bpii\b|personal data|personally identif", re.IGNORECASE)

_EMAIL_ADDRESS = r"[^@\s]+@[^@\s]+\.\w+"
_PHONE_OR_CARD_NUMBER = r"\+?\(?\d(?:[ ().-]*\d){8,}"
_IP_ADDRESS = r"(?:\d{1,3}\.){3}\d{1,3}"
_PERSONAL_VALUE = re.compile(f"{_EMAIL_ADDRESS}|{_PHONE_OR_CARD_NUMBER}|{_IP_ADDRESS}")
_MIN_PERSONAL_SHARE = 0.1


def is_people_table(table: Table) -> bool:
    """Return whether the table's name ends in a word for people, as `dim_customers` does."""
    words = name_to_phrase(table.name)
    return bool(words) and words[-1] in _PEOPLE_WORDS


def is_personal(table: Table, column: Column) -> bool:
    """Return whether a column's name or description says that it holds personal data or secrets."""
    words = set(name_to_phrase(column.name))
    if words & _PERSONAL_DATA_WORDS or _PII_NOTICE.search(column.description):
        return True
    if words == {"name"}:
        return not _PEOPLE_WORDS.isdisjoint(name_to_phrase(table.name))
    return "name" in words and bool(words & _NAME_QUALIFIERS or words & _PEOPLE_WORDS)


def has_personal_values(values: Collection[str]) -> bool:
    """Return whether at least a tenth of the values are email addresses, phone or card numbers, or IP addresses."""
    if not values:
        return False
    matches = [value for value in values if _PERSONAL_VALUE.fullmatch(value.strip())]
    return len(matches) / len(values) >= _MIN_PERSONAL_SHARE
