"""Answers with a verified query for other values in the places that a steward marked in its question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import islice

from data.errors import QueryError
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Value
from kg.store.queries import PastQuery
from kg.store.sections import SavedSection
from kg.taught.dates.question_periods import Move, clean_phrase, find_periods, plan_move, set_day
from kg.taught.dates.relative import change_periods, list_date_words, require_movable, retarget_query
from kg.taught.editable_sql import EditableSql, Replacement, UnclearPlace
from kg.taught.places.numbers import bind_number, read_number, set_number
from kg.taught.places.renaming import Rewording, rename_aliases, reword_section
from kg.taught.places.template import MAX_READINGS, Words, iter_readings, list_spellings, read_period, split_template
from kg.taught.places.values import ValueSource, has_words, match_text, tie_condition, tie_value
from kg.text.normalize import MARKED_PLACE, find_frozen_period, strip_marks
from kg.text.periods import Calendar
from kg.view import View

__all__ = ["Filled", "UnclearPlace", "check_places", "fill_places"]


@dataclass(frozen=True)
class Filled:
    """A verified query with the asker's values."""

    query: PastQuery
    remarks: tuple[str, ...]
    """A sentence that tells the asker what was changed. There is none if they asked for the verified values."""


@dataclass(frozen=True)
class _Place:
    """A marked place, which holds a period, a number or a stored value."""

    text: str
    word_before: str
    other_words: str
    """The question without this place."""
    period: str = ""
    number: Decimal | None = None
    source: ValueSource | None = None
    value: Value = ""

    @property
    def content(self) -> Value | Decimal:
        return self.period or (self.value if self.number is None else self.number)


@dataclass(frozen=True)
class _Entry:
    """What a question has in a place."""

    place: _Place
    text: str
    content: Value | Decimal

    @property
    def is_changed(self) -> bool:
        return self.content != self.place.content


def check_places(query: PastQuery, view: View, calendar: Calendar) -> None:
    """Raise `UnclearPlace` unless each marked place can be tied to the query, in every section."""
    if {"{", "}"} & set(strip_marks(query.question)):
        raise UnclearPlace("A brace in the question has no partner. Mark each place as in “orders in {Berlin}”.")
    if not MARKED_PLACE.search(query.question):
        return
    try:
        places = _read_places(query, view, calendar)
        entries = [_Entry(place, place.text, _respell(place)) for place in places]
        _fill(query, entries, view, _go_back(query, calendar))
    except QueryError as error:
        raise UnclearPlace(f"The marked places cannot be checked. {error}") from error
    as_of = _get_day(query)
    if as_of and plan_move(query.plain_question, as_of, calendar, {}).changes:
        for section in query.list_sections():
            if not section.request:
                require_movable(section.sql, query.plain_question, as_of, view, calendar, query.replaced_query)


def fill_places(query: PastQuery, asked: str, view: View, calendar: Calendar) -> Filled | None:
    """Return the query for the values that a question has in the marked places, or None in any doubt."""
    readings = list(islice(iter_readings(query.question, asked, calendar), MAX_READINGS + 1))
    if not readings or not readings[0] or len(readings) > MAX_READINGS:
        return None
    try:
        if not all(view.can_show_sql(sql) for sql in query.all_sql if sql):
            return None
        places = _read_places(query, view, calendar)
        fitting = [entries for words in readings if (entries := _read_entries(places, words, asked, view, calendar))]
        if len({tuple(entry.content for entry in entries) for entries in fitting}) != 1:
            return None
        filled = _fill(query, fitting[0], view, calendar)
    except (UnclearPlace, QueryError):
        return None
    changed = [entry for entry in fitting[0] if entry.is_changed]
    old = " and ".join(f"“{entry.place.text}”" for entry in changed)
    new = " and ".join(f"“{entry.text}”" for entry in changed)
    remarks = (f"Verified for {old}, and run for {new}.",) if changed else ()
    return Filled(replace(filled, question=asked.replace("{", "").replace("}", "")), remarks)


def _respell(place: _Place) -> Value | Decimal:
    """Return a place's own content, with a period spelled differently, so that it is bound as another one would be."""
    return f"the {place.period}" if place.period else place.content


