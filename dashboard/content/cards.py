"""Picture cards, and which rows get one.

Class offsets can change a row's top label. So the pages never read a model's stored probabilities,
only those that the trial scored, after its temperature and offsets. A test holds them to that.
"""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from PIL import Image

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import hits
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.evaluation import Trial
from dashboard.content.figures.style import Json
from dashboard.model.entries import Pictures

CHIPS = 4
LARGE_SHARE = 0.1
# Where Explore's first pictures stand among the test rows, from the easiest (0) to the hardest (1)
DIFFICULTIES = (0.2, 0.6, 0.87, 0.97)
MARKS = {"hit": "✓ ", "miss": "✗ ", "": ""}


def row_picture(pictures: Pictures, row: int) -> str | None:
    """A row's picture as a data URI, if it has one."""
    if isinstance(pictures, np.ndarray):
        png = io.BytesIO()
        Image.fromarray(pictures[row].squeeze()).save(png, "PNG", compress_level=1)
        return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    jpeg = pictures.picture(row)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode() if jpeg else None


def row_title(outputs: Outputs, row: int) -> str:
    """The row's id, with “Row” before it if it is a number."""
    name = outputs.row_id(row)
    return f"Row {name}" if name.isdigit() else name


def ranked(trial: Trial, row: int) -> np.ndarray:
    """All classes, from the row's likeliest down."""
    return trial.score_row(row).order[0, ::-1]


def easy_to_hard(trial: Trial) -> list[int]:
    """Positions of test rows at the `DIFFICULTIES`, by the true label's probability if known."""
    probs = trial.curves.scored.probs
    labels = trial.split.partial_test_labels
    ease = np.where(labels == UNKNOWN, probs.max(axis=1), probs[np.arange(len(probs)), labels])
    order = np.argsort(-ease, kind="stable")
    return [int(order[int(share * len(order))]) for share in DIFFICULTIES]


def _chips(trial: Trial, row: int, title: str, classes: Sequence[int]) -> Json:
    """A line of labels: the first few, a count of the others, and always the true one."""
    label = int(trial.outputs.labels[row])
    shown = list(classes[:CHIPS])
    if label in classes and label not in shown:
        shown[-1] = label
    chips = [[trial.outputs.class_names[k], "true" if k == label else ""] for k in shown]
    if more := len(classes) - len(shown):
        chips.append([f"+{more}", "more"])
    return {"title": title, "chips": chips or [["empty", "more"]]}


def _candidate_chips(trial: Trial, row: int) -> Json:
    order = ranked(trial, row)
    return _chips(trial, row, "Candidates", order[trial.split.all_candidates[row, order]].tolist())


def _card(trial: Trial, row: int, by_alpha: list[Json], lines: Sequence[Json] = ()) -> Json:
    """`by_alpha` holds what the card says at each step of α, and `lines` what it always says."""
    outputs = trial.outputs
    label = outputs.labels[row]
    return {
        "row": int(row),
        "id": outputs.row_id(row),
        "title": row_title(outputs, row) if label == UNKNOWN else outputs.class_names[label],
        "lines": list(lines),
        "by_alpha": by_alpha,
    }


def _outcome(trial: Trial, row: int, answer: Sequence[int]) -> str:
    label = int(trial.outputs.labels[row])
    return "" if label == UNKNOWN else "hit" if label in answer else "miss"


def set_summary(trial: Trial, row: int, classes: Sequence[int]) -> Json:
    """What a card says about the set of these classes."""
    outcome = _outcome(trial, row, classes)
    size = {0: "empty set", 1: "1 label"}.get(len(classes), f"{len(classes)} labels")
    return {
        "outcome": outcome,
        "status": f"{MARKS[outcome]}{outcome} · {size}" if outcome else size,
        "lines": [_chips(trial, row, "Set", classes)],
        "is_empty": not classes,
    }


