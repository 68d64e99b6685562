"""Infers a semantic model for the tables that the team has not modelled, from their keys, names and profiles.

An answer that uses an inferred metric is labelled "drafted".
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from data.catalog import Column
from data.errors import QueryError, QueryTimeout
from data.sql.quoting import make_column_ref
from kg.build.detect_snapshots import may_be_snapshot
from kg.build.detect_time_storage import detect_time_storage, guess_number_storage
from kg.build.mart_nouns import leave_nouns_to_marts
from kg.build.probes import Probes
from kg.schema.heuristics import find_aggregation_risk, find_id_column, infer_row_noun, is_named_like_time
from kg.schema.layers import LAYER_WORDS
from kg.schema.pii import is_people_table, is_personal
from kg.schema.records import Link
from kg.schema.tables import Catalog, KnownTable
from kg.semantic.join_builder import DECLARED_TYPE
from kg.semantic.spec import Attribute, Entity, Metric, ModelSpec, Relationship
from kg.semantic.time_storage import TimeStorage
from kg.text.tokens import extract_terms, name_to_phrase, slugify

_KEY_WORDS = {"id", "key", "code", "uuid"}
_GENERIC_TIME_WORDS = {"date", "at", "on", "time", "timestamp", "ts", "day", "created", "creation", "epoch"}
"""Words in the name of a time column that do not say which event it records."""


def infer_model(
    catalog: Catalog, foreign_keys: list[Link], probes: Probes, *, governed: ModelSpec, declared: ModelSpec
) -> ModelSpec:
    """Infer an entity for each table that the team's model leaves out, and a count for each entity without a metric.

    `declared` is the model as the team wrote it, and `governed` is the part of it that passed validation. Nothing is
    inferred in place of a declared element, even an invalid one. Every entity, governed or not, gets `is_snapshot`.
    """
    keys_by_table: defaultdict[str, list[Link]] = defaultdict(list)
    for link in foreign_keys:
        keys_by_table[link.left].append(link)

    inferred = ModelSpec()
    inferred.entities = _infer_entities(catalog, keys_by_table, declared, probes)
    entities_by_table = {entity.table: entity for entity in [*governed.entities, *inferred.entities]}
    entities = [*governed.entities, *inferred.entities]
    with_tables = [(entity, table) for entity in entities if (table := catalog.find_table(entity.table))]
    with_tables.sort(key=lambda pair: pair[1].rows or 0)  # A large one may use up the time.

    def is_snapshot(table: KnownTable) -> bool:
        references = {column for link in keys_by_table[table.label] for column, _ in link.pairs}
        return may_be_snapshot(table, references, probes)

    verdicts = probes.lanes.map(is_snapshot, [table for _, table in with_tables])
    for (entity, _), verdict in zip(with_tables, verdicts, strict=True):
        entity.is_snapshot = verdict
    for entity in inferred.entities:
        inferred.relationships += _infer_relationships(entity, keys_by_table[entity.table], entities_by_table)
    inferred.metrics = _infer_counts(catalog, keys_by_table, entities_by_table, declared)
    leave_nouns_to_marts(inferred, catalog, entities_by_table)
    return inferred


def _infer_entities(
    catalog: Catalog, keys_by_table: defaultdict[str, list[Link]], declared: ModelSpec, probes: Probes
) -> list[Entity]:
    modelled_tables = {table.label for entity in declared.entities if (table := catalog.find_table(entity.table))}
    name_counts = Counter(entity.name for entity in declared.entities)
    arguments = []
    for table in catalog.tables:
        if table.label in modelled_tables or not table.columns or not table.is_representative:
            continue
        if name := _name_entity(table, catalog):
            foreign_key_columns = {column for link in keys_by_table[table.label] for column, _ in link.pairs}
            arguments.append((table, _claim_name(name, name_counts), foreign_key_columns))
    return list(probes.lanes.map(lambda one: _infer_entity(*one, probes), arguments))


def _name_entity(table: KnownTable, catalog: Catalog) -> str:
    """Name an entity after its table's label, but name a layer only once: `raw.raw_stores` gives `raw_stores`."""
    layer = slugify(table.schema)
    name = slugify(table.name)
    repeats_layer = layer in LAYER_WORDS and name.startswith(f"{layer}_") and not catalog.find_table(table.name)
    return name if repeats_layer else slugify(table.label)


