"""Convert the metrics of an Ossie model, each of which is one SQL expression over any of its datasets.

Each aggregate is computed over the rows of its own dataset, so that no join repeats them.
"""

from itertools import count
from typing import Any

from sqlglot import exp

from data.errors import QueryError
from data.sql.quoting import make_column_ref
from kg.importers.dbt.percentages import infer_unit
from kg.importers.ossie.document import OssieMetric, Unsupported
from kg.importers.ossie.names import ModelScope
from kg.importers.ossie.sql import AGGREGATE_CLAUSES, is_metric_call, move_filter_inside, parse_ossie_expression
from kg.importers.ossie.times import choose_calendar_time
from kg.semantic.measures import parenthesize
from kg.semantic.model import SemanticModel
from kg.semantic.spec import Entity, Metric, ModelSpec
from kg.text.tokens import name_to_phrase, slugify

_COUNT_WORDS = {"count", "n", "num", "number", "of", "total"}


class MetricConverter:
    """Adds metrics to a spec that already has the model's entities and relationships."""

    def __init__(self, scope: ModelScope, spec: ModelSpec, common_fields: dict[str, dict[str, Any]]) -> None:
        """`common_fields` has the name, description, synonyms and location for each metric, by its name in Ossie."""
        self._scope = scope
        self._spec = spec
        self._common_fields = common_fields
        self._joins = SemanticModel.from_spec(spec, lambda _: None, scope.dialect)
        self._given = {slugify(metric.name): metric for metric in scope.model.metrics}
        self._converted: dict[str, Metric] = {}
        self._model = SemanticModel(self._find_element, lambda _: [], lambda _: None, scope.dialect)

    def add_metric(self, metric: OssieMetric, ancestors: tuple[str, ...] = ()) -> Metric:
        """Add a metric and its inputs, unless that is done already. Raises `Unsupported` or `QueryError`."""
        fields = self._common_fields[metric.name]
        if done := self._converted.get(fields["name"]):
            return done
        if metric.name in ancestors:
            raise Unsupported("it is defined in terms of itself")
        self._scope.model.require_no_row_filter()
        metric.require_plain_calculation()
        tree = exp.paren(parse_ossie_expression(metric.expression, self._scope.dialect), copy=False)
        inputs = self._bind_inputs(tree, (*ancestors, metric.name))
        aggregates = _list_aggregates(tree)
        if not aggregates and not inputs:
            raise Unsupported("it aggregates nothing")
        bases = self._bind_aggregates(aggregates, metric, has_inputs=bool(inputs))

        parts: list[Metric] = []
        if len(set(bases)) == 1 and not inputs:
            converted = Metric(**fields, **self._make_measure_fields(tree.unnest(), bases[0]))
        else:
            for aggregate, base in zip(aggregates, bases, strict=True):
                name = self._choose_part_name(f"{fields['name']}_{base}", parts)
                measure = self._make_measure_fields(aggregate, base)
                parts.append(Metric(name=name, hidden=True, source_location=fields["source_location"], **measure))
                aggregate.replace(make_column_ref(name, self._scope.dialect))
            converted = Metric(**fields, **self._make_formula_fields(tree.unnest()))
        self._converted |= {element.name: element for element in [*parts, converted]}
        converted.unit = infer_unit(converted, self._model)
        self._spec.metrics += [*parts, converted]
        return converted

    def _find_element(self, kind: str, name: str) -> object:
        return self._converted.get(name) if kind == Metric.kind else self._joins.find(Entity, name)

    def _bind_inputs(self, tree: exp.Expr, ancestors: tuple[str, ...]) -> list[exp.Column]:
        """Convert the metrics that are named outside of any aggregate, and put in their new names."""
        for call in list(filter(is_metric_call, tree.walk())):
            call.replace(call.expressions[0])
        columns = [
            node for node in tree.find_all(exp.Column) if not node.find_ancestor(exp.AggFunc, *AGGREGATE_CLAUSES)
        ]
        for column in columns:
            given = None if column.table else self._given.get(slugify(column.name))
            if not given:
                raise Unsupported(f"it uses `{column.name}`, which is not a metric, outside of any known aggregate")
            try:
                name = self.add_metric(given, ancestors).name
            except (Unsupported, QueryError) as error:
                raise Unsupported(f"it is built on `{given.name}`, which was left out: {error}") from error
            column.replace(make_column_ref(name, self._scope.dialect))
        return columns

    def _bind_aggregates(self, aggregates: list[exp.Expr], metric: OssieMetric, has_inputs: bool) -> list[str]:
        """Replace the fields in each aggregate with their SQL, and return the entity whose rows each one reads."""
        bases = [self._bind_aggregate(aggregate) for aggregate in aggregates]
        if all(bases):
            return bases
        named = {base for base in bases if base}
        counted = named.pop() if len(named) == 1 and not has_inputs else self._find_counted_entity(metric)
        return [base or counted for base in bases]

    def _bind_aggregate(self, aggregate: exp.Expr) -> str:
        """Bind one aggregate, and return its entity, or "" if it names none, as `COUNT(*)` does."""
        entities = set()
        counted = {column.table for column in aggregate.find_all(exp.Column) if column.is_star}
        for column in list(aggregate.find_all(exp.Column)):
            if column.is_star:
                dataset = self._scope.get_dataset(column.table)
                self._scope.get_table(dataset)
                entities.add(self._scope.make_name(dataset.name))
                column.replace(exp.Star())
                continue
            value = self._scope.expand_reference(column)
            if column.table:  # A field belongs to its dataset, even if it is a constant or reads only other datasets.
                entities.add(self._scope.make_name(self._scope.get_dataset(column.table).name))
            else:
                entities.add(self._scope.make_name(self._scope.find_owners(column.name)[0].name))
            entities |= {node.table for node in value.find_all(exp.Column)}
            column.replace(parenthesize(value))
        if not entities:
            return ""
        bases = [
            base
            for base in entities
            if entities <= {base, *(path[-1].target for path in self._joins.list_join_paths(base) if path)}
        ]
        if len(bases) != 1:
            names = " and ".join(f"`{name}`" for name in sorted(entities))
            raise Unsupported(f"one aggregate reads {names}, and no relationship joins them without repeating rows")
        if isinstance(aggregate, exp.Filter) and _is_repeated(
            aggregate.this, bases[0], {self._scope.make_name(self._scope.get_dataset(name).name) for name in counted}
        ):
            raise Unsupported(f"its FILTER reads `{bases[0]}`, whose rows would repeat those that it aggregates")
        return bases[0]

    def _find_counted_entity(self, metric: OssieMetric) -> str:
        """Return the model's only dataset, or the one that a name such as `order_count` gives."""
        datasets = self._scope.model.datasets
        subject = set(name_to_phrase(metric.name)) - _COUNT_WORDS
        if len(datasets) > 1:
            datasets = [dataset for dataset in datasets if set(name_to_phrase(dataset.name)) == subject]
        if len(datasets) != 1:
            raise Unsupported("it does not say which dataset's rows it counts. Count a field, as in COUNT(dataset.id)")
        self._scope.get_table(datasets[0])
        return self._scope.make_name(datasets[0].name)

    def _make_measure_fields(self, tree: exp.Expr, base: str) -> dict[str, Any]:
        scope = self._scope
        given_count = sum(scope.make_name(join.source) == base for join in scope.model.relationships)
        has_all_joins = given_count == sum(join.source == base for join in self._spec.relationships)
        # A relationship that was left out may be the one that dates the rows.
        time = choose_calendar_time(self._joins.get(Entity, base), self._spec) if has_all_joins else ""
        return {"entity": base, "sql": scope.write_sql(tree.transform(move_filter_inside), base), "time": time}

    def _make_formula_fields(self, tree: exp.Expr) -> dict[str, Any]:
        if isinstance(tree, exp.Div):
            numerator, denominator = tree.left.unnest(), tree.right.unnest()
            if isinstance(denominator, exp.Nullif) and denominator.expression == exp.convert(0):
                denominator = denominator.this
            if isinstance(numerator, exp.Column) and isinstance(denominator, exp.Column):
                return {"numerator": numerator.name, "denominator": denominator.name}
        return {"formula": tree.sql(self._scope.dialect.name, comments=False)}

    def _choose_part_name(self, wanted: str, parts: list[Metric]) -> str:
        taken = {*self._converted, *(part.name for part in parts)}
        taken |= {fields["name"] for fields in self._common_fields.values()}
        return next(name for number in count(1) if (name := f"{wanted}_part_{number}") not in taken)


def _is_repeated(call: exp.Expr, base: str, counted: set[str]) -> bool:
    """Return whether an aggregate reads only rows that `base` refers to, and takes each as often as it is joined."""
    read = counted | {column.table for column in call.find_all(exp.Column)}
    return bool(read) and base not in read and not call.find(exp.Distinct, exp.Min, exp.Max)


def _list_aggregates(tree: exp.Expr) -> list[exp.Expr]:
    """Return each aggregate call together with its clauses, such as FILTER."""
    kinds = (exp.AggFunc, *AGGREGATE_CLAUSES)
    if any(call.find_ancestor(exp.AggFunc) for call in tree.find_all(exp.AggFunc)):
        raise Unsupported("it has an aggregate inside another")
    return [node for node in tree.dfs(prune=lambda node: isinstance(node, kinds)) if isinstance(node, kinds)]
