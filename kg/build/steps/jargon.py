"""Finds the jargon that descriptions and past questions define in passing, as in "churned refers to status = 4"."""

import re
from collections.abc import Iterable, Iterator

from kg.schema.records import Example, JargonTerm
from kg.schema.tables import KnownTable
from kg.text.tokens import STOP_WORDS, normalize_phrase, split_words

MAX_TERM_WORDS = 6

_DEFINING_VERB = re.compile(r"\s(?:refers? to|means|stands for|is defined as|is short for)\s", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.?!](?:\s|$)|[;\n]")
_TERM_START = re.compile(r"[:,(]|--")
_LEADING_ARTICLE = re.compile(r"^(?:an?|the) ", re.IGNORECASE)
_QUOTES_AND_BULLETS = " \"'“”*•-"
_VAGUE_WORDS = STOP_WORDS | {"value", "column", "field", "table", "row", "null", "true", "false", "here", "usually"}
"""A term that has only these words, as in "this column means…", is not jargon."""


def mine_jargon(tables: Iterable[KnownTable], examples: Iterable[Example]) -> list[JargonTerm]:
    """Return the terms that the tables' descriptions and the examples' questions define, without repeats."""
    found: list[JargonTerm] = []
    for table in tables:
        found += _extract_definitions(table.description, table.label, found_in=table.label)
        for column in table.columns:
            found_in = JargonTerm.format_column(table.label, column.name)
            found += _extract_definitions(column.description, table.label, found_in)
    for example in examples:
        if example.tables:
            found += _extract_definitions(example.question, example.tables[0], found_in="a past question")
    distinct = {(normalize_phrase(entry.term), entry.meaning, entry.table): entry for entry in found}
    return list(distinct.values())


def _extract_definitions(text: str, table_label: str, found_in: str) -> Iterator[JargonTerm]:
    if not _DEFINING_VERB.search(text):
        return
    for clause in _CLAUSE_END.split(text):
        if verb := _DEFINING_VERB.search(clause):
            term = _extract_term(clause[: verb.start()])
            meaning = clause[verb.end() :].strip()
            if meaning and _is_plausible_term(term):
                yield JargonTerm(term, meaning, table_label, found_in)


def _extract_term(text_before_verb: str) -> str:
    """Return the text after the last punctuation mark, without quotes or a leading article."""
    term = _TERM_START.split(text_before_verb)[-1].strip(_QUOTES_AND_BULLETS)
    return _LEADING_ARTICLE.sub("", term)


def _is_plausible_term(term: str) -> bool:
    words = [word for word in split_words(term) if not word.isdigit()]
    return len(words) <= MAX_TERM_WORDS and not _VAGUE_WORDS.issuperset(words)
