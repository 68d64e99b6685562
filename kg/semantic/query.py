"""A metric query (metrics, dimensions, filters, a period and transforms), and the errors that refuse one."""

from typing import Any, Literal, cast

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from data.errors import QueryError
from kg.semantic.spec import Value

Restart = Literal["", "period", "week", "month", "quarter", "year"]
OptionalGrain = Literal["", "day", "week", "month", "quarter", "year"]


def to_grain(unit: str) -> OptionalGrain:
    """Return a unit that is known to be a grain under that type."""
    return cast(OptionalGrain, unit)


class Condition(BaseModel):
    dimension: str
    operator: Literal["is", "is_not", "is_set", "key_is", ">", ">=", "<", "<="] = "is"
    values: list[Value] = []


class Threshold(BaseModel):
    metric: str
    operator: Literal[">", ">=", "<", "<=", "="]
    value: float


class Share(BaseModel):
    of: list[str] = Field(
        default=[], description="The named filters, and the dimensions of the conditions, that the whole is without."
    )
    within: list[str] = Field(default=[], description="The dimensions of the parent group. Empty for the total.")


class Records(BaseModel):
    sort_by: str = Field(default="", description="An attribute, for order and limit. By default, the newest first.")
    show: list[str] = Field(default=[], description="Dimensions to add to the entity's own attributes.")


class TermUse(BaseModel):
    """A message that used the team's terms, and what it made of a query. It is read again when a term changes."""

    text: str
    terms: list[str]
    meanings: str
    """A digest of what the terms meant."""
    before: dict[str, Any] = {}
    """The fields of the query that the message followed up on, if any."""
    after: dict[str, Any]


class MetricQuery(BaseModel):
    metrics: list[str]
    dimensions: list[str] = Field(
        default=[],
        description="Names as get_metric lists them, or metric_time.day_of_week, metric_time.hour_of_day or "
        "metric_time.month_of_year. For a series, use grain.",
    )
    conditions: list[Condition] = Field(default=[], description="All must hold. Within one, any value may match.")
    filters: list[str] = Field(default=[], description="Named filters.")
    period: str = Field(
        default="",
        description="Such as: yesterday, last week, this quarter, last 30 days, year to date, March 2024, Q1 2024, "
        "2023, since 2024-03-01, before 2023, 2024-01-01 to 2024-06-30. Empty for all time.",
    )
    grain: OptionalGrain = ""
    compare: bool = Field(default=False, description="Set the period beside another, by default the one before it.")
    compare_to: str = Field(
        default="",
        description="With compare: a period, or how far to look back, as previous day, week, month, quarter or year. "
        "With a grain, each row looks back that far, which gives growth.",
    )
    share: Share | None = Field(default=None, description="Add each figure's share of a whole.")
    running: Restart = Field(
        default="", description="With a grain: a running total over the period, or one that restarts with each unit."
    )
    rolling: int = Field(default=0, description="With a grain: the mean of this many rows, up to each row.")
    average_per: OptionalGrain = Field(default="", description="The mean per day, week, month, quarter or year.")
    thresholds: list[Threshold] = Field(default=[], description="Keep only the groups whose metrics meet these.")
    count_groups: bool = Field(default=False, description="Return how many groups there are, and not the groups.")
    records: Records | None = Field(default=None, description="List the metric's rows in place of its figure.")
    order: Literal["", "highest", "lowest"] = Field(default="", description="By the first metric.")
    limit: int = Field(default=0, description="0 for all rows. Ties are included.")
    limit_within: list[str] = Field(default=[], description="Apply the limit within these dimensions, or the grain.")
    rank_by: Literal["value", "change", "change_percent"] = Field(
        default="value", description="In a comparison, what order and limit go by."
    )
    term_uses: SkipJsonSchema[list[TermUse]] = Field(default=[], exclude_if=lambda uses: not uses)

    def __eq__(self, other: object) -> bool:
        """Compare what two queries compute, and not the words that they came from."""
        return isinstance(other, MetricQuery) and self.dump_fields() == other.dump_fields()

    def dump_fields(self) -> dict[str, Any]:
        """Return the fields that say what it computes, without those that have their default."""
        return self.model_dump(exclude_defaults=True, exclude={"term_uses"})

    @property
    def has_figure_transform(self) -> bool:
        return bool(self.compare or self.share or self.running or self.rolling or self.average_per)

    @property
    def dimensions_in_use(self) -> list[str]:
        """Those that it groups by, and then those of its conditions."""
        return [*self.dimensions, *(condition.dimension for condition in self.conditions)]

    @property
    def uses_date_parts(self) -> bool:
        return any(name.startswith("metric_time.") for name in self.dimensions_in_use)

    def replace_dimension(self, old: str, new: str) -> "MetricQuery":
        """Return a copy that has another name for a dimension, wherever it is used."""
        copy = self.model_copy(deep=True)
        lists = [copy.dimensions, copy.limit_within, *([copy.share.of, copy.share.within] if copy.share else [])]
        for names in [*lists, *([copy.records.show] if copy.records else [])]:
            names[:] = [new if name == old else name for name in names]
        for condition in copy.conditions:
            if condition.dimension == old:
                condition.dimension = new
        return copy


class Unanswerable(QueryError):
    """The semantic model cannot answer this query safely."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "unanswerable")


class WarehouseDiffers(Unanswerable):
    """The query rests on something that the warehouse computes otherwise than askwell expects."""

    def __init__(self, difference: str) -> None:
        super().__init__(
            f"I give no figure, because it could be wrong. {difference} Then run `askwell doctor` to check it again."
        )
        self.code = "warehouse_differs"
        self.difference = difference


class Ambiguous(Unanswerable):
    """A query has several readings, or one that is only a guess."""

    def __init__(self, question: str, candidates: list[MetricQuery]) -> None:
        super().__init__(question)
        self.candidates = candidates
