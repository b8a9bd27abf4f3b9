"""Find the installed detectors without importing them."""

from __future__ import annotations

import difflib
import functools
import importlib
import warnings
from dataclasses import dataclass, replace
from typing import Any, Iterable, NamedTuple

import pluggy

from . import compat
from ._errors import RegistryError

ENTRY_POINT_GROUP = "ad"
KINDS = ("unsupervised", "labelled", "series")

hookimpl = pluggy.HookimplMarker(ENTRY_POINT_GROUP)
_hookspec = pluggy.HookspecMarker(ENTRY_POINT_GROUP)


class BrokenPluginWarning(UserWarning):
    """An installed plugin failed while listing its detectors."""


@dataclass(frozen=True)
class DetectorSpec:
    """What the registry knows about a detector before importing it.

    ``import_path`` is ``"module:Class"``. The registry fills in ``distribution``.

    ``needs_train_scores=False`` promises that the class scores and explains without reading its
    ``train_scores_``, so that a saved model can leave them out.
    """

    name: str
    kind: str
    summary: str
    import_path: str
    distribution: str = ""
    needs_train_scores: bool = True

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"{self.name}: kind must be one of {KINDS}, not {self.kind!r}")
        if self.import_path.count(":") != 1:
            raise ValueError(
                f"{self.name}: import_path must look like 'module:Class', not {self.import_path!r}"
            )

    def load(self) -> type[Any]:
        """Import the detector's class."""
        module, class_name = self.import_path.split(":")
        try:
            detector_class: type[Any] = getattr(importlib.import_module(module), class_name)
        except Exception as error:
            raise RegistryError(
                f"detector {self.name!r} from {self.distribution} does not load: "
                f"{type(error).__name__}: {error}"
            ) from error
        if getattr(detector_class, "kind", None) != self.kind:
            raise RegistryError(
                f"detector {self.name!r} from {self.distribution} is registered as {self.kind}, "
                f"but {self.import_path} is not an ad detector of that kind"
            )
        return detector_class


class BrokenPlugin(NamedTuple):
    distribution: str
    error: str

    def __str__(self) -> str:
        return f"plugin {self.distribution} is broken: {self.error}"


class _Hooks:
    @_hookspec
    def ad_detectors(self) -> Iterable[DetectorSpec]:  # type: ignore[empty-body]
        """Yield one spec for each detector that the plugin offers."""

    @_hookspec
    def ad_checks(self) -> Iterable[type]:  # type: ignore[empty-body]
        """Yield each subclass of ``ad_table.Check`` that the plugin offers."""


def _hooks_of(plugin: object) -> Any:
    # One manager per plugin: a shared hook call would stop at the first plugin that raises.
    manager = pluggy.PluginManager(ENTRY_POINT_GROUP)
    manager.add_hookspecs(_Hooks)
    manager.register(plugin)
    return manager.hook


def _specs_of(plugin: object, distribution: str) -> list[DetectorSpec]:
    hooks = _hooks_of(plugin)
    if not (hooks.ad_detectors.get_hookimpls() or hooks.ad_checks.get_hookimpls()):
        raise TypeError(
            "it has no ad_detectors() or ad_checks() function marked with @ad_core.hookimpl"
        )
    specs = [spec for offered in hooks.ad_detectors() for spec in offered]
    for spec in specs:
        if not isinstance(spec, DetectorSpec):
            raise TypeError(f"ad_detectors() must yield DetectorSpec objects, not {spec!r}")
    return [replace(spec, distribution=distribution) for spec in specs]


@functools.lru_cache(maxsize=None)
def _discover() -> tuple[dict[str, list[DetectorSpec]], list[BrokenPlugin]]:
    claims: dict[str, list[DetectorSpec]] = {}
    broken = []
    for distribution, entry_point in compat.entry_points(ENTRY_POINT_GROUP):
        try:
            specs = _specs_of(entry_point.load(), distribution)
        except (Exception, SystemExit) as error:
            broken.append(BrokenPlugin(distribution, f"{type(error).__name__}: {error}"))
            continue
        for spec in specs:
            claims.setdefault(spec.name, []).append(spec)
    return claims, broken


@functools.lru_cache(maxsize=None)
def plugin_checks() -> tuple[type, ...]:
    """What the installed plugins' ``ad_checks()`` yield, for ad-table to run on every table."""
    checks: list[type] = []
    broken = {plugin.distribution for plugin in broken_plugins()}
    for distribution, entry_point in sorted(
        compat.entry_points(ENTRY_POINT_GROUP), key=lambda e: e[0]
    ):
        try:
            offers = () if distribution in broken else _hooks_of(entry_point.load()).ad_checks()
            checks += [check for offered in offers for check in offered]
        except Exception as error:  # going on without its checks would pass bad rows unnoticed
            raise RegistryError(
                f"the checks of plugin {distribution} do not load: {error!r}"
            ) from error
    return tuple(checks)


def broken_plugins() -> list[BrokenPlugin]:
    """The installed plugins that failed to list their detectors, each with its error."""
    return list(_discover()[1])


def list_detectors() -> list[DetectorSpec]:
    """Every installed detector, by name. A broken plugin gives a ``BrokenPluginWarning``."""
    claims, broken = _discover()
    for plugin in broken:
        warnings.warn(str(plugin), BrokenPluginWarning, stacklevel=2)
    return [get_spec(name) for name in sorted(claims)]


def get_spec(name: str) -> DetectorSpec:
    """The spec of the detector called ``name``."""
    claims, broken = _discover()
    if name not in claims:
        by_lower_case = {claim.lower(): claim for claim in claims}
        close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
        hint = (
            f"did you mean {by_lower_case[close[0]]!r}?"
            if close
            else f"installed: {', '.join(sorted(claims)) or 'none'}"
        )
        notes = "".join(f" ({plugin})" for plugin in broken)
        raise RegistryError(f"no detector is called {name!r}; {hint}{notes}")
    if len(claims[name]) > 1:
        owners = " and ".join(sorted(spec.distribution for spec in claims[name]))
        raise RegistryError(f"detector {name!r} is registered by both {owners}; uninstall one")
    return claims[name][0]


def registered_name(detector_class: type) -> str | None:
    """The name under which exactly this class is registered, if it is."""
    spec = registered_spec(detector_class)
    return spec.name if spec else None


def registered_spec(detector_class: type) -> DetectorSpec | None:
    for spec, *_ in _discover()[0].values():
        module, class_name = spec.import_path.split(":")
        # Compare the names first, so that no other plugin gets imported.
        if (
            class_name == detector_class.__name__
            and module.split(".")[0] == detector_class.__module__.split(".")[0]
            and spec.load() is detector_class
        ):
            return spec
    return None
