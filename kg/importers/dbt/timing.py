"""Convert the ways in which a dbt metric depends on time: non-additive measures, accumulation and offsets."""

from sqlglot import exp

from kg.importers.dbt.filters import Json, UnsupportedMetric, get_grain
from kg.semantic.join_builder import METRIC_TIME
from kg.semantic.measures import expand_metric, iter_measures, parse_expression
from kg.semantic.model import SemanticModel
from kg.semantic.spec import ALL_TIME, GRAINS, Entity, Metric
from kg.text.periods import parse_length
from kg.text.tokens import slugify


def convert_snapshot(measure: Json, model: Json) -> Json:
    """Return the fields of a metric on a non-additive measure, with the conditions that it adds as `where`."""
    options = measure["non_additive_dimension"]
    if options["name"] != (measure.get("agg_time_dimension") or model["defaults"]["agg_time_dimension"]):
        raise UnsupportedMetric(f"it is non-additive over `{options['name']}`, but dated by another dimension")
    grains = {dimension["name"]: get_grain(dimension) for dimension in model["dimensions"]}
    keys = {key["name"]: key.get("expr") or key["name"] for key in model["entities"]}
    owners = [keys[name] for name in options.get("window_groupings") or []]
    return {
        "snapshot": "first" if options.get("window_choice", "min") == "min" else "last",
        "snapshot_by": owners,
        "snapshot_grain": _require_grain(grains[options["name"]]),
        "snapshot_after_where": True,
        "where": [f"({owner}) IS NOT NULL" for owner in owners],  # dbt leaves out the rows that have no owner.
    }


def convert_accumulation(params: Json) -> Json:
    """Return the fields that make a metric cumulative. Older projects set the window beside the measure."""
    options = params.get("cumulative_type_params") or {}
    read_at = options.get("period_agg") or "first"
    if read_at not in ("first", "last"):
        raise UnsupportedMetric(
            f"askwell reads a cumulative metric on a period's first or last day, not as its {read_at}"
        )
    span = ALL_TIME
    if window := options.get("window") or params.get("window"):
        span = _convert_window(window)
    elif grain := options.get("grain_to_date") or params.get("grain_to_date"):
        span = f"{_require_grain(grain)} to date"
    return {"cumulative": span, "cumulative_at": read_at}


def convert_offset(reference: Json) -> str:
    """Return how much earlier an input of a ratio or a formula is measured, or "" if it is not."""
    if grain := reference.get("offset_to_grain"):
        raise UnsupportedMetric(f"askwell cannot offset an input to the start of its {grain}")
    return _convert_window(reference["offset_window"]) if reference.get("offset_window") else ""


def require_no_time_filter(metric: Metric, model: SemanticModel) -> None:
    """Refuse a filter on the time of a cumulative or offset metric.

    In dbt it chooses the days that are shown, and here it would choose the rows that are read.
    """

    def collect_columns(sql: str) -> set[str]:
        return {column.name for column in parse_expression(sql, model.dialect).find_all(exp.Column)}

    for measure in iter_measures(expand_metric(metric, model, [])):
        source = measure.source
        time = model.get(Entity, source.entity).find_attribute(slugify(source.time.rpartition(".")[2]))
        if not source.timings or not time:
            continue
        time_columns = {METRIC_TIME, *collect_columns(time.sql)}
        if any(time_columns & collect_columns(sql) for _, sql in source.conditions):
            raise UnsupportedMetric("it is cumulative or offset, and also has a filter on its own time")


def _convert_window(window: Json) -> str:
    count = window["count"]
    grain = _require_grain(window["granularity"])
    length = f"{count} {grain}" if count == 1 else f"{count} {grain}s"
    if not parse_length(length):
        raise UnsupportedMetric(f"askwell has no window of {length}")
    return length


def _require_grain(name: str) -> str:
    grain = name.lower().removesuffix("s")
    if grain not in GRAINS:
        raise UnsupportedMetric(f"it counts time by `{name}`, and askwell only by day, week, month, quarter or year")
    return grain
