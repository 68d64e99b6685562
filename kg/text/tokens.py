"""Split and normalize text, for search and for matching phrases."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import snowballstemmer

_IGNORED_PUNCTUATION = re.compile(r"""[\s,'"‘’“”`/&():_?]|(?<!\d)\.|\.(?!\d)|(?<=\w)-(?=\w)|(?<=\s)-(?=\s)|!$""")
"""Punctuation that does not tell two values apart. Decimal points and the signs of "-5" and "A-" are not matched."""

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, kana and Chinese characters: scripts without spaces, read a character at a time."""
_WORD = re.compile(rf"\d+|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")

STOP_WORDS = frozenset(
    """a about all also am an and any are as at be been by can could did do does each for from get give
    got had has have how i if in into is it its list many me much my of on or our per please s show so
    tell than that the their them there these they this those to us was we were what when where which
    who whose why will with would you your""".split()  # noqa: SIM905
)

_SINGULAR_ENDINGS = ("ss", "us", "is", "series", "species", "news")
_PLURALS_OF_IE = ("movies", "cookies", "calories")
_PLURAL_ENDINGS_WITH_ES = ("sses", "xes", "ches", "shes", "tuses", "roes", "toes")

_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()


def fold_text(text: str) -> str:
    """Remove case and accents."""
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", unaccented).casefold()


def split_words(text: str) -> list[str]:
    """Split prose, or a name in snake_case or camelCase, into folded words."""
    return _WORD.findall(fold_text(_CAMEL_CASE_BOUNDARY.sub(" ", text)))


def extract_terms(text: str) -> list[str]:
    """Return the search terms of a text: the stems of its words, without stop words."""
    return [stem(word) for word in split_words(text) if word not in STOP_WORDS]


def make_bigrams(stems: list[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(stems)]


def stem(word: str) -> str:
    # There is no end to numbers, so they would only fill the cache.
    return word if word.isdigit() else _stem_cached(word)


@lru_cache(maxsize=200_000)
def _stem_cached(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def singularize(word: str) -> str:
    """Guess the singular of a lower-case English noun from its ending."""
    if len(word) < 3 or not word.endswith("s") or word.endswith(_SINGULAR_ENDINGS):
        return word
    if len(word) > 4 and word.endswith("ies") and not word.endswith(_PLURALS_OF_IE):
        return word.removesuffix("ies") + "y"
    if word.endswith(_PLURAL_ENDINGS_WITH_ES):
        return word.removesuffix("es")
    return word.removesuffix("s")


def _normalize_plural(word: str) -> str:
    """Return a form that a noun shares with its plural, even for "SKUs". It need not be a real word.

    Unlike a stem, it keeps "active" and "activity" apart.
    """
    word = singularize(word)
    if len(word) <= 3:
        return word
    if word.endswith(("us", "is", "che")):
        return word[:-1]
    if word.endswith("ie"):
        return word.removesuffix("ie") + "y"
    return word


@lru_cache(maxsize=200_000)
def slugify(name: str) -> str:
    """Convert a name in any script to snake_case."""
    spaced = _CAMEL_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


@lru_cache(maxsize=200_000)
def name_to_phrase(name: str) -> tuple[str, ...]:
    """Return the normalized phrase that a name in snake_case or camelCase spells."""
    return normalize_phrase(slugify(name))


@lru_cache(maxsize=4096)  # Kept small, because every fragment of every question passes through it.
def normalize_phrase(text: str) -> tuple[str, ...]:
    """Return the words of a phrase in a form that ignores case, accents, separators and plurals."""
    return tuple(map(_normalize_plural, _WORD.findall(fold_text(text))))


def contains_phrase(text: tuple[str, ...], part: tuple[str, ...]) -> bool:
    """Return whether the words of `part` occur consecutively in `text`. An empty phrase never matches."""
    return bool(part) and any(text[start : start + len(part)] == part for start in range(len(text)))


@lru_cache(maxsize=50_000)
def normalize_login(user: str) -> str:
    """Reduce a login or an email address to one key, so that "ana" and "Ana@example.com" are the same person."""
    return user.lower().partition("@")[0]


def normalize_value(text: str) -> str:
    """Remove case, accents and insignificant punctuation from a value.

    "AC/DC" becomes "acdc", but "C++" stays distinct from "C", and "A-" from "A".
    """
    return _IGNORED_PUNCTUATION.sub("", fold_text(text))
