"""What the Verify page shows: a row to label, the progress, and the coverage to expect."""

import shlex

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.quantile import rows_needed
from cpll_core.models.answers import UNDECIDED_ANSWERS, undecided_answer
from cpll_core.models.folder import ModelFolder
from cpll_core.readers.labels import spelling_key
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.folder_sets import calibration_warnings, folder_calibration, promise
from cpll_core.trials.verification import labels_missing, unanswered_rows
from dashboard.content import markup
from dashboard.content.cards import row_picture
from dashboard.content.figures.style import Json


def question(folder: ModelFolder, row: int | None) -> Json:
    """The row to label, if any is left, and the possible answers. None of it shows the model."""
    outputs = folder.held_out
    class_keys = set(map(spelling_key, outputs.class_names))
    found: Json = {
        "fit": folder.fit,
        "classes": list(outputs.class_names),
        # A class that is itself called "can't tell" takes the place of that answer.
        "undecided": [
            {"answer": answer, "text": text}
            for answer, text in UNDECIDED_ANSWERS.items()
            if undecided_answer(text, class_keys) == answer
        ],
    }
    if row is not None:
        found["next"] = {
            "row": row,
            "id": outputs.row_id(row),
            "picture": row_picture(folder, row),
            "candidates": np.flatnonzero(np.asarray(outputs.candidates)[row]).tolist(),
        }
    return found


def progress(folder: ModelFolder, outputs: Outputs, alpha: float) -> Json:
    """How many rows are verified out of the `goal`, and the next step once that is reached."""
    verified = int(np.sum(outputs.labels != UNKNOWN))
    missing = labels_missing(outputs, alpha)
    found: Json = {"verified": verified, "goal": verified + missing}
    found["text"] = f"{verified:,} of {verified + missing:,} verified"
    if missing:
        return found
    path = shlex.quote(str(folder.path))
    state = "No row is left."
    if unanswered_rows(outputs):
        state = "That is enough, and you can stop. More answers narrow the range of the coverage."
    found["text"] = f"{verified:,} verified"
    found["nextStep"] = (
        f"{state} Next, `cpll-train predict {path} NEW` gives sets for new rows, and "
        f"`cpll narrow {path}` for these."
    )
    return found


def expected_coverage(outputs: Outputs, alpha: float) -> str:
    """HTML on the coverage to expect from a folder's verified rows."""
    calibration = folder_calibration(outputs, keep_top=False)
    lead = ""
    if calibration.rows.verified < rows_needed(alpha):
        lead = (
            f"At α = {alpha:g} the sets use the verified labels once there are "
            f"{rows_needed(alpha):,}, and each further one narrows the range of their coverage."
        )
    elif calibration.expected_range(alpha):
        lead = promise(calibration, alpha)
    warnings = calibration_warnings(outputs, calibration, alpha)
    return markup.paragraph(lead, "lead") + "".join(map(markup.notice, warnings))
