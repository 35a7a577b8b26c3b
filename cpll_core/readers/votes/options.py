"""What a user can say about a file of votes. The flags and the dashboard fill the same record."""

from collections.abc import Sequence
from dataclasses import dataclass

from cpll_core.checks import choose

NO_COLUMN = "none"
REVOTES = {
    "last": "the last one replaces the others",
    "all": "they all count, as labels ticked together",
}


@dataclass(frozen=True)
class VoteOptions:
    """How to read a file of votes. A column that is not named must have one of the usual titles.

    A column is named by its title, or by its position from 1.

    Attributes:
        id_column: names the outputs' row. "none" joins the rows in their order.
        annotator_column: names the person. With "none", every row counts.
        label_columns: hold labels: one column, or one per annotator.
        count_columns: hold a count or a tick, one column per class.
        leave_out: values that are no vote for a class, such as "Skip".
        first_id: the number that the votes give the outputs' first row.
        revotes: "last" or "all": which of one person's different votes on a row count.
        partial: whether many votes or rows may be left over by the join.
    """

    id_column: str | None = None
    annotator_column: str | None = None
    label_columns: Sequence[str] = ()
    count_columns: Sequence[str] = ()
    leave_out: Sequence[str] = ()
    first_id: int | None = None
    revotes: str | None = None
    partial: bool = False

    def __post_init__(self) -> None:
        for name in ("label_columns", "count_columns", "leave_out"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str) else given
            object.__setattr__(self, name, tuple(map(str, values)))
        for name in ("id_column", "annotator_column"):
            if (given := getattr(self, name)) is not None:
                is_none = str(given).strip().casefold() == NO_COLUMN
                object.__setattr__(self, name, NO_COLUMN if is_none else str(given))
        if self.revotes is not None:
            choose("choice of revotes", self.revotes, REVOTES)
            object.__setattr__(self, "revotes", self.revotes.strip().lower())

    @property
    def named_columns(self) -> list[str]:
        """Every title or position that these options give."""
        names = (self.id_column, self.annotator_column, *self.label_columns, *self.count_columns)
        return [name for name in names if name is not None and name != NO_COLUMN]
