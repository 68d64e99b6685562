"""Translate the Jinja filter templates of dbt metrics into SQL."""

from collections.abc import Sequence
from typing import Any, NoReturn

from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

from data.dialects import Dialect
from data.sql.quoting import make_identifier
from kg.semantic.join_builder import METRIC_TIME
from kg.semantic.measures import parenthesize, parse_expression

Json = dict[str, Any]

COARSE_GRAINS = ("week", "month", "quarter", "year")
_QUALIFIER_ARGS = ("table", "db", "catalog")
"""The qualifiers of a column in sqlglot, innermost first. They hold the join path, so they limit its length."""


class UnsupportedMetric(Exception):
    """A dbt metric has no exact equivalent in askwell. The message says why."""


class FilterTranslator:
    """Renders filter templates with askwell's own versions of `Dimension()`, `TimeDimension()` and `Entity()`."""

    def __init__(self, models: list[Json], dialect: Dialect) -> None:
        self._models = models
        self._dialect = dialect

    def translate(self, owner: Json) -> list[str]:
        """Return the SQL conditions in the filter of a metric, or of one of its inputs."""
        functions = {
            "Dimension": self._render_dimension,
            "TimeDimension": self._render_dimension,
            "Entity": self._render_entity,
            "Metric": _reject_metric_filter,
        }
        where_filters = (owner.get("filter") or {}).get("where_filters", [])
        templates = [where_filter["where_sql_template"] for where_filter in where_filters]
        environment = SandboxedEnvironment(undefined=StrictUndefined)
        return [environment.from_string(template).render(functions) for template in templates]

    def _render_dimension(
        self, name: str, time_granularity_name: str | None = None, entity_path: Sequence[str] = (), **options: object
    ) -> str:
        """Return the SQL for a dimension such as `rider__city__country` or `metric_time__month`.

        Templates pass the parameters by name, so the names are dbt's.
        """
        *entities, dimension_name = name.split("__")
        grain = time_granularity_name
        has_room_for_grain = len(entities) > 1 or entities == [METRIC_TIME]
        if has_room_for_grain and dimension_name in ("day", *COARSE_GRAINS):
            grain = dimension_name
            dimension_name = entities.pop()
        if any(options.values()):
            raise UnsupportedMetric(f"its filter uses a date part of `{name}`")
        if dimension_name == METRIC_TIME and not entities:
            return self._render_truncated(exp.column(METRIC_TIME), grain or "day")

        found = self._find_dimension(entities[-1], dimension_name) if entities else None
        if found is None:
            raise UnsupportedMetric(f"its filter refers to `{name}`, which is not a dimension")
        model, dimension = found
        join_path = [*entity_path, *entities, model["name"]]
        value = self._qualify_columns(dimension.get("expr") or dimension_name, join_path)
        if dimension["type"] == "time":
            return self._render_truncated(value, grain or get_grain(dimension))
        return value.sql(self._dialect.name)

    def _find_dimension(self, entity_name: str, dimension_name: str) -> tuple[Json, Json] | None:
        """Return the first semantic model that the entity identifies and that has the dimension, and the dimension."""
        for model in self._models:
            own_entities = {entity["name"] for entity in model["entities"] if entity["type"] != "foreign"}
            if entity_name in own_entities or entity_name == model.get("primary_entity"):
                for dimension in model["dimensions"]:
                    if dimension["name"] == dimension_name:
                        return model, dimension
        return None

    def _render_entity(self, name: str, entity_path: Sequence[str] = ()) -> str:
        columns = {
            entity.get("expr") or name
            for model in self._models
            for entity in model["entities"]
            if entity["name"] == name
        }
        if entity_path or len(columns) != 1:
            raise UnsupportedMetric(
                f"its filter refers to the entity `{name}`, which is not the same column in every model"
            )
        return parenthesize(parse_expression(columns.pop(), self._dialect)).sql(self._dialect.name)

    def _qualify_columns(self, sql: str, join_path: list[str]) -> exp.Expr:
        if len(join_path) > len(_QUALIFIER_ARGS):
            raise UnsupportedMetric("its filter uses a dimension that is more than two joins away")
        tree = exp.paren(parse_expression(sql, self._dialect))
        for column in tree.find_all(exp.Column):
            structs = [part.name for part in column.parts[:-1]] if self._dialect.lists_nested_fields else []
            if len(join_path) + len(structs) > len(_QUALIFIER_ARGS):
                raise UnsupportedMetric("its filter uses a nested field that is too many joins or levels away")
            for arg, qualifier in zip(_QUALIFIER_ARGS, reversed([*join_path, *structs]), strict=False):
                column.set(arg, make_identifier(qualifier, self._dialect))
        return parenthesize(tree.this)

    def _render_truncated(self, value: exp.Expr, grain: str) -> str:
        return self._dialect.write_truncation(value, grain)


def get_grain(dimension: Json) -> str:
    return str((dimension.get("type_params") or {}).get("time_granularity") or "day")


def _reject_metric_filter(*_args: object, **_kwargs: object) -> NoReturn:
    raise UnsupportedMetric("it filters by another metric")
