"""Convert an Apache Ossie (formerly Open Semantic Interchange) file to a semantic model.

Whatever has no exact equivalent in askwell is reported, and never approximated. An Ossie "dataset" becomes an `Entity`,
and a "field" an `Attribute`.
"""

import re
from collections import Counter
from typing import Any

from ruamel.yaml.error import YAMLError
from sqlglot import exp

from data.errors import QueryError
from kg.importers.context import ImportContext
from kg.importers.dbt.percentages import spell_label
from kg.importers.files.reader import parse_json
from kg.importers.files.yaml_reader import iter_yaml_documents
from kg.importers.ossie.document import (
    Dataset,
    OssieField,
    OssieMetric,
    OssieRelationship,
    Part,
    Unsupported,
    parse_models,
)
from kg.importers.ossie.metrics import MetricConverter
from kg.importers.ossie.names import ModelScope, parse_source
from kg.importers.ossie.remarks import describe_document, describe_ignored, describe_measures, join_names
from kg.importers.ossie.times import choose_own_time, find_truncation, holds_times
from kg.schema.tables import Catalog, classify_column
from kg.semantic.spec import Attribute, Entity, ModelSpec, OmittedMetric, Relationship
from kg.store.sources import RowsByTable, SourceRow
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify

_ROOT_KEYS = ("semantic_model", "ontology")
_ROOT_KEY_PATTERN = re.compile(rf"""\b({"|".join(_ROOT_KEYS)})["']?\s*:""")
_NUMBER_DATATYPES = ("integer", "decimal", "float")
_KEY_WORDS = ("code", "id", "key", "sk")


def is_ossie(text: str, suffix: str) -> bool:
    """Return whether a file is well-formed YAML or JSON with an Ossie model or ontology at its top."""
    if suffix not in (".json", ".yaml", ".yml") or not _ROOT_KEY_PATTERN.search(text):
        return False
    try:
        documents = _parse_documents(text, suffix)
    except (ValueError, YAMLError):
        return False
    return any(isinstance(document, dict) and key in document for document in documents for key in _ROOT_KEYS)


def read_ossie(
    text: str, suffix: str, file_name: str, context: ImportContext, catalog: Catalog
) -> tuple[ModelSpec, RowsByTable, list[str]]:
    """Return the converted model, its instructions, and remarks. Raises `ValueError` if the file breaks the format."""
    documents = [document for document in _parse_documents(text, suffix) if isinstance(document, dict)]
    models = [model for document in documents for model in parse_models(document)]
    remarks = [remark for document in documents for remark in describe_document(document)]
    sources = [source for model in models for dataset in model.datasets if (source := parse_source(dataset))]
    other_databases = context.find_other_databases(source.catalog for source in sources)
    uses = Counter(name for model in models for name in {slugify(part.name) for part in model.datasets + model.metrics})
    shared_names = {name for name, count in uses.items() if count > 1}
    if shared_names:
        remarks.append(
            f"used by several models, so each starts with its model's name: {join_names(sorted(shared_names))}"
        )
        if len({slugify(model.name) for model in models}) < len(models):
            raise ValueError("two of its semantic models have the same name. Rename one.")

    spec = ModelSpec()
    instructions: list[SourceRow] = []
    for model in models:
        scope = ModelScope(model, catalog, context.dialect, other_databases, shared_names)
        converter = _ModelConverter(scope, file_name)
        converter.convert()
        spec += converter.spec
        instructions += [{"text": instruction, "channel": ""} for instruction in converter.instructions]
        remarks += [*converter.remarks, *describe_ignored(model)]
    return spec, {"instructions": instructions}, remarks


