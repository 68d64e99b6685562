"""Which columns hold personal data or secrets. Their values are never indexed."""

import re
from collections.abc import Iterable

from data.catalog import Column, Table
from kg.text.tokens import name_to_phrase, normalize_phrase

_PEOPLE = frozenset(
    normalize_phrase(
        "customer user employee staff person people patient member contact agent client student applicant candidate "
        "lead subscriber rider driver guest worker owner manager recipient buyer account profile rep"
    )
)
_PERSONAL = frozenset(
    normalize_phrase(
        "email mail phone telephone mobile fax address street zip zipcode postal postcode ssn passport iban birth dob "
        "birthday password secret token hash ip surname firstname lastname fullname nickname username login diagnosis"
    )
)
_NAME_PARTS = frozenset({"first", "last", "middle", "given", "family", "full", "maiden", "display"})
_MARKED = re.compile(r"\bpii\b|personal data|personally identif", re.IGNORECASE)
_CONTACT = re.compile(r"[^@\s]+@[^@\s]+\.\w+|\+?\(?\d(?:[ ().-]*\d){8,}|(?:\d{1,3}\.){3}\d{1,3}")


def is_people_table(table: Table) -> bool:
    return not _PEOPLE.isdisjoint(name_to_phrase(table.name)[-1:])


def is_personal(table: Table, column: Column) -> bool:
    """By its name or description."""
    parts = set(name_to_phrase(column.name))
    names_people = parts & (_NAME_PARTS | _PEOPLE) or (
        parts == {"name"} and _PEOPLE.intersection(name_to_phrase(table.name))
    )
    return bool(parts & _PERSONAL or ("name" in parts and names_people) or _MARKED.search(column.description))


def look_personal(values: Iterable[str]) -> bool:
    """Whether a tenth of the values are email addresses, phone or card numbers, or IP addresses."""
    found = [bool(_CONTACT.fullmatch(value.strip())) for value in values]
    return 10 * sum(found) >= len(found) > 0
