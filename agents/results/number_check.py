"""Checks that the numbers in the LLM's prose come from text that it was shown, or from the shape of a result."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import date
from decimal import Decimal
from typing import TypeGuard

from sqlglot import exp

from agents.results.formatting import is_number
from data.results import Cell, Result
from kg.text.periods import MONTHS, NUMBER_WORDS
from kg.text.tokens import split_words

_SMALL_COUNTS = range(13)
"""Outside a result's summary, these numbers count columns, steps and the like, and need no source."""

_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
_SENTENCE = re.compile(r"\S.*?(?:(?<!\b[ap]\.m)(?<!\bvs)[.!?](?=\s+(?![a-z])|\s*$)|$)", re.MULTILINE)
_SCALE_SUFFIX = re.compile(r"(?:[kKmM]|bn|B| ?(?:thousand|million|billion))\b")
_EXPONENT_BY_INITIAL = {"k": 3, "t": 3, "m": 6, "b": 9}
_PERCENT_SUFFIX = re.compile(r" ?(?:%|percent|points?\b)")

_MONTH = rf"(?:{'|'.join(f'{month[:3].title()}(?:{month[3:]})?' for month in MONTHS)})\b"
_EDGE_DAY = r"\b(?:1|28|29|30|31)(?:st|th)?\b"
_NOT_A_FIGURE = re.compile(
    rf"\b(?:Q[1-4]|H[12])\b|{_EDGE_DAY}(?=(?:(?: to | ?[–-] ?)\d\d?)? {_MONTH})"
    rf"|{_MONTH} {_EDGE_DAY}(?=[–-]|[,.;)](?!\d)| to | and |$)"
)
"""The name of a quarter, or the first or last day of a month, with which prose states its period."""
_ISO_DATE = re.compile(r"\b\d{4}-\d\d-\d\d")
_WRITTEN_DATE = re.compile(
    rf"(?:(?:\b(?P<day>\d\d?) )?(?P<month>{_MONTH})(?: (?P<later_day>\d\d?),)?|\b(?:in|from|since|through)) "
    r"(?P<year>\d{4})\b(?![.,]\d)"
)
_YEAR_SPAN = re.compile(r"\b(\d{4})(?: to | and | ?[–-] ?)(\d{4})\b")
_CLOCK_TIME = re.compile(
    r"\b(?P<hour>\d\d?)(?::(?:00|59)\b|(?=(?:(?: to | and | ?[–-] ?)\d\d?)? ?[ap]\.?m\b))", re.IGNORECASE
)
_POSITION = re.compile(r"\b(?:top|bottom|first|last) (\d+)\b(?![.,]\d| ?%)|\b(\d+)(?:st|nd|rd|th)\b", re.IGNORECASE)
_HOURS_PER_HALF_DAY = 12


def find_unsourced_numbers(prose: str, source: str, rows: int = 0, counts: Collection[int] = ()) -> list[str]:
    """Return the numbers in `prose` that are not in `source`, even after rounding, scaling or as a percentage.

    "Top 3" and "3rd" need no source in prose about a result that has at least as many `rows`. `counts` are the
    source only of plain whole numbers, so that five rows do not bear out "5%".
    """
    values = {_parse_number(text) for text in _NUMBER.findall(source)}
    prose = _NOT_A_FIGURE.sub(" ", prose)
    prose = _CLOCK_TIME.sub(lambda time: " " if _is_known_hour(time, values) else time["hour"], prose)
    prose = _POSITION.sub(lambda place: " " if int(place[1] or place[2]) <= rows else place[0], prose)
    numbers = (match for match in _NUMBER.finditer(prose) if not _is_count(match, counts))
    return list(dict.fromkeys(match[0] for match in numbers if not _is_sourced(match, values, source)))


