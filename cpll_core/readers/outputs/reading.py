"""Reading a file of outputs, whichever format it has."""

from collections.abc import Mapping
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.readers.outputs.arrays import read_array_outputs
from cpll_core.readers.outputs.table import open_output_table, table_outputs
from cpll_core.runs.outputs import Outputs

PICKLED = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
SAVE_AGAIN = "Save it again with np.savez('outputs.npz', probs=...)."


def read_output_file(
    path: Path,
    label_base: int | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    logits: bool = False,
) -> Outputs:
    """Read a table or an .npz file. The arguments are those of `cpll_core.read_outputs`."""
    suffix = path.suffix.lower()
    if suffix in PICKLED:
        raise InputError(f"{path.name} may hold a pickle, which is never opened. {SAVE_AGAIN}")
    if suffix == ".npy":
        raise InputError(f"{path.name} is one bare array. {SAVE_AGAIN}")
    if suffix != ".npz":
        table = open_output_table(path, columns or {}, encoding)
        return table_outputs(table, label_base, columns or {}, logits)
    if columns or logits:
        raise InputError(
            f"{path.name} has no columns to name. Its arrays' names say what they are."
        )
    return read_array_outputs(path, label_base)
