"""Draws a chart as a PNG image."""

import io
import math
import textwrap
import threading
from functools import cache

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from agents.core.chart import ChartPanel, ChartSpec
from agents.results.formatting import clip, format_cell

BLUE = "#1f6fb2"
ORANGE = "#e08a00"
GREY = "#5b6068"
PALE_GREY = "#b9c0c9"
GRID_GREY = "#e6e9ed"
LINE_COLOURS = [BLUE, ORANGE, "#2a9d73", "#c0508f", "#6f5bb5", "#7a7f87"]

FONTS = ["DejaVu Sans", "Noto Sans CJK JP", "Noto Sans", "Hiragino Sans", "Arial Unicode MS", "Microsoft YaHei"]
TITLE_FONT_SIZE = 12
BODY_FONT_SIZE = 11
SMALL_FONT_SIZE = 10

# Sizes in inches. The narrower a chart is, the larger its text looks on a phone.
NARROW_WIDTH = 6.4
WIDE_WIDTH = 8
LINE_CHART_MARGINS = 2
LINE_PANEL_HEIGHT = 2.2
BAR_CHART_MARGINS = 1.5
BAR_ROW_HEIGHT = 0.34
DOTS_PER_INCH = 160

# Lengths in characters.
MAX_TITLE_LENGTH = 200
TITLE_LENGTH_PER_INCH = 9
MAX_LEGEND_LENGTH = 20
MAX_AXIS_TITLE_LENGTH = 24
MAX_BAR_LABEL_LENGTH = 36
MAX_NARROW_LABEL_LENGTH = 20
PANEL_TITLES_LENGTH = 60
BAR_AREA_LENGTH = 24

TEXT_INDENT = 0.012
"""Where the title and the note start, as a share of the width."""
BAR_GROUP_THICKNESS = 0.72
"""The share of a row that its bars fill."""
ROW_GROWTH_PER_SERIES = 0.6
LINE_HEADROOM = 1.04
MAX_POINTS_WITH_LARGE_MARKERS = 60
MAX_TIME_TICKS = 4
MAX_VALUE_INTERVALS = 5
TICK_DECIMALS = 10
"""Rounding to this many places removes floating-point noise."""

_LEGEND_PREFIX = " "
"""matplotlib leaves a label out of the legend if it starts with an underscore."""
_drawing_lock = threading.Lock()
"""matplotlib's settings and font caches are shared by all threads."""


def draw_chart(chart: ChartSpec) -> bytes | None:
    """Return the chart as a PNG, or None if the installed fonts cannot show all of its text."""
    image = io.BytesIO()
    with _drawing_lock:
        if not _can_show_text(chart):
            return None
        with matplotlib.rc_context():
            matplotlib.rc("font", family=list(_list_installed_fonts()), size=BODY_FONT_SIZE)
            matplotlib.rc("text", parse_math=False)
            matplotlib.rc("axes", edgecolor=PALE_GREY)
            matplotlib.rc("axes.spines", top=False, right=False)
            _build_figure(chart).savefig(image, format="png", dpi=DOTS_PER_INCH)
    return image.getvalue()


