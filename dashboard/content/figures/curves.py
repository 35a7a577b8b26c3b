"""Set size and coverage, against α and against ε."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cpll_core.trials.verdict import NOISE_ALLOWANCE
from dashboard.content.figures.style import (
    BAND,
    CURSOR,
    HOLLOW_GLYPHS,
    Chart,
    Json,
    Look,
    axis,
    hold_still,
    layout,
    method_line,
    named,
    numbers,
    reference_line,
    upright_line,
)

TITLES = {
    "mean_size": "Set size: smaller is more useful",
    "coverage": "Coverage: how often the set holds the true label",
    "gap": "Shortfall: coverage minus 1 − α",
}
Y_TITLES = {"mean_size": "labels per set", "coverage": "coverage", "gap": "coverage − (1 − α)"}
GAP_STEP = 0.025
SIZE_TOPS = np.outer(10.0 ** np.arange(7), [1, 1.5, 2, 3, 4, 6, 8]).ravel()
ALPHA_TITLE = "α, the share of misses allowed"
ORACLE_NAME = "oracle"


def _band(x: Sequence[float], low: np.ndarray, high: np.ndarray) -> list[Json]:
    """The claimed band. Where ε is unknown there is only its lower edge."""
    edge = reference_line("1 − α", x, low, "dash")
    if np.isnan(high).all():
        return [edge]
    return [edge, _area("claimed band", x, low, high, BAND)]


def _area(name: str, x: Sequence[float], low: np.ndarray, high: np.ndarray, colour: str) -> Json:
    outline = {"x": numbers([*x, *x[::-1]]), "y": numbers([*low, *high[::-1]])}
    style = {"mode": "none", "fill": "toself", "fillcolor": colour, "hoverinfo": "skip"}
    return {"type": "scatter", **named(name, "▇▇", colour), **outline, **style}


def shade(chart: Chart, name: str, look: Look, low: np.ndarray, high: np.ndarray) -> None:
    """Add a range to a chart of `against_alpha`, with one `low` and `high` per α."""
    chart.data.insert(0, _area(name, chart.data[0]["x"], low, high, look.wash))
    _hold_all(chart, "coverage")


def _hold_coarsely(chart: Chart, metric: str, values: np.ndarray) -> None:
    """Fit the y axis to steps × points, with ends so coarse that they seldom move."""
    low = np.nan_to_num(np.fmin.reduce(values, axis=1), nan=0)
    high = np.nan_to_num(np.fmax.reduce(values, axis=1), nan=1)
    if metric == "mean_size":
        hold_still(chart, 0, 1.03 * SIZE_TOPS[np.searchsorted(SIZE_TOPS, high)])
    else:
        hold_still(chart, np.floor(10 * low - 0.1) / 10, np.ceil(10 * high - 0.1) / 10 + 0.02)


def _hold_all(chart: Chart, metric: str) -> None:
    """`_hold_coarsely`, for a chart whose lines do not follow α."""
    drawn = [value for trace in chart.data for value in trace["y"]]
    _hold_coarsely(chart, metric, np.array([drawn], dtype=float))


def _moving_chart(metric: str, x: Json, moving: Sequence[tuple[Json, np.ndarray]]) -> Chart:
    """Each trace comes with its heights at every step of α, as steps × points."""
    ends = np.array(x["tickvals"])[[0, -1]]
    if x["type"] == "log":
        ends = np.log10(ends)
    margin = 0.05 * np.ptp(ends) or 0.05
    x = x | {"range": numbers([ends[0] - margin, ends[1] + margin])}
    chart = Chart(TITLES[metric], [trace for trace, _ in moving], layout(x, _y_axis(metric)))
    _hold_coarsely(chart, metric, np.hstack([values for _, values in moving]))
    for position, (_, values) in enumerate(moving):
        chart.follow_alpha(["data", position, "y"], numbers(values))
    return chart


def add_published(chart: Chart, alpha: float, sizes: Mapping[Look, float]) -> None:
    """Add each method's published set size at one α, as an open marker."""
    for look, size in sizes.items():
        marker = {"symbol": f"{look.symbol}-open", "size": 12, "color": look.colour}
        name = named(f"{look.name}, published", look.glyph.translate(HOLLOW_GLYPHS), look.colour)
        point = {"x": [alpha], "y": [size], "marker": marker | {"line": {"width": 2}}}
        chart.data.append({"type": "scatter", "mode": "markers", **name, **point})


def against_verified(metric: str, look: Look, tables: Mapping[int, pd.DataFrame]) -> Chart:
    """One table of `over_draws` for each number of verified labels. Everything follows α."""
    counts = list(tables)

    def by_step(column: str) -> np.ndarray:
        return np.column_stack([table[column] for table in tables.values()])

    moving = [(method_line(look, counts, by_step(metric)[0]), by_step(metric))]
    if metric == "coverage":
        target = 1 - by_step("alpha")
        low = by_step("low")
        high = by_step("high")
        spread = _area("95% of draws", counts, low[0], high[0], look.wash)
        moving = [
            (spread, np.hstack([low, high[:, ::-1]])),
            (reference_line("1 − α", counts, target[0], "dash"), target),
            *moving,
        ]
    return _moving_chart(metric, axis("verified labels", tickvals=counts, type="log"), moving)


def _y_axis(metric: str) -> Json:
    return axis(Y_TITLES[metric], rangemode="tozero" if metric == "mean_size" else "normal")


