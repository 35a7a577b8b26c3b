"""Short reprs, for a notebook."""

from dataclasses import fields
from typing import Any


def call_text(name: str, arguments: dict[str, Any]) -> str:
    """Such as "Name(a=1, b='x')". Arguments that are None or False are left out."""
    shown = {key: v for key, v in arguments.items() if v is not None and v is not False}
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in shown.items())})"


def changed_fields(record: Any, always: tuple[str, ...]) -> dict[str, Any]:
    """A dataclass's fields that are off their defaults, and those named in `always`."""
    return {
        field.name: getattr(record, field.name)
        for field in fields(record)
        if field.name in always or getattr(record, field.name) != field.default
    }


def rounded(value: float | None) -> float | None:
    """To four significant digits."""
    return None if value is None else float(f"{value:.4g}")