def _build_figure(chart: ChartSpec) -> Figure:
    width = _choose_width(chart)
    figure = Figure(figsize=(width, _choose_height(chart)), layout="constrained")
    title = textwrap.fill(clip(chart.title, MAX_TITLE_LENGTH), int(width * TITLE_LENGTH_PER_INCH))
    figure.suptitle(title, x=TEXT_INDENT, ha="left", fontweight="bold", fontsize=TITLE_FONT_SIZE)

    if chart.is_over_time:
        grid = figure.subplots(len(chart.panels), 1, sharex=True, squeeze=False)
        draw_panel = _draw_line_panel
    else:
        grid = figure.subplots(1, len(chart.panels), sharey=True, squeeze=False)
        draw_panel = _draw_bar_panel
    for axes, panel in zip(grid.flat, chart.panels, strict=True):
        axes.tick_params(length=0, pad=6, labelcolor=GREY if chart.is_over_time else "black")
        draw_panel(axes, panel, chart)

    handles, labels = grid.flat[0].get_legend_handles_labels()
    if len(labels) > 1:
        names = [_wrap_legend_entry(label.removeprefix(_LEGEND_PREFIX)) for label in labels]
        figure.legend(handles, names, loc="outside right center", frameon=False)

    notes = [chart.note] if chart.note else []
    if chart.unfinished:
        marks = "points" if not all(panel.has_columns for panel in chart.panels) else "bars"
        notes.append(f"Hollow {marks} are periods that are only partly counted")
    if notes:
        figure.supxlabel(". ".join(notes) + ".", x=TEXT_INDENT, ha="left", fontsize=SMALL_FONT_SIZE, color=GREY)
    return figure


def _wrap_legend_entry(name: str) -> str:
    return textwrap.fill(clip(name, 2 * MAX_LEGEND_LENGTH), MAX_LEGEND_LENGTH)


def _choose_width(chart: ChartSpec) -> float:
    has_legend = len(chart.panels[0].series) > 1
    has_panels_side_by_side = len(chart.panels) > 1 and not chart.is_over_time
    has_long_labels = max(map(len, chart.labels)) > MAX_NARROW_LABEL_LENGTH
    return WIDE_WIDTH if has_legend or has_panels_side_by_side or has_long_labels else NARROW_WIDTH


def _choose_height(chart: ChartSpec) -> float:
    if chart.is_over_time:
        return LINE_CHART_MARGINS + LINE_PANEL_HEIGHT * len(chart.panels)
    extra_series = len(chart.panels[0].series) - 1
    rows = len(chart.labels) * (1 + ROW_GROWTH_PER_SERIES * extra_series)
    return BAR_CHART_MARGINS + BAR_ROW_HEIGHT * rows


def _draw_line_panel(axes: Axes, panel: ChartPanel, chart: ChartSpec) -> None:
    colours = [BLUE, PALE_GREY] if panel.has_reference else LINE_COLOURS
    for colour, (name, values) in zip(colours, panel.series.items(), strict=False):
        if panel.has_columns:
            _draw_columns(axes, values, chart.unfinished)
        else:
            _draw_line(axes, name, values, colour, chart.unfinished)

    bottom, top = axes.get_ylim()
    axes.set_ylim(min(bottom, 0), max(top * LINE_HEADROOM, 0))
    axes.set_ylabel(textwrap.fill(clip(panel.name, 2 * MAX_AXIS_TITLE_LENGTH), MAX_AXIS_TITLE_LENGTH), color=GREY)
    axes.yaxis.set_major_locator(MaxNLocator(MAX_VALUE_INTERVALS, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _format_tick(value, panel.unit)))
    axes.grid(axis="y", color=GRID_GREY)
    axes.set_axisbelow(True)

    # The ticks count back from the end, so that the latest period always has one.
    tick_step = math.ceil(len(chart.labels) / MAX_TIME_TICKS)
    ticks = range(len(chart.labels))[::-tick_step]
    axes.set_xticks(ticks, [chart.labels[position] for position in ticks])


def _draw_line(axes: Axes, name: str, values: list[float], colour: str, unfinished: list[int]) -> None:
    """Draw a solid line through finished periods, and a dotted line to a hollow point for each unfinished one."""
    positions = range(len(values))
    solid = [math.nan if position in unfinished else values[position] for position in positions]
    marker_size = 4 if len(values) <= MAX_POINTS_WITH_LARGE_MARKERS else 2
    label = _LEGEND_PREFIX + name
    layer = 1 if colour == PALE_GREY else 2
    axes.plot(positions, solid, "o-", color=colour, linewidth=2, markersize=marker_size, label=label, zorder=layer)

    near_unfinished = {position + offset for position in unfinished for offset in (-1, 0, 1)}
    dotted = [values[position] if position in near_unfinished else math.nan for position in positions]
    axes.plot(positions, dotted, ":", color=colour)

    hollow = [values[position] for position in unfinished]
    axes.plot(unfinished, hollow, "o", color=colour, markerfacecolor="white", markersize=7)