def strip_unsourced_numbers(prose: str, source: str) -> str:
    """Replace each sentence that has an unsourced number with one that says a figure was left out."""

    def check_sentence(sentence: re.Match[str]) -> str:
        if find_unsourced_numbers(sentence[0], source, counts=_SMALL_COUNTS):
            return "I left out a figure here that no query gave."
        return sentence[0]

    return _SENTENCE.sub(check_sentence, prose)


def mask_unsourced_numbers(prose: str, source: str) -> str:
    """Leave out each unsourced number, but keep its sentence."""
    unsourced = find_unsourced_numbers(prose, source, counts=_SMALL_COUNTS)
    return _NUMBER.sub(lambda match: "(figure left out)" if match[0] in unsourced else match[0], prose)


class Evidence:
    """What the summary of some results may rest on: the question, the results as they were shown, and their shapes."""

    def __init__(self, question: str, today: date) -> None:
        spelled = [str(NUMBER_WORDS.index(word) + 1) for word in split_words(question) if word in NUMBER_WORDS]
        self._texts = [question, *spelled, str(today.year), str(today.year - 1)]
        self._question = "\n".join(self._texts)
        self._counts: set[int] = set()
        self._results: list[Result] = []
        self._dates: set[str] = set()

    def add_dates(self, text: str) -> None:
        """Let prose name the days, months and years of the ISO dates in a text, to say which period it covers."""
        for day in _ISO_DATE.findall(text):
            self._dates |= {day, day[: len("YYYY-MM")], day[: len("YYYY")]}

    def add(self, result: Result, shown: str) -> None:
        """Add a result, with the text in which the LLM saw it."""
        self._texts.append(shown)
        self._counts.update(_iter_counts(result))
        self._results.append(result)

    def add_thresholds(self, tree: exp.Expr) -> None:
        """Let prose name the bounds that a query applies, as in "orders of 20 or more"."""
        for comparison in tree.find_all(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between):
            self._texts += [operand.name for operand in comparison.iter_expressions() if operand.is_number]

    def find_unsourced(self, prose: str) -> list[str]:
        """Return the numbers that no result holds, or that only rows hold which the prose has not named."""
        sentences = _SENTENCE.findall(prose)
        found = (self._check_sentence(sentence, sentences[:index]) for index, sentence in enumerate(sentences))
        return list(dict.fromkeys(number for numbers in found for number in numbers))

    def _check_sentence(self, sentence: str, earlier: list[str]) -> list[str]:
        """Return a sentence's unsourced numbers, or all its figures if it names rows and has only other rows' figures.

        One figure of a named row is enough, since a sentence may well describe the next row in other words.
        """
        if unsourced := self._find_missing(sentence, self._texts):
            return unsourced
        figures = self._find_missing(sentence, [self._question])
        named = [str(_select_named_rows(result, sentence, " ".join([*earlier, sentence]))) for result in self._results]
        if self._find_missing(sentence, [self._question, *named]) != figures:
            return []
        not_in_rows = self._find_missing(sentence, [str(result.rows) for result in self._results])
        return [figure for figure in figures if figure not in not_in_rows]

    def _find_missing(self, prose: str, texts: list[str]) -> list[str]:
        prose = _ISO_DATE.sub(lambda day: " " if day[0] in self._dates else day[0], prose)
        prose = _YEAR_SPAN.sub(lambda span: " " if self._dates.issuperset(span.groups()) else span[0], prose)
        prose = _WRITTEN_DATE.sub(lambda day: " " if _to_iso_date(day) in self._dates else day[0], prose)
        rows = max((len(result.rows) for result in self._results), default=0)
        return find_unsourced_numbers(prose, "\n".join(texts), rows, self._counts)

    def mend(self, prose: str, plain: str) -> str:
        """Drop each sentence that has an unsourced number. The first has the main point, so `plain` replaces it."""
        first, *rest = _SENTENCE.findall(prose) or [plain]
        kept = [text for index, text in enumerate(rest) if not self._check_sentence(text, [first, *rest[:index]])]
        if first != plain and self.find_unsourced(first):
            first = f"{plain.removesuffix('.')}." if kept else plain
        return " ".join([first, *kept])


