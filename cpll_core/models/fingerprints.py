"""Short hashes that tie each line of a sheet to the contents of the row that it was written for."""

import hashlib
import re
from collections.abc import Sequence

import numpy as np

from cpll_core.runs.outputs import Outputs

# The leading letter gives the kind, and stops a spreadsheet from reading a number.
FINGERPRINT = re.compile("[dp]-[0-9a-f]{8}")
PROBABILITY_STEPS = 100
STEP_OFFSET = 0.4567891  # so that no probability with few decimals lies between two steps


def fingerprint(outputs: Outputs, digests: Sequence[str] | None, row: int) -> str:
    """A hash of the row's picture or vector if a folder has their `digests`, else of its outputs.

    Probabilities are rounded and ordered by class name, so that a file can be saved again with
    fewer digits or with its columns in another order. The id is hashed too, so that equal
    probabilities do not show in the sheet.
    """
    if digests is None:
        probs = outputs.probs[row, np.argsort(outputs.class_names)]
        steps = np.floor(probs * PROBABILITY_STEPS + STEP_OFFSET).astype(int)
        kind, content = "p", str(steps.tolist())
    else:
        kind, content = "d", digests[row]
    hashed = hashlib.sha256(f"{outputs.row_id(row)} {content}".encode())
    return f"{kind}-{hashed.hexdigest()[:8]}"
