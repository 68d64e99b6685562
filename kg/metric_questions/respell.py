"""Other spellings of a question to try: with the team's terms written out, and with typos mended."""

from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA

from kg.metric_questions.vocabulary import list_grammar_words, spell_out
from kg.metric_questions.words import Words, split_words
from kg.search.definitions import find_definitions
from kg.search.values import find_exact_matches, find_glossary_matches
from kg.semantic.spec import Entity, Filter, Metric
from kg.text.tokens import normalize_phrase
from kg.view import View

MIN_TYPO_LENGTH = 5
MIN_LENGTH_FOR_WRONG_LETTER = 7
_INFLECTIONS = ("d", "r", "n", "y", "t")
"""A last letter that makes another word, as in "refunded" or "country"."""


@dataclass(frozen=True)
class Spelling:
    words: Words
    remarks: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()


def expand_terms(spelling: Spelling, view: View) -> Spelling:
    """Put a term's meaning in its place, as "customers with revenue over 5,000" for "whales"."""
    for definition in find_definitions(" ".join(spelling.words), view, depth=1):
        term = definition.term
        is_modelled = any(
            view.graph.find_semantic_names(kind.kind, normalize_phrase(term)) for kind in (Metric, Filter, Entity)
        )
        meaning = split_words(definition.meaning)
        if definition.table or is_modelled or not meaning or find_glossary_matches(term, view):
            continue
        words = spelling.words
        length = len(split_words(term))
        for start in range(len(words) - length + 1):
            if normalize_phrase(" ".join(words[start : start + length])) == normalize_phrase(term):
                expanded = (*words[:start], *meaning, *words[start + length :])
                spelling = Spelling(expanded, spelling.remarks, (*spelling.terms, term))
                break
    return spelling


def mend_typos(spelling: Spelling, view: View) -> Spelling:
    """Spell abbreviations out, and replace each unknown word that is one slip from exactly one known word."""
    words = []
    remarks = list(spelling.remarks)
    for word in spelling.words:
        meant = _find_meant_word(word, view)
        words.append(spell_out(word) or meant or word)
        if meant:
            remarks.append(f"“{word}” is read as “{meant}”.")
    return Spelling(tuple(words), tuple(remarks), spelling.terms)


def _find_meant_word(word: str, view: View) -> str | None:
    if len(word) < MIN_TYPO_LENGTH or not word.isalpha() or word in list_grammar_words():
        return None
    names = view.graph.semantic_words
    if names.issuperset(normalize_phrase(word)) or find_exact_matches(word, view):
        return None
    for typed, ending in ((word, ""), (word.removesuffix("s"), "s")):
        found = [
            known
            for vocabulary in (names, list_grammar_words())
            for known, _, _ in process.extract(typed, vocabulary, scorer=OSA.distance, score_cutoff=1)
            if _is_slip(typed, known)
        ]
        if len({normalize_phrase(known) for known in found}) == 1:
            return found[0] + ending
    return None


def _is_slip(typed: str, known: str) -> bool:
    """A letter too many, too few or swapped is a slip. A wrong letter is one only in a long word: see older, order."""
    if typed[0] != known[0] or any(typed == known + ending for ending in _INFLECTIONS):
        return False
    has_wrong_letter = len(typed) == len(known) and sorted(typed) != sorted(known)
    return not has_wrong_letter or (len(typed) >= MIN_LENGTH_FOR_WRONG_LETTER and typed[-1] == known[-1])
