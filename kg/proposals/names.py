"""Names proposed metrics and filters, and keeps those names apart from the ones that the team uses."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import count

from sqlglot import exp

from kg.proposals.conditions import Condition
from kg.proposals.expressions import strip_scale
from kg.proposals.uses import COUNT_WORDS, Use
from kg.semantic.measures import parse_expression
from kg.semantic.spec import Entity
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify
from kg.view import View

_EMPTY_WORDS = COUNT_WORDS | set(
    normalize_phrase(
        "amount sum avg average mean min max value val amt result metric measure col expr row record all tot"
    )
)
_PERIOD_IN_NAME = re.compile(r"(19|20)\d\d|(^|_)(last|this|prev|today|yesterday|[ymq]td|q[1-4]|\d+_?d(ays)?)(_|$)")
_FUNCTION_WORDS = {"sum": "total", "avg": "average", "median": "median", "min": "lowest", "max": "highest"}


def is_telling(use: Use) -> bool:
    """Return whether an alias says more than `n`, `total` or, for a count of orders, `orders` does."""
    words = {word for word in name_to_phrase(use.alias) if len(word) > 1 and not word.isdigit()} - _EMPTY_WORDS
    if use.signature == "COUNT(*)":
        words -= set(name_to_phrase(use.entity))
    return bool(words) and not _PERIOD_IN_NAME.search(use.alias)


def make_metric_name(sql: str, conditions: Collection[Condition], entity: Entity, view: View) -> str:
    """Name a metric after what it computes. Conditions that pick rows go into the name, and exclusions do not."""
    value = strip_scale(parse_expression(sql, view.warehouse.dialect))
    inner_values = [slugify(literal.name) for literal in value.find_all(exp.Literal) if literal.is_string]
    columns = list(dict.fromkeys(slugify(column.name) for column in value.find_all(exp.Column, bfs=False)))
    if value != parse_expression(sql, view.warehouse.dialect):
        columns = [re.sub(r"_cents$", "", column) for column in columns]
    subject = "_".join([*inner_values, *columns][:3])
    if isinstance(value, exp.Count):
        name = f"{re.sub(r'_(id|key|uuid)$', '', subject) or entity.noun}_count"
        if subject:
            name = f"{'distinct_' if isinstance(value.this, exp.Distinct) else ''}{entity.noun}_{name}"
    elif value.key in _FUNCTION_WORDS:
        if _EMPTY_WORDS.issuperset(name_to_phrase(subject)):
            subject = f"{entity.noun}_{subject}"
        name = f"{_FUNCTION_WORDS[value.key]}_{subject}"
    else:
        name = f"{entity.noun}_{subject}_{'ratio' if isinstance(value, exp.Div) else 'figure'}"
    return slugify("_".join([*_list_picking_words(conditions), name]))


def make_filter_name(conditions: Collection[Condition], entity: Entity) -> str:
    return slugify("_".join([*(_list_picking_words(conditions) or ["valid"]), entity.name]))


def _list_picking_words(conditions: Iterable[Condition]) -> list[str]:
    picked = [condition.words for condition in sorted(conditions) if condition.kind != "exclusion"]
    return [words for words in picked if not any(other.endswith(f"_{words}") for other in picked)]


class Names:
    """Hands out names that no part of the team's model, and no earlier proposal, has."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._given: set[tuple[str, ...]] = set()
        files = view.sources.list_model_files()
        declared = [part for file in files for part in (*file.metrics, *file.filters, *file.omitted_metrics)]
        self._declared = {name_to_phrase(name) for part in declared for name in (part.name, *part.synonyms)}

    def is_declared(self, name: str) -> bool:
        """Return whether a metric or filter of the team's has this name or synonym, even one that is not in force."""
        return name_to_phrase(name) in self._declared

    def is_free(self, name: str) -> bool:
        phrase = name_to_phrase(name)
        names_entity = self._view.find_semantic_names(Entity, name)
        return bool(phrase) and phrase not in self._given and not self.is_declared(name) and not names_entity

    def claim_if_free(self, name: str) -> list[str]:
        return [self.claim(name)] if self.is_free(name) else []

    def claim(self, *choices: str) -> str:
        """Take the first choice that is free, or else the last with a number."""
        name = next(filter(self.is_free, _iter_numbered(choices)))
        self._given.add(name_to_phrase(name))
        return name


def _iter_numbered(choices: tuple[str, ...]) -> Iterator[str]:
    yield from choices
    yield from (f"{choices[-1]}_{number}" for number in count(2))
