"""Convert the measures of a dbt semantic model: to aggregates, and their columns to number attributes."""

from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError
from kg.importers.dbt.filters import Json, UnsupportedMetric
from kg.semantic.measures import parse_expression
from kg.semantic.spec import Attribute, Entity
from kg.text.tokens import slugify

_SIMPLE_AGGREGATES: dict[str, type[exp.AggFunc]] = {
    "sum": exp.Sum,
    "min": exp.Min,
    "max": exp.Max,
    "average": exp.Avg,
    "count": exp.Count,
    "median": exp.Median,
}
_NUMERIC_AGGREGATES = ("sum", "average", "median", "percentile")


def get_own_measure(metric: Json) -> Json | None:
    """Return the measure that a metric holds itself, as in dbt's newer format. It names its `semantic_model`."""
    params = metric["type_params"]
    aggregation = params.get("metric_aggregation_params")
    return aggregation | {"expr": params.get("expr"), "name": metric["name"]} if aggregation else None


def convert_aggregate(measure: Json, dialect: Dialect) -> exp.Expr:
    aggregation = measure["agg"]
    value = parse_expression(_get_value_sql(measure), dialect)
    options = measure.get("agg_params") or {}
    if aggregation in ("median", "percentile") and not dialect.has_exact_percentiles:
        raise UnsupportedMetric(f"{dialect.title} has no aggregate for an exact {aggregation}")
    if aggregation in _SIMPLE_AGGREGATES:
        return _SIMPLE_AGGREGATES[aggregation](this=value)
    if aggregation == "count_distinct":
        return exp.Count(this=exp.Distinct(expressions=[value]))
    if aggregation == "sum_boolean":
        return exp.Sum(this=exp.case().when(value, "1").else_("0"))
    if aggregation == "percentile" and not options.get("use_approximate_percentile"):
        function = exp.PercentileDisc if options.get("use_discrete_percentile") else exp.PercentileCont
        order = exp.Order(expressions=[exp.Ordered(this=value, nulls_first=False)])
        return exp.WithinGroup(this=function(this=exp.convert(options["percentile"])), expression=order)
    raise UnsupportedMetric(f"askwell has no exact equivalent of its {aggregation} aggregate")


def add_number_attributes(entity: Entity, measures: list[Json], dialect: Dialect) -> None:
    """Make a number of each column that a measure sums or averages, so that rows can be compared and sorted by it.

    A non-additive measure's column stays out, because a number can be summed over any period.
    """
    columns = [(find_column_name(_get_value_sql(measure), dialect), measure) for measure in measures]
    balances = {column for column, measure in columns if measure.get("non_additive_dimension")}
    for column, measure in columns:
        if not column or column in balances or measure["agg"] not in _NUMERIC_AGGREGATES:
            continue
        name = slugify(column)
        dimensions = [known for known in entity.attributes if find_column_name(known.sql, dialect) == column]
        if dimensions:  # dbt has no numeric dimensions, so a project declares a price as a category.
            _declare_number(dimensions[0], name)
        elif name and not entity.find_attribute(name):
            sql = _get_value_sql(measure)
            entity.attributes.append(
                Attribute(name=name, sql=sql, type="number", source_location=entity.source_location)
            )


def find_column_name(sql: str, dialect: Dialect) -> str | None:
    """Return the column that some SQL consists of, or None if it is anything else."""
    try:
        tree = parse_expression(sql, dialect)
    except QueryError:
        return None
    if not isinstance(tree, exp.Column):
        return None
    return ".".join(part.name for part in tree.parts) if dialect.lists_nested_fields else tree.name


def _declare_number(attribute: Attribute, column_name: str) -> None:
    if attribute.type != "category":
        return
    attribute.type = "number"
    if attribute.name != column_name:
        attribute.synonyms.append(column_name.replace("_", " "))


def _get_value_sql(measure: Json) -> str:
    return str(measure.get("expr") or measure["name"])
