"""The group `models`: the examples, whole, beside the engines that people run those models on.

A model's module lists its CASES, made with `case`. It imports a library only inside a case's
function, since any may be missing.
"""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path

from peers.binding import BindingCase, Setting
from peers.case import Offer

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


def case(name: str, goal: float, offers: Callable[[Setting], list[Offer]]) -> BindingCase:
    """`offers` loads the model and gives Wick's offer first. It raises if the outputs differ."""
    return BindingCase(name, 0, goal, offers, group="models")


def all_cases() -> list[BindingCase]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"models.{name}") for name in names)
    return [each for module in modules for each in getattr(module, "CASES", ())]
