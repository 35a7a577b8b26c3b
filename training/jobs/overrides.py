"""Settings that a user changes: reading them from flags, and refusing those with no effect."""

import math
import shlex
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from cpll_core.checks import choose
from cpll_core.errors import InputError
from cpll_core.runs.profiles import KNOWN_PROFILES, Profile
from cpll_core.runs.variants import value_text
from training.engine.networks import PIXEL_NETWORKS
from training.jobs.lookup import NamedMethod
from training.jobs.settings import SHARED_DEFAULTS, own_values
from training.methods import METHODS, Method
from training.recipe import Overrides, Settings

TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}


LOOP_SETTINGS = ("epochs", "batch_size", "learning_rate", "weight_decay", "milestones")


def network_settings(profile: Profile) -> tuple[str, ...]:
    """The fields of `Settings` that shape a profile's network and views."""
    if profile.network:
        return ("views", *PIXEL_NETWORKS[profile.network].reads)
    return ("hidden", "dropout", "components" if profile.has_backbone else "relu")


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


def settings_read(method: NamedMethod, profile: str) -> set[str]:
    """The settings that have an effect on a method in a profile."""
    shared = {*LOOP_SETTINGS, *network_settings(KNOWN_PROFILES[profile])}
    return shared | {*method.method_type.reads, *method.method_type.own_settings}


def refuse_unread_settings(
    names: Iterable[str], methods: Sequence[NamedMethod], profile: str
) -> None:
    """Raise an `InputError` for a setting that neither the profile nor any of the methods reads."""
    for name in names:
        if any(name in settings_read(method, profile) for method in methods):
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


def combinations_for(
    method: NamedMethod, choices: Mapping[str, Sequence[Any]], profile: str
) -> list[Overrides]:
    """Every combination of the listed values, over the settings that this method reads."""
    names = [name for name in choices if name in settings_read(method, profile)]
    distinct = [dict.fromkeys(choices[name]) for name in names]
    return [dict(zip(names, values, strict=True)) for values in product(*distinct)]


def all_values(method_type: type[Method], settings: Settings) -> Overrides:
    """Every setting's value, the method's own among them."""
    shared = {name: getattr(settings, name) for name in SHARED_DEFAULTS}
    return shared | own_values(method_type, settings)


def as_flags(overrides: Overrides) -> str:
    """The flag that sets these values."""
    return shlex.join(["--set", *(f"{name}={value_text(v)}" for name, v in overrides.items())])
