"""Settings that a user changes: reading them from flags, and refusing those with no effect."""

import math
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from cpll_core.checks import choose
from cpll_core.errors import InputError
from cpll_core.runs.profiles import KNOWN_PROFILES
from training.engine.recipe import LOOP_SETTINGS, Overrides, Settings, network_settings
from training.jobs.lookup import NamedMethod
from training.jobs.settings import SHARED_DEFAULTS, own_values
from training.methods import METHODS, Method

TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}


def read_choices(pairs: Sequence[str], methods: Sequence[NamedMethod]) -> dict[str, list[Any]]:
    """The values that `--set name=a,b` lists, each of the type of its setting's default.

    For a setting that is itself a list, such as `widths`, the commas make one value.
    """
    defaults = dict(SHARED_DEFAULTS)
    for method in methods:
        defaults = method.method_type.own_settings | defaults
    choices: dict[str, list[Any]] = {}
    for pair in pairs:
        given, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes name=value, with no space, and not '{pair}'.")
        name = _setting_named(given.strip().replace("-", "_"), defaults)
        default = defaults[name]
        parts = [part.strip() for part in text.split(",")]
        if isinstance(default, tuple):
            item = default[0] if default else 0.0
            values = [tuple(_value(name, part, item) for part in parts if part)]
        else:
            values = [_value(name, part, default) for part in parts]
        choices.setdefault(name, []).extend(values)
    return choices


def _setting_named(given: str, defaults: Overrides) -> str:
    if given in defaults:
        return given
    if owners := [name for name, method in METHODS.items() if given in method.own_settings]:
        raise InputError(f"{given} is a setting of {' and '.join(owners)}, which --method omits.")
    return choose("setting", given, {name.lower(): name for name in defaults})


def _value(name: str, text: str, default: Any) -> Any:
    if isinstance(default, bool):
        return choose(f"value of {name}", text, TRUTHS)
    if isinstance(default, str):
        return text
    try:
        number = int(text) if isinstance(default, int) else float(text)
    except ValueError:
        number = math.nan
    if math.isfinite(number):
        return number
    if isinstance(default, int):
        raise InputError(f"{name} takes a whole number, as its default {default} is, not '{text}'.")
    raise InputError(f"{name} takes a number, not '{text}'.")


def refuse_idle(names: Iterable[str], methods: Sequence[NamedMethod], profile: str) -> None:
    """Raise an `InputError` for a setting that neither the profile nor any of the methods reads."""
    read = {*LOOP_SETTINGS, *network_settings(KNOWN_PROFILES[profile])}
    for method in methods:
        read |= {*method.method_type.reads, *method.method_type.own_settings}
    for name in names:
        if name in read:
            continue
        profiles = [key for key, each in KNOWN_PROFILES.items() if name in network_settings(each)]
        if profiles:
            raise InputError(
                f"{name} has no effect in the {profile} profile, only in {' and '.join(profiles)}."
            )
        readers = [key for key, each in METHODS.items() if name in each.reads]
        raise InputError(
            f"{name} has no effect on {', '.join(method.name for method in methods)}. It is read "
            f"by {' and '.join(readers)}, and by a class of your own that lists it in `reads`."
        )


def meant_for(method: NamedMethod, overrides: Overrides) -> Overrides:
    """The overrides, less other methods' own settings."""
    known = SHARED_DEFAULTS | method.method_type.own_settings
    return {name: value for name, value in overrides.items() if name in known}


def all_values(method_type: type[Method], settings: Settings) -> Overrides:
    """Every setting's value, the method's own among them."""
    shared = {name: getattr(settings, name) for name in SHARED_DEFAULTS}
    return shared | own_values(method_type, settings)


def value_text(value: Any) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(value_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_flags(overrides: Overrides) -> str:
    """The flag that sets these values."""
    return shlex.join(["--set", *(f"{name}={value_text(v)}" for name, v in overrides.items())])
