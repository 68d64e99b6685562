"""Judge whether a near miss of a stored value is a typing mistake, or may be a different word."""

from collections import Counter

from kg.text.tokens import split_words

MIN_TYPO_LENGTH = 5
"""In a shorter text, one edit too often makes another word."""
MAX_SHORT_WORD_LENGTH = 3

_KEY_POSITIONS = {
    key: (row, column)
    for row, keys in enumerate(("qwertyuiop", "asdfghjkl", "zxcvbnm"))
    for column, key in enumerate(keys)
}


def is_likely_typo(typed: str, stored: str) -> bool:
    """Return whether the single edit between two normalized values is a typing mistake.

    It is if a letter other than the first was dropped, added, swapped with the next, or replaced by a neighbouring key.
    """
    if typed[0] != stored[0] or min(len(typed), len(stored)) < MIN_TYPO_LENGTH:
        return False
    if _extract_non_letters(typed) != _extract_non_letters(stored):
        return False
    if len(typed) != len(stored):
        return True
    differences = [(one, other) for one, other in zip(typed, stored, strict=True) if one != other]
    if len(differences) != 1:  # Two letters were swapped.
        return True
    return _are_neighbouring_keys(*differences[0])


def differ_in_short_word(typed: str, stored: str) -> bool:
    """Return whether two texts differ in a short word. Those tell values apart, as in Engineer II and Engineer III."""
    typed_words = split_words(typed)
    stored_words = split_words(stored)
    if len(typed_words) != len(stored_words):
        return False
    return any(
        one != other and min(len(one), len(other)) <= MAX_SHORT_WORD_LENGTH
        for one, other in zip(typed_words, stored_words, strict=True)
    )


def count_extra_letters(typed: str, stored: str) -> int:
    """Count the typed letters that the stored value lacks.

    Fewer make a likelier typo: dropping or swapping a letter is likelier than striking one particular wrong key.
    """
    return (Counter(typed) - Counter(stored)).total()


def _extract_non_letters(text: str) -> list[str]:
    return [character for character in text if not character.isalpha()]


def _are_neighbouring_keys(one: str, other: str) -> bool:
    if one not in _KEY_POSITIONS or other not in _KEY_POSITIONS:
        return False
    row, column = _KEY_POSITIONS[one]
    other_row, other_column = _KEY_POSITIONS[other]
    return abs(row - other_row) <= 1 and abs(column - other_column) <= 1
