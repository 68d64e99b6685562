"""Checks a team's semantic model against the warehouse."""

from collections.abc import Callable
from typing import TypeVar

from sqlglot import exp

from data.errors import QueryError
from kg.build.detect_time_storage import detect_time_storage
from kg.build.probes import Probes
from kg.schema.tables import Catalog, KnownTable
from kg.semantic.compiler import compile_query
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import Measure, expand_metric, iter_measures, parse_expression
from kg.semantic.model import Dimension, SemanticModel
from kg.semantic.problems import ModelProblem
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import ALL_TIME, Attribute, Entity, Filter, Metric, ModelSpec, Relationship
from kg.sql_checks.validate import suggest_similar_names
from kg.text.periods import Calendar

Element = TypeVar("Element", Attribute, Entity, Relationship, Filter, Metric)


def validate_model(
    spec: ModelSpec, catalog: Catalog, probes: Probes, calendar: Calendar
) -> tuple[ModelSpec, list[ModelProblem]]:
    """Return the valid elements of a model, and a problem for each that is invalid or depends on an invalid one."""
    validator = _ModelValidator(catalog, probes, calendar)
    valid_spec = validator.validate(spec)
    return valid_spec, validator.problems


class _ModelValidator:
    """Collects the problems of one model. Each `_check_*` method raises QueryError if its element is invalid."""

    def __init__(self, catalog: Catalog, probes: Probes, calendar: Calendar) -> None:
        self._catalog = catalog
        self._probes = probes
        self._calendar = calendar
        self.problems: list[ModelProblem] = []

    def validate(self, spec: ModelSpec) -> ModelSpec:
        """Check each kind of element against the valid elements of the kinds before it."""
        valid = ModelSpec(entities=self._keep_valid(spec.entities, self._check_entity, spec))
        valid.entities = [self._validate_attributes(entity, valid) for entity in valid.entities]
        valid.relationships = self._keep_valid(spec.relationships, self._check_relationship, valid)
        valid.filters = self._keep_valid(spec.filters, self._check_filter, valid)

        # Metrics are built from other metrics, so check the remaining ones again until a pass drops none.
        remaining = spec.metrics
        while len(valid.metrics) != len(remaining):
            valid.metrics = remaining
            remaining = self._keep_valid(remaining, self._check_metric, valid)
        return valid

    def _keep_valid(
        self, elements: list[Element], check: Callable[[Element, SemanticModel], None], spec: ModelSpec
    ) -> list[Element]:
        """Return the elements that pass `check` within `spec`, and record a problem for each of the others.

        An element may be defined twice, as long as the definitions are the same.
        """
        model = SemanticModel.from_spec(spec, self._catalog.find_table, self._probes.dialect)

        def find_problem(element: Element) -> str:
            try:
                check(element, model)
            except QueryError as error:
                return str(error)
            return ""

        passed: dict[tuple[str | None, str], Element] = {}
        for element, problem in zip(elements, self._probes.lanes.map(find_problem, elements), strict=True):
            # A relationship's name has to be unique only among the relationships of one entity.
            owner = element.source if isinstance(element, Relationship) else None
            earlier = passed.get((owner, element.name))
            if earlier is not None:
                if earlier.dump_definition() != element.dump_definition():
                    message = f"It is defined differently at {earlier.source_location}. Keep only one of them."
                    self._add_problem(element, message, rival=earlier.source_location)
            elif problem:
                self._add_problem(element, problem)
            else:
                passed[owner, element.name] = element
        return list(passed.values())

    def _add_problem(self, element: Element, message: str, rival: str = "") -> None:
        self.problems.append(ModelProblem(element.source_location, f"{element.kind} `{element.name}`", message, rival))

    def _validate_attributes(self, entity: Entity, spec: ModelSpec) -> Entity:
        """Return a copy of the entity that has only its valid attributes, and names its table by the table's label.

        Each time attribute also gets its `storage`.
        """

        def check(attribute: Attribute, model: SemanticModel) -> None:
            self._check_attribute(attribute, entity, model)

        attributes = self._keep_valid([attribute.model_copy() for attribute in entity.attributes], check, spec)
        self._report_bad_attribute_references(entity)
        table = self._catalog.find_table(entity.table)
        types = {attribute.name: attribute.type for attribute in attributes}
        return entity.model_copy(
            update={
                "attributes": attributes,
                "table": table.label if table else entity.table,
                "time": entity.time if types.get(entity.time or "") == "time" else None,
                "label": entity.label if types.keys() >= set(entity.label) else [],
            }
        )

    def _report_bad_attribute_references(self, entity: Entity) -> None:
        """Record a problem if `label` or `time` names an unsuitable attribute. The entity stays in the model."""
        types = {attribute.name: attribute.type for attribute in entity.attributes}
        for name in entity.label:
            if name not in types:
                self._add_problem(entity, f"`label` must name an attribute; `{name}` is not one.")
        if entity.time and types.get(entity.time) != "time":
            self._add_problem(entity, f"`time` must name a time attribute; `{entity.time}` is not one.")

    def _check_entity(self, entity: Entity, model: SemanticModel) -> None:
        if not self._catalog.find_table(entity.table):
            labels = (table.label for table in self._catalog.tables)
            raise Unanswerable(f"There is no table `{entity.table}`.{suggest_similar_names(entity.table, labels)}")
        if entity.key:
            self._require_unique(entity, entity.key, model, consequence="so it cannot be the key")

    def _check_attribute(self, attribute: Attribute, entity: Entity, model: SemanticModel) -> None:
        builder = JoinBuilder(model, entity.name)
        value = builder.bind_attribute(Dimension((), entity), attribute)
        if value.find(exp.AggFunc, exp.Window):
            raise Unanswerable("An attribute cannot use an aggregate or a window function. Define a metric instead.")
        query = builder.build_select([value], [])
        self._probes.validate(query)
        if attribute.type == "time":
            attribute.storage = detect_time_storage(query, self._probes)
        elif attribute.type == "number" and (mismatch := self._probes.find_non_number(query)):
            raise Unanswerable(f"It holds {mismatch}, which is not a number. Convert it in `sql`.")

    def _check_relationship(self, relationship: Relationship, model: SemanticModel) -> None:
        consequence = f"so this relationship is not {relationship.cardinality} and would count rows twice"
        for step in relationship.list_join_steps():
            builder = JoinBuilder(model, step.source)
            for column in step.columns:
                builder.bind_column((), column)  # Raises if the column does not exist.
            self._require_unique(model.get(Entity, step.target), list(step.columns.values()), model, consequence)

    def _check_filter(self, named_filter: Filter, model: SemanticModel) -> None:
        builder = JoinBuilder(model, named_filter.entity)
        condition = builder.bind_sql(named_filter.sql, named_filter.entity)
        self._probes.validate(builder.build_select([exp.convert(1)], [condition]))

    def _check_metric(self, metric: Metric, model: SemanticModel) -> None:
        self._check_timing(metric, model)
        compiled = compile_query(MetricQuery(metrics=[metric.name]), model, self._calendar)
        self._probes.validate(compiled.tree)
        if not metric.entity:  # A ratio or a formula.
            if metric.time or metric.if_empty not in ("auto", None):
                raise Unanswerable("`time` and `if_empty` belong on the metrics that this one is made of.")
            return
        tree = parse_expression(metric.sql, model.dialect)
        _require_full_aggregation(tree)
        _require_no_repeated_values(tree, metric.entity)
        self._require_numeric_inputs(tree, metric.entity, model)
        if metric.time:
            JoinBuilder(model, metric.entity, metric.time).bind_time()  # Raises if it is not a time attribute.

    def _check_timing(self, metric: Metric, model: SemanticModel) -> None:
        """Check what a snapshot, cumulative or offset metric needs, of itself and of the metrics that it is made of."""
        if metric.cumulative_at != "last" and not metric.cumulative:
            raise Unanswerable("`cumulative_at` needs `cumulative`. Add that, or remove `cumulative_at`.")
        if (metric.snapshot_grain or metric.snapshot_after_where) and not metric.snapshot:
            raise Unanswerable("`snapshot_grain` and `snapshot_after_where` need `snapshot`. Add that, or remove them.")
        for sql in metric.snapshot_by:
            if parse_expression(sql, model.dialect).find(exp.AggFunc, exp.Window):
                raise Unanswerable("`snapshot_by` cannot use an aggregate or a window function. Name a column.")
        for measure in iter_measures(expand_metric(metric, model, [])):
            source = measure.source
            if not source.snapshot and not source.timings:
                continue
            if not source.time:
                raise Unanswerable(
                    "A snapshot, cumulative or offset metric needs to know when each row is from. "
                    f"Give the entity `{source.entity}` or the metric `{measure.metric}` a `time`."
                )
            _, time = JoinBuilder(model, source.entity, source.time).bind_time()
            _require_accumulable(measure, time)

    def _require_numeric_inputs(self, tree: exp.Expr, entity_name: str, model: SemanticModel) -> None:
        """Require the columns that are summed or averaged to hold only numbers.

        Some engines sum "1,234" as 1 and "" as 0. The others reject the query by themselves.
        """
        if not model.dialect.has_dynamic_typing and not model.dialect.coerces_values:
            return
        for column in tree.find_all(exp.Column):
            if not isinstance(column.find_ancestor(exp.Func, exp.Predicate), exp.Sum | exp.Avg):
                continue
            builder = JoinBuilder(model, entity_name)
            value = builder.bind_sql(column.sql(model.dialect.name), entity_name)
            if mismatch := self._probes.find_non_number(builder.build_select([value], [])):
                raise Unanswerable(f"`{column.name}` holds {mismatch}, which is not a number. Convert it in `sql`.")

    def _require_unique(self, entity: Entity, columns: list[str], model: SemanticModel, consequence: str) -> None:
        """Require the columns to be unique in the entity's table.

        If that cannot be determined, they pass as an unconfirmed key, which each answer that joins on it checks again.
        """
        table = model.get_table(entity)
        names = [model.get_column(entity, column).name for column in columns]
        is_unique = self._probes.is_unique(table, names)
        if is_unique is False:
            raise Unanswerable(f"Rows of `{entity.table}` share a value of {', '.join(names)}, {consequence}.")
        if is_unique is None and isinstance(table, KnownTable):
            table.add_unconfirmed_key(names)


