"""Figures of the Compare page."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dashboard.content.figures.style import (
    GREY,
    INK,
    Chart,
    Json,
    Look,
    axis,
    escape_plotly,
    layout,
    legend_entry,
    method_line,
    numbers,
    reference_line,
    upright_line,
)
from dashboard.content.wording import fixed

# Both scales stay light, so that dark numbers can be read on all of them. Any shortfall is purple.
SIZE_SCALE = [[0, "#f4f6fa"], [1, "#8fa6d4"]]
COVERAGE_SCALE = [[0, "#b77fc9"], [0.4999, "#e3c6ee"], [0.5, "#e6f3f1"], [1, "#7cc4bc"]]
CELL_SIZE = 0.97  # of a heat map's cell, which leaves a thin gap


def _cell_axis(title: str, values: pd.Index) -> Json:
    ticks = {"tickvals": list(range(len(values))), "ticktext": [f"{value:g}" for value in values]}
    return axis(title, **ticks, range=[-0.5, len(values) - 0.5], showgrid=False)


def heat_map(title: str, values: pd.DataFrame, digits: int, target: float | None = None) -> Chart:
    """`values` has a row per ρ and a column per ε. With a `target`, values under it are purple.

    Each cell is a bar, because the small build of plotly.js has no heat map.
    """
    colours: Json = {"colorscale": SIZE_SCALE}
    if target is not None:
        colours = {"colorscale": COVERAGE_SCALE, "cmin": target - 0.2, "cmax": target + 0.2}
    cells = values.to_numpy(float)
    rows, columns = np.nonzero(~np.isnan(cells))
    texts = [fixed(value, digits) for value in cells[rows, columns]]
    trace = {
        "type": "bar",
        "x": columns.tolist(),
        "base": numbers(rows - CELL_SIZE / 2),
        "y": [CELL_SIZE] * len(texts),
        "width": CELL_SIZE,
        "marker": {"color": list(map(float, texts)), **colours},
        "text": texts,
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textfont": {"size": 14, "color": INK},
        "hoverinfo": "skip",
    }
    x = _cell_axis("ε, the chance of a false candidate", values.columns)
    y = _cell_axis("ρ, largest class / smallest", values.index)
    return Chart(title, [trace], layout(x, y, barmode="overlay"))


def grouped_points(
    title: str, y_title: str, tables: Mapping[Look, pd.DataFrame], target: float | None = None
) -> Chart:
    """Each table has a row per category, with its `mean` and its spread `std`."""
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            **legend_entry(look.name, look.glyph, look.colour),
            "x": table.index.tolist(),
            "y": numbers(table["mean"]),
            "error_y": {"array": numbers(table["std"].fillna(0)), "width": 0},
            "marker": {"color": look.colour, "symbol": look.symbol, "size": 10},
            "hovertemplate": "%{y:.3f}",
        }
        for look, table in tables.items()
    ]
    y = axis(y_title, rangemode="tozero")
    shapes = []
    if target is not None:
        # Grouped points would otherwise start their axis at 0, as bars do.
        lowest = min(target, *(table["mean"].fillna(1).min() for table in tables.values()))
        y = axis(y_title, range=[lowest - 0.05, 1.01])
        ends = {"x0": 0, "x1": 1, "xref": "paper", "y0": target, "y1": target}
        label = {"text": "1 − α", "textposition": "start", "yanchor": "bottom"}
        shapes = [{"type": "line", **ends, "line": {"color": GREY, "dash": "dash"}, "label": label}]
    x = axis("", type="category", automargin=True)
    return Chart(title, data, layout(x, y, scattermode="group", scattergap=0.4, shapes=shapes))


def gap_chart(gaps: Mapping[Look, Sequence[float]], title: str) -> Chart:
    """Each method's gap in fair size to the smallest, given as its mean, low and high."""
    data = []
    for row, (look, (mean, low, high)) in enumerate(gaps.items()):
        reach = {"array": numbers([high - mean]), "arrayminus": numbers([mean - low]), "width": 4}
        point: Json = method_line(look, [mean], [row]) | {"mode": "markers", "error_x": reach}
        point["marker"] |= {"size": 11, "color": look.colour}
        data.append(point | {"hovertemplate": "%{x:+.3f}"})
    x = axis("more labels per set")
    y = _rows_axis([look.name for look in gaps])
    figure = layout(x, y, shapes=[upright_line(0)], height=80 + 30 * len(gaps))
    return Chart(f"{title}: 95% intervals", data, figure)


def _rows_axis(names: Sequence[str]) -> Json:
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(escape_plotly, names))}
    return axis("", **ticks, range=[len(names) - 0.5, -0.5], automargin=True)


def critical_difference(ranks: Mapping[Look, float], tied: Sequence[Look], title: str) -> Chart:
    """Demšar's diagram: methods on an axis of mean ranks, with a dot on each of the `tied` ones.

    Each name has its own row, so that no line crosses it at any width. Dots replace the usual bar,
    which would also span methods that are not tied.
    """
    top = -0.6
    edge = 0.75
    data = []
    for row, (look, rank) in enumerate(ranks.items()):
        path = {"x": numbers([rank, rank, edge]), "y": [top, row, row]}
        line = {"color": look.colour, "width": 2.5}
        dot = {"color": look.colour, "size": [0, 13 if look in tied else 0, 0], "opacity": 1}
        style = {"mode": "lines+markers", "line": line, "marker": dot, "hoverinfo": "skip"}
        data.append({"type": "scatter", **path, **style})
    x = axis("", side="top", dtick=1, range=[edge, len(ranks) + 0.25], showline=True)
    y = _rows_axis([f"{look.name} {rank:.2f}" for look, rank in ranks.items()])
    y |= {"range": [len(ranks) - 0.5, top], "showgrid": False, "ticklabelstandoff": 6}
    margin = {"l": 12, "r": 12, "t": 28, "b": 8}
    figure = layout(x, y, margin=margin, height=round(36 + 26 * (len(ranks) - top)))
    if tied:
        title += ": ● ties with the leader"
    return Chart(title, data, figure)


def reliability_diagram(title: str, tables: Mapping[Look, pd.DataFrame]) -> Chart:
    """Each table has a row per bin, with its `confidence` and `accuracy`."""
    data = [reference_line("calibrated", [0, 1], [0, 1], "dash")]
    data += [
        method_line(look, bins["confidence"], bins["accuracy"]) for look, bins in tables.items()
    ]
    x = axis("the top label's probability", range=[0, 1.02])
    return Chart(title, data, layout(x, axis("how often it is right", range=[0, 1.02])))
