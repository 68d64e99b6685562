"""Lists an entity's rows: those that meet some conditions, or those behind a metric's figure."""

from sqlglot import exp

from kg.schema.pii import is_personal
from kg.semantic.aggregation import Aggregation, AggregationBuilder
from kg.semantic.columns import OutputColumn
from kg.semantic.frames import Frame
from kg.semantic.group_keys import build_group_keys, make_unique_name
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import Measure, parse_expression
from kg.semantic.model import Dimension, SemanticModel
from kg.semantic.plan import Rows
from kg.semantic.query import MetricQuery, Records, Unanswerable
from kg.semantic.spec import Attribute, Entity
from kg.semantic.statement import Statement
from kg.semantic.time_sql import to_local_time
from kg.semantic.transforms.top import rank_rows
from kg.semantic.units import LABEL
from kg.text.periods import Calendar, Period


def select_records(
    query: MetricQuery, records: Records, measures: list[Measure], period: Period | None, statement: Statement
) -> Rows:
    """Return the rows, in order. They have their key, their attributes and the columns that the metric aggregates."""
    source = measures[0].source
    if any(measure.source != source for measure in measures):
        names = " and ".join(dict.fromkeys(f"`{measure.metric}`" for measure in measures))
        raise Unanswerable(
            f"That figure comes from the rows of {names} in more than one way. Ask for one plain metric."
        )
    frame = Frame("", (), tuple(query.conditions), (), period, "")
    builder = AggregationBuilder(Aggregation(source, frame, measures), statement, {}, None)
    joins = builder.joins
    entity = statement.model.get(Entity, source.entity)
    outputs = _Outputs(joins, statement.calendar)
    for column in entity.key:
        if not _is_marked_personal(entity, column, statement.model):
            outputs.add(column, joins.bind_column((), column), LABEL)
    for attribute in entity.attributes:
        if not _is_personal(entity, attribute, statement.model):
            outputs.add_attribute(Dimension((), entity), attribute)
    for measure in measures:
        outputs.add_aggregated_columns(measure)
    for name in [*query.dimensions, *records.show]:
        for key in build_group_keys(name, joins, statement.calendar):
            outputs.add(key.name, key.sql)

    sorted_by = None
    if sort_name := records.sort_by or source.time:
        dimension = joins.get_dimension(sort_name)
        if not dimension.attribute:
            raise Unanswerable(f"Rows cannot be sorted by `{sort_name}`. Name a number or a time.")
        sorted_by = outputs.add_attribute(dimension, dimension.attribute)
    if not outputs.sql:
        raise Unanswerable(f"`{entity.name}` has no key or attribute that I may show.")

    rows = Rows(builder.select_records(outputs.sql), outputs.columns)
    if query.limit and records.sort_by and sorted_by:
        rows = rank_rows(rows, statement.column(sorted_by), [], [sorted_by], query, statement)
    elif query.limit:
        rows.select.limit(query.limit, copy=False)
    order = [exp.Ordered(this=statement.column(outputs.columns[0].name), nulls_first=False)]
    if sorted_by:
        descending = query.order != "lowest" or None
        order.insert(0, exp.Ordered(this=statement.column(sorted_by), desc=descending, nulls_first=False))
    rows.select.order_by(*order, copy=False)
    return rows


class _Outputs:
    """A select list in which each expression stands once."""

    def __init__(self, joins: JoinBuilder, calendar: Calendar) -> None:
        self._calendar = calendar
        self._joins = joins
        self.sql: dict[str, exp.Expr] = {}
        self.columns: list[OutputColumn] = []

    def add(self, name: str, value: exp.Expr, unit: str = "") -> str:
        """Add an expression unless it is there, and return its name."""
        if known := next(
            (known for known, other in self.sql.items() if other in (value, _strip_collation(value))), None
        ):
            return known
        name = make_unique_name(name, self.sql)
        self.sql[name] = value
        self.columns.append(OutputColumn(name, "record", unit=unit))
        return name

    def add_attribute(self, dimension: Dimension, attribute: Attribute) -> str:
        value = self._joins.bind_attribute(dimension, attribute)
        if (attribute.storage.kind, attribute.storage.encoding) == ("instant", "native"):
            value = to_local_time(value, attribute, self._calendar, self._joins.model.dialect)
        return self.add(attribute.name, value)

    def add_aggregated_columns(self, measure: Measure) -> None:
        model = self._joins.model
        entity = model.get(Entity, measure.source.entity)
        table = model.get_table(entity)
        for node in parse_expression(measure.sql, model.dialect).find_all(exp.Column):
            column = None if node.table or node.find_ancestor(exp.Query) else table.find_column(node.name)
            if column and not is_personal(table, column) and not _is_marked_personal(entity, column.name, model):
                self.add(column.name, self._joins.bind_sql(node.sql(model.dialect.name), measure.source.entity))


def _strip_collation(value: exp.Expr) -> exp.Expr:
    return (value.find(exp.Column) or value) if isinstance(value, exp.Collate) else value


def _is_marked_personal(entity: Entity, column: str, model: SemanticModel) -> bool:
    marked = (model.find_column(entity, attribute) for attribute in entity.attributes if attribute.personal)
    return column.lower() in (name.lower() for name in marked if name)


def _is_personal(entity: Entity, attribute: Attribute, model: SemanticModel) -> bool:
    """Return whether the model marks an attribute as personal, or it is a column whose name says so."""
    table = model.get_table(entity)
    column = table.find_column(model.find_column(entity, attribute) or "")
    return attribute.personal or (
        column is not None and attribute.name not in entity.label and is_personal(table, column)
    )
