"""The parts that a question is cut into, and the reading that the rules build from them."""

import re
from dataclasses import dataclass, field
from functools import cache

from sqlglot import exp

from kg.metric_questions.words import Number, Words
from kg.semantic.measures import Measure, expand_metric, is_count, iter_measures
from kg.semantic.model import Dimension, SemanticModel
from kg.semantic.query import Condition, MetricQuery
from kg.text.periods import Calendar, Period
from kg.view import View

_SHOW_THE = re.compile(r"\b(?:show|give|get|pull up|pull|display|see)(?: me| us)? (?:the|all|our)\b")
_HELPER_KINDS = {"measure", "verb", "only", "which", "opener", "instead"}
"""These guide the rules, and mean nothing by themselves."""


@dataclass(frozen=True)
class Part:
    """One reading of some words: a keyword of vocabulary.toml, or one of the kinds below.

    measure      what the question measures. `metrics` holds the names.
    metric       another metric that it mentions.
    dimension    `value` is its name in a query.
    restriction  a `condition`, or else the named filter in `value`.
    period       `value` is its phrase.
    number, code a `number`, or in `value` a key such as inv-1042.
    """

    kind: str
    value: str = ""
    text: str = ""
    position: int = 0
    metrics: tuple[str, ...] = ()
    naming: str = ""
    """How a measure is named: as a "metric", as a noun to "count", as a noun whose whole "stock" a metric of another
    name counts, or as an entity whose "records" to list."""
    dimension: Dimension | None = None
    condition: Condition | None = None
    number: Number | None = None
    remarks: tuple[str, ...] = ()
    """Notes for the asker on how the words were read."""
    terms: tuple[str, ...] = ()
    """The glossary terms that it relies on."""
    is_certain: bool = True

    @property
    def restricted_name(self) -> str:
        return self.condition.dimension if self.condition else self.value

    @property
    def end(self) -> int:
        """The position of the word after it."""
        return self.position + len(self.text.split())

    @property
    def is_entity(self) -> bool:
        return self.dimension is not None and self.dimension.attribute is None


class NoReading(Exception):
    """These parts do not make a query."""


@dataclass
class Reading:
    """A query under construction. Each rule takes the parts that it understands; the reading holds if none is left."""

    words: Words
    parts: list[Part]
    query: MetricQuery
    previous: MetricQuery | None
    """The query that a follow-up edits. `query` starts as a copy of it."""
    view: View
    calendar: Calendar
    remarks: list[str] = field(default_factory=list)
    alternatives: list[tuple[str, MetricQuery]] = field(default_factory=list)
    """Other readings to offer beside the answer, each with a label."""
    new_dimensions: list[str] = field(default_factory=list)
    """Those that these words group by, as against those of the previous query."""
    new_grain: str = ""
    rolling_unit: str = ""
    side_by_side: list[str] = field(default_factory=list)
    """The dimension whose values "Germany vs France" sets next to each other."""
    subjects: list[Part] = field(default_factory=list)
    """The dimensions or units that the question is about, as "products" in "top 3 products by revenue"."""
    restrictions: list[Part] = field(default_factory=list)
    seen: list[Part] = field(init=False)
    """All the parts, including those that are taken."""

    def __post_init__(self) -> None:
        self.seen = list(self.parts)

    @property
    def model(self) -> SemanticModel:
        return self.view.semantic_model

    @property
    def period(self) -> Period | None:
        return self.calendar.parse_period(self.query.period)

    @property
    def measure(self) -> Part | None:
        """What these words measure. A follow-up may not say."""
        return next((part for part in self.seen if part.kind == "measure"), None)

    @property
    def is_complete(self) -> bool:
        """Whether every part that means something is taken."""
        return all(part.kind in _HELPER_KINDS for part in self.parts)

    @property
    def asks_to_show(self) -> bool:
        """Whether it starts as "show me the …" does, which before a noun asks for its rows."""
        return bool(_SHOW_THE.search(" ".join(self.words)))

    def list_formulas(self) -> list[exp.Expr]:
        """Return the query's metrics, expanded into their measures."""
        return [expand_metric(self.model.get_metric(name), self.model, []) for name in self.query.metrics]

    def list_measures(self) -> list[Measure]:
        return [measure for formula in self.list_formulas() for measure in iter_measures(formula)]

    def is_count(self, metric: str) -> bool:
        return is_count(self.model.get_metric(metric), self.model.dialect)

    def mentions(self, *kinds: str) -> bool:
        return any(part.kind in kinds for part in self.seen)

    def find(self, pattern: str) -> list[Part]:
        """Return the first run of parts whose kinds match a pattern such as "by|per number? unit", or nothing."""
        for start in range(len(self.parts)):
            if found := _match(_parse_pattern(pattern), self.parts[start:]):
                return found
        return []

    def take(self, pattern: str) -> list[Part]:
        """Remove and return the first run of parts that matches. The measure stays, as other rules look for it too."""
        found = self.find(pattern)
        self.remove(*found)
        return found

    def take_all(self, kinds: str) -> list[Part]:
        found = [part for part in self.parts if part.kind in kinds.split("|")]
        self.remove(*found)
        return found

    def remove(self, *parts: Part) -> None:
        positions = {part.position for part in parts if part.kind != "measure"}
        self.parts = [part for part in self.parts if part.position not in positions]

    def replace(self, old: list[Part], new: Part) -> None:
        """Put one part in the place of some others."""
        self.remove(*old)
        self.parts = sorted([*self.parts, new], key=lambda part: part.position)


def require(condition: object) -> None:
    if not condition:
        raise NoReading


def get_part(parts: list[Part], *kinds: str) -> Part | None:
    return next((part for part in parts if part.kind in kinds), None)


@cache
def _parse_pattern(pattern: str) -> tuple[tuple[frozenset[str], bool], ...]:
    """Return each element's kinds, and whether it is optional."""
    return tuple((frozenset(element.rstrip("?").split("|")), element.endswith("?")) for element in pattern.split())


def _match(elements: tuple[tuple[frozenset[str], bool], ...], parts: list[Part]) -> list[Part] | None:
    if not elements:
        return []
    kinds, is_optional = elements[0]
    if parts and parts[0].kind in kinds and (rest := _match(elements[1:], parts[1:])) is not None:
        return [parts[0], *rest]
    return _match(elements[1:], parts) if is_optional else None
