"""Checking a team's model against the warehouse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from sqlglot import exp

from data.errors import QueryError
from kg.build.probes import Probes
from kg.schema.tables import Catalog
from kg.semantic.compiler import compile_query
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import parse_expression
from kg.semantic.model import Dimension, SemanticModel
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Attribute, Entity, Filter, Metric, ModelSpec, Relationship
from kg.sql_checks.validate import suggest_similar_names
from kg.text.periods import Calendar

Checked = TypeVar("Checked", Attribute, Entity, Relationship, Filter, Metric)


@dataclass(frozen=True)
class ModelProblem:
    location: str
    subject: str
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.subject}: {self.message}"


def validate_model(
    spec: ModelSpec, catalog: Catalog, probes: Probes, calendar: Calendar
) -> tuple[ModelSpec, list[ModelProblem]]:
    """What can be relied on, and a fault for each part that cannot or that rests on one that cannot."""
    checker = _Checker(catalog, probes, calendar)
    return checker.run(spec), checker.faults


class _Checker:
    def __init__(self, catalog: Catalog, probes: Probes, calendar: Calendar) -> None:
        self._catalog, self._probes, self._calendar = catalog, probes, calendar
        self.faults: list[ModelProblem] = []

    def run(self, spec: ModelSpec) -> ModelSpec:
        sound = ModelSpec(entities=self._passing(spec.entities, self._entity, spec))
        sound.entities = [self._with_sound_attributes(entity, sound) for entity in sound.entities]
        sound.relationships = self._passing(spec.relationships, self._relationship, sound)
        sound.filters = self._passing(spec.filters, self._filter, sound)
        candidates = spec.metrics
        while len(sound.metrics) != len(candidates):  # Once more for each loss, which others may rest on.
            sound.metrics = candidates
            candidates = self._passing(candidates, self._metric, sound)
        return sound

    def _passing(
        self, parts: list[Checked], check: Callable[[Checked, SemanticModel], None], spec: ModelSpec
    ) -> list[Checked]:
        model = SemanticModel.from_spec(spec, self._catalog.find_table, self._probes.dialect)
        passed: dict[tuple[str, str], Checked] = {}
        for part in parts:
            key = (part.source if isinstance(part, Relationship) else "", part.name)
            try:
                if key not in passed:
                    check(part, model)
                    passed[key] = part
                elif _bare(passed[key]) != _bare(part):
                    raise Unanswerable(f"It is defined differently at {passed[key].place}. Keep one.")
            except QueryError as error:
                self.faults.append(ModelProblem(part.place, f"{part.kind} `{part.name}`", str(error)))
        return list(passed.values())

    def _entity(self, entity: Entity, model: SemanticModel) -> None:
        if not self._catalog.find_table(entity.table):
            labels = (table.label for table in self._catalog.tables)
            raise Unanswerable(f"There is no table `{entity.table}`.{suggest_similar_names(entity.table, labels)}")
        if entity.key:
            self._require_unique(entity, entity.key, model, "so it is no key")

    def _with_sound_attributes(self, entity: Entity, spec: ModelSpec) -> Entity:
        def check(attribute: Attribute, model: SemanticModel) -> None:
            frame = JoinBuilder(model, entity.name)
            value = frame.bind_attribute(Dimension((), entity), attribute)
            if value.find(exp.AggFunc, exp.Window):
                raise Unanswerable("An attribute belongs to one row. Make an aggregate a metric.")
            rows = frame.build_select([value], [])
            self._probes.validate(rows)
            if attribute.type != "category" and (misfit := self._probes.misfit(rows, attribute.type)):
                raise Unanswerable(f"It holds {misfit}, which is no {attribute.type}. Convert it in `sql`.")

        label = self._catalog.find_table(entity.table)
        sound = entity.model_copy(update={"attributes": self._passing(entity.attributes, check, spec)})
        sound.table = label.label if label else entity.table
        declared = {attribute.name: attribute.type for attribute in entity.attributes}
        wrong = [f"`label` names `{name}`, which is no attribute." for name in entity.label if name not in declared]
        if entity.time and declared.get(entity.time) != "time":
            wrong.append(f"`time` names `{entity.time}`, which is no attribute of type time.")
        self.faults += [ModelProblem(entity.place, f"entity `{entity.name}`", message) for message in wrong]
        return sound

    def _relationship(self, relationship: Relationship, model: SemanticModel) -> None:
        for step in relationship.list_join_steps():
            source = JoinBuilder(model, step.source)
            for column in step.columns:
                source.bind_column((), column)
            consequence = f"so this is not {relationship.cardinality} and would count rows twice"
            self._require_unique(model.get(Entity, step.target), list(step.columns.values()), model, consequence)

    def _filter(self, named: Filter, model: SemanticModel) -> None:
        frame = JoinBuilder(model, named.entity)
        self._probes.validate(frame.build_select([exp.convert(1)], [frame.bind_sql(named.sql, named.entity)]))

    def _metric(self, metric: Metric, model: SemanticModel) -> None:
        compiled = compile_query(MetricQuery(metrics=[metric.name]), model, self._calendar)
        self._probes.validate(compiled.tree)
        if metric.entity:
            for reason in _misuses(parse_expression(metric.sql, model.dialect), metric.entity):
                raise Unanswerable(reason)
            self._require_numbers(metric.sql, metric.entity, model)
            if metric.time:
                JoinBuilder(model, metric.entity, metric.time).bind_time()
        elif metric.time or metric.if_empty not in ("auto", None):
            raise Unanswerable("`time` and `if_empty` belong on the metrics that this one is made of.")

    def _require_numbers(self, sql: str, entity: str, model: SemanticModel) -> None:
        """An engine with dynamic typing sums "1,234" as 1 and "" as 0, where others refuse."""
        if not model.dialect.has_dynamic_typing:
            return
        for column in parse_expression(sql, model.dialect).find_all(exp.Column):
            if isinstance(column.find_ancestor(exp.Func, exp.Predicate), exp.Sum | exp.Avg):
                frame = JoinBuilder(model, entity)
                values = frame.build_select([frame.bind_sql(column.sql(model.dialect.name), entity)], [])
                if misfit := self._probes.misfit(values, "number"):
                    raise Unanswerable(f"`{column.name}` holds {misfit}, which is no number. Convert it in `sql`.")

    def _require_unique(self, entity: Entity, columns: list[str], model: SemanticModel, consequence: str) -> None:
        frame = JoinBuilder(model, entity.name)
        names = [frame.bind_column((), column).name for column in columns]
        if self._probes.is_unique(model.get_table(entity), names) is False:
            raise Unanswerable(f"Rows of `{entity.table}` share a value of {', '.join(names)}, {consequence}.")


def _misuses(tree: exp.Expr, entity: str) -> Iterator[str]:
    aggregates = [it for it in tree.find_all(exp.AggFunc) if not it.find_ancestor(exp.Query)]
    outside = [
        it
        for it in tree.find_all(exp.Column)
        if not it.find_ancestor(exp.AggFunc, exp.Filter, exp.WithinGroup, exp.Query)
    ]
    if not aggregates or outside or tree.find(exp.Window):
        yield "`sql` must aggregate every column that it names, as SUM(amount) does, and use no window."
    for aggregate in aggregates:
        values = [it for it in aggregate.find_all(exp.Column) if not _only_decides(it)]
        repeats_matter = not isinstance(aggregate, exp.Min | exp.Max) and not isinstance(aggregate.this, exp.Distinct)
        if repeats_matter and values and all(column.table.lower() not in ("", entity) for column in values):
            yield f"It repeats `{values[0].sql()}` for each row of `{entity}`. Define it on `{values[0].table}`."


def _only_decides(column: exp.Column) -> bool:
    return column.find_ancestor(exp.Predicate) is not None


def _bare(part: Checked) -> object:
    return part.model_dump(exclude={"place": True, "attributes": {"__all__": {"place"}}})