class _ModelConverter:
    """Collects one model's elements in `spec`, its `instructions`, and notes for the user in `remarks`."""

    def __init__(self, scope: ModelScope, file_name: str) -> None:
        self.spec = ModelSpec()
        self.remarks: list[str] = []
        context = scope.model.ai_context
        self.instructions = [text for text in (context.text, *context.instructions) if text]
        self._scope = scope
        self._model = scope.model
        self._file_name = file_name
        self._plain_names = {name_to_phrase(metric.name) for metric in self._model.metrics}

    def convert(self) -> None:
        tables = {}
        for dataset in self._model.datasets:
            try:
                tables[self._scope.make_name(dataset.name)] = self._scope.get_table(dataset)
                self._add_entity(dataset)
            except Unsupported as error:
                self._report("dataset", dataset.name, error)
        for relationship in self._model.relationships:
            try:
                self._add_relationship(relationship)
            except Unsupported as error:
                self._report("relationship", relationship.name, error)
        for entity in self.spec.entities:
            entity.time = choose_own_time(entity, tables[entity.name], self.spec)
        self._add_metrics()
        self.remarks += describe_measures(self.spec, self._scope.dialect)

    def _add_entity(self, dataset: Dataset) -> None:
        entity = Entity(**self._make_common_fields(dataset), table=self._scope.get_table(dataset).label)
        try:
            key = dataset.primary_key or next(iter(dataset.unique_keys), [])
            entity.key = [self._scope.get_key_column(dataset, name) for name in key]
        except Unsupported as error:
            self._report("the key of", dataset.name, error)
        for field in dataset.fields:
            try:
                entity.attributes.append(self._convert_field(dataset, field, entity))
                self._add_instructions(f"{entity.name}.{slugify(field.name)}", field)
            except Unsupported as error:
                self._report("field", f"{dataset.name}.{field.name}", error)
        entity.label = _choose_label(dataset, entity)
        self.spec.entities.append(entity)
        self._add_instructions(entity.name, dataset)

    def _convert_field(self, dataset: Dataset, field: OssieField, entity: Entity) -> Attribute:
        value = self._scope.expand_field(dataset, field)
        fields = self._make_common_fields(field) | {
            "name": field.name,
            "sql": self._scope.write_sql(value, entity.name),
        }
        labels = [other.label for owner in self._model.datasets for other in owner.fields]
        if field.label and labels.count(field.label) == 1:  # A label that several fields share is a category.
            fields["synonyms"] = self._spell_synonyms([*field.ai_context.synonyms, field.label], field)
        if holds_times(field, value, self._scope.get_table(dataset)):
            fields |= {"type": "time", "grain": find_truncation(value)}
        elif self._holds_amounts(dataset, field, value, entity):
            fields["type"] = "number"
        return Attribute.model_validate(fields)

    def _holds_amounts(self, dataset: Dataset, field: OssieField, value: exp.Expr, entity: Entity) -> bool:
        """Return whether a field is a number that is neither a dimension nor a key."""
        column = self._scope.get_table(dataset).find_column(value.name) if isinstance(value, exp.Column) else None
        names = {field.name.lower(), column.name.lower() if column else ""}
        joined = [name for join in self._model.relationships for name in join.from_columns + join.to_columns]
        is_key = not names.isdisjoint(map(str.lower, entity.key + joined))
        if field.dimension or is_key or slugify(field.name).split("_")[-1] in _KEY_WORDS:
            return False
        if field.datatype:
            return field.datatype in _NUMBER_DATATYPES
        return column is not None and classify_column(column) == "number"

    def _add_relationship(self, relationship: OssieRelationship) -> None:
        relationship.require_no_row_filter()
        source = self._scope.get_dataset(relationship.source)
        target = self._scope.get_dataset(relationship.target)
        if source is target:
            raise Unsupported("it joins a dataset to itself")
        source_columns = [self._scope.get_key_column(source, name) for name in relationship.from_columns]
        target_columns = [self._scope.get_key_column(target, name) for name in relationship.to_columns]
        if not 0 < len(set(source_columns)) == len(source_columns) == len(target_columns):
            raise Unsupported("its `from_columns` and `to_columns` do not pair up")
        fields = {
            "name": self._name_relationship(relationship, source, target),
            "from": self._scope.make_name(source.name),
            "to": self._scope.make_name(target.name),
            "columns": dict(zip(source_columns, target_columns, strict=True)),
            "source_location": self._file_name,
        }
        converted = Relationship.model_validate(fields)
        self.spec.relationships.append(converted)
        self._add_instructions(f"{converted.source}.{converted.name}", relationship)
        self._drop_key_synonyms(converted)

    def _name_relationship(self, relationship: OssieRelationship, source: Dataset, target: Dataset) -> str:
        """Shorten a name such as `sales_to_store`, which gives no role, because answers show it."""
        plain_words = {"fk", "to", *name_to_phrase(source.name), *name_to_phrase(target.name)}
        pairs = [(slugify(other.source), slugify(other.target)) for other in self._model.relationships]
        is_alone = pairs.count((slugify(source.name), slugify(target.name))) == 1
        is_plain = is_alone and plain_words.issuperset(name_to_phrase(relationship.name))
        return self._scope.make_name(target.name) if is_plain else relationship.name

    def _drop_key_synonyms(self, relationship: Relationship) -> None:
        """Let "store" mean the joined entity, which has names, and not the key that refers to it."""
        entities = {entity.name: entity for entity in self.spec.entities}
        target = entities[relationship.target]
        phrases = {name_to_phrase(target.name), *map(normalize_phrase, target.synonyms)}
        for attribute in entities[relationship.source].attributes:
            if target.key and attribute.sql.strip('"') in relationship.columns:
                attribute.synonyms = [text for text in attribute.synonyms if normalize_phrase(text) not in phrases]

    def _add_metrics(self) -> None:
        common_fields = {metric.name: self._make_common_fields(metric) for metric in self._model.metrics}
        converter = MetricConverter(self._scope, self.spec, common_fields)
        for metric in self._model.metrics:
            fields = common_fields[metric.name]
            try:
                self._add_instructions(converter.add_metric(metric).name, metric)
            except (Unsupported, QueryError) as error:
                self._omit_metric(fields, str(error))
                self._report("metric", metric.name, error)
            if fields["name"] != slugify(metric.name):
                reason = f"several models define it. Ask for one by its full name, such as `{fields['name']}`"
                self._omit_metric({"name": metric.name, "source_location": self._file_name}, reason)

    def _omit_metric(self, fields: dict[str, Any], reason: str) -> None:
        """Record a metric, so that a question for it gets the reason and no other number."""
        tables = [entity.table for entity in self.spec.entities]
        self.spec.omitted_metrics.append(OmittedMetric(**fields, reason=reason, tables=tables))

    def _add_instructions(self, name: str, part: Part) -> None:
        self.instructions += [f"About `{name}`: {text}" for text in part.ai_context.instructions if text]

    def _make_common_fields(self, part: Part) -> dict[str, Any]:
        """Return the fields that every named element has. Context in plain text continues the description."""
        synonyms = self._spell_synonyms(part.ai_context.synonyms, part)
        name = self._scope.make_name(part.name)
        if isinstance(part, OssieMetric) and name == slugify(part.name) and re.search("[A-Z]{2}", part.name):
            synonyms.insert(0, part.name)  # A name such as "AOV" is shown as it is written.
        return {
            "name": name,
            "description": "\n".join(filter(None, [part.description, part.ai_context.text])),
            "synonyms": synonyms,
            "source_location": self._file_name,
        }

    def _spell_synonyms(self, synonyms: list[str], part: Part) -> list[str]:
        spellings = [spelling for synonym in synonyms for spelling in spell_label(synonym, self._plain_names)]
        return [text for text in spellings if normalize_phrase(text) not in ((), name_to_phrase(part.name))]

    def _report(self, kind: str, name: str, error: Exception) -> None:
        self.remarks.append(f"not carried over: {kind} `{name}`: {error}")


def _parse_documents(text: str, suffix: str) -> list[object]:
    return [parse_json(text)] if suffix == ".json" else list(iter_yaml_documents(text))


def _choose_label(dataset: Dataset, entity: Entity) -> list[str]:
    """Return the attribute that names a row, such as `store_name` in `stores`, as a list of one or none."""
    own_name = (*name_to_phrase(dataset.name)[-1:], "name")
    names = [attribute.name for attribute in entity.attributes]
    labels = [name for name in names if name == "name" or name_to_phrase(name)[-2:] == own_name]
    return labels if len(labels) == 1 and entity.key else []
