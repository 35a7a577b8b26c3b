"""What all figures share. Figures are plain dicts: graph_objects would cost milliseconds each."""

import colorsys
import copy
import operator
import re
import textwrap
from dataclasses import dataclass, field, replace
from functools import reduce
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.runs.catalog import RunEntry
from cpll_core.runs.profiles import profile_named
from cpll_core.trials.captions import CaptionFields, caption, file_stem
from dashboard.model.entries import Entry
from dashboard.model.origin import Origin

Json = dict[str, Any]

# Okabe and Ito's colour-blind-safe palette, with a shape for those who see no colour at all
METHOD_STYLES = {
    "proden": ("#0072B2", "circle", "●"),
    "pico": ("#E69F00", "square", "■"),
    "solar": ("#009E73", "diamond", "◆"),
    "records": ("#D55E00", "triangle-up", "▲"),
    "cwe": ("#CC79A7", "cross", "✚"),
    # Tol's muted palette
    "cc": ("#44AA99", "star-diamond", "✦"),
    "lws": ("#AA4499", "pentagon", "⬟"),
    "cavl": ("#A67C52", "triangle-left", "◀"),
    "crdpll": ("#CC6677", "triangle-right", "▶"),
    "pop": ("#6699CC", "diamond-tall", "♦"),
    "supervised": ("#888888", "bowtie", "⧓"),
}
OTHER_STYLES = (("#56B4E9", "star", "★"), ("#999933", "hexagon", "⬢"), ("#8877DD", "x", "✖"))
HUE_STEP = 0.382  # the golden angle, which keeps any number of further colours apart
HOLLOW_GLYPHS = str.maketrans("●■◆▲✚✦⬟◀▶♦⧓★⬢✖", "○□◇△✛✧⬠◁▷♢⋈☆⬡✕")
DASHES = ("longdash", "dashdot", "dash", "longdashdot", "dot")
CAPTION_WIDTH = 140
CURSOR = "cursor"  # names the shapes that saved charts leave out
LIVE_ALPHA = "{alpha}"  # the browser puts its slider's α in place of this
GREY = "#888888"
INK = "#1a1a1a"
GRID_LINE = "rgba(128,128,128,0.2)"
BAND = "rgba(128,128,128,0.22)"


@dataclass(frozen=True)
class Look:
    """How one entry is named and drawn."""

    name: str
    colour: str
    symbol: str
    glyph: str
    dash: str = "solid"

    @property
    def tint(self) -> str:
        """The colour made translucent, for areas behind lines."""
        red, green, blue = bytes.fromhex(self.colour[1:])
        return f"rgba({red},{green},{blue},0.25)"


def _other_style(number: int) -> tuple[str, str, str]:
    """The colour, symbol and glyph of a user's first method, their second, and so on."""
    colour, symbol, glyph = OTHER_STYLES[number % len(OTHER_STYLES)]
    if number >= len(OTHER_STYLES):
        parts = colorsys.hls_to_rgb(number * HUE_STEP % 1, 0.5, 0.6)
        colour = "#" + bytes(round(255 * part) for part in parts).hex()
    return colour, symbol, glyph


def look_of(entry: Entry) -> Look:
    """A method keeps its colour in every profile. Other profiles are hollow and dashed."""
    if not isinstance(entry, RunEntry):
        return Look(entry.title, *OTHER_STYLES[0])
    colour, symbol, glyph = METHOD_STYLES.get(entry.method) or _other_style(entry.method_number)
    if profile_named(entry.profile).is_default:
        return Look(entry.title, colour, symbol, glyph)
    dash = DASHES[(entry.profile_number - 1) % len(DASHES)]
    return Look(entry.title, colour, f"{symbol}-open", glyph.translate(HOLLOW_GLYPHS), dash)


def escape_plotly(text: str) -> str:
    """Escape text, since Plotly reads some HTML in labels and fills in %{…} in hover text."""
    return escape(text, quote=False).replace("%{", "%&#123;")


def numbers(values: ArrayLike) -> Any:
    """Nested lists for JSON, with null for NaN and infinity."""
    array = np.asarray(values, dtype=float)
    if (is_finite := np.isfinite(array)).all():
        return array.round(6).tolist()
    return np.where(is_finite, array.round(6), np.array(None)).tolist()


