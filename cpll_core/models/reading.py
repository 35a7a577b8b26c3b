"""One reader for a model's outputs, shared by the library, the command line and the dashboard."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.models.folder import open_folder
from cpll_core.models.folder_sheet import folder_outputs
from cpll_core.models.sheet import read_sheet, with_verified
from cpll_core.readers.outputs.reading import read_output_file
from cpll_core.readers.votes.files import read_vote_table
from cpll_core.readers.votes.joining import with_votes
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.runs.outputs import Outputs


def read_outputs(
    path: Path | str,
    label_base: int | None = None,
    *,
    annotations: Path | str | Sequence[Path | str] | None = None,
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
        annotations: one or more files of people's votes, joined by id, to take candidates from.
        min_votes: the votes that make a label a candidate.
        votes: how to read those files, where this cannot be worked out.
        verified: a filled sheet from `cpll verify`, whose labels are used instead of the file's.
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
    path = Path(path).expanduser()
    if path.is_dir():
        folder = open_folder(path)
        if columns or logits or annotations:
            raise InputError(
                f"{path} is a model's folder, so it has no columns to name, and its candidates "
                "are those that it was trained on."
            )
        return folder_outputs(folder, verified, encoding, label_base)
    outputs = read_output_file(path, label_base, columns=columns, encoding=encoding, logits=logits)
    if annotations:
        files = [annotations] if isinstance(annotations, Path | str) else annotations
        tables = [read_vote_table(Path(file).expanduser(), encoding) for file in files]
        outputs = with_votes(outputs, tables, min_votes, label_base, votes)
    if verified:
        outputs = with_verified(outputs, read_sheet(verified, encoding), label_base)
    return outputs
