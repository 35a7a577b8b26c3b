"""Set size and coverage, against α and against ε."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.trials.verdict import NOISE_ALLOWANCE
from dashboard.content.figures.style import (
    BAND,
    CURSOR,
    HOLLOW_GLYPHS,
    Chart,
    Json,
    Look,
    axis,
    fix_y_axis,
    layout,
    legend_entry,
    method_line,
    numbers,
    reference_line,
    upright_line,
)

Tables = Mapping[float, pd.DataFrame]  # for each point of the x axis, a table with a row per α
MovingTrace = tuple[Json, np.ndarray]  # a trace, and its heights as steps of α × points

TITLES = {
    "mean_size": "Set size: smaller is more useful",
    "coverage": "Coverage: how often the set holds the true label",
    "gap": "Shortfall: coverage minus 1 − α",
}
Y_TITLES = {"mean_size": "labels per set", "coverage": "coverage", "gap": "coverage − (1 − α)"}
GAP_STEP = 0.025
SIZE_TOPS = np.outer(10.0 ** np.arange(7), [1, 1.5, 2, 3, 4, 6, 8]).ravel()
ALPHA_TITLE = "α, the share of misses allowed"


def _band(x: Sequence[float], low: np.ndarray, high: np.ndarray) -> list[Json]:
    """The claimed band. Where ε is unknown there is only its lower edge."""
    edge = reference_line("1 − α", x, low, "dash")
    if np.isnan(high).all():
        return [edge]
    return [edge, _area("claimed band", x, low, high, BAND)]


def _oracle_line(look: Look, x: ArrayLike, y: ArrayLike) -> Json:
    return reference_line(f"{look.name} oracle", x, y, "dot", look.colour)


def _area(name: str, x: Sequence[float], low: np.ndarray, high: np.ndarray, colour: str) -> Json:
    outline = {"x": numbers([*x, *x[::-1]]), "y": numbers([*low, *high[::-1]])}
    style = {"mode": "none", "fill": "toself", "fillcolor": colour, "hoverinfo": "skip"}
    return {"type": "scatter", **legend_entry(name, "▇▇", colour), **outline, **style}


def shade(chart: Chart, name: str, look: Look, low: np.ndarray, high: np.ndarray) -> None:
    """Add a range to a chart of `against_alpha`, with one `low` and `high` per α."""
    chart.data.insert(0, _area(name, chart.data[0]["x"], low, high, look.tint))
    _fix_axis_to_lines(chart, "coverage")


def _fix_coarse_axis(chart: Chart, metric: str, values: np.ndarray) -> None:
    """Fit the y axis to `values` (steps × points), with round ends that seldom change."""
    low = np.nan_to_num(np.fmin.reduce(values, axis=1), nan=0)
    high = np.nan_to_num(np.fmax.reduce(values, axis=1), nan=1)
    if metric == "mean_size":
        fix_y_axis(chart, 0, 1.03 * SIZE_TOPS[np.searchsorted(SIZE_TOPS, high)])
    else:
        fix_y_axis(chart, np.floor(10 * low - 0.1) / 10, np.ceil(10 * high - 0.1) / 10 + 0.02)


def _fix_axis_to_lines(chart: Chart, metric: str) -> None:
    """`_fix_coarse_axis` for a chart whose lines do not follow α."""
    drawn = [value for trace in chart.data for value in trace["y"]]
    _fix_coarse_axis(chart, metric, np.array([drawn], dtype=float))


def _moving_chart(metric: str, x: Json, moving: Sequence[MovingTrace]) -> Chart:
    ends = np.array(x["tickvals"])[[0, -1]]
    if x["type"] == "log":
        ends = np.log10(ends)
    margin = 0.05 * np.ptp(ends) or 0.05
    x = x | {"range": numbers([ends[0] - margin, ends[1] + margin])}
    chart = Chart(TITLES[metric], [trace for trace, _ in moving], layout(x, _y_axis(metric)))
    _fix_coarse_axis(chart, metric, np.hstack([values for _, values in moving]))
    for position, (_, values) in enumerate(moving):
        chart.follow_alpha(["data", position, "y"], numbers(values))
    return chart


def add_published(chart: Chart, alpha: float, sizes: Mapping[Look, float]) -> None:
    """Add each method's published set size at one α, as an open marker."""
    for look, size in sizes.items():
        marker = {"symbol": f"{look.symbol}-open", "size": 12, "color": look.colour}
        name = legend_entry(
            f"{look.name}, published", look.glyph.translate(HOLLOW_GLYPHS), look.colour
        )
        point = {"x": [alpha], "y": [size], "marker": marker | {"line": {"width": 2}}}
        chart.data.append({"type": "scatter", "mode": "markers", **name, **point})


