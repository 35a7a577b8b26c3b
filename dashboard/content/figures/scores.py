"""Calibration scores and set sizes."""

from collections.abc import Mapping

import numpy as np

from dashboard.content.figures.style import (
    Chart,
    Json,
    Look,
    axis,
    fix_y_axis,
    layout,
    legend_entry,
    numbers,
    reference_line,
    upright_line,
)

BINS = 40
MOST_STRETCH = 30
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _stretched(tail_masses: np.ndarray, most: float) -> np.ndarray:
    """−log10(1 − S): 0.9 is at 1 and 0.999 at 3, so scores near 1 stay apart."""
    return -np.log10(np.clip(tail_masses, 10.0**-most, 1))


def _stretched_axis(most: int) -> Json:
    ticks = list(range(0, most + 1, -(-most // 6)))
    text = [
        f"{1 - 10.0**-n:.{n}f}" if n <= 3 else f"1−10{str(-n).translate(SUPERSCRIPTS)}"
        for n in ticks
    ]
    return axis("score, stretched near 1", tickvals=ticks, ticktext=text, range=[0, 1.05 * most])


def _plain_axis(most: float) -> Json:
    gap = 0.2 * np.ceil(most / 1.4)
    ticks = numbers(np.arange(0, 1.02 * most, gap))
    text = [f"{tick:g}" for tick in ticks]
    return axis("score", tickvals=ticks, ticktext=text, range=[0, 1.02 * most])


def _steps(name: str, centres: np.ndarray, heights: np.ndarray, look: Look | None) -> Json:
    """A histogram as one line, which redraws faster than bars. With a look, it is filled."""
    trace = reference_line(name, centres, heights, "dot")
    if look:
        trace = reference_line(name, centres, heights, "solid", look.colour)
        trace |= legend_entry(name, "▇", look.colour) | {"fill": "tozeroy", "fillcolor": look.tint}
    trace["line"]["shape"] = "hvh"
    return trace


def score_histogram(
    look: Look,
    tail_masses: Mapping[str, np.ndarray],
    thresholds: Mapping[str, np.ndarray],
    stretch: bool = True,
) -> Chart:
    """The first of `tail_masses` is filled, and others outlined. `thresholds` have one per α."""
    pooled = np.concatenate(list(tail_masses.values()))
    if stretched := stretch and pooled.min() >= 0:
        smallest = np.quantile(pooled[pooled > 0], 0.002) if pooled.any() else 1
        most = int(np.clip(np.ceil(-np.log10(smallest)), 1, MOST_STRETCH))
        x = _stretched_axis(most)
        edges = np.linspace(0, most, BINS + 1)
    else:
        edges = np.linspace(0, max(1, 1 - pooled.min()), BINS + 1)  # penalised scores pass 1
        x = _plain_axis(edges[-1])

    def position(values: np.ndarray) -> np.ndarray:
        return _stretched(values, edges[-1]) if stretched else np.clip(1 - values, 0, edges[-1])

    data: list[Json] = []
    centres = edges[1] * (np.arange(-1, BINS + 1) + 0.5)  # and an empty bin at each end
    for name, values in tail_masses.items():
        counts = np.pad(np.histogram(position(values), edges)[0], 1)
        outline = _steps(name, centres, counts, None if data else look)
        data.append(outline | {"hovertemplate": "%{y} rows"})
    y = axis("rows", rangemode="tozero")
    chart = Chart(f"Calibration scores of {look.name}", data, layout(x, y, shapes=[]))
    fix_y_axis(chart, 0, 1.05 * max(max(outline["y"]) for outline in data))
    for number, (name, values) in enumerate(thresholds.items()):
        label = {"text": f" {name} ", "textangle": 0, "yanchor": "top"}
        label["xanchor"] = "left" if number else "right"  # a second threshold is the higher one
        label["textposition"] = "middle" if number else "end"
        shape = upright_line() | {"label": label}
        shape["line"]["dash"] = "dot" if number else "solid"  # as the outlines are
        chart.layout["shapes"].append(shape)
        for end in ("x0", "x1"):
            chart.follow_alpha(["layout", "shapes", number, end], numbers(position(values)))
    return chart


def size_histogram(look: Look, shares: np.ndarray) -> Chart:
    """`shares` is steps × sizes, from size 0 on."""
    padded = np.pad(shares, ((0, 0), (1, 1)))  # so that the first and last steps are whole
    sizes = np.arange(padded.shape[1]) - 1
    steps = _steps("sets", sizes, padded[0], look)
    del steps["meta"]
    steps["hovertemplate"] = "%{y:.1%} have %{x} labels<extra></extra>"
    x = axis("labels in the set", range=[-0.6, shares.shape[1] - 0.4])
    y = axis("share of test rows", tickformat=".0%")
    chart = Chart(f"Set sizes of {look.name}", [steps], layout(x, y))
    chart.follow_alpha(["data", 0, "y"], numbers(padded))
    fix_y_axis(chart, 0, 1.02 * 2 ** np.ceil(np.log2(shares.max(axis=1))))
    return chart
