"""Calibration scores, set sizes, and one image's labels against the threshold."""

from collections.abc import Mapping, Sequence

import numpy as np

from dashboard.figures.style import (
    GREY,
    Chart,
    Json,
    Look,
    axis,
    layout,
    named,
    numbers,
    plain,
    reference_line,
    upright_line,
)

BINS = 40
MOST_NINES = 30
SHOWN_LABELS = 10


def _nines(tail_masses: np.ndarray, most: float) -> np.ndarray:
    """−log10(1 − S): 0.9 is at 1 and 0.999 at 3, so scores near 1 stay apart."""
    return -np.log10(np.clip(tail_masses, 10.0**-most, 1))


def _nines_axis(most: int) -> Json:
    ticks = list(range(0, most + 1, -(-most // 6)))
    text = [f"{1 - 10.0**-n:.{n}f}" if n <= 3 else f"1−10<sup>−{n}</sup>" for n in ticks]
    return axis("score S, stretched near 1", tickvals=ticks, ticktext=text, range=[0, most])


def score_histogram(
    look: Look, tail_masses: Mapping[str, np.ndarray], thresholds: np.ndarray | None
) -> Chart:
    """The first of `tail_masses` is drawn as bars, others as outlines. `thresholds` is per α."""
    pooled = np.concatenate(list(tail_masses.values()))
    if stretched := pooled.min() >= 0:
        smallest = np.quantile(pooled[pooled > 0], 0.002) if pooled.any() else 1
        most = int(np.clip(np.ceil(-np.log10(smallest)), 1, MOST_NINES))
        x = _nines_axis(most)
        edges = np.linspace(0, most, BINS + 1)
    else:  # penalised scores pass 1
        x = axis("score S")
        edges = np.linspace(0, 1 - pooled.min(), BINS + 1)

    def position(values: np.ndarray) -> np.ndarray:
        return _nines(values, edges[-1]) if stretched else np.clip(1 - values, 0, edges[-1])

    data: list[Json] = []
    centres = numbers((edges[1:] + edges[:-1]) / 2)
    for name, values in tail_masses.items():
        counts = np.histogram(position(values), edges)[0].tolist()
        bars = {
            "type": "bar",
            **named(name, "▇", look.colour),
            "x": centres,
            "y": counts,
            "marker": {"color": look.colour},
        }
        outline = reference_line(name, centres, counts, "dot")
        outline["line"]["shape"] = "hvh"
        data.append((outline if data else bars) | {"hovertemplate": "%{y} rows"})
    chart = Chart(
        f"Calibration scores of {look.name}",
        data,
        layout(x, axis("rows"), bargap=0.05),
    )
    if thresholds is not None:
        label = {
            "text": " Q",
            "textposition": "end",
            "textangle": 0,
            "xanchor": "left",
            "yanchor": "top",
        }
        chart.layout["shapes"] = [upright_line() | {"label": label}]
        for end in ("x0", "x1"):
            chart.follow_alpha(["layout", "shapes", 0, end], numbers(position(thresholds)))
    return chart


def size_histogram(look: Look, shares: np.ndarray) -> Chart:
    """`shares` is steps × sizes, from size 0 on."""
    sizes = list(range(shares.shape[1]))
    bars = {"type": "bar", "x": sizes, "y": numbers(shares[0]), "marker": {"color": look.colour}}
    bars["hovertemplate"] = "%{y:.1%} have %{x} labels<extra></extra>"
    x = axis("labels in the set")
    y = axis("share of test rows", tickformat=".0%")
    chart = Chart(f"Set sizes of {look.name}", [bars], layout(x, y))
    chart.follow_alpha(["data", 0, "y"], numbers(shares))
    return chart


def label_ladder(
    look: Look,
    names: Sequence[str],
    probs: np.ndarray,
    scores: np.ndarray,
    score_name: str,
    kept: np.ndarray | None = None,
    thresholds: np.ndarray | None = None,
) -> Chart:
    """One row's labels, likeliest first: probabilities, their scores and the threshold."""
    shown = slice(SHOWN_LABELS)
    x = list(range(len(names)))[shown]
    pattern = ["" if kept is None or kept[k] else "/" for k in x]
    data = [
        {
            "type": "bar",
            **named("probability", "▇", look.colour),
            "x": x,
            "y": probs[shown].tolist(),
            "marker": {"color": look.colour, "pattern": {"shape": pattern}},
            "hovertemplate": "%{y:.4g}",
        },
        reference_line(score_name, x, scores[shown], "solid", look.colour)
        | {"mode": "lines+markers"},
    ]
    if thresholds is not None:
        data.append(reference_line("threshold Q", x, thresholds[shown], "dash", GREY))
    labels = axis("", tickvals=x, ticktext=[plain(name) for name in names[shown]], automargin=True)
    return Chart(look.name, data, layout(labels, axis("", rangemode="tozero"), height=270))
