"""Figures of the Compare page."""

from collections.abc import Mapping

import pandas as pd

from dashboard.figures.style import GREY, Chart, Look, axis, layout, named, numbers

# Purple is short of the target, and teal is past it.
COVERAGE_SCALE = [[0, "#762a83"], [0.5, "#f0f0f0"], [1, "#1b7878"]]


def heat_map(title: str, values: pd.DataFrame, digits: int, target: float | None = None) -> Chart:
    """`values` has a row per ρ and a column per ε."""
    colours = {"colorscale": [[0, "#f0f0f0"], [1, "#3b4a6b"]]}
    trace = {
        "type": "heatmap",
        "x": [f"{epsilon:g}" for epsilon in values.columns],
        "y": [f"{rho:g}" for rho in values.index],
        "z": numbers(values),
        "texttemplate": f"%{{z:.{digits}f}}",
        "textfont": {"size": 14},
        "hoverongaps": False,
        "hovertemplate": "ε %{x}, ρ %{y}: %{z:.3f}<extra></extra>",
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        **(
            colours
            if target is None
            else {"colorscale": COVERAGE_SCALE, "zmin": target - 0.2, "zmax": target + 0.2}
        ),
    }
    x = axis("ε, the chance of a false candidate", type="category", showgrid=False)
    y = axis("ρ, largest class / smallest", type="category", showgrid=False)
    return Chart(title, [trace], layout(x, y))


def grouped_points(
    title: str, y_title: str, tables: Mapping[Look, pd.DataFrame], target: float | None = None
) -> Chart:
    """Each table has a row per category, with its `mean` and its spread `std`."""
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            **named(look.name, look.glyph, look.colour),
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