def spread_name(look: Look) -> str:
    """What a legend calls the range of `spread_of`."""
    return f"{look.name} ± 2 standard deviations"


def spread_of(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends of the range in which one split's coverage usually lies."""
    coverage = table["coverage"].to_numpy()
    reach = 2 * table["coverage_sd"].to_numpy()
    return np.maximum(coverage - reach, 0), np.minimum(coverage + reach, 1)


def _by_step(tables: Tables, column: str) -> np.ndarray:
    """One column of each table, as steps × points."""
    return np.column_stack([table[column] for table in tables.values()])


def _moving_line(look: Look, tables: Tables, metric: str) -> MovingTrace:
    heights = _by_step(tables, metric)
    return method_line(look, list(tables), heights[0]), heights


def against_verified(metric: str, look: Look, tables: Tables) -> Chart:
    """One table for each number of verified labels. Every line follows α."""
    counts = list(tables)
    moving = []
    if metric == "coverage":
        target = _by_step(tables, "low")
        low, high = np.stack(list(map(spread_of, tables.values())), axis=-1)
        spread = _area(spread_name(look), counts, low[0], high[0], look.tint)
        moving.append((spread, np.hstack([low, high[:, ::-1]])))
        moving.append((reference_line("1 − α", counts, target[0], "dash"), target))
    moving.append(_moving_line(look, tables, metric))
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
        data.append(_oracle_line(look, alphas, table[metric]))
    x = axis(ALPHA_TITLE, range=[max(0, alphas[0] - 0.01), alphas[-1] + 0.01])
    chart = Chart(TITLES[metric], data, layout(x, _y_axis(metric)))
    if cursor:
        _fix_axis_to_lines(chart, metric)
        chart.layout["shapes"] = [upright_line() | {"name": CURSOR}]
        for end in ("x0", "x1"):
            chart.follow_alpha(["layout", "shapes", 0, end], alphas)
    return chart


def shortfall(tables: Mapping[Look, pd.DataFrame], focus: Look) -> Chart:
    """Coverage minus 1 − α, with the claimed band and the range of one method's noise."""
    first = tables[focus]
    alphas = first["alpha"].tolist()
    target = first["low"].to_numpy()
    gaps = {look: table.assign(gap=table["coverage"] - target) for look, table in tables.items()}
    chart = against_alpha("gap", gaps)
    reach = NOISE_ALLOWANCE * first["noise"].to_numpy()
    chart.data[:0] = [
        *_band(alphas, 0 * target, first["high"].to_numpy() - target),
        _area(f"noise of {focus.name}", alphas, -reach, reach, focus.tint),
    ]
    drawn = np.nan_to_num([reach, -reach, *(table["gap"] for table in gaps.values())])
    ends = np.array([min(drawn.min(), -GAP_STEP), max(drawn.max(), GAP_STEP)])
    # Coarse ends seldom move with ε.
    rounded = np.sign(ends) * GAP_STEP * 2 ** np.ceil(np.log2(np.abs(ends) / GAP_STEP))
    fix_y_axis(chart, *rounded)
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
    fix_y_axis(chart, targets - reach, np.minimum(targets + reach, 1.002))
    return chart


def against_epsilon(
    metric: str, tables: Mapping[Look, Tables], current: float, oracle: tuple[Look, Tables] | None
) -> Chart:
    """One table for each method and training ε. Every line follows α."""
    by_epsilon = {epsilon: table for found in tables.values() for epsilon, table in found.items()}
    by_epsilon = dict(sorted(by_epsilon.items()))
    epsilons = list(by_epsilon)
    moving: list[MovingTrace] = []
    if metric == "coverage":
        low = _by_step(by_epsilon, "low")
        high = _by_step(by_epsilon, "high")
        heights = (low, np.hstack([low, high[:, ::-1]]))
        moving += zip(_band(epsilons, low[0], high[0]), heights, strict=False)
    moving += [_moving_line(look, found, metric) for look, found in tables.items()]
    if oracle:
        look, found = oracle
        values = _by_step(found, metric)
        moving.append((_oracle_line(look, list(found), values[0]), values))
    is_wide = epsilons[0] > 0 and epsilons[-1] / epsilons[0] >= 10
    scale = "log" if is_wide else "linear"
    x = axis("ε that the model was trained at", tickvals=epsilons, type=scale)
    chart = _moving_chart(metric, x, moving)
    chart.layout["shapes"] = [upright_line(current) | {"name": CURSOR}]
    return chart
