"""Which dimension a phrase names, and which dimension holds a value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kg.search.values import ValueMatch
from kg.semantic.conditions import get_display_attributes
from kg.semantic.model import Dimension, JoinPath, SemanticModel, get_value_source
from kg.semantic.spec import Attribute, Entity, NamedElement
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify

Phrase = tuple[str, ...]

# Nearly every table has one, so on its own such a word never means another table's.
_GENERIC = frozenset(normalize_phrase("name title type status id date description code kind label value number"))
_OWN, _SPELLED_OUT = -1.0, 0.0


@dataclass(frozen=True)
class DimensionMatch:
    dimension: Dimension
    match: ValueMatch


def collect_name_phrases(part: NamedElement) -> set[Phrase]:
    return {name_to_phrase(part.name), *map(normalize_phrase, part.synonyms)}


def match_dimensions(text: str, base: str, model: SemanticModel) -> list[Dimension]:
    """The nearest meaning of a phrase. Several are a tie, or one thing reached in several ways."""
    said = normalize_phrase(text)
    ranked = [(min(ranks), it) for it in model.iter_dimensions(base) if (ranks := list(_ranks(said, it, base, model)))]
    best = min((rank for rank, _ in ranked), default=0)
    winners = [dimension for rank, dimension in ranked if rank == best]
    if best <= _SPELLED_OUT:
        return winners
    # A whole rank is another entity's attribute of just this name, and no such one is nearer in meaning.
    names = {winner.name for winner in winners} | {it.name for rank, it in ranked if best % 1 == rank % 1 == 0}
    return [dimension for _, dimension in ranked if dimension.name in names]


def locate_values(
    matches: list[ValueMatch], base: str, model: SemanticModel, named: list[Dimension] | None
) -> list[DimensionMatch]:
    """Where a value may be meant. Unnamed, "in Calgary" is about the nearest city, even if another holds it."""

    def held(dimension: Dimension) -> list[ValueMatch]:
        attributes = get_display_attributes(dimension)
        place = (
            (dimension.entity.table, get_value_source(model, dimension.entity, attributes[0])) if attributes else None
        )
        return [match for match in matches if (match.table, match.source) == place]

    if named is not None:
        by_key = [
            replace(it, attribute=it.entity.find_attribute(slugify(it.entity.key[0])))
            for it in named
            if it.entity.key and not it.attribute
        ]
        tries = (
            [DimensionMatch(it, match) for it in dimensions for match in held(it)] for dimensions in (named, by_key)
        )
        return next(filter(None, tries), [])
    kinds: dict[str, list[Dimension]] = {}
    for dimension in model.iter_dimensions(base):
        attribute = dimension.attribute
        if (
            attribute
            and attribute.type == "category"
            and (dimension.path or attribute.name not in dimension.entity.label)
        ):
            kinds.setdefault(_kind(dimension.entity, attribute), []).append(dimension)
    placed = []
    for alike in kinds.values():
        nearest = {it.name for it in alike if len(it.path) == len(alike[0].path)}
        rivals = [it for it in alike if it.name in nearest]
        if found := next(filter(None, map(held, rivals)), None):
            # Only the entity's own attribute goes without saying: a visit's city may be the patient's or the clinic's.
            rivals += [it for it in alike if it not in rivals and alike[0].path and held(it)]
            placed += [DimensionMatch(rival, match) for rival in rivals for match in held(rival) or found]
    return placed


def get_shortest_name(dimension: Dimension, base: str, model: SemanticModel) -> str:
    """The shortest name that means this dimension alone."""
    return dimension.name if len(model.resolve_dimension(base, dimension.name)) == 1 else dimension.full_name


def get_condition_name(dimension: Dimension, base: str, model: SemanticModel) -> str:
    """One name for a condition's subject, so that a follow-up finds it: an entity's label, not the entity."""
    shown = get_display_attributes(dimension)
    return get_shortest_name(replace(dimension, attribute=shown[0]) if len(shown) == 1 else dimension, base, model)


def _kind(entity: Entity, attribute: Attribute) -> str:
    """What its values are: a `billing_country` and a country's `name` both hold countries."""
    words = name_to_phrase(attribute.name)
    if attribute.name in entity.label and len(entity.label) == 1:
        return name_to_phrase(entity.name)[-1]
    return f"{entity.name}.{attribute.name}" if not words or words[-1] in _GENERIC else words[-1]


def _ranks(said: Phrase, dimension: Dimension, base: str, model: SemanticModel) -> Iterator[float]:
    """How near the dimension is, for each way in which `said` can name it."""
    path, attribute = dimension.path, dimension.attribute
    owner = collect_name_phrases(model.get(Entity, base))
    starts = {said, *(said[len(name) :] for name in owner if said[: len(name)] == name and attribute)}
    for words in starts:
        for ending, is_partial in _endings(dimension) if attribute else [((), False)]:
            cut = len(words) - len(ending)
            if cut < 0 or words[cut:] != ending or not words:
                continue
            lead = words[:cut]
            if not path:
                if (attribute and not lead) or (not attribute and lead in owner):
                    yield 0.75 if is_partial else _OWN
            elif not is_partial and lead == sum((name_to_phrase(step.name) for step in path), ()):
                yield _SPELLED_OUT
            elif lead and _walks(lead, path, model):
                yield len(path) - 0.5 + 0.25 * is_partial
            elif not lead and words == said and not _GENERIC.issuperset(words):
                yield len(path) + 0.75 * is_partial


def _endings(dimension: Dimension) -> Iterator[tuple[Phrase, bool]]:
    """An attribute's names. Of a drafted one, also their last words: "country" for `billing_country`."""
    if not (attribute := dimension.attribute):
        return
    for name in collect_name_phrases(attribute):
        yield name, False
        for noun in collect_name_phrases(dimension.entity):
            if name[: len(noun)] == noun and name != noun:
                yield name[len(noun) :], False
    whole = name_to_phrase(attribute.name)
    if attribute.inferred and attribute.type == "category":
        yield from ((whole[at:], True) for at in range(1, len(whole)))


def _walks(lead: Phrase, path: JoinPath, model: SemanticModel) -> bool:
    """Whether `lead` names the path's last step, after any of the earlier ones in their order."""
    step = path[-1]
    for name in {name_to_phrase(step.name), *collect_name_phrases(model.get(Entity, step.target))}:
        before = lead[: len(lead) - len(name)]
        if (
            name
            and lead[-len(name) :] == name
            and (not before or any(_walks(before, path[:at], model) for at in range(1, len(path))))
        ):
            return True
    return False
