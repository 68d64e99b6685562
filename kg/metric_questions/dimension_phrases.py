"""Finds the dimension that a phrase names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from kg.metric_questions.parts import Part
from kg.metric_questions.words import Words, can_be_name
from kg.semantic.conditions import get_display_attributes
from kg.semantic.model import Dimension, JoinPath, SemanticModel
from kg.semantic.spec import Attribute, Entity, NamedElement
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import View

Phrase = tuple[str, ...]

GENERIC_WORDS = frozenset(normalize_phrase("name title type status id date description code kind label value number"))
"""Nearly every table has such a column, so on its own one of these words never means another table's."""

# The dimension at the lowest distance wins. Two kinds of match beat all others:
_OWN_DISTANCE = -1.0  # The base entity, or one of its attributes.
_FULL_PATH_DISTANCE = 0.0  # Every relationship on the path is named.
# For the others, the distance is the number of joins, adjusted by these:
_QUALIFIED = -0.5  # "customer billing country"
_QUALIFIED_PARTIAL = -0.25  # "customer country", for `billing_country`
_BARE_PARTIAL = 0.75  # "country", for `billing_country`


class _Fit(NamedTuple):
    """How well a phrase fits a dimension."""

    distance: float
    is_bare_name: bool = False
    """Whether the phrase is the whole name of a joined entity's attribute, with nothing to say which entity."""


class DimensionFinder:
    """Finds the dimensions that words name, for a query on the entities `bases`."""

    def __init__(self, bases: list[str], view: View) -> None:
        self._bases = bases
        self._view = view
        self._model = view.semantic_model
        self.find = cache(self._find_shared)
        dimensions = list(self._model.iter_dimensions(bases[0]))
        self._reachable = {dimension.entity.name for dimension in dimensions}
        phrases = [
            phrase
            for dimension in dimensions
            for phrase in collect_name_phrases(dimension.attribute or dimension.entity)
        ]
        phrases += [name_to_phrase(step.name) for dimension in dimensions for step in dimension.path[-1:]]
        self._known_words = {word for phrase in phrases for word in phrase}

    def read(self, words: Words) -> list[Part]:
        """Return a part for each dimension that the words can name.

        An entity that the metrics cannot be grouped by counts too, so that the compiler can explain why not.
        """
        if dimensions := self.find(words):
            return [self._make_part(" ".join(words), dimension) for dimension in dimensions]
        names = self._view.find_semantic_names(Entity, " ".join(words)) if can_be_name(words) else []
        is_drafted = self._model.get(Entity, self._bases[0]).inferred
        names = [name for name in names if is_drafted or not self._model.get(Entity, name).inferred]
        return [Part("dimension", name) for name in names[:1] if name not in self._reachable]

    def _find_shared(self, words: Words) -> list[Dimension]:
        """Return the dimensions that words can name, provided that they name the same ones for every metric.

        Of several join paths, one that every metric has is preferred.
        """
        text = " ".join(words)
        if not can_be_name(words) or not self._known_words.issuperset(normalize_phrase(text)):
            return []
        first, *others = (match_dimensions(text, base, self._model) for base in self._bases)
        names = {dimension.name for dimension in first}
        if any({dimension.name for dimension in dimensions} != names for dimensions in others):
            return []
        paths = [{dimension.full_name for dimension in dimensions} for dimensions in others]
        shared = [dimension for dimension in first if all(dimension.full_name in known for known in paths)]
        return shared if len(names) == 1 and shared else first

    def _make_part(self, typed: str, dimension: Dimension) -> Part:
        """Say which column an inferred attribute stands for, unless it is plainly the one that was named."""
        part = Part("dimension", get_shortest_name(dimension, self._bases, self._model), dimension=dimension)
        attribute = dimension.attribute
        if not attribute or not attribute.inferred:
            return part
        if not dimension.path and typed.replace(" ", "_").endswith(attribute.name):
            return part
        column = self._model.find_column(dimension.entity, attribute)
        return replace(part, remarks=(f"“{typed}” is read as {dimension.entity.table}.{column}.",))


def collect_name_phrases(element: NamedElement) -> set[Phrase]:
    """Return an element's name and synonyms as normalized words."""
    return {name_to_phrase(element.name), *map(normalize_phrase, element.synonyms)}


def match_dimensions(text: str, base: str, model: SemanticModel) -> list[Dimension]:
    """Return the nearest dimension that `text` names. Several are a tie, or one dimension with several join paths."""
    phrase = normalize_phrase(text)
    base_names = collect_name_phrases(model.get(Entity, base))
    fits = []
    for dimension in model.iter_dimensions(base):
        if fit := min(_iter_fits(phrase, dimension, base_names, model), default=None):
            fits.append((fit, dimension))
    if not fits:
        return []

    best = min(fit for fit, _ in fits)
    winners = [dimension for fit, dimension in fits if fit == best]
    if best.distance <= _FULL_PATH_DISTANCE:
        return winners
    names = {winner.name for winner in winners}
    if best.is_bare_name:  # Having fewer joins does not make one entity's "city" likelier than another's.
        names |= {dimension.name for fit, dimension in fits if fit.is_bare_name}
    return [dimension for _, dimension in fits if dimension.name in names]


