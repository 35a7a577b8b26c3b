"""One reader for a model's outputs, shared by the library, the command line and the dashboard."""

from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.runs.outputs import Outputs

PICKLED = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_outputs(
    path: Path | str,
    label_base: int | None = None,
    *,
    annotations: Path | str | None = None,
    min_votes: int = 1,
    verified: Path | str | None = None,
) -> Outputs:
    """Read a table (CSV, TSV, xlsx, Parquet) or an .npz. docs/formats.md describes both.

    `label_base` says whether class numbers start at 0 or 1, for files that fit both.
    `annotations` is a table of votes, in which a candidate needs `min_votes`, and `verified` a
    filled sheet from `cpll verify`. Both are joined by id.
    """
    # Imported here so that training nodes can do without the file libraries.
    from cpll_core.readers.annotations import read_annotations, with_annotations
    from cpll_core.readers.arrays import read_array_outputs
    from cpll_core.readers.sheet import read_sheet, with_verified
    from cpll_core.readers.table import read_table_outputs

    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix in (*PICKLED, ".npy"):
        cause = (
            "may hold a pickle, which is never opened" if suffix in PICKLED else "is one bare array"
        )
        raise InputError(
            f"{path.name} {cause}. Save it again with np.savez('outputs.npz', probs=...)."
        )
    if suffix == ".xls":
        raise InputError(f"{path.name} is in the old Excel format. Save it as .xlsx or CSV.")
    outputs = (read_array_outputs if suffix == ".npz" else read_table_outputs)(path, label_base)
    if annotations:
        outputs = with_annotations(outputs, read_annotations(annotations), min_votes, label_base)
    if verified:
        outputs = with_verified(outputs, read_sheet(verified))
    return outputs
