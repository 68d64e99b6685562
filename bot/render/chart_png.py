"""A chart as a PNG."""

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

COLOURS = ["#1f6fb2", "#e08a00", "#2a9d73", "#c0508f", "#6f5bb5", "#7a7f87"]
GREY, PALE = "#5b6068", "#b9c0c9"
_FONTS = ["DejaVu Sans", "Noto Sans CJK JP", "Noto Sans", "Hiragino Sans", "Arial Unicode MS", "Microsoft YaHei"]
_drawing = threading.Lock()
"""matplotlib's settings and font caches are shared by all threads."""


def draw_chart(chart: ChartSpec) -> bytes | None:
    """None if no installed font has the labels' letters."""
    names = [it for panel in chart.panels for it in (panel.name, *panel.series)]
    with _drawing:
        if not _letters().issuperset(map(ord, "".join("".join([chart.title, *chart.labels, *names]).split()))):
            return None
        with matplotlib.rc_context():
            matplotlib.rc("font", family=list(_installed()), size=11)
            matplotlib.rc("text", parse_math=False)
            matplotlib.rc("axes", edgecolor=PALE)
            matplotlib.rc("axes.spines", top=False, right=False)
            picture = io.BytesIO()
            _figure(chart).savefig(picture, format="png", dpi=160)
    return picture.getvalue()


def _figure(chart: ChartSpec) -> Figure:
    count, rows = len(chart.panels), len(chart.labels) * (1 + 0.6 * (len(chart.panels[0].series) - 1))
    height = 2 + 2.2 * count if chart.is_over_time else 1.5 + 0.34 * rows
    is_crowded = len(chart.panels[0].series) > 1 or (count > 1 and not chart.is_over_time)
    is_crowded |= max(map(len, chart.labels)) > 20
    width = 8 if is_crowded else 6.4  # The narrower it is, the larger its letters on a phone.
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(
        textwrap.fill(clip(chart.title, 200), int(width * 9)), x=0.012, ha="left", fontweight="bold", fontsize=12
    )
    grid = (
        figure.subplots(count, 1, sharex=True, squeeze=False)
        if chart.is_over_time
        else figure.subplots(1, count, sharey=True, squeeze=False)
    )
    for axes, panel in zip(grid.flat, chart.panels, strict=True):
        axes.tick_params(length=0, pad=6, labelcolor=GREY if chart.is_over_time else "black")
        (_lines if chart.is_over_time else _bars)(axes, panel, chart)
    handles, names = grid.flat[0].get_legend_handles_labels()
    if names[1:]:
        figure.legend(handles, [clip(it[1:], 24) for it in names], loc="outside right center", frameon=False)
    notes = [chart.note, "Hollow points are periods that are only partly counted" if chart.unfinished else ""]
    if any(notes):
        figure.supxlabel(". ".join(filter(None, notes)) + ".", x=0.012, ha="left", fontsize=10, color=GREY)
    return figure


def _lines(axes: Axes, panel: ChartPanel, chart: ChartSpec) -> None:
    places, partial = range(len(chart.labels)), chart.unfinished
    beside = {near for at in partial for near in (at - 1, at, at + 1)}
    for colour, (name, heights) in zip(COLOURS, panel.series.items(), strict=False):
        whole = [math.nan if at in partial else it for at, it in enumerate(heights)]
        # A legend leaves out a label that starts with an underscore.
        axes.plot(
            places,
            whole,
            color=colour,
            linewidth=2,
            marker="o",
            markersize=4 if len(places) <= 60 else 2,
            label=f" {name}",
        )
        axes.plot(places, [it if at in beside else math.nan for at, it in enumerate(heights)], ":", color=colour)
        axes.plot(partial, [heights[at] for at in partial], "o", color=colour, markerfacecolor="white", markersize=7)
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, 0), max(high * 1.04, 0))
    axes.set_ylabel(clip(panel.name, 30), color=GREY)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda height, _: _tick(height, panel.unit)))
    axes.grid(axis="y", color="#e6e9ed")
    ticks = places[:: -math.ceil(len(places) / 4)]
    axes.set_xticks(ticks, [chart.labels[at] for at in ticks])


def _bars(axes: Axes, panel: ChartPanel, chart: ChartSpec) -> None:
    thickness = 0.72 / len(panel.series)
    for at, (name, heights) in enumerate(panel.series.items()):
        colours = [PALE if at else COLOURS[1] if height < 0 else COLOURS[0] for height in heights]
        places = [place + (at + 0.5) * thickness - 0.36 for place in range(len(heights))]
        lengths = [0 if math.isnan(it) else it for it in heights]
        axes.barh(places, lengths, thickness, color=colours, label=f" {name}")
        for place, length, height in zip(places, lengths, heights, strict=True):
            text, at_right = (
                format_cell(None if math.isnan(height) else height, "", panel.unit),
                (max(length, 0), place),
            )
            axes.annotate(text, at_right, (4, 0), textcoords="offset points", va="center", fontsize=10)
    axes.set_yticks(range(len(chart.labels)), [clip(" ".join(it.split()), 28) for it in chart.labels])
    axes.set_ylim(len(chart.labels) - 0.5, -0.5)
    left, right = min(axes.dataLim.x0, 0), max(axes.dataLim.x1, 0)
    room = (right - left or 1) * len(chart.panels) * max(len(it.get_text()) for it in axes.texts) / 24
    axes.set_xlim(left, right + room)
    axes.set_xticks([])
    axes.set_title(clip(panel.name, 60 // len(chart.panels)), loc="left", fontsize=10, color=GREY)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.axvline(0, color=PALE, linewidth=1)


def _tick(height: float, unit: str) -> str:
    return format_cell(round(height, 10), "", unit).removesuffix(".00").replace(".0%", "%")


@cache
def _installed() -> tuple[str, ...]:
    present = set(font_manager.get_font_names())
    return tuple(name for name in _FONTS if name in present)


@cache
def _letters() -> frozenset[int]:
    return frozenset(
        code for name in _installed() for code in font_manager.get_font(font_manager.findfont(name)).get_charmap()
    )
