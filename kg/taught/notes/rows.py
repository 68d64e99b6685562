"""Read a phrase that names some rows of a table, such as "orders of status 3", as a SQL condition."""

import re
from collections.abc import Iterator

from sqlglot import exp

from data.errors import QueryError
from data.sql.parsing import parse
from kg.schema.tables import KnownTable, classify_column
from kg.taught.notes.partial_values import read_number
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import View

_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""")
_MASK_START = 0xF0000
_MASK_SIZE = 0xFFFE
_LIST_SEPARATOR = re.compile(r"\s*,\s*(?:(?:and|or)\s+)?|\s+(?:and|or|&)\s+", re.I)
_DETERMINERS = re.compile(r"^(?:(?:all|any|the|every|an?)\s+)+", re.I)
_LINK = re.compile(
    r"^(?:(?:that|which) (?:are|is|were|have|has)|of|with|in|where|whose|having|(?:marked|flagged)(?: as)?)\s+", re.I
)
_ROW_NOUNS = ("row", "record", "entry", "one", "those", "anything", "data")
_TRUE_TEXTS = {"y", "yes", "t", "true", "1"}
_FALSE_TEXTS = {"n", "no", "f", "false", "0"}
_THRESHOLDS: dict[str, type[exp.Binary]] = {
    r">=\s*(\S+)|at least (\S+)|(\S+) or (?:more|above|higher)": exp.GTE,
    r"<=\s*(\S+)|at most (\S+)|(\S+) or (?:less|below|lower)": exp.LTE,
    r"(?:>|over|above|(?:more|greater|higher) than)\s*(\S+)": exp.GT,
    r"(?:<|under|below|(?:less|lower|smaller) than)\s*(\S+)": exp.LT,
}
_SIGNS = {"negative": "< 0", "positive": "> 0", "zero": "0"}


def mask_quotes(text: str) -> str:
    """Hide what stands in quotes, so that its words and punctuation are not taken for the sentence's own."""

    def mask(match: re.Match[str]) -> str:
        hidden = "".join(chr(_MASK_START + ord(char)) if ord(char) < _MASK_SIZE else char for char in match[2])
        return f"{match[1]}{hidden}{match[1]}"

    return _QUOTED.sub(mask, text)


def _unmask(text: str) -> str:
    return "".join(chr(ord(char) - _MASK_START) if ord(char) >= _MASK_START else char for char in text)


def get_stored_kind(table: KnownTable, name: str) -> str:
    """Return the kind that the engine compares a column as: that of its declared type, if it has one."""
    column = table.find_column(name)
    if not column:
        return "other"
    return classify_column(column) if column.type else table.get_column_kind(column)


