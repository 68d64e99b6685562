"""A first semantic model, from keys, names, types and past joins. What is inferred is confirmed on the data."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from data.catalog import Column
from kg.build.probes import Probes
from kg.schema.heuristics import (
    _own_id,
    find_aggregation_risk,
    infer_row_noun,
)
from kg.schema.pii import is_people_table, is_personal
from kg.schema.records import Join, Link
from kg.schema.tables import Catalog, KnownTable, classify_column
from kg.semantic.spec import Attribute, Entity, Metric, ModelSpec, Relationship
from kg.text.tokens import extract_terms, name_to_phrase, slugify

_KEY_WORDS = {"id", "key", "code", "uuid"}
_PLAIN_TIME_WORDS = {"date", "at", "on", "time", "timestamp", "ts", "day", "created", "creation"}


def confirmed_links(catalog: Catalog, joins: list[Join], probes: Probes) -> list[Link]:
    """The links that point from many rows to one: declared keys, then past joins and names that the data bears out."""
    confirmed: dict[tuple[str, tuple[str, ...]], list[Link]] = defaultdict(list)
    declared = {join.link for join in joins if join.declared}
    used = [link for join in joins if not join.declared for link in (join.link, join.link.flip())]
    for link in dict.fromkeys([*(join.link for join in joins if join.declared), *used, *_links_by_name(catalog)]):
        table, target = catalog.find_table(link.left), catalog.find_table(link.right)
        ours, theirs = tuple(a for a, _ in link.pairs), [b for _, b in link.pairs]
        rivals = confirmed[link.left, ours]
        if not table or not target or table is target or declared.intersection(rivals):
            continue
        if link in declared:
            holds = bool(probes.is_unique(target, theirs))
        else:
            # A table's own key points nowhere, even where two tables' numbers happen to overlap.
            is_own_key = list(ours) == [_own_id(table)]
            holds = (
                not is_own_key
                and not target.deprecated
                and bool(table.rows)
                and probes.points_to(table, target, link.pairs)
            )
        if holds:
            rivals.append(link)
    return [link for links in confirmed.values() for link in links]


def draft(catalog: Catalog, links: list[Link], governed: ModelSpec, declared: ModelSpec) -> ModelSpec:
    """Entities for the tables that the team's model leaves out, and a count for each that has no metric."""
    entities = {entity.table: entity for entity in governed.entities}
    taken = Counter(part.name for part in declared.entities)
    outgoing: dict[str, list[Link]] = defaultdict(list)
    for link in links:
        outgoing[link.left].append(link)
    spec = ModelSpec()
    claimed = {table.label for entity in declared.entities if (table := catalog.find_table(entity.table))}
    for table in catalog.tables:
        if table.label not in claimed and table.columns and table.is_representative and (name := slugify(table.label)):
            taken[name] += 1
            pointers = {column for link in outgoing[table.label] for column, _ in link.pairs}
            entities[table.label] = _entity(table, name if taken[name] == 1 else f"{name}_{taken[name]}", pointers)
            spec.entities.append(entities[table.label])
    for entity in spec.entities:
        usable = [link for link in outgoing[entity.table] if link.right in entities]
        spec.relationships += _relationships(entity, usable, entities)
    measured = {metric.entity for metric in declared.metrics}
    names = {metric.name for metric in declared.metrics}
    for label, entity in entities.items():
        found, name = catalog.find_table(label), f"{entity.noun}_count"
        name = f"{entity.name}_count" if name in names else name
        if found and entity.name not in measured and name not in names and not find_aggregation_risk(found):
            names.add(name)
            time = _parents_time(entity, [entities[it.right] for it in outgoing[label] if it.right in entities])
            spec.metrics.append(Metric(name=name, entity=entity.name, sql="COUNT(*)", time=time))
    return spec


