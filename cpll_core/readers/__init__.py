"""One reader for a model's outputs, shared by the library, the command line and the dashboard."""

from collections.abc import Mapping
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
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    logits: bool = False,
) -> Outputs:
    """Read a table (CSV, TSV, xlsx, Parquet) or an .npz. docs/formats.md describes both.

    `label_base` says whether class numbers start at 0 or 1, for files that fit both.
    `annotations` is a table of votes, in which a candidate needs `min_votes`, and `verified` a
    filled sheet from `cpll verify`. Both are joined by id.

    For a table, `columns` gives titles a role: "id", "label", "candidates", "split", "class" or
    "ignore". `logits` says that the classes' columns hold logits. `encoding` is that of any text
    file that is not Unicode, by default Windows-1252.
    """
    # Imported here so that training nodes can do without the file libraries.
    from cpll_core.readers.annotations import read_annotations, with_annotations
    from cpll_core.readers.arrays import read_array_outputs
    from cpll_core.readers.sheet import read_sheet, with_verified
    from cpll_core.readers.table import TableOptions, read_table_outputs

    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix in (*PICKLED, ".npy"):
        cause = (
            "may hold a pickle, which is never opened" if suffix in PICKLED else "is one bare array"
        )
        raise InputError(
            f"{path.name} {cause}. Save it again with np.savez('outputs.npz', probs=...)."
        )
    if suffix != ".npz":
        outputs = read_table_outputs(
            path, label_base, TableOptions(columns or {}, encoding, logits)
        )
    elif columns or logits:
        raise InputError(
            f"{path.name} has no columns to name. Its arrays' names say what they are."
        )
    else:
        outputs = read_array_outputs(path, label_base)
    if annotations:
        votes = read_annotations(annotations, encoding)
        outputs = with_annotations(outputs, votes, min_votes, label_base)
    if verified:
        outputs = with_verified(outputs, read_sheet(verified, encoding))
    return outputs
