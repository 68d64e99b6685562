"""Match what a person typed to the values that are stored in the warehouse."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from kg.search.definitions import find_unknown_words, look_up_term
from kg.search.mentions import Mention, QuestionWords
from kg.search.scoring import select_top_indices
from kg.search.typos import count_extra_letters, differ_in_short_word, is_likely_typo
from kg.semantic.spec import Value
from kg.text.periods import MONTHS, WEEKDAYS
from kg.text.tokens import STOP_WORDS, fold_text, name_to_phrase, normalize_phrase, normalize_value, stem
from kg.view import View

MIN_LENGTH_FOR_INEXACT_MATCH = 4
MIN_LENGTH_FOR_TWO_EDITS = 8
MAX_NEAR_KEYS_PER_LENGTH = 20

MAX_EMBEDDING_MATCHES = 3
MIN_COSINE = 0.6
MAX_GAP_TO_BEST_COSINE = 0.05

MAX_CODE_LENGTH = 3
MAX_TABLES_CHECKED_FOR_WORD = 5
MAX_PHRASE_WORDS = 5
MAX_PLAIN_WORDS_PER_COLUMN = 6
"""A column that holds more of a question's ordinary words than this is a list of words."""
MAX_INEXACT_LOOKUPS = 5
"""How many of a question's unknown words are looked up as typos or by meaning, which is slow."""


@dataclass(frozen=True)
class ValueMatch:
    """The values of one column that a typed text may mean."""

    table: str
    source: str
    """A column, or an attribute's SQL."""
    values: tuple[Value, ...]
    """There are several if the column spells one value in several ways, or if jargon names a set of values."""
    is_certain: bool = True
    """False for a near miss that may be a different word, as Iceland is for Ireland."""
    term: str = ""
    """The glossary term that stands for the values, if the match came from a definition."""

    @property
    def location(self) -> tuple[str, str]:
        return self.table, self.source


def match_value(text: str, view: View) -> list[ValueMatch]:
    """Return the stored values that a text may mean, by the most reliable method that finds any."""
    return (
        find_glossary_matches(text, view)
        or find_exact_matches(text, view)
        or find_typo_matches(text, view)
        or find_embedding_matches(text, view)
    )


def find_exact_matches(text: str, view: View) -> list[ValueMatch]:
    """Return the values that equal a text apart from case, accents and punctuation, or that have it as a synonym."""
    matches = _look_up_key(normalize_value(text), view)
    # A column that holds the text with the same punctuation offers only that: for "A.B", its "AB" is another value.
    folded = _fold_value(text)
    literal_matches = [match for match in matches if _fold_value(match.values[0]) == folded]
    literal_locations = {match.location for match in literal_matches}
    return [match for match in matches if match in literal_matches or match.location not in literal_locations]


def find_glossary_matches(text: str, view: View) -> list[ValueMatch]:
    """Return the values that jargon stands for, as in "DACH: Germany, Austria, Switzerland".

    A column matches only if it holds all of them.
    """
    entries = look_up_term(text, view)
    if len(entries) != 1 or entries[0].table:
        return []
    [entry] = entries
    meaning = entry.meaning.rstrip(".")
    # The whole meaning is tried first, because one value may contain a separator, as "Rock and Roll" does.
    matches = _match_all([meaning], view) or _match_all(_split_list(meaning), view)
    return [replace(match, term=entry.term) for match in matches]


def find_typo_matches(text: str, view: View, tables: Collection[str] | None = None) -> list[ValueMatch]:
    """Return the values that are one edit from a text, closest first. If there are none, a long text may be two."""
    key = normalize_value(text)
    if len(key) < MIN_LENGTH_FOR_INEXACT_MATCH or key.isdigit():
        return []
    matches = _match_within_edits(text, 1, view, tables)
    if not matches and len(key) >= MIN_LENGTH_FOR_TWO_EDITS:
        matches = _match_within_edits(text, 2, view, tables)
    return sorted(matches, key=lambda match: OSA.distance(fold_text(text), fold_text(str(match.values[0]))))


def find_embedding_matches(text: str, view: View, tables: Collection[str] | None = None) -> list[ValueMatch]:
    """Return the values that are closest in meaning to a text, if there are embeddings. They are never certain."""
    if not view.embed or len(text) < MIN_LENGTH_FOR_INEXACT_MATCH:
        return []
    keys, cosines = view.graph.compute_similarities("values", view.embed([text])[0])
    matches = []
    for index in np.argsort(-cosines)[:MAX_EMBEDDING_MATCHES]:
        if cosines[index] >= max(MIN_COSINE, cosines.max() - MAX_GAP_TO_BEST_COSINE):
            matches += _look_up_key(keys[index], view, tables)
    return [replace(match, is_certain=False) for match in matches]


def find_mentioned_values(question: str, view: View) -> dict[str, list[ValueMatch]]:
    """Return the stored values that a question may name, keyed by the phrase that names them."""
    words = QuestionWords(question)
    found = _match_phrases(words, view)
    matched_text = fold_text(" ".join(found))
    unmatched_words = [
        word
        for word in find_unknown_words(question, view)
        if word not in matched_text
        and word not in (*MONTHS, *WEEKDAYS)
        and not any(mention.is_verb for mention in words.find(word))
    ]
    for word in unmatched_words[:MAX_INEXACT_LOOKUPS]:
        # An ordinary word is often a letter or two from some stored value, so a doubtful match needs a second sign.
        is_name = any(mention.is_written_as_name or mention.is_introduced_as_name for mention in words.find(word))
        typos = [match for match in find_typo_matches(word, view) if match.is_certain or is_name]
        if matches := typos or find_embedding_matches(word, view):
            found[word] = matches
    return _drop_word_lists(found, words)