class RowPhrases:
    """Reads phrases about one table, whose quotes are masked. A phrase is read in full, or gives None."""

    def __init__(self, table: KnownTable, subject: str, view: View) -> None:
        """`subject` is the column that the note is on, if any."""
        self._table = table
        self._subject = subject
        self._dialect = view.warehouse.dialect
        entities = view.list_entities(table.label)
        nouns = [table.name, table.name.rpartition("_")[2], *_ROW_NOUNS]
        nouns += [name for entity in entities for name in (entity.name, *entity.synonyms)]
        self._nouns = {name_to_phrase(noun) for noun in nouns}
        self._columns = {name_to_phrase(column.name): column.name for column in table.columns}
        self._columns |= {name_to_phrase(f"{table.name} {column.name}"): column.name for column in table.columns}
        self._labels: dict[str, list[tuple[str, str]]] = {}
        for attribute in (attribute for entity in entities for attribute in entity.attributes):
            if column := table.find_column((attribute.sql or attribute.name).strip('"`')):
                for name in (attribute.name, *attribute.synonyms):
                    self._columns.setdefault(name_to_phrase(name), column.name)
                self._labels.setdefault(column.name, []).extend(
                    (label, str(value)) for value, labels in attribute.values.items() for label in (str(value), *labels)
                )

    def read_sql(self, text: str) -> exp.Expr | None:
        """Read a SQL condition on the table's columns."""
        try:
            condition = parse(_unmask(text), self._dialect)
        except QueryError:
            return None
        is_condition = isinstance(condition.unnest(), exp.Predicate | exp.Connector | exp.Not)
        columns = list(condition.find_all(exp.Column))
        if not is_condition or not columns or condition.find(exp.Query):
            return None
        qualifiers = ("", self._table.name.lower())
        is_known = all(self._table.find_column(part.name) and part.table.lower() in qualifiers for part in columns)
        return condition if is_known else None

    def read(self, text: str, *, is_exclusion: bool) -> exp.Expr | None:
        """Read a phrase. Only an exclusion may list unlike rows, since "only paid and shipped" can mean both."""
        if glossed := re.fullmatch(r"([^()]+?) \(([^()]+)\)", text):
            named, gloss = self._read_one(glossed[1]), self._read_one(glossed[2])
            if gloss and (named == gloss or (not named and self._is_one_word_for_rows(glossed[1]))):
                return gloss
            is_label = re.fullmatch(r"(?:[a-z]+ed|tests?|internal|void)( \w+)?", glossed[2], re.I)
            if named and not gloss and is_label and (not is_label[1] or self._is_one_word_for_rows(glossed[2])):
                return named
        if condition := self._read_one(text):
            return condition
        parts = _LIST_SEPARATOR.split(text)
        conditions = [condition for part in parts if (condition := self._read_one(part))]
        # In "orders of status 3 and amount over 5", the second part narrows the first.
        are_separate = all(self._split_at_noun(part) or self._read_adjective(part) for part in parts[1:])
        narrows = any(_LINK.match(after) for _, after in self._split_at_noun(parts[0])) and not all(
            self._split_at_noun(part) for part in parts
        )
        if len(conditions) < len(parts) or not are_separate or narrows:
            return None
        if any(condition.find(exp.Not) for condition in conditions[:-1]) and re.search(r"\bno[nt]\b", text, re.I):
            return None  # The negation may cover the rest of the list.
        either = exp.or_(*conditions)
        return either if is_exclusion or len({column.name for column in either.find_all(exp.Column)}) == 1 else None

    def _is_one_word_for_rows(self, text: str) -> bool:
        return any(before.isalpha() and not after for before, after in self._split_at_noun(text))

    def _split_at_noun(self, text: str) -> list[tuple[str, str]]:
        """Return the words before and after each word for the table's rows."""
        words = _DETERMINERS.sub("", text).split()
        return [
            (" ".join(words[:start]), " ".join(words[end:]))
            for start in range(len(words))
            for end in range(start + 1, min(start + 3, len(words)) + 1)
            if _to_phrase(" ".join(words[start:end])) in self._nouns
        ]

    def _read_one(self, text: str) -> exp.Expr | None:
        for before, after in self._split_at_noun(text):
            if bool(before) != bool(after) and (condition := self._read_description(before or after)):
                return condition
        return self._read_description(text)

    def _read_description(self, text: str) -> exp.Expr | None:
        rest = _LINK.sub("", text)
        if condition := self.read_sql(rest):
            is_list = rest == text and condition.find(exp.And)  # "Exclude a = 1 and b = 2" may be two rules.
            return None if is_list else condition
        rest = _DETERMINERS.sub("", rest)
        if leading := re.fullmatch(r"(without(?: an?)?|no|null|missing|negative|positive|zero) (.+)", rest, re.I):
            column = self._columns.get(_to_phrase(leading[2]))
            return self._read_test(column, _SIGNS.get(leading[1].lower(), "null")) if column else None
        words = rest.split()
        for end in range(len(words) - 1, 0, -1):
            column = self._columns.get(_to_phrase(" ".join(words[:end])))
            if column and (condition := self._read_test(column, " ".join(words[end:]))):
                return condition
        return (self._read_test(self._subject, rest) if self._subject else None) or self._read_adjective(rest)

    def _read_test(self, name: str, text: str) -> exp.Expr | None:
        """Read what follows a column's name, such as "is not 3" or "over 100"."""
        column = exp.column(name)
        text = re.sub(r"^(?:(?:is|are|of|in|equals?(?: to)?|codes?|values?)\s+|==?\s*)+", "", text, flags=re.I)
        if negated := re.fullmatch(r"(?:not (?:in )?|other than |(?:<>|!=)\s*)(.+)", text, re.I):
            condition = self._read_test(name, negated[1])
            return condition and exp.not_(condition)
        if text.lower() in ("null", "nulls", "missing"):
            return column.is_(exp.null())
        if text.lower() in ("set", "true") and (flag := self._read_flag(name)):
            return flag
        if text.lower() == "set":
            return exp.not_(column.is_(exp.null()))
        for pattern, comparison in _THRESHOLDS.items():
            if match := re.fullmatch(pattern, text, re.I):
                number = read_number(match[match.lastindex or 0])
                return None if number is None else comparison(this=column, expression=exp.Literal.number(number))
        if re.search(r"\d,\d{3}", text):  # One number, or two.
            return None
        values = [self._find_values(name, item, is_named=True) for item in _LIST_SEPARATOR.split(text.strip("()"))]
        return column.isin(*(value for found in values for value in found)) if all(values) else None

    def _read_adjective(self, text: str) -> exp.Expr | None:
        """Read a word such as "cancelled" or "test", if it fits just one column."""
        if negated := re.fullmatch(r"(?:not |non[- ])(.+)", text, re.I):
            condition = self._read_adjective(negated[1])
            if condition and not isinstance(condition, exp.Not):
                condition = exp.Coalesce(this=condition, expressions=[exp.false()])
            return condition and exp.not_(condition)
        conditions = list(self._iter_meanings(re.sub(r"^soft[- ]", "", text, flags=re.I)))
        return conditions[0] if len(conditions) == 1 else None

    def _iter_meanings(self, text: str) -> Iterator[exp.Expr]:
        phrase = _to_phrase(text)
        for column in self._table.columns:
            name = name_to_phrase(column.name)
            if values := self._find_values(column.name, text, is_named=False):
                yield exp.column(column.name).isin(*values)
            elif not phrase:
                continue
            elif name in (phrase, (*normalize_phrase("is"), *phrase), (*phrase, "flag")):
                if flag := self._read_flag(column.name):
                    yield flag
            elif name in ((*phrase, "at"), (*phrase, "on")) and text.lower().endswith("ed"):
                yield exp.not_(exp.column(column.name).is_(exp.null()))

    def _read_flag(self, name: str) -> exp.Expr | None:
        """Return the condition that a flag is on, or None if the column is not a flag."""
        kind = get_stored_kind(self._table, name)
        profile = self._table.profiles.get(name)
        stored = profile.values if profile else []
        is_binary = not profile or set(profile.span) <= {"0", "1"}
        if kind == "flag" or (kind == "number" and is_binary and set(stored) <= {"0", "1"}):
            return exp.column(name).isin(1)
        on = [value for value in stored if value.lower() in _TRUE_TEXTS]
        is_flag = kind == "text" and on and all(value.lower() in _TRUE_TEXTS | _FALSE_TEXTS for value in stored)
        return exp.column(name).isin(*on) if is_flag else None

    def _find_values(self, name: str, text: str, *, is_named: bool) -> list[exp.Expr]:
        """Return the stored values that a word means. One that is not known counts only if the column is named."""
        quoted = _QUOTED.fullmatch(text)
        word = _unmask(quoted[2]) if quoted else text
        kind = get_stored_kind(self._table, name)
        profile = self._table.profiles.get(name)
        stored = (profile.values or profile.top) if profile and kind == "text" else []
        labels = [*self._labels.get(name, []), *((value, value) for value in stored)]
        is_number = read_number(word) is not None
        if is_number and not is_named:
            return []
        found = {value for label, value in labels if label.casefold() == word.casefold()}
        if not found and (phrase := _to_phrase(word)):
            found = {value for label, value in labels if _to_phrase(label) == phrase}
        if not found and is_named and (is_number or (quoted and not (profile and profile.values))):
            found = {word}
        if kind == "text":
            return [exp.Literal.string(value) for value in sorted(found)]
        numbers = [read_number(value) for value in sorted(found)]
        return [] if None in numbers else [exp.Literal.number(number) for number in numbers]


def _to_phrase(text: str) -> tuple[str, ...]:
    """Return the normalized words of a text, or none if it has signs that normalizing would lose."""
    return name_to_phrase(text) if re.fullmatch(r"[^\W\d]\w*(?:[ .-][^\W\d]\w*)*", text) else ()
