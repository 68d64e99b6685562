"""Works out which features of an engine a query rests on, by watching what the compiler asks of the dialect."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from sqlglot import exp

from data.dialects import Dialect
from kg.semantic.conformance.cases import Check
from kg.semantic.conformance.time_checks import TimeChecks
from kg.semantic.conformance.value_checks import SPECIAL_TEXTS, ValueChecks
from kg.semantic.measures import QUANTITY_PLACES, RATIO_PLACES
from kg.semantic.model import SemanticModel
from kg.semantic.spec import GRAINS
from kg.text.periods import Calendar

CHECK_PARAMETERS = {
    name: list(inspect.signature(method).parameters)[1:]
    for checks in (TimeChecks, ValueChecks)
    for name, method in vars(checks).items()
    if not name.startswith("_")
}
"""The name of each check, with the parameters that it takes."""
_FEATURE_BY_NODE: dict[type[exp.Expr], str] = {
    exp.Div: "division",
    exp.Avg: "average",
    exp.Round: "rounding",
    exp.Rank: "ranking",
    exp.CurrentDate: "current_date",
}


@dataclass(frozen=True)
class Feature:
    """Something that an engine must compute as Python does: the name of a check, and its arguments."""

    name: str
    arguments: tuple[str | bool | int, ...] = ()

    def make_check(self, dialect: Dialect, calendar: Calendar) -> Check:
        checks = TimeChecks(dialect, calendar) if hasattr(TimeChecks, self.name) else ValueChecks(dialect)
        make: Callable[..., Check] = getattr(checks, self.name)
        return make(*self.arguments)


class FeatureRecorder:
    """Notes the features that SQL uses while it is built with `model`."""

    def __init__(self, model: SemanticModel) -> None:
        self._called: list[Feature] = []
        self.model = copy.copy(model)
        self.model.dialect = cast(Dialect, _RecordingDialect(model.dialect, self._called.append))

    def list_features(self, tree: exp.Expr) -> tuple[Feature, ...]:
        """Return what was asked of the dialect, and what the finished tree leaves to sqlglot to spell."""
        return tuple(dict.fromkeys([*self._called, *_iter_tree_features(tree)]))


def list_team_features(calendar: Calendar, stored_zones: Iterable[str]) -> list[Feature]:
    """Return the features that a team's queries may use. `stored_zones` are those that its time attributes name."""
    zone = str(calendar.now.tzinfo)
    time_types = ("date", "timestamp", "timestamptz")
    values_by_name: dict[str, Iterable[str | int]] = {
        "make_time_literal": time_types,
        "parse_iso_time": time_types,
        "truncate_time": ("hour", "minute", "second"),
        "extract_date_part": ("weekday", "hour", "month"),
        "format_date": ("%Y-%m", "%Y"),
        "localize_instant": [zone],
        "localize_epoch": dict.fromkeys([zone, "UTC"]),
        "round_number": (QUANTITY_PLACES, RATIO_PLACES),
        "null_order": (False, True),
        "special_text": SPECIAL_TEXTS,
    }
    features = [
        *(Feature("truncate_date", (grain, calendar.week_start, calendar.year_start)) for grain in GRAINS),
        # A metric's own DATE_TRUNC does not follow the team's calendar.
        *(Feature("truncate_date", (grain, 0, 1)) for grain in GRAINS),
        *(Feature("convert_timezone", (stored, zone)) for stored in sorted({"UTC", *stored_zones} - {zone})),
        *(Feature(name, (value,)) for name, values in values_by_name.items() for value in values),
        *(Feature(name) for name, parameters in CHECK_PARAMETERS.items() if not parameters),
    ]
    return list(dict.fromkeys(features))


class _RecordingDialect:
    """Stands in for a dialect, and reports each call of a method that has a check."""

    def __init__(self, dialect: Dialect, record: Callable[[Feature], None]) -> None:
        self._dialect = dialect
        self._record = record

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._dialect, name)
        if name not in CHECK_PARAMETERS:
            return member

        def call(*positional: Any, **named: Any) -> Any:
            given = dict(zip(_list_parameters(name), positional, strict=False)) | named
            self._record(Feature(name, tuple(given[parameter] for parameter in CHECK_PARAMETERS[name])))
            return member(*positional, **named)

        return call

    def __eq__(self, other: object) -> bool:  # Parsed SQL is cached by dialect.
        return other == self._dialect

    def __hash__(self) -> int:
        return hash(self._dialect)


@cache
def _list_parameters(method: str) -> list[str]:
    return list(inspect.signature(getattr(Dialect, method)).parameters)[1:]


def _iter_tree_features(tree: exp.Expr) -> Iterator[Feature]:
    for node in tree.walk():
        if name := _FEATURE_BY_NODE.get(type(node)):
            yield Feature(name)
        elif isinstance(node, exp.Ordered):
            yield Feature("null_order", (bool(node.args.get("desc")),))
        elif isinstance(node, exp.Identifier) and node.quoted:
            yield Feature("quoted_name")
        elif isinstance(node, exp.Literal) and node.is_string:
            holds = {
                "quotes": "'" in node.name or '"' in node.name,
                "backslashes": "\\" in node.name,
                "letters beyond ASCII": not node.name.isascii(),
            }
            yield from (Feature("special_text", (kind,)) for kind in SPECIAL_TEXTS if holds[kind])
