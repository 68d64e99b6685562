"""Units of a result's columns. Three capitals are a currency; any other unit is shown after its number."""

PERCENT = "percent"
"""A figure out of 100."""
SHARE = "share"
"""A figure out of 1, which is shown as a percentage."""
LABEL = "label"
"""Stands in place of a unit where a column's numbers only name something."""
POINT_UNITS = {"points of percent": PERCENT, "points of share": SHARE}
"""The unit of a difference between two percentages, and the unit of the percentages themselves."""


def to_change_unit(unit: str) -> str:
    """Return the unit of a difference between two figures: from 46% to 47% is one point, not 1%."""
    return next((points for points, base in POINT_UNITS.items() if base == unit), unit)
