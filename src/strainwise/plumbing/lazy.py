"""Names and modules that a package imports only when they are first used."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def on_first_use(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`: its modules, and the names that `homes` places in them."""

    def modules() -> list[str]:
        from pkgutil import iter_modules

        return [m.name for m in iter_modules(sys.modules[package].__path__) if not m.name.startswith("_")]

    def attribute(name: str) -> Any:
        if name in homes:
            found = getattr(import_module(f"{package}.{homes[name]}"), name)
            setattr(sys.modules[package], name, found)
            return found
        if name in modules():
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute, lambda: [*homes, *modules()]