def _get_day(query: PastQuery) -> date | None:
    return date.fromisoformat(query.as_of) if query.as_of else None


def _go_back(query: PastQuery, calendar: Calendar) -> Calendar:
    return set_day(calendar, _get_day(query) or calendar.now.date())


def _read_places(query: PastQuery, view: View, calendar: Calendar) -> list[_Place]:
    """Work out what kind of value each place holds."""
    if any(section.choices for section in query.sections):
        raise UnclearPlace("A later section is about values that the first one found. Remove the braces.")
    then = _go_back(query, calendar)
    periods = find_periods(query.plain_question, then)
    places = []
    for match, before in zip(MARKED_PLACE.finditer(query.question), split_template(query.question), strict=False):
        text = match[1].strip()
        other_words = f"{query.question[: match.start()]} {query.question[match.end() :]}"
        place = _Place(text, before[-1] if before else "", other_words)
        phrase = clean_phrase(read_period(text, then))
        whole = next((other for other in periods.keys() - find_periods(other_words, then) if other != phrase), None)
        if not text or has_words(other_words, text):
            raise UnclearPlace(f"“{text}” stands in the question more than once. Reword it, or remove the braces.")
        if whole:
            raise UnclearPlace(f"“{text}” is only a part of the period “{whole}”. Put the braces around all of it.")
        places.append(_classify(place, phrase, query.list_sections()[0], view))
    return places


def _classify(place: _Place, phrase: str, section: SavedSection, view: View) -> _Place:
    number = read_number(place.text)
    is_amount = number is not None and place.word_before in ("top", "bottom", "than", "over", "under", "above", "below")
    if phrase and not is_amount:
        return replace(place, period=phrase)
    if number is None and not match_text(place.text, view):
        raise UnclearPlace(
            f"“{place.text}” is not a stored value that I know, a period or a number. "
            "Spell it as the warehouse does, or remove the braces."
        )
    try:
        if metric_query := section.metric_query:
            _, source, value, _ = tie_condition(metric_query, place.text, view)
        else:
            tie = tie_value(EditableSql(section.sql, view), place.text, place.other_words)
            source, value = tie.source, tie.value
    except UnclearPlace:
        if number is None:
            raise
        return replace(place, number=number)
    return replace(place, number=number) if is_amount else replace(place, source=source, value=value)


def _read_entries(
    places: list[_Place], reading: tuple[Words, ...], asked: str, view: View, calendar: Calendar
) -> list[_Entry]:
    """Return what each place holds, or nothing unless all hold a value of their kind."""
    entries = []
    for place, words in zip(places, reading, strict=True):
        spellings = list_spellings(words, asked)
        text = min(spellings, key=len, default="")
        content: Value | Decimal | None
        if place.source:
            content = place.source.find_value(spellings, view)
            text = content if isinstance(content, str) and has_words(content, text) else text
        elif place.period:
            phrase = read_period(text, calendar)
            content = clean_phrase(phrase) or None
            text = " ".join([word for word in text.split() if word.lower() != "the"][-len(phrase.split()) :])
        else:
            content = read_number(text)
        if content is None:
            return []
        entries.append(_Entry(place, text, content))
    return entries


def _fill(query: PastQuery, entries: Sequence[_Entry], view: View, calendar: Calendar) -> PastQuery:
    phrases = {entry.place.period: str(entry.content) for entry in entries if entry.place.period}
    move = plan_move(query.plain_question, _get_day(query), calendar, phrases)
    if not phrases.keys() <= {change.old_phrase for change in move.changes}:
        raise UnclearPlace("A marked period runs into the words around it. Put the braces around all of it.")
    rewordings = [_make_rewording(entry, move, view) for entry in entries if entry.is_changed]
    rewordings += [
        Rewording(change.old_phrase, change.new_phrase, tuple(list_date_words(change.old)))
        for change in move.changes
        if not change.is_other_period and change.old != change.new
    ]
    sections = []
    names: dict[str, str] = {}
    for section in query.list_sections():
        request = ""
        if metric_query := section.metric_query:
            filled = _fill_metric_query(metric_query, entries, move, view)
            sql, request = compile_query(filled, view.semantic_model, calendar).sql, filled.model_dump_json()
        else:
            sql = _fill_sql(_fill_periods(query, section.sql, move, view), entries, view)
            sql, renamed = rename_aliases(EditableSql(sql, view), rewordings)
            names |= renamed
        sections.append(reword_section(replace(section, sql=sql, request=request), rewordings))
    return replace(
        query,
        sql=sections[0].sql,
        request=sections[0].request,
        sections=tuple(sections) if query.sections else (),
        units=tuple((names.get(name.lower(), name), unit) for name, unit in query.units),
        wordings=(),
        replaces="",
        replaced_metrics="",
        as_of="",
    )


