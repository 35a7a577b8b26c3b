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
    layout,
    named,
    numbers,
    plain,
    reference_line,
)

ALL_NAMED_UP_TO = 14
NAMED = 8  # with more labels than that, the others share the room that is left
MOST_BARS = 100


@dataclass(frozen=True)
class Ladder:
    """K labels in order of their probability."""

    names: Sequence[str]
    probs: np.ndarray
    scores: np.ndarray
    score_name: str
    marks: Mapping[str, int]  # the ranks to point at, by what they are
    kept: np.ndarray  # steps × K
    thresholds: np.ndarray  # Q: (steps,), or steps × K

    def edge(self, ranks: ArrayLike) -> np.ndarray:
        """Where the room of the label at each rank begins."""
        classes = len(self.names)
        if classes <= ALL_NAMED_UP_TO:
            return np.asarray(ranks, dtype=float)
        return np.interp(np.asarray(ranks), [0, NAMED, classes], [0, NAMED, ALL_NAMED_UP_TO])

    def centre(self, ranks: ArrayLike) -> np.ndarray:
        """The middle of that room."""
        return self.edge(np.asarray(ranks) + 0.5)


def _label_axis(ladder: Ladder) -> Json:
    classes = len(ladder.names)
    ranks = list(range(classes if classes <= ALL_NAMED_UP_TO else NAMED))
    texts = [plain(ladder.names[rank]) for rank in ranks]
    if classes > ALL_NAMED_UP_TO:
        ranks.append((NAMED + classes) // 2)
        texts.append(f"{classes - NAMED:,} more")
    ends = numbers(ladder.edge([0, classes]))
    ticks = {"tickvals": numbers(ladder.centre(ranks)), "ticktext": texts}
    return axis("", **ticks, range=ends, automargin=True, showgrid=False)


def _pointers(ladder: Ladder) -> list[Json]:
    pointers: list[Json] = []
    for rank in dict.fromkeys(ladder.marks.values()):
        what = " and ".join(mark for mark, at in ladder.marks.items() if at == rank)
        is_left = ladder.centre(rank) < ladder.edge(len(ladder.names)) / 2
        pointers.append(
            {
                "x": float(ladder.centre(rank)),
                "y": float(ladder.probs[rank]),
                "text": f"<b>{what}: {plain(ladder.names[rank])}</b>",
                "xanchor": "left" if is_left else "right",
                "ax": 25 if is_left else -25,
                "ay": (1 if ladder.probs[rank] > 0.6 else -1) * (30 + 20 * len(pointers)),
                "arrowcolor": GREY,
            }
        )
    return pointers


def _add_threshold(chart: Chart, look: Look, ladder: Ladder) -> None:
    """With one Q, the set is the first few labels."""
    sizes = ladder.kept.sum(axis=1)
    corner = {"textposition": "top left", "padding": 1}
    area = {"type": "rect", "x0": 0, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
    area |= {"fillcolor": look.wash, "opacity": 0.6, "line": {"width": 0}, "label": corner}
    line = {"type": "line", "x0": 0, "x1": 1, "xref": "paper"}
    line |= {"line": {"color": GREY, "dash": "dash", "width": 2}}
    line["label"] = {"text": "threshold Q", "textposition": "end", "yanchor": "top"}
    chart.layout["shapes"] = [area, line]
    chart.follow_alpha(["layout", "shapes", 0, "x1"], numbers(ladder.edge(sizes)))
    texts = [f"the set: {size}" if size else "" for size in sizes]
    chart.follow_alpha(["layout", "shapes", 0, "label", "text"], texts)
    is_finite = np.isfinite(ladder.thresholds)
    chart.follow_alpha(["layout", "shapes", 1, "visible"], is_finite.tolist())
    for end in ("y0", "y1"):
        heights = numbers(np.where(is_finite, ladder.thresholds, 0))
        chart.follow_alpha(["layout", "shapes", 1, end], heights)


def _add_class_thresholds(chart: Chart, look: Look, ladder: Ladder) -> None:
    """Only labels with room for it get their Q. Others in the set are ticks along the top."""
    classes = len(ladder.names)
    first = range(classes if classes <= ALL_NAMED_UP_TO else NAMED)
    roomy = np.union1d(first, list(ladder.marks.values())).astype(int)
    others = np.setdiff1d(range(classes), roomy)
    dash = {"symbol": "line-ew", "size": 12, "line": {"color": GREY, "width": 3}}
    ring = {"symbol": "circle-open", "size": 13, "color": look.colour}
    tick = {"symbol": "line-ns", "size": 7, "line": {"color": look.colour, "width": 1}}
    kept_scores = np.where(ladder.kept, ladder.scores, np.nan)
    kinds = [
        (named("each class's Q", "▬", GREY), dash, roomy, ladder.thresholds),
        (named("in the set", "○", look.colour), ring, roomy, kept_scores),
    ]
    if len(others):
        along_top = np.where(ladder.kept, 0.95 * chart.layout["yaxis"]["range"][1], np.nan)
        kinds.append((named("others in the set", "|", look.colour), tick, others, along_top))
    for name, marker, ranks, heights in kinds:
        chart.follow_alpha(["data", len(chart.data), "y"], numbers(heights[:, ranks]))
        marks = {"type": "scatter", "mode": "markers", "x": numbers(ladder.centre(ranks))}
        chart.data.append(marks | name | {"marker": marker})


def label_ladder(look: Look, ladder: Ladder) -> Chart:
    """Probabilities as bars, their scores as a line, and the threshold and the set at each α."""
    classes = len(ladder.names)
    spread_out = np.linspace(0, classes - 1, min(classes, MOST_BARS)).round()
    shown = np.union1d([*range(min(classes, NAMED)), *ladder.marks.values()], spread_out).astype(
        int
    )
    x = numbers(ladder.centre(shown))
    hover = {
        "text": [plain(ladder.names[rank]) for rank in shown],
        "hovertemplate": "%{text}: %{y}",
    }
    bars = {
        "type": "bar",
        **named("probability", "▇", look.colour),
        **hover,
        "textposition": "none",
    }
    bars |= {"x": x, "y": numbers(ladder.probs[shown]), "marker": {"color": look.colour}}
    bars["width"] = numbers(0.8 * (ladder.edge(shown + 1) - ladder.edge(shown)))
    line = reference_line(ladder.score_name, x, ladder.scores[shown], "solid")
    # White points with a dark rim show on a bar of any colour, and on either theme's background.
    is_marked = np.isin(shown, list(ladder.marks.values()))
    sizes = np.where(is_marked, 12, np.where(shown < ALL_NAMED_UP_TO, 7, 0)).tolist()
    points = {"size": sizes, "color": "#ffffff", "opacity": 1, "line": {"color": INK, "width": 1.5}}
    line |= hover | {"mode": "lines+markers", "marker": points}
    y = axis("", range=[0, 1.18 * max(1, float(ladder.scores.max()))])
    figure = layout(_label_axis(ladder), y, height=270, annotations=_pointers(ladder))
    title = f"Label probabilities and scores of {look.name}"
    if len(shown) < classes:
        title += f": {len(shown)} of the labels"
    chart = Chart(title, [bars, line], figure)
    if ladder.thresholds.ndim == 1:
        _add_threshold(chart, look, ladder)
    else:
        _add_class_thresholds(chart, look, ladder)
    return chart
