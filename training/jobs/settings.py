"""A job's settings, put together from its method's record, its profile's and the user's choices."""

from dataclasses import fields
from types import SimpleNamespace

from cpll_core.checks import choose
from cpll_core.errors import InputError
from cpll_core.runs.profiles import KNOWN_PROFILES
from training.data.augment import VIEW_FAMILIES
from training.methods import METHODS, Method
from training.recipe import GROUPS, MANY_CLASSES, Overrides, Settings, tuning_group

SHARED_DEFAULTS: Overrides = {
    entry.name: entry.default for entry in fields(Settings) if entry.name != "own"
}


def own_values(method_type: type[Method], settings: Settings) -> Overrides:
    """The value of each of a method's own settings."""
    return method_type.own_settings | dict(settings.own)


def settings_for(
    method: str | type[Method],
    profile: str,
    classes: int,
    rho: float = 1,
    overrides: Overrides | None = None,
    *,
    dataset: str | None = None,
    epsilon: float | None = None,
) -> Settings:
    """A method's settings in one profile and cell, with any `overrides` on top.

    `method` is a name in `METHODS`, or a class. `overrides` may name the method's own settings.
    """
    record = choose("profile", profile, KNOWN_PROFILES)
    method_type = METHODS.get(method, Method) if isinstance(method, str) else method
    _check_record(method_type)
    values = dict(method_type.paper_settings)
    if classes >= MANY_CLASSES:
        values |= method_type.many_class_settings
    values |= record.settings
    if record.is_tuned:
        flipped = 0 if method_type.sees_labels else epsilon or 0
        group = tuning_group(record, classes, rho, dataset, flipped)
        values |= GROUPS[group] | method_type.tuned_settings.get(group, {})
    values |= overrides or {}
    choose("views", values.get("views", Settings.views), VIEW_FAMILIES)
    defaults = method_type.own_settings
    for setting in values:
        if setting not in SHARED_DEFAULTS and setting not in defaults:
            known = ", ".join([*SHARED_DEFAULTS, *defaults])
            raise InputError(f"Unknown setting '{setting}'. Choose from: {known}.")
    own = {setting: values.pop(setting, default) for setting, default in defaults.items()}
    method_type.check_own(SimpleNamespace(**own))
    changed = sorted(pair for pair in own.items() if pair[1] != defaults[pair[0]])
    return Settings(**values, own=tuple(changed))


def _check_record(method_type: type[Method]) -> None:
    """A slip in a user's class must not pass in silence."""
    for group in method_type.tuned_settings:
        if group not in GROUPS:
            raise InputError(f"Unknown group '{group}'. Choose from: {'; '.join(GROUPS)}.")
    for name, default in method_type.own_settings.items():
        where = f"{method_type.__name__}'s own setting '{name}'"
        if name in SHARED_DEFAULTS:
            raise InputError(f"{where} is one that all methods have. Give it another name.")
        if not isinstance(default, bool | int | float | str | tuple):
            raise InputError(f"{where} needs a number, a bool, a text or a tuple as its default.")
