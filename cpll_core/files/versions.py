"""The check that every stored file passes before it is read."""

from collections.abc import Mapping
from typing import Any

from cpll_core.errors import InputError


def check_format(header: Mapping[str, Any], name: str, newest_version: int) -> None:
    """Refuse a header whose `format` is not `name`, or whose `version` is from a later release.

    The message is a clause, for the caller to put after the file's name.
    """
    if header["format"] != name:
        raise InputError(f"its format is {header['format']!r}, and not {name!r}")
    if header["version"] > newest_version:
        raise InputError(f"it has format version {header['version']}; upgrade CP-PLL Explorer")
