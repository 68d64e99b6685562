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
from kg.importers.dbt.filters import COARSE_GRAINS, FilterTranslator, Json, UnsupportedMetric, get_grain
from kg.importers.dbt.lineage import MetricLineage, get_table_name
from kg.importers.dbt.measures import add_number_attributes, convert_aggregate, find_column_name, get_own_measure
from kg.importers.dbt.percentages import infer_unit, spell_label
from kg.importers.dbt.timing import convert_accumulation, convert_offset, convert_snapshot, require_no_time_filter
from kg.semantic.measures import parse_expression
from kg.semantic.model import SemanticModel
from kg.semantic.spec import Attribute, Entity, Metric, ModelSpec, OmittedMetric, Relationship
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify

_UNIQUE_KEY_TYPES = ("primary", "unique")


def read_semantic_manifest(manifest: Json, file_name: str, context: ImportContext) -> tuple[ModelSpec, list[str]]:
    """Return the converted model, and remarks on what was left out or behaves differently."""
    all_models = manifest["semantic_models"]
    other_databases = context.find_other_databases(model["node_relation"].get("database") for model in all_models)
    models = [model for model in all_models if model["node_relation"].get("database") not in other_databases]
    converter = _ManifestConverter(models, manifest["metrics"], file_name, context.dialect)
    converter.remarks += describe_other_databases(other_databases)
    own_measures = [measure for metric in manifest["metrics"] if (measure := get_own_measure(metric))]
    for model in models:
        converter.add_entity(model, [measure for measure in own_measures if measure["semantic_model"] == model["name"]])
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

    def __init__(self, models: list[Json], metrics: list[Json], file_name: str, dialect: Dialect) -> None:
        self.spec = ModelSpec()
        self.remarks: list[str] = []
        self._models = models
        self._file_name = file_name
        self._dialect = dialect
        self._filters = FilterTranslator(models, dialect)
        names = [metric.get(field) or "" for metric in metrics for field in ("name", "label")]
        self._plain_names = {normalize_phrase(name) for name in names if "%" not in name}
        self._elements: dict[tuple[str, str], Entity | Metric] = {}
        self._converted = SemanticModel(
            lambda kind, name: self._elements.get((kind, name)), lambda _: [], lambda _: None, dialect
        )
        """The metrics converted so far. It can expand them, but knows no joins or tables."""
        self._measures = {
            measure["name"]: (model, measure) for model in models for measure in model.get("measures") or []
        }

    def add_entity(self, model: Json, metric_measures: list[Json]) -> None:
        """Add a semantic model. `metric_measures` are those of its measures that metrics hold themselves."""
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
        add_number_attributes(entity, [*(model.get("measures") or []), *metric_measures], self._dialect)
        self.spec.entities.append(entity)
        self._elements[entity.kind, entity.name] = entity

    def add_relationships(self, model: Json) -> None:
        """Add a relationship to each other model that one of this model's keys identifies."""
        targets = [target for target in self._models if target is not model]
        for key in model["entities"]:
            for target in targets:
                for target_key in target["entities"]:
                    if target_key["name"] == key["name"] and target_key["type"] != "foreign":
                        self._add_relationship(model, key, target, target_key)

    def add_metric(self, metric: Json) -> None:
        """Add a metric, and a hidden one for each input with a filter or an offset. Raises `UnsupportedMetric`."""
        params = metric["type_params"]
        fields = self._make_common_fields(metric)
        fields["where"] = self._filters.translate(metric)
        fields["hidden"] = bool(params.get("is_private"))
        fields["featured"] = _is_featured(metric)
        references = _list_input_references(metric)
        inputs = {role: self._convert_input(metric, reference, role) for role, reference in references.items()}
        if metric["type"] == "simple":
            fields |= self._convert_simple_metric(metric)
        elif metric["type"] == "ratio":
            fields |= {role: input_metric.name for role, input_metric in inputs.items()}
        elif metric["type"] == "derived":
            fields["formula"] = self._convert_formula(params["expr"], inputs)
        elif metric["type"] == "cumulative":
            fields |= convert_accumulation(params)
            fields |= (
                {"formula": self._convert_formula("total", inputs)} if inputs else self._convert_simple_metric(metric)
            )
        else:
            raise UnsupportedMetric(f"askwell does not support {metric['type']} metrics")

        converted = Metric.model_validate(fields)
        hidden_inputs = [input_metric for input_metric in inputs.values() if input_metric.where or input_metric.offset]
        self._elements |= {(element.kind, element.name): element for element in [*hidden_inputs, converted]}
        require_no_time_filter(converted, self._converted)
        converted.unit = infer_unit(converted, self._converted)
        self.spec.metrics += [*hidden_inputs, converted]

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
            measure = get_own_measure(metric) or {}
            model = next(model for model in self._models if model["name"] == measure["semantic_model"])
        snapshot = convert_snapshot(measure, model) if measure.get("non_additive_dimension") else {}
        if snapshot and metric["type"] == "cumulative":
            raise UnsupportedMetric("it accumulates a non-additive measure")
        if options.get("join_to_timespine") and metric["type"] == "simple":
            self.remarks.append(
                f"metric `{metric['name']}`: unlike in dbt, a series leaves out periods that have no rows"
            )
        time_dimension = measure.get("agg_time_dimension")
        return snapshot | {
            "entity": model["name"],
            "sql": convert_aggregate(measure, self._dialect).sql(self._dialect.name),
            "time": f"{model['name']}.{time_dimension}" if time_dimension else None,
            "where": [*self._filters.translate(metric), *self._filters.translate(options), *snapshot.get("where", [])],
            "if_empty": options.get("fill_nulls_with"),
        }

    def _convert_input(self, metric: Json, reference: Json, role: str) -> Metric:
        """Convert an input of a metric. One with a filter or an offset gets its own name, to be a hidden metric."""
        name = reference["name"]
        for omitted in self.spec.omitted_metrics:
            if omitted.name == slugify(name):
                raise UnsupportedMetric(f"it is built on `{name}`, which was left out: {omitted.reason}")
        where = self._filters.translate(reference)
        formula = make_identifier(name, self._dialect).sql(self._dialect.name)
        offset = convert_offset(reference)
        if where or offset:
            name = f"{metric['name']}_{role}"
        return Metric(
            name=name, formula=formula, where=where, offset=offset, hidden=True, source_location=self._file_name
        )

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
        return find_column_name(key.get("expr") or key["name"], self._dialect)

    def _make_common_fields(self, node: Json) -> Json:
        """Return the fields that every named element has. A label that differs from the name becomes a synonym."""
        labels = spell_label(node.get("label") or "", self._plain_names)
        return {
            "name": node["name"],
            "description": node.get("description"),
            "synonyms": [
                label for label in labels if normalize_phrase(label) not in ((), name_to_phrase(node["name"]))
            ],
            "source_location": self._file_name,
        }


def _is_featured(metric: Json) -> bool:
    """Return whether a metric's `meta` has `featured: true`. Older versions of dbt keep `meta` outside `config`."""
    meta = (metric.get("meta") or {}) | ((metric.get("config") or {}).get("meta") or {})
    return str(meta.get("featured")).lower() in ("true", "yes")


def _list_input_references(metric: Json) -> dict[str, Json]:
    """Return the references to a metric's inputs, by their role or, for a formula, their alias in lower case."""
    params = metric["type_params"]
    if metric["type"] == "ratio":
        return {role: params[role] for role in ("numerator", "denominator")}
    accumulated = (params.get("cumulative_type_params") or {}).get("metric")
    if accumulated and not params.get("measure"):
        return {"total": accumulated}
    return {
        (reference.get("alias") or reference["name"]).lower(): reference for reference in params.get("metrics") or []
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