def _infer_entity(table: KnownTable, name: str, foreign_key_columns: set[str], probes: Probes) -> Entity:
    key = _infer_key(table)
    attributes = _infer_attributes(table, key, foreign_key_columns, probes)
    return Entity(
        name=name,
        table=table.label,
        description=table.description,
        synonyms=_infer_synonyms(table, name),
        key=key,
        label=_choose_label(table, attributes),
        time=_choose_default_time(table, attributes),
        attributes=attributes,
        inferred=True,
    )


def _infer_key(table: KnownTable) -> list[str]:
    """Return the primary key, or else the table's id column if the profile shows it to be unique."""
    if table.primary_key:
        return table.primary_key
    id_column = find_id_column(table)
    return [id_column] if id_column and table.is_presumed_unique(id_column) else []


def _infer_synonyms(table: KnownTable, entity_name: str) -> list[str]:
    """Offer the table's name without its schema and prefix: "customers" for `sales.dim_customers`."""
    noun = infer_row_noun(table)
    if not noun or noun == name_to_phrase(entity_name):
        return []
    words = slugify(table.name).split("_")
    return [" ".join(words[-len(noun) :])]


def _infer_attributes(
    table: KnownTable, key: list[str], foreign_key_columns: set[str], probes: Probes
) -> list[Attribute]:
    """Make an attribute of each column that people could group or filter by. Of two with one name, the first wins."""
    if not table.is_profiled:
        return []  # Without a profile, nothing about the columns can be confirmed.
    attributes: dict[str, Attribute] = {}
    for column in table.columns:
        kind = table.get_column_kind(column)
        is_surrogate_key = kind != "text" and key == [column.name]
        if kind == "other" or is_surrogate_key or column.name in foreign_key_columns or not slugify(column.name):
            continue
        storage = _find_time_storage(table, column, probes)
        if kind == "time" and not storage:
            continue
        attribute = _make_attribute(table, column, "time" if storage else _choose_attribute_type(column, kind))
        attribute.storage = storage or TimeStorage()
        attributes.setdefault(attribute.name, attribute)
    return list(attributes.values())


def _find_time_storage(table: KnownTable, column: Column, probes: Probes) -> TimeStorage | None:
    """Return how a column stores times, or None if it holds none. A number or text must also be named like a time."""
    kind = table.get_column_kind(column)
    if kind != "time":
        profile = table.profiles.get(column.name)
        if not profile or not profile.estimated_fill or not is_named_like_time(column.name):
            return None
        if kind != "text" and not (profile.estimated_span and guess_number_storage(*profile.estimated_span)):
            return None
    value = make_column_ref(column.name, probes.dialect)
    value.meta[DECLARED_TYPE] = column.type.upper()
    try:
        return detect_time_storage(probes.build_select(table, value), probes)
    except (QueryError, QueryTimeout):
        return None


def _choose_attribute_type(column: Column, kind: str) -> str:
    """Return "category" for text, flags and numeric ids, and otherwise "number"."""
    words = name_to_phrase(column.name)
    is_numeric_id = kind == "number" and bool(words) and words[-1] in _KEY_WORDS
    return "category" if is_numeric_id or kind in ("text", "flag") else kind


def _make_attribute(table: KnownTable, column: Column, attribute_type: str) -> Attribute:
    name = slugify(column.name)
    namesakes = [other for other in table.columns if slugify(other.name) == name]
    return Attribute.model_validate(
        {
            "name": column.name,
            "type": attribute_type,
            "description": column.description,
            "sql": column.name if len(namesakes) > 1 else "",  # Needed only if the name could mean another column.
            "personal": is_personal(table, column),
            "inferred": True,
        }
    )