def set_cards(
    trial: Trial, positions: np.ndarray, alphas: list[float], with_candidates: bool = True
) -> list[Json]:
    """Cards for some of the test rows, with their sets at each α."""
    rows = trial.split.test_rows[positions]
    scored = trial.curves.scored.subset(positions)
    tail_masses = trial.calibration.tail_masses(alphas)
    sets = np.stack(
        [scored.sets(tail_mass, trial.setup.keep_top) for tail_mass in tail_masses], axis=1
    )
    return [
        _card(
            trial,
            row,
            [set_summary(trial, row, order[kept[order]].tolist()) for kept in steps],
            [_candidate_chips(trial, row)] if with_candidates else [],
        )
        for row, order, steps in zip(rows, scored.order[:, ::-1], sets, strict=True)
    ]


def _guess_summary(trial: Trial, row: int, guess: int, name: str) -> Json:
    outcome = _outcome(trial, row, [guess])
    status = f"{MARKS[outcome]}{name} {trial.outputs.class_names[guess]}"
    return {"outcome": outcome, "status": status, "lines": []}


def top_label_cards(trial: Trial, rows: np.ndarray) -> list[Json]:
    """Cards for some rows, with the model's likeliest label."""
    return [
        _card(trial, row, [_guess_summary(trial, row, ranked(trial, row)[0], "The model says")])
        for row in rows
    ]


def disagreement_cards(trials: Mapping[str, Trial], positions: np.ndarray) -> list[Json]:
    """Cards for some of the test rows, with the top label of each method, by its title."""
    first = next(iter(trials.values()))
    cards = []
    for row in first.split.test_rows[positions]:
        tops = {title: int(ranked(trial, row)[0]) for title, trial in trials.items()}
        status = f"{len(set(tops.values()))} different top labels"
        lines = [_chips(first, row, title, [top]) for title, top in tops.items()]
        cards.append(_card(first, row, [{"outcome": "", "status": status, "lines": []}], lines))
    return cards


def candidate_cards(trial: Trial, positions: np.ndarray) -> list[Json]:
    """Cards for some of the calibration rows, with their candidates and ŷ."""
    rows = trial.split.calibration_rows[positions]
    guesses = trial.calibration.likeliest_candidates[positions].tolist()
    return [
        _card(
            trial, row, [_guess_summary(trial, row, guess, "ŷ =")], [_candidate_chips(trial, row)]
        )
        for row, guess in zip(rows, guesses, strict=True)
    ]


def narrowed_cards(outputs: Outputs, narrowed: pd.DataFrame) -> list[Json]:
    """Cards for some lines of a `narrowed_table`."""

    def line(title: str, names: str) -> Json:
        return {"title": title, "chips": [[name, ""] for name in names.split("|") if name]}

    return [
        {
            "row": int(row.Index),
            "id": outputs.row_id(row.Index),
            "title": row_title(outputs, row.Index),
            "lines": [line("Candidates", row.candidates), line("Set", row.set)],
            "by_alpha": [{"outcome": "", "status": f"doubt {row.doubt:.2f}", "lines": []}],
        }
        for row in narrowed.itertuples()
    ]


def with_pictures(cards: list[Json], pictures: Pictures | None) -> list[Json]:
    """The cards with their rows' pictures, if there are any."""
    if pictures is None:
        return cards
    return [card | {"picture": row_picture(pictures, card["row"])} for card in cards]


def matching_positions(
    trial: Trial, others: Sequence[Trial], show: str, alpha: float, label: int | None
) -> np.ndarray:
    """Positions among the test rows (or the calibration rows) that pass the page's filters."""
    rows = trial.split.calibration_rows if show == "calibration" else trial.split.test_rows
    labels = trial.outputs.labels[rows]
    keep = np.ones(len(rows), dtype=bool)
    order = np.arange(len(rows))
    if show in ("miss", "empty", "large"):
        sets = trial.sets(alpha)
        sizes = sets.sum(axis=1)
        if show == "large":
            order = np.argsort(-sizes, kind="stable")
            keep = sizes >= max(2, np.quantile(sizes, 1 - LARGE_SHARE))
        else:
            keep = sizes == 0 if show == "empty" else (labels != UNKNOWN) & ~hits(sets, labels)
    elif show == "disagree":
        tops = np.stack([other.curves.scored.probs.argmax(axis=1) for other in others])
        keep = (tops != tops[0]).any(axis=0)
    if label is not None:
        scored = trial.calibration.scored if show == "calibration" else trial.curves.scored
        keep &= np.where(labels == UNKNOWN, scored.probs.argmax(axis=1), labels) == label
    return order[keep[order]]
