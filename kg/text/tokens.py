"""How text is cut into words, for search and for matching phrases."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import snowballstemmer

_DECORATION = re.compile(r"""[\s,'"‘’“”`/&():_?]|(?<!\d)\.|\.(?!\d)|(?<=\w)-(?=\w)|(?<=\s)-(?=\s)|!$""")

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, kana and Chinese characters: scripts without spaces, read a character at a time."""
_WORD = re.compile(rf"\d+|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")

STOP_WORDS = frozenset(
    """a about all also am an and any are as at be been by can could did do does each for from get give
    got had has have how i if in into is it its list many me much my of on or our per please s show so
    tell than that the their them there these they this those to us was we were what when where which
    who whose why will with would you your""".split()  # noqa: SIM905
)

_stemmer, _stemmer_lock = snowballstemmer.stemmer("english"), threading.Lock()


def fold_text(text: str) -> str:
    """Text without case or accents."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def split_words(text: str) -> list[str]:
    """The folded words of prose or of a name in snake_case or camelCase."""
    return _WORD.findall(fold_text(_HUMP.sub(" ", text)))


def extract_terms(text: str) -> list[str]:
    """The stems that search compares."""
    return [stem(word) for word in split_words(text) if word not in STOP_WORDS]


def make_bigrams(stems: list[str]) -> list[str]:
    return [f"{a} {b}" for a, b in pairwise(stems)]


def stem(word: str) -> str:
    return word if word.isdigit() else _stem(word)  # Numbers never run out, and would only fill the cache.


@lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def singularize(word: str) -> str:
    if len(word) < 3 or not word.endswith("s") or word.endswith(("ss", "us", "is", "series", "species", "news")):
        return word
    if len(word) > 4 and word.endswith("ies") and not word.endswith(("movies", "cookies", "calories")):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes", "tuses", "roes", "toes")) else word[:-1]


def _without_number(word: str) -> str:
    """A form shared by a noun and its plural, even SKUs. Unlike a stem, it keeps "active" and "activity" apart."""
    word = singularize(word)
    if len(word) > 3 and word.endswith(("us", "is", "che")):
        return word[:-1]
    return word[:-2] + "y" if len(word) > 3 and word.endswith("ie") else word


@lru_cache(maxsize=200_000)
def slugify(name: str) -> str:
    """A name in snake_case, in any script."""
    return "_".join(re.findall(r"[^\W_]+", _HUMP.sub(" ", unicodedata.normalize("NFKC", name)).lower()))


@lru_cache(maxsize=200_000)
def name_to_phrase(name: str) -> tuple[str, ...]:
    """The phrase that a name in snake_case or camelCase spells."""
    return normalize_phrase(slugify(name))


@lru_cache(maxsize=4096)  # Small, as every part of every question passes through it.
def normalize_phrase(text: str) -> tuple[str, ...]:
    """A phrase apart from its case, accents, separators and plurals."""
    return tuple(map(_without_number, _WORD.findall(fold_text(text))))


def contains_phrase(text: tuple[str, ...], part: tuple[str, ...]) -> bool:
    return bool(part) and any(text[at : at + len(part)] == part for at in range(len(text)))


@lru_cache(maxsize=50_000)
def normalize_login(user: str) -> str:
    """A login and an email address that starts with it are one person."""
    return user.lower().partition("@")[0]


def normalize_value(text: str) -> str:
    """A value without case, accents and mere punctuation: AC/DC is acdc, but C++ is not C, nor A- A."""
    return _DECORATION.sub("", fold_text(text))