def _select_named_rows(result: Result, sentence: str, context: str) -> list[list[Cell]]:
    """Return the rows that a sentence can be about. If it names any, those are the ones named in it or before it.

    A row is named by its first cell, if that is a word or a name.
    """
    names = [f" {' '.join(split_words(row[0]))} " if _is_name(row[0]) else "" for row in result.rows]
    in_sentence, in_context = (f" {' '.join(split_words(text))} " for text in (sentence, context))
    if not all(names) or not any(name in in_sentence for name in names):
        return result.rows
    return [row for name, row in zip(names, result.rows, strict=True) if name in in_context or name == " total "]


def _is_name(cell: Cell) -> TypeGuard[str]:
    return isinstance(cell, str) and cell[:1].isalpha()


def _iter_counts(result: Result) -> Iterator[int]:
    """Yield what a reader can count in a whole result: each column's values, the rows of each, rises and falls."""
    if result.truncated:
        return
    yield len(result.rows)
    for cells in zip(*result.rows, strict=True):
        rows_by_value = Counter(cell for cell in cells if cell is not None)
        yield len(rows_by_value)
        yield from set(rows_by_value.values())
        yield from Counter(cell > 0 for cell in cells if is_number(cell) and cell == cell and cell).values()


def _to_iso_date(written: re.Match[str]) -> str:
    """Return a written year, month or day as the start of an ISO date."""
    if not written["month"]:
        return written["year"]
    month = [name[:3] for name in MONTHS].index(written["month"][:3].lower()) + 1
    day = written["day"] or written["later_day"]
    return f"{written['year']}-{month:02}" + (f"-{int(day):02}" if day else "")


def _parse_number(text: str) -> Decimal:
    return Decimal(text.replace(",", ""))


def _is_known_hour(time: re.Match[str], values: set[Decimal]) -> bool:
    """Return whether a time of day starts or ends an hour of the source, on a clock of 24 hours or of 12."""
    hour = int(time["hour"])
    suffix = re.match(r"(?:(?: to | and | ?[–-] ?)\d\d?)? ?([ap])\.?m\b", time.string[time.end() :], re.IGNORECASE)
    if suffix:
        hour = hour % _HOURS_PER_HALF_DAY + (_HOURS_PER_HALF_DAY if suffix[1].lower() == "p" else 0)
    ends_a_span = re.search(r"(?:\d|m\.?)(?: to | and | ?[–-] ?)$", time.string[: time.start()], re.IGNORECASE)
    return hour in values or (bool(ends_a_span) and hour - 1 in values)


def _is_sourced(match: re.Match[str], values: set[Decimal], source: str) -> bool:
    """Return whether one of the values rounds to the matched number, which may be a percentage or in millions."""
    prose = match.string
    factors = [Decimal(1), Decimal(100)] if _PERCENT_SUFFIX.match(prose, match.end()) else [Decimal(1)]
    if scale := _SCALE_SUFFIX.match(prose, match.end()):
        if match[0] + scale[0] in source:
            return True
        factors = [Decimal(1).scaleb(-_EXPONENT_BY_INITIAL[scale[0].strip()[0].lower()])]
    number = _parse_number(match[0])
    decimal_places = len(match[0].partition(".")[2])
    tolerance = Decimal(5).scaleb(-1 - decimal_places)  # Half a unit of the last digit.
    return any(abs(value * factor - number) <= tolerance for value in values for factor in factors)


def _is_count(match: re.Match[str], counts: Collection[int]) -> bool:
    has_suffix = any(suffix.match(match.string, match.end()) for suffix in (_PERCENT_SUFFIX, _SCALE_SUFFIX))
    digits = match[0].replace(",", "")
    return not has_suffix and digits.isdigit() and int(digits) in counts
