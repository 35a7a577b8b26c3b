"""One row's labels, from the likeliest down, against the threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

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
    numbers,
    reference_line,
)

ALL_NAMED_UP_TO = 14
NAMED = 8  # with more labels than that, the others share the remaining width
MOST_BARS = 100


@dataclass(frozen=True)
class RankedLabels:
    """K labels in order of their probability."""

    names: Sequence[str]
    probs: np.ndarray
    scores: np.ndarray
    score_name: str
    marks: Mapping[str, int]  # the ranks to point at, by what they are
    kept: np.ndarray  # steps × K
    thresholds: np.ndarray  # Q: (steps,), or steps × K

    @property
    def named_ranks(self) -> range:
        """The ranks whose labels are named on the axis."""
        classes = len(self.names)
        return range(classes if classes <= ALL_NAMED_UP_TO else NAMED)

    def edge(self, ranks: ArrayLike) -> np.ndarray:
        """The x at which the slot of the label at each rank begins."""
        classes = len(self.names)
        if classes <= ALL_NAMED_UP_TO:
            return np.asarray(ranks, dtype=float)
        return np.interp(np.asarray(ranks), [0, NAMED, classes], [0, NAMED, ALL_NAMED_UP_TO])

    def centre(self, ranks: ArrayLike) -> np.ndarray:
        """The x in the middle of that slot."""
        return self.edge(np.asarray(ranks) + 0.5)


def _label_axis(labels: RankedLabels) -> Json:
    classes = len(labels.names)
    ranks = list(labels.named_ranks)
    texts = [escape_plotly(labels.names[rank]) for rank in ranks]
    if classes > ALL_NAMED_UP_TO:
        ranks.append((NAMED + classes) // 2)
        texts.append(f"{classes - NAMED:,} more")
    ends = numbers(labels.edge([0, classes]))
    ticks = {"tickvals": numbers(labels.centre(ranks)), "ticktext": texts}
    return axis("", **ticks, range=ends, automargin=True, showgrid=False)


def _arrows(labels: RankedLabels) -> list[Json]:
    arrows: list[Json] = []
    for rank in dict.fromkeys(labels.marks.values()):
        what = " and ".join(mark for mark, at in labels.marks.items() if at == rank)
        is_left = labels.centre(rank) < labels.edge(len(labels.names)) / 2
        arrows.append(
            {
                "x": float(labels.centre(rank)),
                "y": float(labels.probs[rank]),
                "text": f"<b>{what}: {escape_plotly(labels.names[rank])}</b>",
                "xanchor": "left" if is_left else "right",
                "ax": 25 if is_left else -25,
                "ay": (1 if labels.probs[rank] > 0.6 else -1) * (30 + 20 * len(arrows)),
                "arrowcolor": GREY,
            }
        )
    return arrows


def _add_threshold(chart: Chart, look: Look, labels: RankedLabels) -> None:
    """With one Q, the set is the first few labels."""
    sizes = labels.kept.sum(axis=1)
    corner = {"textposition": "top left", "padding": 1}
    area = {"type": "rect", "x0": 0, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
    area |= {"fillcolor": look.tint, "opacity": 0.6, "line": {"width": 0}, "label": corner}
    line = {"type": "line", "x0": 0, "x1": 1, "xref": "paper"}
    line |= {"line": {"color": GREY, "dash": "dash", "width": 2}}
    line["label"] = {"text": "threshold Q", "textposition": "end", "yanchor": "top"}
    chart.layout["shapes"] = [area, line]
    chart.follow_alpha(["layout", "shapes", 0, "x1"], numbers(labels.edge(sizes)))
    texts = [f"the set: {size}" if size else "" for size in sizes]
    chart.follow_alpha(["layout", "shapes", 0, "label", "text"], texts)
    is_finite = np.isfinite(labels.thresholds)
    chart.follow_alpha(["layout", "shapes", 1, "visible"], is_finite.tolist())
    for end in ("y0", "y1"):
        heights = numbers(np.where(is_finite, labels.thresholds, 0))
        chart.follow_alpha(["layout", "shapes", 1, end], heights)


def _add_class_thresholds(chart: Chart, look: Look, labels: RankedLabels) -> None:
    """Mark the Q of each named label. Other labels in the set get a tick along the top."""
    classes = len(labels.names)
    with_own_mark = np.union1d(labels.named_ranks, list(labels.marks.values())).astype(int)
    others = np.setdiff1d(range(classes), with_own_mark)
    dash = {"symbol": "line-ew", "size": 12, "line": {"color": GREY, "width": 3}}
    ring = {"symbol": "circle-open", "size": 13, "color": look.colour}
    tick = {"symbol": "line-ns", "size": 7, "line": {"color": look.colour, "width": 1}}
    kept_scores = np.where(labels.kept, labels.scores, np.nan)
    kinds = [
        (legend_entry("each class's Q", "▬", GREY), dash, with_own_mark, labels.thresholds),
        (legend_entry("in the set", "○", look.colour), ring, with_own_mark, kept_scores),
    ]
    if len(others):
        along_top = np.where(labels.kept, 0.95 * chart.layout["yaxis"]["range"][1], np.nan)
        kinds.append((legend_entry("others in the set", "|", look.colour), tick, others, along_top))
    for name, marker, ranks, heights in kinds:
        chart.follow_alpha(["data", len(chart.data), "y"], numbers(heights[:, ranks]))
        marks = {"type": "scatter", "mode": "markers", "x": numbers(labels.centre(ranks))}
        chart.data.append(marks | name | {"marker": marker})


def label_chart(look: Look, labels: RankedLabels) -> Chart:
    """Probabilities as bars, their scores as a line, and the threshold and the set at each α."""
    classes = len(labels.names)
    spread_out = np.linspace(0, classes - 1, min(classes, MOST_BARS)).round()
    always = [*range(min(classes, NAMED)), *labels.marks.values()]
    shown = np.union1d(always, spread_out).astype(int)
    x = numbers(labels.centre(shown))
    hover = {
        "text": [escape_plotly(labels.names[rank]) for rank in shown],
        "hovertemplate": "%{text}: %{y}",
    }
    bars = {
        "type": "bar",
        **legend_entry("probability", "▇", look.colour),
        **hover,
        "textposition": "none",
    }
    bars |= {"x": x, "y": numbers(labels.probs[shown]), "marker": {"color": look.colour}}
    bars["width"] = numbers(0.8 * (labels.edge(shown + 1) - labels.edge(shown)))
    line = reference_line(labels.score_name, x, labels.scores[shown], "solid")
    # White points with a dark rim show on a bar of any colour, and on either theme's background.
    is_marked = np.isin(shown, list(labels.marks.values()))
    sizes = np.where(is_marked, 12, np.where(shown < ALL_NAMED_UP_TO, 7, 0)).tolist()
    points = {"size": sizes, "color": "#ffffff", "opacity": 1, "line": {"color": INK, "width": 1.5}}
    line |= hover | {"mode": "lines+markers", "marker": points}
    y = axis("", range=[0, 1.18 * max(1, float(labels.scores.max()))])
    figure = layout(_label_axis(labels), y, height=270, annotations=_arrows(labels))
    title = f"Label probabilities and scores of {look.name}"
    if len(shown) < classes:
        title += f": {len(shown)} of the labels"
    chart = Chart(title, [bars, line], figure)
    if labels.thresholds.ndim == 1:
        _add_threshold(chart, look, labels)
    else:
        _add_class_thresholds(chart, look, labels)
    return chart