def against_alpha(
    metric: str,
    tables: Mapping[Look, pd.DataFrame],
    oracle: tuple[Look, pd.DataFrame] | None = None,
    cursor: bool = True,
) -> Chart:
    """Each table has a row per α. The first one's `low` and `high` give the band."""
    first = next(iter(tables.values()))
    alphas = first["alpha"].tolist()
    data = (
        _band(alphas, first["low"].to_numpy(), first["high"].to_numpy())
        if metric == "coverage"
        else []
    )
    data += [
        method_line(look, table["alpha"], table[metric], markers=5)
        for look, table in tables.items()
    ]
    if oracle:
        look, table = oracle
        data.append(
            reference_line(f"{look.name} {ORACLE_NAME}", alphas, table[metric], "dot", look.colour)
        )
    x = axis(ALPHA_TITLE, range=[max(0, alphas[0] - 0.01), alphas[-1] + 0.01])
    chart = Chart(TITLES[metric], data, layout(x, _y_axis(metric)))
    if cursor:
        _hold_all(chart, metric)
        chart.layout["shapes"] = [upright_line() | {"name": CURSOR}]
        for end in ("x0", "x1"):
            chart.follow_alpha(["layout", "shapes", 0, end], alphas)
    return chart


def shortfall(tables: Mapping[Look, pd.DataFrame], focus: Look) -> Chart:
    """Coverage minus 1 − α, with the claimed band and what noise can do to one method."""
    first = tables[focus]
    alphas = first["alpha"].tolist()
    target = first["low"].to_numpy()
    gaps = {look: table.assign(gap=table["coverage"] - target) for look, table in tables.items()}
    chart = against_alpha("gap", gaps)
    reach = NOISE_ALLOWANCE * first["noise"].to_numpy()
    chart.data[:0] = [
        *_band(alphas, 0 * target, first["high"].to_numpy() - target),
        _area(f"noise of {focus.name}", alphas, -reach, reach, focus.wash),
    ]
    drawn = np.nan_to_num([reach, -reach, *(table["gap"] for table in gaps.values())])
    ends = np.array([min(drawn.min(), -GAP_STEP), max(drawn.max(), GAP_STEP)])
    # Coarse ends seldom move with ε.
    rounded = np.sign(ends) * GAP_STEP * 2 ** np.ceil(np.log2(np.abs(ends) / GAP_STEP))
    hold_still(chart, *rounded)
    chart.layout["yaxis"]["tickformat"] = "+.2f"
    return chart


def split_by_split(look: Look, coverage: np.ndarray, targets: np.ndarray) -> Chart:
    """`coverage` is steps × splits, and `targets` has 1 − α at each step."""
    splits = list(range(1, coverage.shape[1] + 1))
    ends = [0, len(splits) + 1]
    points = method_line(replace(look, name="one split"), splits, coverage[0])
    points["mode"] = "markers"
    points["marker"] |= {"size": 11, "color": look.colour}
    data = [points, reference_line("1 − α", ends, targets[[0, 0]], "dash")]
    figure = layout(axis("split", range=ends), _y_axis("coverage"))
    chart = Chart("Coverage of each split", data, figure)
    chart.follow_alpha(["data", 0, "y"], numbers(coverage))
    chart.follow_alpha(["data", 1, "y"], numbers(np.column_stack([targets, targets])))
    reach = max(2 * GAP_STEP, 1.1 * np.abs(coverage.T - targets).max())
    hold_still(chart, targets - reach, np.minimum(targets + reach, 1.002))
    return chart


def against_epsilon(
    metric: str,
    tables: Mapping[Look, Mapping[float, pd.DataFrame]],
    current: float,
    oracle: tuple[Look, Mapping[float, pd.DataFrame]] | None = None,
) -> Chart:
    """One table, with a row per α, for each method and training ε. Every line follows α."""

    def by_step(by_epsilon: Mapping[float, pd.DataFrame], column: str) -> np.ndarray:
        return np.column_stack([table[column] for table in by_epsilon.values()])

    moving: list[tuple[Json, np.ndarray]] = []
    if metric == "coverage":
        bands = dict(
            sorted({e: t for by_epsilon in tables.values() for e, t in by_epsilon.items()}.items())
        )
        low = by_step(bands, "low")
        high = by_step(bands, "high")
        moving += zip(
            _band(list(bands), low[0], high[0]),
            (low, np.hstack([low, high[:, ::-1]])),
            strict=False,
        )
    for look, by_epsilon in tables.items():
        values = by_step(by_epsilon, metric)
        moving.append((method_line(look, list(by_epsilon), values[0]), values))
    if oracle:
        look = oracle[0]
        values = by_step(oracle[1], metric)
        moving.append(
            (
                reference_line(
                    f"{look.name} {ORACLE_NAME}", list(oracle[1]), values[0], "dot", look.colour
                ),
                values,
            )
        )
    epsilons = sorted({epsilon for by_epsilon in tables.values() for epsilon in by_epsilon})
    uneven = epsilons[0] > 0 and epsilons[-1] / epsilons[0] >= 10
    x = axis(
        "ε that the model was trained at", tickvals=epsilons, type="log" if uneven else "linear"
    )
    chart = _moving_chart(metric, x, moving)
    chart.layout["shapes"] = [upright_line(current) | {"name": CURSOR}]
    return chart