@dataclass
class Chart:
    """A figure, and the values in it that change with α."""

    title: str
    data: list[Json]
    layout: Json
    steps: list[Json] = field(default_factory=list)
    fields: CaptionFields = field(default_factory=dict)  # where they differ from its panel's
    origin: Origin | None = None  # if given, it replaces the panel's caption fields

    def made_by(self, origin: Origin) -> "Chart":
        """The same chart, with a record of what made it."""
        return replace(self, origin=origin)

    def described(self, panel: CaptionFields) -> CaptionFields:
        """The fields of its caption and file name. α follows the panel's slider, if any."""
        own = self.origin.fields if self.origin else panel
        if "alpha" in own and panel.get("alpha") == LIVE_ALPHA:
            own = own | {"alpha": LIVE_ALPHA}
        return own | self.fields

    def follow_alpha(self, path: list[str | int], values: list[Any]) -> None:
        """At step i of the slider, the figure's entry at `path` is values[i]."""
        self.steps.append({"path": path, "values": values})

    def at(self, step: int) -> "Chart":
        """A copy that is fixed at one step of the slider."""
        figure: Json = copy.deepcopy({"data": self.data, "layout": self.layout})
        for entry in self.steps:
            *parents, last = entry["path"]
            reduce(operator.getitem, parents, figure)[last] = entry["values"][step]
        return Chart(self.title, **figure, fields=self.fields, origin=self.origin)

    def for_saving(self, caption: str) -> Json:
        """Layout for a saved file, which needs a white background, title, legend and caption."""
        lines = textwrap.wrap(caption, CAPTION_WIDTH)
        below = 60 + 15 * len(lines)
        note = {"text": "<br>".join(map(escape_plotly, lines)), "showarrow": False, "align": "left"}
        note |= {"xref": "paper", "yref": "paper", "x": 0, "y": 0, "yshift": -55}
        note |= {"xanchor": "left", "yanchor": "top", "font": {"size": 11}}
        return {
            "title": {"text": escape_plotly(self.title)},
            "width": 900,
            "height": 420 + below,
            "margin": {"l": 70, "r": 20, "t": 50, "b": below},
            "paper_bgcolor": "white",
            "font": {"color": "#222", "family": "Arial, sans-serif", "size": 13},
            "showlegend": any("meta" in trace for trace in self.data),
            "legend": {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"},
            "annotations": [*self.layout.get("annotations", []), note],
        }

    def to_json(self, fields: CaptionFields) -> Json:
        """The chart as the browser takes it."""
        fields = self.described(fields)
        key = [trace["meta"] for trace in self.data if "meta" in trace]
        kind = re.sub(r"\W+", "-", self.title.partition(":")[0].lower(), flags=re.ASCII).strip("-")
        saving = {
            "name": file_stem(kind[:30], fields),
            "layout": self.for_saving(caption(fields)),
        }
        figure = {"title": self.title, "data": self.data, "layout": self.layout}
        return figure | {"steps": self.steps, "key": key, "saving": saving}


def legend_entry(name: str, glyph: str, colour: str) -> Json:
    """A trace's name, and its entry in the key that a panel's charts share."""
    return {"name": escape_plotly(name), "meta": {"name": name, "glyph": glyph, "colour": colour}}


def axis(title: str, **more: Any) -> Json:
    """An axis in the common style."""
    common = {"gridcolor": GRID_LINE, "zeroline": False, "fixedrange": True}
    return {"title": {"text": title, "standoff": 6}, **common, **more}


def layout(x: Json, y: Json, **more: Any) -> Json:
    """A layout in the common style."""
    transparent = "rgba(0,0,0,0)"
    return {
        "xaxis": x,
        "yaxis": y,
        "height": 290,
        "margin": {"l": 56, "r": 12, "t": 8, "b": 46},
        "showlegend": False,  # on the page, one key in HTML is tidier and draws faster
        "paper_bgcolor": transparent,
        "plot_bgcolor": transparent,
        "dragmode": False,
        **more,
    }


def fix_y_axis(chart: Chart, low: ArrayLike, high: ArrayLike) -> None:
    """Give the y axis these ends: numbers, or one for each step of α.

    The browser widens the axis to fit every ε, so that a drag needs to move only the marks.
    """
    ends = np.column_stack(np.broadcast_arrays(low, high))
    chart.layout["meta"] = {"hasFixedAxis": True}
    chart.layout["yaxis"]["range"] = numbers(ends[0])
    chart.layout["yaxis"]["title"].pop("standoff", None)  # or the title would move with the ticks
    if len(ends) > 1:
        chart.follow_alpha(["layout", "yaxis", "range"], numbers(ends))


def method_line(look: Look, x: ArrayLike, y: ArrayLike, markers: int = 0) -> Json:
    """`markers` limits how many points get the method's shape; 0 marks them all."""
    return {
        "type": "scatter",
        "mode": "lines+markers",
        **legend_entry(look.name, look.glyph, look.colour),
        "x": numbers(x),
        "y": numbers(y),
        "line": {"color": look.colour, "width": 2.5, "dash": look.dash},
        "marker": {"symbol": look.symbol, "size": 8, "maxdisplayed": markers},
        "hovertemplate": "%{y:.3f} at %{x}",
    }


def reference_line(name: str, x: ArrayLike, y: ArrayLike, dash: str, colour: str = GREY) -> Json:
    """A line with no markers."""
    line = {"color": colour, "width": 2, "dash": dash}
    return {
        "type": "scatter",
        "mode": "lines",
        **legend_entry(name, {"dash": "╌╌", "dot": "┈┈", "solid": "──"}[dash], colour),
        "x": numbers(x),
        "y": numbers(y),
        "line": line,
    }


def upright_line(x: float | None = 0) -> Json:
    """A vertical line across the whole chart."""
    line = {"color": GREY, "width": 2}
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": line}
