"""Convert dbt's semantic_manifest.json to a semantic model.

Whatever has no exact equivalent in askwell is reported, and never approximated.

The two use different words. A dbt "semantic model" becomes an `Entity`. A dbt "entity" is a join key, and becomes
a key or a `Relationship`.
"""

from jinja2 import TemplateError
from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError
from data.sql.quoting import make_identifier
from kg.importers.context import ImportContext, describe_other_databases
from kg.importers.dbt_filters import COARSE_GRAINS, FilterTranslator, Json, UnsupportedMetric, get_grain
from kg.importers.dbt_lineage import MetricLineage, get_table_name
from kg.semantic.measures import parse_expression
from kg.semantic.spec import Attribute, Entity, Metric, ModelSpec, OmittedMetric, Relationship
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify

_UNIQUE_KEY_TYPES = ("primary", "unique")
_SIMPLE_AGGREGATES: dict[str, type[exp.AggFunc]] = {
    "sum": exp.Sum,
    "min": exp.Min,
    "max": exp.Max,
    "average": exp.Avg,
    "count": exp.Count,
    "median": exp.Median,
}


def read_semantic_manifest(manifest: Json, file_name: str, context: ImportContext) -> tuple[ModelSpec, list[str]]:
    """Return the converted model, and remarks on what was left out or behaves differently."""
    all_models = manifest["semantic_models"]
    other_databases = context.find_other_databases(model["node_relation"].get("database") for model in all_models)
    models = [model for model in all_models if model["node_relation"].get("database") not in other_databases]
    converter = _ManifestConverter(models, file_name, context.dialect)
    converter.remarks += describe_other_databases(other_databases)
    for model in models:
        converter.add_entity(model)
        converter.add_relationships(model)
    lineage = MetricLineage(manifest)
    for metric in lineage.list_inputs_first():
        sources = lineage.list_models(metric)
        try:
            if any(model["node_relation"].get("database") in other_databases for model in sources):
                raise UnsupportedMetric("it reads a table in another database")
            converter.add_metric(metric)
        except (UnsupportedMetric, QueryError, TemplateError) as error:
            converter.omit_metric(metric, str(error), [get_table_name(model) for model in sources])
    for saved_query in manifest.get("saved_queries") or []:
        converter.remarks.append(f"not carried over: saved query `{saved_query['name']}`")
    return converter.spec, converter.remarks


