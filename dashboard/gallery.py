"""Picture cards, and which rows get one."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import hits
from cpll_core.experiments.evaluation import Setup, Trial
from dashboard import compute
from dashboard.caching import per_entry
from dashboard.entries import Entry
from dashboard.figures.style import Json
from dashboard.state import ALPHAS

PREVIEW = 16
NAMED_LABELS = 5
LARGE_SHARE = 0.1


def picture_uri(pixels: np.ndarray) -> str:
    """A height × width × channels picture as a PNG data URI."""
    buffer = io.BytesIO()
    Image.fromarray(pixels.squeeze()).save(buffer, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def listed(names: Sequence[str], most: int = NAMED_LABELS) -> str:
    """The first names, and a count of the others."""
    more = f" and {len(names) - most} more" if len(names) > most + 1 else ""
    return ", ".join(names[:most] if more else names) + more


def ranked_names(trial: Trial, row: int, mask: np.ndarray) -> list[str]:
    """The classes in a (K,) mask, from the row's likeliest down."""
    order = np.argsort(-trial.outputs.probs[row], kind="stable")
    return [trial.outputs.class_names[k] for k in order[mask[order]]]


def _card(trial: Trial, row: int, faces: list[Json]) -> Json:
    """`faces` holds what the card says at each step of α; repeats are sent once."""
    label = trial.outputs.labels[row]
    outputs = trial.outputs
    distinct = [face for i, face in enumerate(faces) if i == 0 or face != faces[i - 1]]
    return {
        "row": int(row),
        "id": outputs.row_id(row),
        "title": f"Row {outputs.row_id(row)}" if label == UNKNOWN else outputs.class_names[label],
        "faces": distinct,
        "steps": [distinct.index(face) for face in faces],
    }


def set_face(trial: Trial, row: int, kept: np.ndarray) -> Json:
    """What a card says about the set `kept`, a (K,) mask."""
    names = ranked_names(trial, row, kept)
    label = trial.outputs.labels[row]
    outcome = "" if label == UNKNOWN else "hit" if kept[label] else "miss"
    mark = {"hit": "✓ hit · ", "miss": "✗ miss · ", "": ""}[outcome]
    size = {0: "empty set", 1: "1 label"}.get(len(names), f"{len(names)} labels")
    return {"outcome": outcome, "status": mark + size, "text": listed(names), "is_empty": not names}


def set_cards(trial: Trial, positions: np.ndarray, alphas: list[float]) -> list[Json]:
    """Cards for some of the test rows, with their sets at each α."""
    scored = trial.curves.scored.subset(positions)
    tail_masses = trial.calibration.tail_masses(alphas)
    sets = np.stack(
        [scored.sets(tail_mass, trial.setup.keep_top) for tail_mass in tail_masses], axis=1
    )
    return [
        _card(trial, row, [set_face(trial, row, kept) for kept in steps])
        for row, steps in zip(trial.split.test_rows[positions], sets, strict=True)
    ]


def candidate_cards(trial: Trial, positions: np.ndarray, with_guess: bool = True) -> list[Json]:
    """Cards for some of the calibration rows, with their candidates and ŷ."""
    cards = []
    for position in positions:
        row = trial.split.calibration_rows[position]
        guess = trial.calibration.labels[position]
        mask = trial.calibration.candidates[position]
        label = trial.outputs.labels[row]
        names = ranked_names(trial, row, mask)
        face = {
            "outcome": "",
            "status": "1 candidate" if len(names) == 1 else f"{len(names)} candidates",
            "text": listed(sorted(names), 10),
        }
        if with_guess:
            outcome = "" if label == UNKNOWN else "hit" if guess == label else "miss"
            mark = {"hit": "✓ ", "miss": "✗ ", "": ""}[outcome]
            status = f"{mark}ŷ = {trial.outputs.class_names[guess]}"
            face = {"outcome": outcome, "status": status, "text": f"from {listed(names)}"}
        cards.append(_card(trial, row, [face]))
    return cards


@per_entry(100)
def preview_cards(entry: Entry, setup: Setup) -> list[Json]:
    """The first test rows' cards, at every step of α."""
    trial = compute.trial(entry, setup)
    return set_cards(trial, np.arange(min(PREVIEW, len(trial.split.test_rows))), ALPHAS)


def with_pictures(cards: list[Json], pictures: np.ndarray | None) -> list[Json]:
    """The cards with their rows' pictures, if there are any."""
    if pictures is None:
        return cards
    return [card | {"picture": picture_uri(pictures[card["row"]])} for card in cards]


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
        tops = np.stack([other.split.test_probs.argmax(axis=1) for other in others])
        keep = (tops != tops[0]).any(axis=0)
    if label is not None:
        keep &= (
            np.where(labels == UNKNOWN, trial.outputs.probs[rows].argmax(axis=1), labels) == label
        )
    return order[keep[order]]
