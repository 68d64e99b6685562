"""Draws a chart as a PNG image."""

import io
import math
import textwrap
import threading
from functools import cache

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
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
SMALL_FONT_SIZE = 10.5

# Sizes in inches. A phone shows the picture about 320 pixels wide, where a point of text is then about a pixel.
WIDTH = 4.6
TEXT_LINE_HEIGHT = 0.21
MARGINS = 0.3
LINE_PANEL_HEIGHT = 2.3
BAR_PANEL_MARGINS = 0.35
BAR_ROW_HEIGHT = 0.29
DOTS_PER_INCH = 220

# Lengths in characters.
MAX_TITLE_LENGTH = 200
TITLE_LINE_LENGTH = 40
LINE_LENGTH = 50
MAX_SIDE_LABEL_LENGTH = 16
"""If a bar's label is longer, each label goes above its bar."""
LEGEND_KEY_LENGTH = 7
TIME_AXIS_LENGTH = 40
TIME_TICK_GAP = 2

TEXT_INDENT = 0.012
"""Where the title and the note start, as a share of the width."""
BAR_GROUP_THICKNESS = 0.72
"""The share of a row that its bars fill."""
ROW_GROWTH_PER_SERIES = 0.8
LABEL_ROW_HEIGHT = 0.7
"""What a label above its bar adds, in rows."""
LINE_HEADROOM = 1.04
MAX_POINTS_WITH_MARKERS = 40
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
    """Stack the title, the legend, the panels and the note, so that each has the whole width."""
    title = textwrap.wrap(clip(chart.title, MAX_TITLE_LENGTH), TITLE_LINE_LENGTH)
    note = textwrap.wrap(_write_note(chart), LINE_LENGTH)
    names = [clip(" ".join(name.split()), LINE_LENGTH - LEGEND_KEY_LENGTH) for name in chart.panels[0].series]
    legend_columns = max(LINE_LENGTH // (max(map(len, names)) + LEGEND_KEY_LENGTH), 1)
    legend_lines = math.ceil(len(names) / legend_columns) if len(names) > 1 else 0

    heights = [TEXT_LINE_HEIGHT * legend_lines] if legend_lines else []
    heights += [_measure_panel(panel, chart) for panel in chart.panels]
    height = MARGINS + TEXT_LINE_HEIGHT * (len(title) + len(note)) + sum(heights)
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle("\n".join(title), x=TEXT_INDENT, ha="left", fontweight="bold", fontsize=TITLE_FONT_SIZE)
    if note:
        figure.supxlabel("\n".join(note), x=TEXT_INDENT, ha="left", fontsize=SMALL_FONT_SIZE, color=GREY)

    panel_area: FigureBase = figure
    if legend_lines:
        rows = figure.add_gridspec(2, height_ratios=[heights[0], sum(heights[1:])])
        legend_area, panel_area = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    grid = panel_area.subplots(len(chart.panels), 1, sharex=chart.is_over_time, squeeze=False)
    draw_panel = _draw_line_panel if chart.is_over_time else _draw_bar_panel
    for axes, panel in zip(grid.flat, chart.panels, strict=True):
        axes.tick_params(length=0, pad=6, labelcolor=GREY if chart.is_over_time else "black", labelsize=SMALL_FONT_SIZE)
        draw_panel(axes, panel, chart)
    if legend_lines:
        handles, _ = grid.flat[0].get_legend_handles_labels()
        spacing = {"borderpad": 0, "borderaxespad": 0.4, "labelspacing": 0.3, "columnspacing": 1, "handlelength": 1.2}
        legend_area.legend(
            handles,
            [_LEGEND_PREFIX + name for name in names[: len(handles)]],
            loc="upper left",
            ncols=legend_columns,
            frameon=False,
            fontsize=SMALL_FONT_SIZE,
            handletextpad=0.2,
            **spacing,
        )
    return figure


def _write_note(chart: ChartSpec) -> str:
    notes = [chart.note] if chart.note else []
    if chart.unfinished:
        marks = "points" if not all(panel.has_columns for panel in chart.panels) else "bars"
        notes.append(f"Hollow {marks} are periods that are only partly counted")
    return " ".join(f"{note.removesuffix('.')}." for note in notes)


def _measure_panel(panel: ChartPanel, chart: ChartSpec) -> float:
    """Return a panel's height in inches."""
    if chart.is_over_time:
        return LINE_PANEL_HEIGHT
    return BAR_PANEL_MARGINS + BAR_ROW_HEIGHT * len(chart.labels) * sum(_measure_row(panel, chart))


def _measure_row(panel: ChartPanel, chart: ChartSpec) -> tuple[float, float]:
    """Return the heights of a row's label, which is 0 if that stands beside the bars, and of its bars."""
    has_long_labels = max(map(len, chart.labels)) > MAX_SIDE_LABEL_LENGTH
    return LABEL_ROW_HEIGHT if has_long_labels else 0, 1 + ROW_GROWTH_PER_SERIES * (len(panel.series) - 1)


def _set_panel_title(axes: Axes, panel: ChartPanel, length: int) -> None:
    axes.set_title(clip(panel.name, length), loc="left", fontsize=SMALL_FONT_SIZE, color=GREY)


def _draw_line_panel(axes: Axes, panel: ChartPanel, chart: ChartSpec) -> None:
    colours = [BLUE, PALE_GREY] if panel.has_reference else LINE_COLOURS
    for colour, (name, values) in zip(colours, panel.series.items(), strict=False):
        if panel.has_columns:
            _draw_columns(axes, values, chart.unfinished)
        else:
            _draw_line(axes, name, values, colour, chart.unfinished)

    bottom, top = axes.get_ylim()
    axes.set_ylim(min(bottom, 0), max(top * LINE_HEADROOM, 0))
    _set_panel_title(axes, panel, TIME_AXIS_LENGTH)
    axes.yaxis.set_major_locator(MaxNLocator(MAX_VALUE_INTERVALS, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _format_tick(value, panel.unit)))
    axes.grid(axis="y", color=GRID_GREY)
    axes.set_axisbelow(True)

    # The ticks count back from the end, so that the latest period always has one.
    tick_count = max(TIME_AXIS_LENGTH // (max(map(len, chart.labels)) + TIME_TICK_GAP), 1)
    tick_step = math.ceil(len(chart.labels) / tick_count)
    ticks = range(len(chart.labels))[::-tick_step]
    axes.tick_params(axis="x", length=4, pad=3, color=PALE_GREY)
    axes.set_xticks(ticks, [chart.labels[position] for position in ticks])


def _draw_line(axes: Axes, name: str, values: list[float], colour: str, unfinished: list[int]) -> None:
    """Draw a solid line through finished periods, and a dotted line to a hollow point for each unfinished one."""
    positions = range(len(values))
    solid = [math.nan if position in unfinished else values[position] for position in positions]
    marker_size, width = (4, 2) if len(values) <= MAX_POINTS_WITH_MARKERS else (1.5, 1.3)
    label = _LEGEND_PREFIX + name
    layer = 1 if colour == PALE_GREY else 2
    axes.plot(positions, solid, "o-", color=colour, linewidth=width, markersize=marker_size, label=label, zorder=layer)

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
    label_height, bars_height = _measure_row(panel, chart)
    centres = [row * (label_height + bars_height) for row in range(len(chart.labels))]
    for series_index, name in enumerate(panel.series):
        _draw_bars(axes, panel, name, series_index, centres, bars_height)
    longest_value = max(len(text.get_text()) for text in axes.texts) + 1

    labels = [clip(" ".join(label.split()), LINE_LENGTH) for label in chart.labels]
    area_length = LINE_LENGTH - (0 if label_height else max(map(len, labels)) + 1)
    if label_height:
        axes.set_yticks([])
        for centre, label in zip(centres, labels, strict=True):
            place = (0, centre - bars_height / 2 - label_height / 3)
            axes.annotate(label, place, xycoords=("axes fraction", "data"), va="center", fontsize=SMALL_FONT_SIZE)
    else:
        axes.set_yticks(centres, labels)
        axes.axvline(0, color=PALE_GREY, linewidth=1)
    axes.set_ylim(centres[-1] + bars_height / 2, -bars_height / 2 - label_height)  # The first row is at the top.

    left = min(axes.dataLim.x0, 0)
    right = max(axes.dataLim.x1, 0)
    room_for_values = (right - left or 1) * longest_value / max(area_length - longest_value, 1)
    axes.set_xlim(left, right + room_for_values)
    axes.set_xticks([])
    _set_panel_title(axes, panel, area_length)
    axes.spines[["left", "bottom"]].set_visible(False)


def _draw_bars(
    axes: Axes, panel: ChartPanel, name: str, series_index: int, centres: list[float], row_height: float
) -> None:
    """Draw one series as horizontal bars, each with its value written to the right."""
    values = panel.series[name]
    thickness = row_height * BAR_GROUP_THICKNESS / len(panel.series)
    positions = [centre + (series_index + 0.5 - len(panel.series) / 2) * thickness for centre in centres]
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
