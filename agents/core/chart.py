"""What a chart shows, apart from how it is drawn."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ChartPanel:
    """One measure's lines or bars."""

    name: str
    unit: str
    series: dict[str, list[float]]
    """The heights of each line or set of bars, by its legend entry. NaN stands where there is no value."""
    has_columns: bool = False
    """In a chart over time, its one series is drawn as upright bars."""
    has_reference: bool = False
    """In a chart over time, its second line is there only to be compared with."""


@dataclass(frozen=True)
class ChartSpec:
    """Lines over time or bars, with one panel for each measure."""

    title: str
    labels: list[str]
    panels: list[ChartPanel]
    is_over_time: bool = False
    unfinished: list[int] = field(default_factory=list)
    """The positions of periods that are only partly counted."""
    note: str = ""