def _require_accumulable(measure: Measure, time: Attribute) -> None:
    """Require what a cumulative metric adds up to be plain rows, which are dated finely enough for its window."""
    accumulations = [timing for timing in measure.source.timings if timing.cumulative]
    if not accumulations:
        return
    if len(accumulations) > 1 or measure.source.snapshot:
        raise Unanswerable("It accumulates a snapshot or a cumulative metric. Build it on a plain metric instead.")
    timing = accumulations[0]
    if time.grain != "day" and (timing.cumulative, timing.cumulative_at) != (ALL_TIME, "last"):
        raise Unanswerable(
            f"`{time.name}` is stored by {time.grain}, so it can be accumulated only over all time, "
            "and read at the end of each period."
        )


def _require_full_aggregation(tree: exp.Expr) -> None:
    """Require a metric's SQL to reduce its rows to one value."""
    has_bare_column = any(
        not column.find_ancestor(exp.AggFunc, exp.Filter, exp.WithinGroup, exp.Query)
        for column in tree.find_all(exp.Column)
    )
    if has_bare_column or not _list_aggregates(tree) or tree.find(exp.Window):
        raise Unanswerable(
            "`sql` must aggregate every column that it names, as SUM(amount) does, and cannot use a window function."
        )


def _require_no_repeated_values(tree: exp.Expr, entity_name: str) -> None:
    """Reject an aggregate whose values all come from joined entities, since the join repeats them."""
    for aggregate in _list_aggregates(tree):
        if isinstance(aggregate, exp.Min | exp.Max) or isinstance(aggregate.this, exp.Distinct):
            continue  # Repeats do not change these.
        # A column inside a condition only chooses rows, and is not itself aggregated.
        values = [column for column in aggregate.find_all(exp.Column) if not column.find_ancestor(exp.Predicate)]
        has_own_value = any(not column.table or column.table.lower() == entity_name for column in values)
        if values and not has_own_value:
            raise Unanswerable(
                f"It repeats `{values[0].sql()}` for each row of `{entity_name}`. Define it on `{values[0].table}`."
            )


def _list_aggregates(tree: exp.Expr) -> list[exp.AggFunc]:
    """List the aggregate calls that are not inside a subquery."""
    return [aggregate for aggregate in tree.find_all(exp.AggFunc) if not aggregate.find_ancestor(exp.Query)]
