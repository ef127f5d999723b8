"""Finding, hashing and importing the user's own Python code that a custom model depends on."""

import ast
import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import shutil
import site
import sys
import sysconfig
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from types import ModuleType

from mjuglass.core import compute_digest, write_file

SourceFiles = Mapping[str, bytes]
"""Python files by their POSIX path relative to the import root, such as "mine/net.py"."""

MAIN_MODULE = "__main__"

_DYNAMIC_IMPORT_FUNCTIONS = ("import_module", "__import__")
_imported_sources: dict[Path, bytes] = {}
"""The content that each file had when a model last imported it."""


def find_source_files(
    module_name: str, directory: Path, include_installed: bool = True
) -> dict[str, Path]:
    """Return the files of a module and of all the user's modules that it imports, recursively.

    Imports inside functions count. Installed libraries do not, except the module's own package.

    Args:
        module_name: The module that defines the model.
        directory: A directory to search after `sys.path`.
        include_installed: Whether the module's own package counts if it is installed.
    """
    search_path = [*sys.path, str(directory)]
    own_package = module_name.partition(".")[0] if include_installed else None
    library_roots = _list_library_roots()
    importlib.invalidate_caches()
    files: dict[str, Path] = {}
    pending_names = [module_name]
    seen_names = {"mjuglass", *sys.builtin_module_names}
    if module_name != MAIN_MODULE:
        seen_names.add(MAIN_MODULE)
    while pending_names:
        name = pending_names.pop()
        if name in seen_names or name.startswith("mjuglass."):
            continue
        seen_names.add(name)
        pending_names += filter(None, [name.rpartition(".")[0]])
        if (path := _locate_module(name, search_path)) is None:
            continue
        is_library = any(map(path.is_relative_to, library_roots))
        if is_library and name.partition(".")[0] != own_package:
            continue
        is_package = path.name == "__init__.py"
        files[name.replace(".", "/") + ("/__init__.py" if is_package else ".py")] = path
        pending_names += _list_imports(path, name if is_package else name.rpartition(".")[0])
    return files


def hash_sources(sources: SourceFiles) -> str | None:
    """Return a digest of the files, or None if there are none. That of one file is its SHA-256."""
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in sources.items()}
    if len(digests) <= 1:
        return next(iter(digests.values()), None)
    return compute_digest(*(f"{name}:{digest}" for name, digest in sorted(digests.items())))


def unload_edited_modules(files: Mapping[str, Path]) -> None:
    """If one of `files` has changed since it was imported, make the next import read them all.

    Otherwise, a notebook would train the old code and record the new code.
    """
    contents = {path: path.read_bytes() for path in files.values()}
    modules = {name: sys.modules.get(_get_module_name(name)) for name in files}
    if any(_is_outdated(modules[name], path, contents[path]) for name, path in files.items()):
        for name, path in files.items():
            if _get_module_name(name) != MAIN_MODULE:
                sys.modules.pop(_get_module_name(name), None)
            with suppress(OSError):  # Bytecode misses an edit that keeps the size and the second.
                Path(importlib.util.cache_from_source(str(path))).unlink()
    _imported_sources.update(contents)


def mark_modules_imported(files: Mapping[str, Path]) -> None:
    """Record the content of those of `files` that `unload_edited_modules` has not seen."""
    for path in set(files.values()) - _imported_sources.keys():
        _imported_sources[path] = path.read_bytes()


class ImportScope:
    """Makes the working directory importable while the user's code runs, and only then.

    Args:
        sources: Make these importable instead, in place of any modules of the same names.
    """

    def __init__(self, sources: SourceFiles | None = None) -> None:
        self._directory = Path.cwd()
        self._private_names = {_get_module_name(name).partition(".")[0] for name in sources or ()}
        self._private_modules: dict[str, ModuleType] = {}
        if sources:
            # A new directory cannot hold bytecode or other files that the digest does not cover.
            self._directory = Path(tempfile.mkdtemp(prefix="mjuglass-code-"))
            weakref.finalize(self, shutil.rmtree, self._directory, ignore_errors=True)
            for name, content in sources.items():
                write_file(self._directory / name, content)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Apply the scope for the duration of the block."""
        # The trailing separator distinguishes this entry from the caller's own for the directory.
        entry = f"{self._directory}{os.sep}"
        sys.path.insert(0 if self._private_names else len(sys.path), entry)
        shadowed_modules = self._exchange_modules(self._private_modules)
        try:
            yield
        finally:
            self._private_modules = self._exchange_modules(shadowed_modules)
            with suppress(ValueError):  # The user's code may have replaced `sys.path`.
                sys.path.remove(entry)

    def _exchange_modules(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        if not self._private_names:
            return {}
        names = [name for name in sys.modules if name.partition(".")[0] in self._private_names]
        previous_modules = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(modules)
        return previous_modules


@cache
def _list_library_roots() -> list[Path]:
    paths = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    paths += [*site.getsitepackages(), site.getusersitepackages()]
    paths += [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    return [Path(path).resolve() for path in paths]


def _locate_module(name: str, search_path: list[str]) -> Path | None:
    """Return the source file of a module, without importing it or its packages."""
    if name == MAIN_MODULE:
        script = getattr(sys.modules[MAIN_MODULE], "__file__", None)
        return Path(script).resolve() if script and Path(script).is_file() else None
    first_part, *other_parts = name.split(".")
    spec = None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(first_part)  # Also finds editable installations.
    spec = spec or importlib.machinery.PathFinder.find_spec(first_part, search_path)
    if spec is None:
        return None
    candidates = [Path(spec.origin)] if spec.origin and not other_parts else []
    for location in spec.submodule_search_locations or ():
        path = Path(location, *other_parts)
        candidates += [path / "__init__.py", path.with_suffix(".py")] if other_parts else []
    sources = (path for path in candidates if path.suffix == ".py" and path.is_file())
    return next(map(Path.resolve, sources), None)


def _list_imports(path: Path, package: str) -> Iterator[str]:
    """Yield every name that an import in the file may refer to. Some are not modules."""
    with suppress(SyntaxError, ValueError):  # Importing the model reports the error.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = _resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names if base)
            elif isinstance(node, ast.Call) and _is_dynamic_import(node):
                argument = node.args[0]
                if isinstance(argument, ast.Constant):
                    yield _resolve_name(str(argument.value), package)
                else:  # The name is computed, so any module beside this one may be meant.
                    siblings = (sibling.stem for sibling in path.parent.glob("[!_.]*.py"))
                    yield from (f"{package}.{stem}".lstrip(".") for stem in siblings)


def _is_dynamic_import(node: ast.Call) -> bool:
    return bool(node.args) and ast.unparse(node.func).endswith(_DYNAMIC_IMPORT_FUNCTIONS)


def _resolve_name(name: str, package: str) -> str:
    with suppress(ImportError):
        return importlib.util.resolve_name(name, package)
    return ""


def _get_module_name(relative_path: str) -> str:
    return ".".join(PurePosixPath(relative_path).with_suffix("").parts).removesuffix(".__init__")


def _is_outdated(module: ModuleType | None, path: Path, content: bytes) -> bool:
    if path in _imported_sources:
        return _imported_sources[path] != content
    if module is None or any(map(path.is_relative_to, _list_library_roots())):
        return False
    # The user imported it, and only its bytecode shows when.
    bytecode = Path(importlib.util.cache_from_source(str(path)))
    return not bytecode.exists() or bytecode.stat().st_mtime < path.stat().st_mtime
