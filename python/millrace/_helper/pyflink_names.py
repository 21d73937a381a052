"""Lets functions import from `pyflink`, whether or not it is installed."""

import importlib
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


def _missing(name: str) -> type:
    """A module of functions often holds a program too, so any name can be imported, and fails only when it is used."""

    def refuse(*arguments: object, **named: object) -> NoReturn:
        raise NotImplementedError(f"{name} is a part of PyFlink that Millrace lacks: see docs/python.md")

    return type(name, (), {"__new__": refuse})


def _finder_of_names(module_name: str) -> Callable[[str], Any]:
    try:
        own = importlib.import_module(module_name.replace("pyflink", "millrace", 1))
    except ModuleNotFoundError:
        own = ModuleType(module_name)

    def find(name: str) -> Any:
        if name == "__all__":
            return getattr(own, name, [each for each in vars(own) if not each.startswith("_")])
        return getattr(own, name) if name.startswith("__") or hasattr(own, name) else _missing(f"{module_name}.{name}")

    return find


class PyFlinkNames(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self, is_package=True) if fullname.partition(".")[0] == "pyflink" else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _finder_of_names(module.__name__)
