"""What the Verify page shows: the next row, and what the answers so far are worth."""

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.quantile import rows_needed
from cpll_core.models.folder import ModelFolder
from cpll_core.models.folder_sheet import answers, verify_order
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.folder_sets import calibration_warnings, folder_calibration, promise
from dashboard.content import markup
from dashboard.content.cards import row_picture
from dashboard.content.figures.style import Json


def question(folder: ModelFolder) -> Json:
    """The first row with no answer, and the answer before it. Nothing here comes from the model."""
    outputs = folder.held_out
    order = verify_order(folder)
    given = answers(folder)
    blanks = np.flatnonzero(given[order] == UNKNOWN)
    position = int(blanks[0]) if len(blanks) else len(order)
    found: Json = {"fit": folder.fit, "classes": list(outputs.class_names)}
    if position < len(order):
        row = int(order[position])
        found["next"] = {
            "row": row,
            "caption": f"{position + 1:,} of {len(order):,}: {outputs.row_id(row)}",
            "picture": row_picture(folder, row),
            "candidates": np.flatnonzero(np.asarray(outputs.candidates)[row]).tolist(),
        }
    if position:
        row = int(order[position - 1])
        answer = outputs.class_names[given[row]]
        found["last"] = {"row": row, "text": f"{outputs.row_id(row)} is {answer}"}
    return found


def progress(outputs: Outputs, alpha: float) -> str:
    """HTML on the coverage to expect from a folder's verified rows."""
    calibration = folder_calibration(outputs, keep_top=False)
    verified = calibration.rows.verified
    lead = f"Verified rows: {verified:,}."
    if verified < rows_needed(alpha):
        lead += (
            f" At α = {alpha:g} the sets use them once there are {rows_needed(alpha):,}, and each "
            "further one narrows the range of their coverage."
        )
    elif calibration.expected_range(alpha):
        lead = promise(calibration, alpha)
    warnings = calibration_warnings(outputs, calibration, alpha)
    return markup.paragraph(lead, "lead") + "".join(map(markup.notice, warnings))
