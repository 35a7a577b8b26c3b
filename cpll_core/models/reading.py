"""One reader for a model's outputs, shared by the library, the command line and the dashboard."""

from collections.abc import Mapping
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.runs.outputs import Outputs

PICKLED = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_outputs(
    path: Path | str,
    label_base: int | None = None,
    *,
    annotations: Path | str | None = None,
    min_votes: int = 1,
    votes: VoteOptions | None = None,
    verified: Path | str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    logits: bool = False,
) -> Outputs:
    """Read a model's outputs on N rows and K classes from a file.

    Args:
        path: a table (CSV, TSV, xlsx, ods, Parquet) with a column of probabilities per class and
            any of `id`, `candidates`, `label` and `split`; or an .npz with `probs` or `logits`
            (N × K) and any of `candidates` (N × K), `labels`, `split`, `ids` and `class_names`;
            or a folder from `cpll-train fit`, with the labels of its own sheet.
        label_base: whether class numbers start at 0 or 1, for files that fit both.
        annotations: a file of people's votes, joined by id, to take the candidates from.
        min_votes: the votes that make a label a candidate.
        votes: how to read that file, where this cannot be worked out.
        verified: a filled sheet from `cpll verify`, whose labels replace the file's.
        columns: a role for some titles of a table: "id", "label", "candidates", "split", "class"
            or "ignore".
        encoding: that of any text file that is not Unicode, by default Windows-1252.
        logits: whether the classes' columns hold logits.

    Returns:
        `Outputs`, whose `.notes` say what was assumed or left out.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "outputs.csv")
    ...     _ = path.write_text("cat,dog,candidates\\n0.8,0.2,cat\\n0.4,0.6,cat|dog\\n")
    ...     outputs = read_outputs(path)
    >>> outputs
    <Outputs: 2 rows × 2 classes, 2 with candidates, 0 labelled>
    >>> outputs.candidates.tolist()
    [[True, False], [True, True]]
    """
    # Imported here so that training nodes can do without the file libraries.
    from cpll_core.models.folder import open_folder
    from cpll_core.models.folder_sheet import folder_outputs
    from cpll_core.models.sheet import read_sheet, with_verified
    from cpll_core.readers.outputs.arrays import read_array_outputs
    from cpll_core.readers.outputs.table import TableOptions, read_table_outputs
    from cpll_core.readers.votes.annotations import read_annotations, with_annotations

    path = Path(path).expanduser()
    if path.is_dir():
        folder = open_folder(path)
        if columns or logits or annotations:
            raise InputError(
                f"{path} is a model's folder, so it has no columns to name, and its candidates "
                "are those that it was trained on."
            )
        return folder_outputs(folder, verified, encoding, label_base)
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
        table = read_annotations(annotations, encoding)
        outputs = with_annotations(outputs, table, min_votes, label_base, votes)
    if verified:
        outputs = with_verified(outputs, read_sheet(verified, encoding), label_base)
    return outputs
