"""A metric query (metrics, dimensions, filters and a period), and the errors for one that cannot be answered."""

from typing import Literal

from pydantic import BaseModel, Field

from data.errors import QueryError
from kg.semantic.spec import Value


class Condition(BaseModel):
    dimension: str
    operator: Literal["is", "is_not", "is_set", ">", ">=", "<", "<="] = "is"
    values: list[Value] = []


class MetricQuery(BaseModel):
    metrics: list[str]
    dimensions: list[str] = Field(default=[], description="Names as get_metric lists them. For time, use grain.")
    conditions: list[Condition] = Field(default=[], description="All must hold. Within one, any value may match.")
    filters: list[str] = Field(default=[], description="Named filters.")
    period: str = Field(
        default="",
        description="Such as: yesterday, last week, this quarter, last 30 days, year to date, March 2024, Q1 2024, "
        "2023, since 2024-03-01, before 2023, 2024-01-01 to 2024-06-30. Empty for all time.",
    )
    grain: Literal["", "day", "week", "month", "quarter", "year"] = ""
    compare: bool = Field(default=False, description="Set the period beside the one just before it.")
    order: Literal["", "highest", "lowest"] = Field(default="", description="By the first metric.")
    limit: int = Field(default=0, description="0 for all rows.")


class Unanswerable(QueryError):
    """The semantic model cannot answer this query safely."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "unanswerable")


class Ambiguous(Unanswerable):
    """A query has several readings, or one that is only a guess."""

    def __init__(self, question: str, candidates: list[MetricQuery]) -> None:
        super().__init__(question)
        self.candidates = candidates