def get_shortest_name(dimension: Dimension, bases: Sequence[str], model: SemanticModel) -> str:
    """Return the dimension's name, with its join path only if the name would be ambiguous without it."""
    base = model.find_naming_base(bases, dimension.name)
    return dimension.name if len(model.resolve_dimension(base, dimension.name)) == 1 else dimension.full_name


def get_condition_name(dimension: Dimension, bases: Sequence[str], model: SemanticModel) -> str:
    """Return the name that conditions on a dimension use, so that a follow-up can find and replace them.

    For an entity, that is the name of its label.
    """
    attributes = get_display_attributes(dimension)
    if len(attributes) == 1:
        dimension = replace(dimension, attribute=attributes[0])
    return get_shortest_name(dimension, bases, model)


def _iter_fits(phrase: Phrase, dimension: Dimension, base_names: set[Phrase], model: SemanticModel) -> Iterator[_Fit]:
    """Yield a fit for each reading of the phrase as this dimension."""
    if not phrase:
        return
    if dimension.attribute:
        yield from _iter_attribute_fits(phrase, dimension, dimension.attribute, base_names, model)
    elif dimension.path:
        if fit := _fit_path(phrase, dimension.path, model, is_partial=False):
            yield fit
    elif phrase in base_names:
        yield _Fit(_OWN_DISTANCE)


def _iter_attribute_fits(
    phrase: Phrase, dimension: Dimension, attribute: Attribute, base_names: set[Phrase], model: SemanticModel
) -> Iterator[_Fit]:
    """Read a phrase as `[base entity] [qualifier] attribute`, where the qualifier names the join path."""
    path = dimension.path
    for words in {phrase, *_strip_prefixes(phrase, base_names)}:
        for name, is_partial in _iter_attribute_names(dimension.entity, attribute):
            qualifier = _strip_suffix(words, name)
            if qualifier is None:
                continue
            if not path:
                if not qualifier:
                    yield _Fit(_BARE_PARTIAL if is_partial else _OWN_DISTANCE)
            elif fit := _fit_path(qualifier, path, model, is_partial=is_partial):
                yield fit
            elif name == phrase and not GENERIC_WORDS.issuperset(name):
                yield _Fit(len(path) + _BARE_PARTIAL) if is_partial else _Fit(len(path), is_bare_name=True)


def _fit_path(qualifier: Phrase, path: JoinPath, model: SemanticModel, *, is_partial: bool) -> _Fit | None:
    """Return the fit of a dimension whose join path `qualifier` names, or None if it does not name that path."""
    full_path = tuple(word for step in path for word in name_to_phrase(step.name))
    if qualifier == full_path and not is_partial:
        return _Fit(_FULL_PATH_DISTANCE)
    if qualifier and _names_path(qualifier, path, model):
        return _Fit(len(path) + (_QUALIFIED_PARTIAL if is_partial else _QUALIFIED))
    return None


def _iter_attribute_names(entity: Entity, attribute: Attribute) -> Iterator[tuple[Phrase, bool]]:
    """Yield each name of an attribute, and whether it is partial.

    Only an inferred category has partial names, which are its last words: "country" for `billing_country`.
    """
    entity_names = collect_name_phrases(entity)
    for name in collect_name_phrases(attribute):
        yield name, False
        for short_name in _strip_prefixes(name, entity_names):
            yield short_name, False
    if attribute.inferred and attribute.type == "category":
        words = name_to_phrase(attribute.name)
        for start in range(1, len(words)):
            yield words[start:], True


def _names_path(phrase: Phrase, path: JoinPath, model: SemanticModel) -> bool:
    """Return whether a phrase names the path's last step, after any of the earlier steps in their order."""
    step = path[-1]
    names = {name_to_phrase(step.name), *collect_name_phrases(model.get(Entity, step.target))}
    for name in filter(None, names):
        earlier = _strip_suffix(phrase, name)
        if earlier is None:
            continue
        if not earlier or any(_names_path(earlier, path[:end], model) for end in range(1, len(path))):
            return True
    return False


def _strip_prefixes(phrase: Phrase, prefixes: set[Phrase]) -> list[Phrase]:
    """Return the rest of the phrase after each prefix that it starts with, where any words remain."""
    return [phrase[len(prefix) :] for prefix in prefixes if phrase[: len(prefix)] == prefix and phrase != prefix]


def _strip_suffix(phrase: Phrase, suffix: Phrase) -> Phrase | None:
    """Return the words before `suffix`, or None if the phrase does not end with it."""
    start = len(phrase) - len(suffix)
    return phrase[:start] if start >= 0 and phrase[start:] == suffix else None
