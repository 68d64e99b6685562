"""A chart as blocks: Slack's own where that can show it truthfully, and otherwise a drawn picture."""

import logging
import math

from agents.core.chart import ChartPanel, ChartSpec
from agents.results.formatting import clip
from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Picture
from bot.render.blocks.layout import Part, Piece
from kg.semantic.units import PERCENT, POINT_UNITS, SHARE

log = logging.getLogger(__name__)

MAX_POINTS = 20
MAX_SERIES = 6
MAX_LABEL = 20
MAX_TITLE = 50
_MAX_PICTURE_TITLE = 150
_SIGNIFICANT_DIGITS = 10


def render_chart(chart: ChartSpec) -> list[Part]:
    """Render a chart, or nothing if it can neither be shown natively nor drawn."""
    labels = [f"{label} (part)" if at in chart.unfinished else label for at, label in enumerate(chart.labels)]
    labels = [" ".join(label.split()) for label in labels]
    if len(chart.panels) == 1 and _fits(labels, chart.panels[0]):
        notes = (Piece(block) for block in kit.small_print(chart.note))
        return [Piece(_render_native(chart, labels), chart=chart), *notes]
    picture = draw_picture(chart)
    # The transport uploads the picture, and fills in its file.
    return [Piece({"type": "image", "alt_text": picture.title}, picture=picture)] if picture else []


def draw_picture(chart: ChartSpec) -> Picture | None:
    """Draw a chart. An answer never fails because of its picture."""
    try:
        from bot.render.chart_png import draw_chart  # Importing matplotlib is slow.

        content = draw_chart(chart)
    except Exception:
        log.exception("A chart could not be drawn")
        return None
    kind = "Line" if chart.is_over_time else "Bar"
    return Picture(f"{kind} chart: {clip(chart.title, _MAX_PICTURE_TITLE)}", content) if content else None


def _fits(labels: list[str], panel: ChartPanel) -> bool:
    """Return whether a native chart can hold every label whole. It has no way to show a gap."""
    names = _name_series(panel)
    return (
        len(set(labels)) == len(labels) <= MAX_POINTS
        and len(set(names)) == len(names) <= MAX_SERIES
        and all(0 < len(text) <= MAX_LABEL for text in [*labels, *names])
        and all(math.isfinite(height) for heights in panel.series.values() for height in heights)
    )


def _name_series(panel: ChartPanel) -> list[str]:
    return [clip(panel.name, MAX_LABEL)] if len(panel.series) == 1 else list(panel.series)


def _render_native(chart: ChartSpec, labels: list[str]) -> Block:
    [panel] = chart.panels
    base_unit = POINT_UNITS.get(panel.unit, panel.unit)
    scale = 100 if base_unit == SHARE else 1
    unit = "points" if panel.unit in POINT_UNITS else "%" if base_unit in (PERCENT, SHARE) else panel.unit
    series = [
        {
            "name": name,
            "data": [
                {"label": label, "value": float(f"{height * scale:.{_SIGNIFICANT_DIGITS}g}")}
                for label, height in zip(labels, heights, strict=True)
            ],
        }
        for name, heights in zip(_name_series(panel), panel.series.values(), strict=True)
    ]
    axes: Block = {"categories": labels} | ({"y_label": clip(unit, MAX_TITLE)} if unit else {})
    kind = "line" if chart.is_over_time and not panel.has_columns else "bar"
    # The finding above it has said the rest of its title.
    title = clip(panel.name, MAX_TITLE)
    return {
        "type": "data_visualization",
        "title": title,
        "chart": {"type": kind, "series": series, "axis_config": axes},
    }