def _make_rewording(entry: _Entry, move: Move, view: View) -> Rewording:
    place = entry.place
    names = {str(place.content)}
    if place.source:
        constants = (place.value, place.source.find_constant(place.value, view))
        names = {constant for constant in constants if isinstance(constant, str)}
    for change in move.changes:
        if change.old_phrase == place.period:
            names |= list_date_words(change.old)
    return Rewording(place.text, entry.text, tuple(sorted(names)))


def _fill_periods(query: PastQuery, sql: str, move: Move, view: View) -> str:
    """Bind the marked periods, and move the other relative ones on."""
    unmarked = MARKED_PLACE.sub(" ", query.question)
    if not query.as_of and (frozen := find_frozen_period(unmarked, view.warehouse.parse(sql))):
        raise UnclearPlace(f"The SQL has no dates that follow “{frozen}”. Write them from CURRENT_DATE.")
    is_current = query.as_of == str(move.now.now.date()) and not any(change.is_other_period for change in move.changes)
    if is_current or not (move.changes or query.as_of):
        return sql
    return change_periods(sql, move, view, query.replaced_query)


def _fill_sql(sql: str, entries: Sequence[_Entry], view: View) -> str:
    """Bind the stored values and the numbers."""
    query = EditableSql(sql, view)
    ties = [
        (entry, tie_value(query, entry.place.text, entry.place.other_words)) for entry in entries if entry.place.source
    ]
    marked = [use.node for _, tie in ties for use in tie.uses]
    replacements: list[Replacement] = []
    for entry, tie in ties:
        replacements += tie.bind(query, _find_constant(entry, tie.source, view), marked)
    for entry in entries:
        if entry.place.number is not None and isinstance(entry.content, Decimal):
            replacements.append(bind_number(query, entry.place.number, entry.content, entry.place.word_before))
    if len({id(old) for old, _ in replacements}) < len(replacements):
        raise UnclearPlace("Two marked places stand for the same value in the SQL. Mark only one.")
    return query.rewrite(replacements)


def _fill_metric_query(query: MetricQuery, entries: Sequence[_Entry], move: Move, view: View) -> MetricQuery:
    filled = query
    if move.changes:
        queries = retarget_query(query, move)
        if not queries:
            raise UnclearPlace("The marked period is not the period of this answer. Mark another part, or none.")
        filled = queries[1]
    filled = filled.model_copy(deep=True)
    for entry in entries:
        place = entry.place
        if place.source:
            position, source, _, constant = tie_condition(query, place.text, view)
            values = query.conditions[position].values
            if any(other != constant and not has_words(place.other_words, str(other)) for other in values):
                raise UnclearPlace(f"“{place.text}” is one of several values in its condition. Remove the braces.")
            filled.conditions[position].values[values.index(constant)] = _find_constant(entry, source, view)
        elif place.number is not None and isinstance(entry.content, Decimal):
            set_number(filled, query, place.number, entry.content, place.word_before)
    return filled


def _find_constant(entry: _Entry, source: ValueSource, view: View) -> Value:
    """Return what stands for an entry's value in one section, which may have its code where another has its label."""
    own = entry.place.source
    is_same_column = own is not None and (own.table, own.source) == (source.table, source.source)
    constant = None
    if is_same_column and not isinstance(entry.content, Decimal):
        constant = source.find_constant(entry.content, view)
    if constant is None:
        raise UnclearPlace(f"“{entry.text}” is not one value of one column in every section. Remove the braces.")
    return constant
