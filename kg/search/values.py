"""From what a person typed to the value that is stored."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from kg.search.definitions import find_unknown_words, look_up_term
from kg.semantic.spec import Value
from kg.text.tokens import STOP_WORDS, fold_text, normalize_value, split_words
from kg.view import View

MAX_WORDS = 5
MIN_LIKENESS = 0.6
MIN_TYPED, MIN_FOR_TWO_SLIPS = 4, 8
_KEYBOARD = {
    key: (row, at) for row, keys in enumerate(("qwertyuiop", "asdfghjkl", "zxcvbnm")) for at, key in enumerate(keys)
}


@dataclass(frozen=True)
class ValueMatch:
    table: str
    source: str
    """A column, or an attribute's SQL."""
    values: tuple[Value, ...]
    """Several where the column spells one value in several ways, or where jargon names a set."""
    is_certain: bool = True
    """False for a near miss that may be another word, as Iceland is of Ireland."""
    term: str = ""
    """The definition that led here."""


def find_exact_matches(text: str, view: View) -> list[ValueMatch]:
    """Values that are `text` apart from case, accents and punctuation, or that have it as a synonym."""
    matches, typed = _stored_under(normalize_value(text), view), fold_text(text).strip()
    as_typed = [match for match in matches if fold_text(str(match.values[0])).strip() == typed]
    # Beside "A.B" as typed, the same column's "AB" is another value.
    places = {(match.table, match.source) for match in as_typed}
    return [match for match in matches if match in as_typed or (match.table, match.source) not in places]


def find_glossary_matches(text: str, view: View) -> list[ValueMatch]:
    """Values that jargon stands for, as in: DACH = Germany, Austria, Switzerland. All must be stored."""
    entries = look_up_term(text, view)
    if len(entries) != 1 or entries[0].table:
        return []
    [entry] = entries
    meaning = entry.meaning.rstrip(".")
    listed = meaning.replace(" and ", ",").replace(" or ", ",").replace(";", ",").split(",")
    for names in ([meaning], [name for name in listed if name.strip()]):
        found = [{(it.table, it.source): it.values for it in find_exact_matches(name, view)} for name in names]
        if places := [place for place in (found[0] if found else []) if all(place in others for others in found)]:
            return [
                ValueMatch(*at, tuple(it for values in found for it in values[at]), term=entry.term) for at in places
            ]
    return []


def find_typo_matches(text: str, view: View, tables: Collection[str] | None = None) -> list[ValueMatch]:
    """The values that are the fewest slips away from `text`, if that is one, or two in a long text."""
    key = normalize_value(text)
    if len(key) < MIN_TYPED or key.isdigit():
        return []
    for slips in (1, 2) if len(key) >= MIN_FOR_TWO_SLIPS else (1,):
        lengths = range(len(key) - slips, len(key) + slips + 1)
        near = [
            other
            for length in lengths
            for other, *_ in process.extract(
                key, view.graph.list_value_keys(length), scorer=OSA.distance, score_cutoff=slips, limit=20
            )
        ]
        matches = [
            ValueMatch(
                match.table,
                match.source,
                match.values,
                slips == 1 and _is_a_slip(key, other) and _same_marks(text, match),
            )
            for other in sorted(near, key=lambda other: _invented_letters(key, other))
            for match in _stored_under(other, view)
            if tables is None or match.table in tables
        ]
        if matches:
            return sorted(matches, key=lambda match: OSA.distance(fold_text(text), fold_text(str(match.values[0]))))
    return []


def find_embedding_matches(text: str, view: View, tables: Collection[str] | None = None) -> list[ValueMatch]:
    """With embeddings, the values nearest in meaning. They are never sure."""
    if not view.embed or len(text) < MIN_TYPED:
        return []
    keys, likeness = view.graph.compute_similarities("values", view.embed([text])[0])
    nearest = [at for at in np.argsort(-likeness)[:3] if likeness[at] >= max(MIN_LIKENESS, likeness.max() - 0.05)]
    found = (match for at in nearest for match in _stored_under(keys[at], view))
    return [replace(match, is_certain=False) for match in found if tables is None or match.table in tables]


def match_value(text: str, view: View) -> list[ValueMatch]:
    return (
        find_glossary_matches(text, view)
        or find_exact_matches(text, view)
        or find_typo_matches(text, view)
        or find_embedding_matches(text, view)
    )


def find_mentioned_values(question: str, view: View) -> dict[str, list[ValueMatch]]:
    """The stored values that a question's phrases may name, by phrase."""
    said = [word.strip(',.?!:;"“”()').removesuffix("'s") for word in question.split()[:200]]
    found: dict[str, list[ValueMatch]] = {}
    start = 0
    while start < len(said):
        phrases = [said[start:end] for end in range(min(len(said), start + MAX_WORDS), start, -1)]
        for part in phrases:
            text = " ".join(part)
            is_meaningful = any(word.lower() not in STOP_WORDS or word.isupper() for word in part)
            if is_meaningful and len(text) > 1 and (matches := find_exact_matches(text, view)):
                found[text] = matches
                break
        start += len(part)
    placed = fold_text(" ".join(found))
    for word in [word for word in find_unknown_words(question, view) if word not in placed][:5]:
        if matches := find_typo_matches(word, view) or find_embedding_matches(word, view):
            found[word] = matches
    return found


def _stored_under(key: str, view: View) -> list[ValueMatch]:
    groups: dict[tuple[str, str, str], list[Value]] = {}
    for table, source, value, is_synonym in view.graph.find_values(key):
        if view.can_read_columns([table], [source]) and view.can_read_sql([table], source):
            groups.setdefault((table, source, "" if is_synonym else fold_text(str(value)).strip()), []).append(value)
    return [ValueMatch(table, source, tuple(dict.fromkeys(values))) for (table, source, _), values in groups.items()]


def _same_marks(typed: str, match: ValueMatch) -> bool:
    """Short words tell things apart, as in Engineer II and Engineer III, so a slip in one is no sure slip."""
    ours, theirs = split_words(typed), split_words(str(match.values[0]))
    return len(ours) != len(theirs) or all(a == b or min(len(a), len(b)) > 3 for a, b in zip(ours, theirs, strict=True))


def _invented_letters(typed: str, stored: str) -> int:
    """Dropping or swapping a letter is likelier than striking one particular wrong key."""
    return (Counter(typed) - Counter(stored)).total()


def _is_a_slip(typed: str, stored: str) -> bool:
    """Whether one edit is a slip of the fingers: a letter dropped, doubled or swapped, or a neighbouring key."""
    if typed[0] != stored[0] or min(len(typed), len(stored)) <= MIN_TYPED:
        return False
    if [sign for sign in typed if not sign.isalpha()] != [sign for sign in stored if not sign.isalpha()]:
        return False
    changed = [(a, b) for a, b in zip(typed, stored, strict=False) if a != b]
    if len(typed) != len(stored) or len(changed) != 1:
        return True
    a, b = (_KEYBOARD.get(letter) for letter in changed[0])
    return bool(a and b and abs(a[0] - b[0]) <= 1 and abs(a[1] - b[1]) <= 1)
