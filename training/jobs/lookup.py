"""Finding a method: by its name in `METHODS`, or as `file.py:Class` or `module:Class`."""

import ast
import hashlib
import importlib
import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType

from cpll_core.checks import choose
from cpll_core.data.grid import METHOD_TITLES
from cpll_core.errors import InputError
from cpll_core.runs.methods import BASELINES
from cpll_core.runs.run import check_name
from training.methods import METHODS, Method

OUR_PACKAGES = ("training", "cpll_core")


@dataclass(frozen=True)
class NamedMethod:
    """A method's class, with the name and the title that its runs get."""

    name: str
    title: str
    method_type: type[Method]
    origin: str | None = None  # where any process can load a user's class from
    code: str | None = None  # a digest of the user's code, as it was loaded

    @property
    def key(self) -> str:
        """The text by which `find_method` finds this method."""
        return self.origin or self.name


_loaded: dict[tuple[str, str | None], NamedMethod] = {}


def find_methods(texts: Sequence[str]) -> list[NamedMethod]:
    """The methods that `--method` lists. It also takes "baselines" and "all"."""
    groups = {"baselines": BASELINES, "all": tuple(METHODS)}
    found: dict[str, NamedMethod] = {}
    for text in texts or METHOD_TITLES:
        for method in map(find_method, groups.get(text.strip().lower(), [text])):
            if (first := found.setdefault(method.name, method)).key != method.key:
                raise InputError(
                    f"{first.key} and {method.key} are both named '{method.name}'. "
                    'Give one class another title, such as title = "Ours-v2".'
                )
    return list(found.values())


def find_method(text: str | NamedMethod) -> NamedMethod:
    """One method, by name or as `file.py:Class` or `module:Class`. A file is read afresh."""
    if isinstance(text, NamedMethod):
        return text
    place, colon, class_name = text.strip().rpartition(":")
    if colon:
        method = _load(place, class_name)
        return _loaded.setdefault((method.key, method.code), method)
    try:
        method_type = choose("method", text, METHODS)
    except InputError as error:
        raise InputError(f"{error} Name one of your own as file.py:Class.") from None
    name = text.strip().lower()
    return NamedMethod(name, method_type.title, method_type)


def method_as_planned(origin: str, code: str | None) -> NamedMethod:
    """A user's method, with exactly the code that a job was planned with."""
    method = _loaded.get((origin, code)) or find_method(origin)
    if method.code != code:
        raise InputError(f"The code of {origin} changed after this run was planned. Start again.")
    return method


def _load(place: str, class_name: str) -> NamedMethod:
    is_file = place.lower().endswith(".py")
    if is_file:
        place = str(Path(place).expanduser().resolve())
        if not Path(place).is_file():
            raise InputError(f"There is no file {place}.")
    # Last on the path, so that a training.py in that folder does not hide this package.
    if (folder := str(Path(place).parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = _run_file(Path(place)) if is_file else importlib.import_module(place)
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"{place} cannot be loaded: {explain(error)}") from error
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Method) and value is not Method
    }
    if class_name not in classes:
        raise InputError(
            f"{place} has no subclass of training.methods.Method named '{class_name}'. "
            f"It has: {', '.join(classes) or 'none'}."
        )
    title = vars(classes[class_name]).get("title") or class_name
    if _name_of(title) in METHODS:  # its runs must not replace those of the built-in method
        title += f"-{Path(place).stem if is_file else place.rpartition('.')[2]}"
    name = check_name("method", _name_of(title) or title)
    return NamedMethod(name, title, classes[class_name], f"{place}:{class_name}", _digest(module))


def _name_of(title: str) -> str:
    return re.sub(r"[^a-z0-9.+_]+", "-", title.lower()).strip("-._")


def _run_file(path: Path) -> ModuleType:
    """Run a user's file as a module. `import` could return a cached copy from before an edit."""
    module = ModuleType(f"own_method_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def explain(error: Exception) -> str:
    """An error's text, with the innermost line of the user's own code that led to it."""
    text = f"{type(error).__name__}: {error}"
    ours = [Path(sys.modules[name].__path__[0]) for name in OUR_PACKAGES]
    ours += [Path(sys.prefix), Path(sys.base_prefix)]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_file() and not any(map(path.is_relative_to, ours)):
            return f"{text} ({path.name}, line {frame.lineno})"
    return text


def _digest(module: ModuleType) -> str:
    """A digest of a module and of the modules beside it that it imports, without comments."""
    folder = Path(module.__file__ or "").parents[module.__name__.count(".")]
    modules = [module]
    texts = []
    for current in modules:  # the list grows during the loop
        tree = ast.parse(decode_source(Path(current.__file__ or "").read_bytes()))
        texts.append(ast.unparse(tree))
        for name in _imported_names(tree, current.__package__):
            other = sys.modules.get(name)
            if other and other not in modules and _lies_in(other, folder):
                modules.append(other)
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]


def _imported_names(tree: ast.Module, package: str | None) -> list[str]:
    """The names in a module's top-level imports. Imports in functions may not have run yet."""
    names = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names


def _lies_in(module: ModuleType, folder: Path) -> bool:
    """Whether a module is the user's own source, found through `folder`."""
    parts = module.__name__.split(".")
    stem = folder.joinpath(*parts)
    own_files = (str(stem.with_suffix(".py")), str(stem / "__init__.py"))
    return parts[0] not in OUR_PACKAGES and getattr(module, "__file__", None) in own_files