def _entity(table: KnownTable, name: str, pointers: set[str]) -> Entity:
    own_id = _own_id(table)
    key = table.primary_key or ([own_id] if own_id and table.is_unique(own_id) else [])
    attributes: dict[str, Attribute] = {}
    for column in table.columns if table.rows is not None else []:  # What was not profiled cannot be confirmed.
        about = table.profiles.get(column.name)
        kind = about.kind if about else classify_column(column)
        is_id = kind == "number" and not _KEY_WORDS.isdisjoint(name_to_phrase(column.name)[-1:])
        if (
            kind != "other"
            and slugify(column.name)
            and column.name not in pointers
            and (kind == "text" or [column.name] != key)
        ):
            attribute = _attribute(table, column, "category" if is_id or kind in ("text", "flag") else kind)
            attributes.setdefault(attribute.name, attribute)
    noun = infer_row_noun(table)
    return Entity(
        name=name,
        table=table.label,
        description=table.description,
        synonyms=[" ".join(slugify(table.name).split("_")[-len(noun) :])]
        if noun and noun != name_to_phrase(name)
        else [],
        key=key,
        label=_label(noun, attributes),
        time=_time(table, attributes),
        attributes=list(attributes.values()),
    )


def _attribute(table: KnownTable, column: Column, kind: str) -> Attribute:
    fields = {"name": column.name, "type": kind, "description": column.description}
    twins = sum(slugify(other.name) == slugify(column.name) for other in table.columns) > 1
    return Attribute.model_validate(
        fields | {"sql": column.name if twins else "", "personal": is_personal(table, column)}
    )


def _label(noun: tuple[str, ...], attributes: dict[str, Attribute]) -> list[str]:
    by_phrase = {name_to_phrase(name): name for name, attribute in attributes.items() if attribute.type == "category"}
    for wanted in (("name",), (*noun, "name"), noun, ("full", "name")):
        if wanted in by_phrase:
            return [by_phrase[wanted]]
    if {"first_name", "last_name"} <= attributes.keys():
        return ["first_name", "last_name"]
    return [by_phrase[wanted] for wanted in (("title",), (*noun, "title")) if wanted in by_phrase][:1]


def _time(table: KnownTable, attributes: dict[str, Attribute]) -> str | None:
    """When the row's event happened, if the names leave no doubt. People are no events."""
    own = set(extract_terms(" ".join(infer_row_noun(table))))
    times = {
        name: set(extract_terms(" ".join(set(name_to_phrase(name)) - _PLAIN_TIME_WORDS)))
        for name, it in attributes.items()
        if it.type == "time"
    }
    fitting = [name for name, rest in times.items() if rest <= own]
    return fitting[0] if len(fitting) == 1 and not is_people_table(table) else None


def _parents_time(entity: Entity, parents: list[Entity]) -> str:
    """An invoice line has the time of its invoice."""
    if any(attribute.type == "time" for attribute in entity.attributes):
        return ""
    owners = [it for it in parents if it.time and entity.noun in (f"{it.noun}_line", f"{it.noun}_item")]
    return f"{owners[0].name}.{owners[0].time}" if len(owners) == 1 else ""


def _relationships(entity: Entity, links: list[Link], entities: dict[str, Entity]) -> Iterator[Relationship]:
    taken: Counter[str] = Counter()
    for link in links:
        target = entities[link.right]
        role = [word for word in slugify(link.pairs[0][0]).split("_") if word not in _KEY_WORDS]
        name = "_".join(role) if len(link.pairs) == 1 and any(role) else target.noun
        taken[name] += 1
        fields = {"from": entity.name, "to": target.name, "columns": dict(link.pairs)}
        yield Relationship.model_validate({"name": name if taken[name] == 1 else f"{name}_{taken[name]}", **fields})


def _links_by_name(catalog: Catalog) -> Iterator[Link]:
    """`orders.customer_id` and `orders.billing_customer_id` may point to the customers in the same schema."""
    targets = defaultdict(list)
    for table in catalog.tables:
        key = table.primary_key[0] if len(table.primary_key) == 1 else _own_id(table)
        if key and table.rows and (last := name_to_phrase(key)[-1:]):
            targets[table.schema, (*infer_row_noun(table), *last)].append((table, key))
    for table in catalog.tables:
        for column in table.columns if table.rows else []:
            name = name_to_phrase(column.name)
            for target, key in next(
                filter(None, (targets.get((table.schema, name[at:])) for at in range(len(name)))), []
            ):
                yield Link(table.label, target.label, ((column.name, key),))
