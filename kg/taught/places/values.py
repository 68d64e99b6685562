"""Ties a marked stored value to the literals or the conditions that stand for it, and finds those of another."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from data.errors import QueryError
from data.results import Cell
from data.sql.quoting import make_column_ref, make_table_ref
from kg.schema.name_resolution import ColumnOrigin
from kg.search.values import ValueMatch, find_exact_matches, find_glossary_matches
from kg.semantic.conditions import get_display_attributes
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.measures import find_base_entities
from kg.semantic.model import get_value_source
from kg.semantic.query import Condition, MetricQuery
from kg.semantic.spec import Value
from kg.taught.editable_sql import EditableSql, Replacement, UnclearPlace
from kg.text.tokens import fold_text, normalize_value, split_words
from kg.view import View

_QUOTED = re.compile(r"""["'“‘`](.+)["'”’`]""")


@dataclass(frozen=True)
class ValueSource:
    """Where the values of a place come from."""

    table: str
    source: str
    key: str = ""
    """If the query has a code in place of the value, the column of the same table that holds it."""

    def find_value(self, spellings: Sequence[str], view: View) -> Value | None:
        """Return the one stored value that the spellings of a text certainly mean."""
        location = (self.table, self.source)
        matches = [match for text in spellings for match in match_text(text, view) if match.location == location]
        values = {value for match in matches for value in match.values}
        return values.pop() if len(values) == 1 else None

    def find_constant(self, value: Value, view: View) -> Value | None:
        """Return what stands for a value in the query: itself, or the code of the only row that has it."""
        if not self.key:
            return value
        cells = _select(view, self.table, self.key, {self.source: value})
        return cells[0] if len(cells) == 1 and isinstance(cells[0], str | int) else None


@dataclass(frozen=True)
class _Use:
    """A constant that a stored column is tested for."""

    node: exp.Expr
    subject: exp.Expr
    column: ColumnOrigin
    is_excluded: bool


@dataclass(frozen=True)
class SqlValue:
    """A marked value in SQL."""

    source: ValueSource
    value: Value
    constant: Value
    uses: list[_Use]

    def bind(self, query: EditableSql, constant: Value, marked: Sequence[exp.Expr]) -> list[Replacement]:
        """Replace each literal. `marked` has the literals of all places."""
        others = [use for use in _iter_uses(query) if not any(use.node is node for node in marked)]
        column = self.uses[0].column
        if constant != self.constant:
            if any(use.column == column and _holds(use, constant) for use in others):
                raise UnclearPlace(f"The SQL has a rule of its own for “{constant}”. Verify that question by itself.")
            self._require_rows(query.view, constant, others)
        return [(use.node, _make_constant(use, constant)) for use in self.uses]

    def _require_rows(self, view: View, constant: Value, others: list[_Use]) -> None:
        """Refuse a value that another condition rules out, as a state's does with a city in another state."""
        column = self.uses[0].column
        for other in others:
            is_sibling = other.column.table == column.table and other.column != column and not other.is_excluded
            if not is_sibling or not isinstance(other.node.parent, exp.EQ) or self.uses[0].is_excluded:
                continue
            old = _select(view, column.table, other.column.column, {column.column: self.constant})
            new = _select(view, column.table, other.column.column, {column.column: constant}) if len(old) < 2 else old
            if len(old) < 2 and len(new) < 2 and new != old:
                raise UnclearPlace(f"The condition on `{other.column.column}` fits only “{self.value}”. Remove it.")


def match_text(text: str, view: View) -> list[ValueMatch]:
    """Return the stored values that a text is, apart from case and accents, or is a synonym or a term for."""
    quoted = _QUOTED.fullmatch(text)
    for spelling in (text, *(quoted.groups() if quoted else ())):
        exact = [match for match in find_exact_matches(spelling, view) if _is_spelled(spelling, match)]
        if matches := find_glossary_matches(spelling, view) or exact:
            return [match for match in matches if match.is_certain]
    return []


def tie_value(query: EditableSql, text: str, question: str) -> SqlValue:
    """Find the literals that stand for a marked value. `question` is the verified one, without this place."""
    view = query.view
    uses = list(_iter_uses(query))
    ties = []
    for match in match_text(text, view):
        for column in dict.fromkeys(use.column for use in uses) if len(match.values) == 1 else ():
            source = _find_source(match, column, view)
            constant = source.find_constant(match.values[0], view) if source else None
            own = [use for use in uses if use.column == column and constant is not None and _holds(use, constant)]
            if source and constant is not None and own:
                ties.append(SqlValue(source, match.values[0], constant, own))
    if not ties:
        raise UnclearPlace(
            f"The SQL compares no column with “{text}” as one stored value. "
            "Use `=` or `IN` with the value as it is stored, or remove the braces."
        )
    tie = next((tie for tie in ties if not tie.source.key), ties[0])
    column = tie.uses[0].column
    if any(other.uses[0].column != column for other in ties):
        raise UnclearPlace(f"The SQL compares several columns with “{text}”. Keep one, or remove the braces.")
    for use in uses:
        is_beside = use.column == column and use not in tie.uses and use.is_excluded == tie.uses[0].is_excluded
        if is_beside and not use.is_excluded and not _is_named(use.node.name, question, tie.source, view):
            raise UnclearPlace(
                f"The SQL also compares `{column.column}` with {query.quote(use.node)}, which the question does not "
                f"name and which would stay when “{text}” changes. Remove it, or remove the braces."
            )
    _refuse_other_traces(query, tie, text)
    return tie


def tie_condition(query: MetricQuery, text: str, view: View) -> tuple[int, ValueSource, Value, Value]:
    """Return the position of the condition that has a marked value, its source, the value and its constant."""
    ties = []
    for position, condition in enumerate(query.conditions):
        source = _find_condition_source(query, condition, view)
        value = source.find_value([text], view) if source else None
        constant = source.find_constant(value, view) if source and value is not None else None
        if source and value is not None and constant is not None and constant in condition.values:
            ties.append((position, source, value, constant))
    if len(ties) != 1 or any(has_words(name, text) for name in (*query.metrics, *query.filters)):
        raise UnclearPlace(
            f"“{text}” is not the value of exactly one condition of this answer. Mark another part, or none."
        )
    return ties[0]


def has_words(text: str, part: str) -> bool:
    """Return whether a text or a name has the words of another, in a row."""
    words = split_words(part)
    return f" {' '.join(words)} " in f" {' '.join(split_words(text))} " if words else part in text


def _is_spelled(text: str, match: ValueMatch) -> bool:
    """Return whether a text is a match's synonym, or has its value's punctuation."""
    stored = str(match.values[0])
    typed, wanted = (" ".join(fold_text(entry).replace("’", "'").split()).rstrip(".!?") for entry in (text, stored))
    return typed == wanted or normalize_value(text) != normalize_value(stored)


def _is_named(constant: str, question: str, source: ValueSource, view: View) -> bool:
    words = question.replace("{", " ").replace("}", " ").replace("?", " ").replace(",", " ").split()
    phrases = (" ".join(words[start : start + length]) for start in range(len(words)) for length in (1, 2, 3))
    values = (value for phrase in phrases if (value := source.find_value([phrase], view)) is not None)
    return has_words(question, constant) or any(str(source.find_constant(value, view)) == constant for value in values)


def _iter_uses(query: EditableSql) -> Iterator[_Use]:
    for node in query.tree.find_all(exp.Literal, exp.Boolean):
        test = node.parent
        if isinstance(test, exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.NullSafeNEQ):
            subject = test.expression if node is test.this else test.this
        elif isinstance(test, exp.In) and node is not test.this:
            subject = test.this
        else:
            continue
        outer = test.parent.parent if isinstance(test.parent, exp.Paren) else test.parent
        is_excluded = isinstance(test, exp.NEQ | exp.NullSafeNEQ) != isinstance(outer, exp.Not)
        if column := query.find_origin(subject.this if isinstance(subject, exp.Lower | exp.Upper) else subject):
            yield _Use(node, subject, column, is_excluded)


def _holds(use: _Use, constant: Value) -> bool:
    if isinstance(use.node, exp.Boolean):
        return bool(use.node.this == constant)
    if isinstance(use.subject, exp.Lower | exp.Upper):
        return use.node.name.lower() == str(constant).lower()
    return use.node.name == str(constant)


def _make_constant(use: _Use, constant: Value) -> exp.Expr:
    literal = exp.convert(str(constant) if use.node.is_string else constant)
    return type(use.subject)(this=literal) if isinstance(use.subject, exp.Lower | exp.Upper) else literal


def _find_source(match: ValueMatch, column: ColumnOrigin, view: View) -> ValueSource | None:
    """Return how a column holds a match's values: as they are, or as codes of the rows that have them as labels."""
    if match.location == (column.table, column.column):
        return ValueSource(*match.location)
    keys = [entity.key[0] for entity in view.list_entities(match.table) if len(entity.key) == 1]
    if column.table == match.table:
        return ValueSource(*match.location, column.column) if column.column in keys else None
    links = [
        *(link for link, _ in view.list_modelled_joins(column.table)),
        *(join.link for join in view.list_joins(column.table)),
    ]
    for link in links:
        if {link.left, link.right} == {column.table, match.table}:
            [key, *others] = link.get_columns(match.table)
            if not others and key in keys and list(link.get_columns(column.table)) == [column.column]:
                return ValueSource(*match.location, key)
    return None


def _find_condition_source(query: MetricQuery, condition: Condition, view: View) -> ValueSource | None:
    if condition.dimension in DATE_PARTS or condition.operator not in ("is", "is_not", "key_is"):
        return None
    model = view.semantic_model
    base = model.find_naming_base(find_base_entities(query.metrics, model), condition.dimension)
    dimension = model.resolve_dimension(base, condition.dimension)[0]
    attributes = get_display_attributes(dimension)
    entity = dimension.entity
    if len(attributes) != 1:
        return None
    key = entity.key[0] if condition.operator == "key_is" and entity.key else ""
    return ValueSource(entity.table, get_value_source(model, entity, attributes[0]), key)


def _refuse_other_traces(query: EditableSql, tie: SqlValue, text: str) -> None:
    """Refuse a literal, a stored column or a table that names the value and would stay."""
    names = {text, *(entry for entry in (tie.value, tie.constant) if isinstance(entry, str))}
    column = tie.uses[0].column
    for node in query.tree.find_all(exp.Literal, exp.RawString, exp.National, exp.ByteString, exp.Column, exp.Table):
        if any(node is use.node for use in tie.uses):
            continue
        if isinstance(node, exp.Column | exp.Table):
            origin = query.find_origin(node)
            is_table = isinstance(node, exp.Table) and query.view.lookup_table(node.db, node.name)
            is_trace = bool(is_table or (origin and origin != column)) and has_words(node.name, text)
            is_trace = is_trace and (not origin or has_words(origin.column, text))
        else:
            test = node.find_ancestor(exp.Predicate, exp.Case, exp.Select)
            origins = query.list_origins(test) if test and not isinstance(test, exp.Select) else None
            may_be_code = origins is not None and (not origins or column in origins)
            is_pattern = isinstance(test, exp.Like | exp.ILike | exp.Glob) and column in (origins or [])
            is_named = not node.is_number and any(has_words(node.name, name) for name in names)
            is_trace = is_named or is_pattern or (may_be_code and node.name == str(tie.constant))
        if is_trace:
            raise UnclearPlace(
                f"“{text}” also stands in the SQL as {query.quote(node)}, which would not change with it. "
                f"Only compare `{column.column}` with it, or remove the braces."
            )


def _select(view: View, label: str, column: str, values: dict[str, Value]) -> list[Cell]:
    """Return up to two distinct cells of a column, from the rows that have some values."""
    table = view.find_table(label)
    if not table or not all(table.find_column(name) for name in values):
        return []
    dialect = view.warehouse.dialect
    tests = [make_column_ref(name, dialect).eq(exp.convert(value)) for name, value in values.items()]
    select = exp.select(make_column_ref(column, dialect)).from_(make_table_ref(table, dialect)).where(*tests)
    try:
        return [cell for [cell] in view.run(select.distinct().limit(2).sql(dialect.name)).rows]
    except QueryError as error:
        raise UnclearPlace(f"I could not look up `{label}.{column}`. {error}") from error