def _choose_label(table: KnownTable, attributes: list[Attribute]) -> list[str]:
    """Choose the attributes that name a row for people: a name, or else a first and last name, or else a title."""
    noun = infer_row_noun(table)
    categories = {
        name_to_phrase(attribute.name): attribute.name for attribute in attributes if attribute.type == "category"
    }
    for phrase in (("name",), (*noun, "name"), noun, ("full", "name")):
        if phrase in categories:
            return [categories[phrase]]
    if {"first_name", "last_name"} <= {attribute.name for attribute in attributes}:
        return ["first_name", "last_name"]
    for phrase in (("title",), (*noun, "title")):
        if phrase in categories:
            return [categories[phrase]]
    return []


def _choose_default_time(table: KnownTable, attributes: list[Attribute]) -> str | None:
    """Choose the attribute that says when a row's event happened, if the names leave no doubt.

    In `orders`, that may be `created_at` or `order_date`, but not `shipped_at`. Tables of people get no default time,
    because a person is not an event.
    """
    if is_people_table(table):
        return None
    noun_terms = set(extract_terms(" ".join(infer_row_noun(table))))
    candidates = []
    for attribute in attributes:
        if attribute.type == "time":
            event_words = set(name_to_phrase(attribute.name)) - _GENERIC_TIME_WORDS - _KEY_WORDS
            if noun_terms.issuperset(extract_terms(" ".join(event_words))):
                candidates.append(attribute.name)
    return candidates[0] if len(candidates) == 1 else None


def _infer_relationships(
    entity: Entity, foreign_keys: list[Link], entities_by_table: dict[str, Entity]
) -> Iterator[Relationship]:
    """Yield a relationship for each of the entity's foreign keys that leads to another entity."""
    name_counts: Counter[str] = Counter()
    for link in foreign_keys:
        if target := entities_by_table.get(link.right):
            name = _claim_name(_name_relationship(link, target), name_counts)
            yield Relationship.model_validate(
                {"name": name, "from": entity.name, "to": target.name, "columns": dict(link.pairs), "inferred": True}
            )


def _name_relationship(link: Link, target: Entity) -> str:
    """Name a relationship after its column (`billing_customer_id` gives `billing_customer`), or else its target."""
    if len(link.pairs) > 1:
        return target.noun
    column, _ = link.pairs[0]
    role_words = [word for word in slugify(column).split("_") if word not in _KEY_WORDS]
    return "_".join(role_words) or target.noun


def _infer_counts(
    catalog: Catalog,
    keys_by_table: defaultdict[str, list[Link]],
    entities_by_table: dict[str, Entity],
    declared: ModelSpec,
) -> list[Metric]:
    """Make a row count for each entity that has no metric, unless counting all of its rows could mislead."""
    entities_with_metrics = {metric.entity for metric in declared.metrics}
    taken_names = {metric.name for metric in declared.metrics}
    metrics = []
    for label, entity in entities_by_table.items():
        table = catalog.find_table(label)
        name = f"{entity.noun}_count"
        if name in taken_names:
            name = f"{entity.name}_count"
        if not table or entity.name in entities_with_metrics or name in taken_names:
            continue
        if entity.is_snapshot or find_aggregation_risk(table):
            continue
        taken_names.add(name)
        parents = [entities_by_table[link.right] for link in keys_by_table[label] if link.right in entities_by_table]
        time = _find_inherited_time(entity, parents) or ""
        metrics.append(Metric(name=name, entity=entity.name, sql="COUNT(*)", time=time, inferred=True))
    return metrics


def _find_inherited_time(entity: Entity, parents: list[Entity]) -> str | None:
    """Find the time that a line item without one takes from its parent, as an invoice line does from its invoice."""
    if any(attribute.type == "time" for attribute in entity.attributes):
        return None
    owners = [
        parent for parent in parents if parent.time and entity.noun in (f"{parent.noun}_line", f"{parent.noun}_item")
    ]
    return f"{owners[0].name}.{owners[0].time}" if len(owners) == 1 else None


def _claim_name(name: str, name_counts: Counter[str]) -> str:
    """Count one more use of a name, and return it with a number (`name_2`) if it was already in use."""
    name_counts[name] += 1
    return name if name_counts[name] == 1 else f"{name}_{name_counts[name]}"
