"""Jargon that documents define in passing, as in "churned refers to status = 4"."""

import re
from collections.abc import Iterable, Iterator

from kg.schema.records import Example, JargonTerm
from kg.schema.tables import KnownTable
from kg.text.tokens import STOP_WORDS, normalize_phrase, split_words

MAX_TERM_WORDS = 6
_VERB = re.compile(r"\s(?:refers? to|means|stands for|is defined as|is short for)\s", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.?!](?:\s|$)|[;\n]")
_VAGUE = STOP_WORDS | frozenset(
    {"value", "column", "field", "table", "row", "null", "true", "false", "here", "usually"}
)


def mine_jargon(tables: Iterable[KnownTable], examples: Iterable[Example]) -> list[JargonTerm]:
    found = []
    for table in tables:
        texts = [
            (table.label, table.description),
            *((f"{table.label}.{it.name}", it.description) for it in table.columns),
        ]
        found += [JargonTerm(*pair, table.label, place) for place, text in texts for pair in _definitions(text)]
    for example in examples:
        pairs = _definitions(example.question) if example.tables else ()
        found += [JargonTerm(*pair, example.tables[0], "a past question") for pair in pairs]
    return list({(normalize_phrase(it.term), it.meaning, it.table): it for it in found}.values())


def _definitions(text: str) -> Iterator[tuple[str, str]]:
    for clause in _CLAUSE_END.split(text) if _VERB.search(text) else []:
        if verb := _VERB.search(clause):
            term = re.split(r"[:,(]|--", clause[: verb.start()])[-1].strip(" \"'“”*•-")
            term, meaning = re.sub(r"^(?:an?|the) ", "", term, flags=re.IGNORECASE), clause[verb.end() :].strip()
            said = [word for word in split_words(term) if not word.isdigit()]
            if meaning and len(said) <= MAX_TERM_WORDS and not _VAGUE.issuperset(said):
                yield term, meaning