def _draw_columns(axes: Axes, values: list[float], unfinished: list[int]) -> None:
    """Draw an upright bar for each period, and only its outline for an unfinished one."""
    edges = [_choose_bar_colour(value, 0) for value in values]
    fills = ["white" if position in unfinished else edge for position, edge in enumerate(edges)]
    axes.bar(range(len(values)), values, BAR_GROUP_THICKNESS, color=fills, edgecolor=edges)
    axes.axhline(0, color=PALE_GREY, linewidth=1)


def _draw_bar_panel(axes: Axes, panel: ChartPanel, chart: ChartSpec) -> None:
    for series_index, name in enumerate(panel.series):
        _draw_bars(axes, panel, name, series_index)

    labels = [clip(" ".join(label.split()), MAX_BAR_LABEL_LENGTH) for label in chart.labels]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)  # Reversed, so that the first row is at the top.

    left = min(axes.dataLim.x0, 0)
    right = max(axes.dataLim.x1, 0)
    longest_value = max(len(text.get_text()) for text in axes.texts)
    room_for_values = (right - left or 1) * len(chart.panels) * longest_value / BAR_AREA_LENGTH
    axes.set_xlim(left, right + room_for_values)
    axes.set_xticks([])

    title = clip(panel.name, PANEL_TITLES_LENGTH // len(chart.panels))
    axes.set_title(title, loc="left", fontsize=SMALL_FONT_SIZE, color=GREY)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.axvline(0, color=PALE_GREY, linewidth=1)


def _draw_bars(axes: Axes, panel: ChartPanel, name: str, series_index: int) -> None:
    """Draw one series as horizontal bars, each with its value written to the right."""
    values = panel.series[name]
    thickness = BAR_GROUP_THICKNESS / len(panel.series)
    positions = [row + (series_index + 0.5) * thickness - BAR_GROUP_THICKNESS / 2 for row in range(len(values))]
    lengths = [0 if math.isnan(value) else value for value in values]
    colours = [_choose_bar_colour(value, series_index) for value in values]
    axes.barh(positions, lengths, thickness, color=colours, label=_LEGEND_PREFIX + name)
    for position, length, value in zip(positions, lengths, values, strict=True):
        text = format_cell(None if math.isnan(value) else value, "", panel.unit)
        right_end = (max(length, 0), position)
        axes.annotate(text, right_end, (4, 0), textcoords="offset points", va="center", fontsize=SMALL_FONT_SIZE)


def _choose_bar_colour(value: float, series_index: int) -> str:
    if series_index > 0:  # Later series are there for comparison.
        return PALE_GREY
    return ORANGE if value < 0 else BLUE


def _format_tick(value: float, unit: str) -> str:
    return format_cell(round(value, TICK_DECIMALS), "", unit).removesuffix(".00").replace(".0%", "%")


def _can_show_text(chart: ChartSpec) -> bool:
    texts = [chart.title, *chart.labels]
    for panel in chart.panels:
        texts += [panel.name, *panel.series]
    code_points = {ord(character) for character in "".join(texts) if not character.isspace()}
    return code_points <= _load_supported_code_points()


@cache
def _list_installed_fonts() -> tuple[str, ...]:
    installed = set(font_manager.get_font_names())
    return tuple(name for name in FONTS if name in installed)


@cache
def _load_supported_code_points() -> frozenset[int]:
    code_points: set[int] = set()
    for name in _list_installed_fonts():
        code_points.update(font_manager.get_font(font_manager.findfont(name)).get_charmap())
    return frozenset(code_points)