class _ManifestConverter:
    """Collects the converted elements in `spec`, and notes for the user in `remarks`."""

    def __init__(self, models: list[Json], file_name: str, dialect: Dialect) -> None:
        self.spec = ModelSpec()
        self.remarks: list[str] = []
        self._models = models
        self._file_name = file_name
        self._dialect = dialect
        self._filters = FilterTranslator(models, dialect)
        self._measures = {
            measure["name"]: (model, measure) for model in models for measure in model.get("measures") or []
        }

    def add_entity(self, model: Json) -> None:
        attributes = [self._convert_dimension(dimension) for dimension in model["dimensions"]]
        unique_keys = [key for key in model["entities"] if key["type"] in _UNIQUE_KEY_TYPES]
        primary_keys = [key for key in unique_keys if key["type"] == "primary"]
        key_columns = [self._get_key_column(key) for key in primary_keys]
        fields = {
            "table": get_table_name(model),
            "key": [column for column in key_columns if column],
            "label": _choose_label(unique_keys, attributes),
            "time": (model.get("defaults") or {}).get("agg_time_dimension"),
            "attributes": attributes,
        }
        entity = Entity.model_validate(self._make_common_fields(model) | fields)
        entity.synonyms += [key["name"] for key in primary_keys]
        self.spec.entities.append(entity)

    def add_relationships(self, model: Json) -> None:
        """Add a relationship to each other model that one of this model's keys identifies."""
        targets = [target for target in self._models if target is not model]
        for key in model["entities"]:
            for target in targets:
                for target_key in target["entities"]:
                    if target_key["name"] == key["name"] and target_key["type"] != "foreign":
                        self._add_relationship(model, key, target, target_key)

    def add_metric(self, metric: Json) -> None:
        """Add a metric, and a hidden one for each input that has its own filter. Raises `UnsupportedMetric`."""
        params = metric["type_params"]
        fields = self._make_common_fields(metric)
        fields["where"] = self._filters.translate(metric)
        fields["hidden"] = bool(params.get("is_private"))
        inputs = {
            (reference.get("alias") or reference["name"]).lower(): self._convert_input(metric, reference)
            for reference in params.get("metrics") or []
        }
        if metric["type"] == "simple":
            fields |= self._convert_simple_metric(metric)
        elif metric["type"] == "ratio":
            inputs = {role: self._convert_input(metric, params[role], role) for role in ("numerator", "denominator")}
            fields |= {role: input_metric.name for role, input_metric in inputs.items()}
        elif metric["type"] == "derived":
            fields["formula"] = self._convert_formula(params["expr"], inputs)
        else:
            raise UnsupportedMetric(f"askwell does not support {metric['type']} metrics")
        filtered_inputs = [input_metric for input_metric in inputs.values() if input_metric.where]
        self.spec.metrics += [*filtered_inputs, Metric.model_validate(fields)]

    def omit_metric(self, metric: Json, reason: str, tables: list[str]) -> None:
        """Record a metric that cannot be converted, so that a question for it gets the reason and no other number."""
        fields = self._make_common_fields(metric) | {"reason": reason, "tables": tables}
        self.spec.omitted_metrics.append(OmittedMetric.model_validate(fields))
        self.remarks.append(f"not carried over: metric `{metric['name']}`: {reason}")

    def _convert_dimension(self, dimension: Json) -> Attribute:
        fields = self._make_common_fields(dimension)
        fields["sql"] = dimension.get("expr") or dimension["name"]
        fields["type"] = "time" if dimension["type"] == "time" else "category"
        if get_grain(dimension) in COARSE_GRAINS:
            fields["grain"] = get_grain(dimension)
        return Attribute.model_validate(fields)

    def _add_relationship(self, model: Json, key: Json, target: Json, target_key: Json) -> None:
        column = self._get_key_column(key)
        target_column = self._get_key_column(target_key)
        is_unique = target_key["type"] in _UNIQUE_KEY_TYPES and not _has_validity_window(target)
        if not is_unique or not column or not target_column:
            self.remarks.append(
                f"not carried over: the join of `{model['name']}` to `{target['name']}`: "
                "it joins on an expression or on a validity window"
            )
            return
        is_name_taken = any(
            relationship.source == slugify(model["name"]) and relationship.name == slugify(key["name"])
            for relationship in self.spec.relationships
        )
        fields = {
            "name": target["name"] if is_name_taken else key["name"],
            "from": model["name"],
            "to": target["name"],
            "columns": {column: target_column},
            "source_location": self._file_name,
        }
        self.spec.relationships.append(Relationship.model_validate(fields))

    def _convert_simple_metric(self, metric: Json) -> Json:
        """Return the fields of a metric that aggregates one measure."""
        params = metric["type_params"]
        if params.get("measure"):
            options = params["measure"]
            model, measure = self._measures[options["name"]]
        else:  # In dbt's newer format there are no measures, and the metric holds its own aggregation.
            options = params
            measure = params["metric_aggregation_params"] | {"expr": params.get("expr"), "name": metric["name"]}
            model = next(model for model in self._models if model["name"] == measure["semantic_model"])
        if measure.get("non_additive_dimension"):
            raise UnsupportedMetric("its measure has a non-additive dimension")
        if options.get("join_to_timespine"):
            self.remarks.append(
                f"metric `{metric['name']}`: unlike in dbt, a series leaves out periods that have no rows"
            )
        time_dimension = measure.get("agg_time_dimension")
        return {
            "entity": model["name"],
            "sql": self._convert_aggregate(measure).sql(self._dialect.name),
            "time": f"{model['name']}.{time_dimension}" if time_dimension else None,
            "where": [*self._filters.translate(metric), *self._filters.translate(options)],
            "if_empty": options.get("fill_nulls_with"),
        }

    def _convert_aggregate(self, measure: Json) -> exp.Expr:
        aggregation = measure["agg"]
        value = parse_expression(str(measure.get("expr") or measure["name"]), self._dialect)
        options = measure.get("agg_params") or {}
        if aggregation in _SIMPLE_AGGREGATES:
            return _SIMPLE_AGGREGATES[aggregation](this=value)
        if aggregation == "count_distinct":
            return exp.Count(this=exp.Distinct(expressions=[value]))
        if aggregation == "sum_boolean":
            return exp.Sum(this=exp.case().when(value, "1").else_("0"))
        if aggregation == "percentile" and not options.get("use_approximate_percentile"):
            function = exp.PercentileDisc if options.get("use_discrete_percentile") else exp.PercentileCont
            order = exp.Order(expressions=[exp.Ordered(this=value, nulls_first=False)])
            return exp.WithinGroup(this=function(this=exp.convert(options["percentile"])), expression=order)
        raise UnsupportedMetric(f"askwell has no exact equivalent of its {aggregation} aggregate")

    def _convert_input(self, metric: Json, reference: Json, role: str | None = None) -> Metric:
        """Convert an input of a ratio or a formula. One with a filter gets its own name, to be a hidden metric."""
        if reference.get("offset_window") or reference.get("offset_to_grain"):
            raise UnsupportedMetric(
                "it offsets an input in time. Ask for a comparison with the previous period instead"
            )
        name = reference["name"]
        for omitted in self.spec.omitted_metrics:
            if omitted.name == slugify(name):
                raise UnsupportedMetric(f"it is built on `{name}`, which was left out: {omitted.reason}")
        where = self._filters.translate(reference)
        formula = make_identifier(name, self._dialect).sql(self._dialect.name)
        if where:
            name = f"{metric['name']}_{role or reference.get('alias') or name}"
        return Metric(name=name, formula=formula, where=where, hidden=True, source_location=self._file_name)

    def _convert_formula(self, sql: str, inputs: dict[str, Metric]) -> str:
        """Replace the aliases in a derived metric's expression with the names of its input metrics.

        `inputs` is keyed in lower case, because the expression is SQL, whose names ignore case.
        """
        formula = parse_expression(sql, self._dialect)
        for column in formula.find_all(exp.Column):
            if column.name.lower() not in inputs:
                raise UnsupportedMetric(f"its formula uses `{column.name}`, which is not one of its inputs")
            column.set("this", make_identifier(inputs[column.name.lower()].name, self._dialect))
        return formula.sql(self._dialect.name)

    def _get_key_column(self, key: Json) -> str | None:
        """Return the column of a join key, or None if the key is an expression."""
        tree = parse_expression(key.get("expr") or key["name"], self._dialect)
        return tree.name if isinstance(tree, exp.Column) else None

    def _make_common_fields(self, node: Json) -> Json:
        """Return the fields that every named element has. A label that differs from the name becomes a synonym."""
        label = node.get("label") or ""
        label_phrase = normalize_phrase(label)
        is_synonym = bool(label_phrase) and label_phrase != name_to_phrase(node["name"])
        return {
            "name": node["name"],
            "description": node.get("description"),
            "synonyms": [label] if is_synonym else [],
            "source_location": self._file_name,
        }


def _choose_label(unique_keys: list[Json], attributes: list[Attribute]) -> list[str]:
    """Return the attribute that names a row, such as `city_name` for the key `city`, as a list of one or none."""
    attribute_names = {attribute.name for attribute in attributes}
    for key in unique_keys:
        for name in (f"{key['name']}_name", "name"):
            if name in attribute_names:
                return [name]
    return []


def _has_validity_window(model: Json) -> bool:
    return any((dimension.get("type_params") or {}).get("validity_params") for dimension in model["dimensions"])
