"""Loads the grammar's own words from vocabulary.toml."""

import tomllib
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import Any

from kg.metric_questions.words import Words
from kg.text.periods import MONTH_NUMBERS, WEEKDAYS

FILLER = "filler"
_ABBREVIATIONS = "abbreviations"
_PERIOD_WORDS = "last past this current previous prior trailing since after today yesterday ago fiscal calendar to"


@cache
def _load_sections() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8"))


def spell_out(word: str) -> str | None:
    """Return the word that an abbreviation stands for."""
    spelled: str | None = _load_sections()[_ABBREVIATIONS].get(word)
    return spelled


@cache
def load_keywords() -> dict[Words, list[tuple[str, str]]]:
    """Return the kinds of part that each phrase can be, with their values."""
    sections = {kind: section for kind, section in _load_sections().items() if kind != _ABBREVIATIONS}
    keywords: defaultdict[Words, list[tuple[str, str]]] = defaultdict(list)
    keywords[(",",)].append((FILLER, ""))
    for kind, section in sections.items():
        for value, phrases in (section if isinstance(section, dict) else {"": section}).items():
            for phrase in phrases.split(","):
                keywords[tuple(phrase.split())].append((kind, value))
    return dict(keywords)


@cache
def list_grammar_words() -> frozenset[str]:
    """Return every word that the grammar knows without a semantic model."""
    keywords = {word for phrase in load_keywords() for word in phrase}
    return frozenset({*keywords, *_PERIOD_WORDS.split(), *MONTH_NUMBERS, *WEEKDAYS, "weekend", "or", "known"})
