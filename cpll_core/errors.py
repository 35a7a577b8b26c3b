"""The errors and warnings that users are meant to read."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause."""

    def __str__(self) -> str:
        """One line, though it may quote a library's message of several."""
        return " ".join(super().__str__().splitlines())


class CalibrationWarning(UserWarning):
    """The result is defined, but it promises less than it seems to."""


class AssumptionWarning(CalibrationWarning):
    """The false candidates do not look like uniform flips."""


class DamagedRunWarning(UserWarning):
    """A run file was skipped because it cannot be read."""
