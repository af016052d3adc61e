"""Loads plugins one by one, so that a broken one never stops the rest."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from streamlearn import hookspecs
from streamlearn.contracts import Deriver, Loss, Mirror, Solver, Source
from streamlearn.errors import PluginError, UsageError
from streamlearn.registry import files, specs

# For each kind of plugin, its hook's suffix and what its factories return.
KINDS: dict[str, tuple[str, type]] = {
    "loss": ("losses", Loss),
    "mirror": ("mirrors", Mirror),
    "source": ("sources", Source),
    "solver": ("solvers", Solver),
    "features": ("features", Deriver),
}


@dataclass(frozen=True)
class Offer:
    """A plugin's factory, with its name and the package that offers it."""

    name: str
    factory: Callable[..., Any]
    package: str
    version: str

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.factory) or "").partition("\n")[0]

    @property
    def defaults(self) -> dict[str, Any]:
        """The factory's arguments and their defaults. A required one has None."""
        parameters = specs.parameters_of(self.factory)
        return {k: None if p.default is p.empty else p.default for k, p in parameters.items()}


@dataclass(frozen=True)
class Failure:
    package: str
    error: str


class Registry:
    """The losses, mirror maps, sources, solvers and features on offer, and what failed to load."""

    def __init__(self) -> None:
        self.offers: dict[str, list[Offer]] = {kind: [] for kind in KINDS}
        self.failures: list[Failure] = []
        # The absolute paths given to `add_file`, for worker processes to load in their turn.
        self.files: list[str] = []
        self._plugins: list[object] = []

    def add_installed(self) -> None:
        """Load every entry point in the group `streamlearn`."""
        for point in metadata.entry_points(group=hookspecs.PROJECT):
            package, version = (point.dist.name, point.dist.version) if point.dist else ("", "")
            self._guarded(package, lambda p=point, n=package, v=version: self.add(p.load(), n, v))

    def add(self, plugin: object, package: str, version: str = "") -> None:
        """Add a module, object or class that implements hooks. A repeat has no effect."""
        if not any(plugin is known for known in self._plugins):
            self._plugins.append(plugin)
            self._guarded(package, lambda: self._collect(plugin, package, version, self._guarded))

    def add_file(self, path: str | os.PathLike[str]) -> None:
        """Add the hooks of a Python file, whole or not at all. A repeat has no effect.

        It was asked for by name, so unlike an installed plugin it raises if it fails.
        """
        file = Path(os.path.realpath(os.path.expanduser(path)))
        if str(file) in self.files:
            return
        if not file.is_file():
            problem = "is not a file" if file.exists() else "does not exist"
            raise UsageError(f"The plugin {os.fspath(path)} {problem}. Give a Python file.")
        with contextlib.ExitStack() as undo:
            undo.enter_context(self.temporarily())
            self.files.append(str(file))
            try:
                module = files.import_file(file)
                self._collect(module, file.name, "", guarded=lambda _, action: action())
            except (Exception, SystemExit) as error:
                cause = error.msg if isinstance(error, SyntaxError) else error
                kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
                failure = f"Cannot load the plugin {files.place_in(file, error)}: {kind}{cause}"
                raise PluginError(failure) from error
            undo.pop_all()

    def temporarily(self) -> contextlib.ExitStack:
        """Open a context that forgets, on exit, the plugins that were added within it."""
        lists: list[list[Any]] = [*self.offers.values(), self.failures, self.files, self._plugins]
        sizes, known_files, search_path = list(map(len, lists)), len(self.files), list(sys.path)

        def forget() -> None:
            for file in self.files[known_files:]:
                files.forget_file(Path(file), search_path)
            for items, size in zip(lists, sizes, strict=True):
                del items[size:]

        context = contextlib.ExitStack()
        context.callback(forget)
        return context

    def create(self, kind: str, spec: object) -> Any:
        """Build what `spec` names. An object of the right kind stands for itself."""
        contract = KINDS[kind][1]
        if not isinstance(spec, str):
            if isinstance(spec, contract):
                return spec
            raise UsageError(f"A {kind} is a name or a {contract.__name__}, not {spec!r}.")
        offer = self._find(kind, specs.name_in(spec))
        arguments = specs.arguments_in(spec, offer.factory)
        try:
            built = offer.factory(**arguments)
        except ValueError as error:
            if isinstance(error, PluginError) and not arguments:
                raise PluginError(f"The {kind} {spec!r} of {offer.package}: {error}") from error
            raise UsageError(f"In the {kind} {spec!r}: {error}") from error
        except Exception as error:
            failure = f"The {kind} {spec!r} of {offer.package} failed: {_describe(error)}"
            raise PluginError(failure) from error
        if not isinstance(built, contract):
            raise PluginError(
                f"The {kind} {offer.name!r} of {offer.package} must return a "
                f"{contract.__name__}, not {type(built).__name__}."
            )
        return built

    def _find(self, kind: str, name: str) -> Offer:
        found = [offer for offer in self.offers[kind] if offer.name == name]
        if len(found) > 1:
            packages = " and ".join(offer.package for offer in found)
            raise PluginError(
                f"The {kind} {name!r} is offered by {packages}. Rename or remove one."
            )
        if not found:
            error = UsageError.unknown(kind, name, sorted({o.name for o in self.offers[kind]}))
            if self.failures:
                failed = ", ".join(sorted({failure.package for failure in self.failures}))
                error = UsageError(f"{error} Failed to load: {failed}; see `streamlearn plugins`.")
            raise error
        return found[0]

    def _guarded(self, package: str, action: Callable[..., object]) -> None:
        try:
            action()
        except (Exception, SystemExit) as error:
            self.failures.append(Failure(package, _describe(error)))

    def _collect(
        self, plugin: object, package: str, version: str, guarded: Callable[..., object]
    ) -> None:
        # With a manager to itself, a plugin answers for its own errors and its own names.
        manager = pluggy.PluginManager(hookspecs.PROJECT)
        manager.add_hookspecs(hookspecs)
        instance = plugin() if isinstance(plugin, type) else plugin
        manager.register(instance, name=package)
        if not manager.get_hookcallers(instance):
            raise PluginError("It implements no hook. Mark each with @streamlearn.hookimpl.")
        guarded(package, manager.check_pending)
        for kind, (plural, _) in KINDS.items():
            hook = getattr(manager.hook, f"{hookspecs.PROJECT}_{plural}")
            guarded(package, functools.partial(self._ask, hook, kind, package, version))

    def _ask(self, hook: Any, kind: str, package: str, version: str) -> None:
        for factories in hook():
            if not isinstance(factories, Mapping) or not all(
                isinstance(name, str) and callable(factory) for name, factory in factories.items()
            ):
                raise PluginError(f"{hook.name} must return {{name: factory}}.")
            known = [(offer.name, offer.factory) for offer in self.offers[kind]]
            self.offers[kind] += [
                Offer(name, factory, package, version)
                for name, factory in factories.items()
                if (name, factory) not in known
            ]


@functools.cache
def installed_registry() -> Registry:
    """Return the registry of every installed package's plugins, which is built once."""
    registry = Registry()
    registry.add_installed()
    return registry


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