def _match_phrases(question: QuestionWords, view: View) -> dict[str, list[ValueMatch]]:
    """Scan a question from left to right, taking the longest phrase at each word that matches a value exactly."""
    words = question.words
    found = {}
    start = 0
    while start < len(words):
        next_start = start + 1
        for end in range(min(len(words), start + MAX_PHRASE_WORDS), start, -1):
            mention = question.cut(start, end)
            is_meaningful = any(word.lower() not in STOP_WORDS or word.isupper() for word in words[start:end])
            if not is_meaningful or len(mention.text) <= 1 or mention.is_verb:
                continue
            matches = find_exact_matches(mention.text, view)
            if matches := [match for match in matches if not _is_chance_code(mention, match, view)]:
                found[mention.text] = matches
                next_start = end
                break
        start = next_start
    return found


def _drop_word_lists(found: dict[str, list[ValueMatch]], question: QuestionWords) -> dict[str, list[ValueMatch]]:
    """Leave out the matches of ordinary words in a column that would match almost any word."""
    plain = {phrase for phrase in found if not any(mention.is_written_as_name for mention in question.find(phrase))}
    counts = Counter(match.location for phrase in plain for match in found[phrase])
    for phrase in plain:
        found[phrase] = [match for match in found[phrase] if counts[match.location] <= MAX_PLAIN_WORDS_PER_COLUMN]
    return {phrase: matches for phrase, matches in found.items() if matches}


def _is_chance_code(mention: Mention, match: ValueMatch, view: View) -> bool:
    """Return whether a short text equals a stored code by chance, as in "top 10", or "customer ID" and Idaho's ID."""
    text = mention.text
    if len(text) > MAX_CODE_LENGTH or mention.is_quoted:
        return False
    if text.isdigit():
        return set(normalize_phrase(mention.before)).isdisjoint(name_to_phrase(f"{match.table} {match.source}"))
    if text.lower() == "top" and mention.after.isdigit():
        return True
    is_code = text.isupper() or any(str(value).isupper() for value in match.values)
    return is_code and not mention.is_introduced_as_name and _ends_a_column_name(text.lower(), view)


def _ends_a_column_name(word: str, view: View) -> bool:
    scores = view.score_tables({stem(word): 1}) * view.visible_tables
    tables = map(view.table_by_id, select_top_indices(scores, MAX_TABLES_CHECKED_FOR_WORD))
    return any(name_to_phrase(column.name)[-1:] == (word,) for table in tables for column in table.columns)


def _split_list(text: str) -> list[str]:
    items = text.replace(" and ", ",").replace(" or ", ",").replace(";", ",").split(",")
    return [item for item in items if item.strip()]


def _match_all(texts: list[str], view: View) -> list[ValueMatch]:
    """Return a match for each column that holds every one of the texts, with all of their values."""
    if not texts:
        return []
    values_per_text = [{match.location: match.values for match in find_exact_matches(text, view)} for text in texts]
    matches = []
    for location in values_per_text[0]:
        if all(location in values_by_location for values_by_location in values_per_text):
            values = tuple(value for values_by_location in values_per_text for value in values_by_location[location])
            matches.append(ValueMatch(*location, values))
    return matches


def _match_within_edits(text: str, max_edits: int, view: View, tables: Collection[str] | None) -> list[ValueMatch]:
    """Return the values that are at most `max_edits` from a text. Only a likely typo of one edit is certain."""
    key = normalize_value(text)
    near_keys = []
    for length in range(len(key) - max_edits, len(key) + max_edits + 1):
        stored_keys = view.graph.list_value_keys(length)
        results = process.extract(
            key, stored_keys, scorer=OSA.distance, score_cutoff=max_edits, limit=MAX_NEAR_KEYS_PER_LENGTH
        )
        near_keys += [near_key for near_key, _, _ in results]
    near_keys.sort(key=lambda near_key: count_extra_letters(key, near_key))

    matches = []
    for near_key in near_keys:
        is_typo = max_edits == 1 and is_likely_typo(key, near_key)
        for match in _look_up_key(near_key, view, tables):
            # If the index may lack some of the column's values, the text may be one of those, and no typo.
            is_known_absent = view.graph.has_all_values(match.table, match.source)
            is_certain = is_typo and is_known_absent and not differ_in_short_word(text, str(match.values[0]))
            matches.append(replace(match, is_certain=is_certain))
    return matches


def _look_up_key(key: str, view: View, tables: Collection[str] | None = None) -> list[ValueMatch]:
    """Return the visible values that the index holds under a normalized key, in `tables` if they are given.

    Within a column, spellings that differ only in case, accents or outer spaces form one match. So do all the values
    that have the key as a synonym.
    """
    groups: dict[tuple[str, str, str | None], list[Value]] = {}
    for table, source, value, is_synonym in view.graph.find_values(key):
        if tables is not None and table not in tables:
            continue
        if view.can_read_columns([table], [source]) and view.can_read_sql([table], source):
            spelling = None if is_synonym else _fold_value(value)
            groups.setdefault((table, source, spelling), []).append(value)
    return [ValueMatch(table, source, tuple(dict.fromkeys(values))) for (table, source, _), values in groups.items()]


def _fold_value(value: Value) -> str:
    return fold_text(str(value)).strip()
