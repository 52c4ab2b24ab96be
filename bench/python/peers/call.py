"""The case of any op as a peer sees it, and how the families' functions become offers.

A family is a module of `families`. Its CASES are lines of a name and a phrase, which the C side
reads too. For each peer that can do them, it has a function:

    with_numpy(call) and with_torch(call) give a run, or several by name, or None
    with_ort(call, graph) and with_ggml(call, graph) add nodes, and give the last, or None

A run writes to `call.outputs`, or else returns its results, which are copied there untimed.
The time of a trivial call into the peer is taken off as Python's. For a run of a few microseconds,
give a closer one with `Brief`. On a GPU, only `with_torch` is asked, and nothing is taken off.
"""

import ast
import functools
import importlib
import pkgutil
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import families
from peers.case import Offer, Run, View

Ways = Run | dict[str, Run] | None


@dataclass(frozen=True)
class Brief:
    """A run, and the same call on next to nothing."""

    run: Run
    idle: Run

    def __call__(self) -> object:
        return self.run()


@dataclass(frozen=True)
class Call:
    """A cold case has one for each copy of its operands. They hold the same, and so are equal."""

    words: str
    operands: tuple[View | None, ...] = field(compare=False)  # None for an input that is left out
    outputs: tuple[View, ...] = field(compare=False)

    @property
    def op(self) -> str:
        return self.words.split()[0]

    @property
    def inputs(self) -> tuple[View, ...]:
        """Those that are given, and then those of the epilogue."""
        return tuple(view for view in self.operands if view)

    @property
    def on_gpu(self) -> bool:
        return self.outputs[0].on_gpu

    def param(self, name: str, default: Any = None) -> Any:
        """A number, a tuple, a bool or a name, as the phrase gives it."""
        found = re.search(rf" {name}=(\S*)", self.words)
        if not found:
            return default
        try:
            return ast.literal_eval(found[1].capitalize() or "()")
        except (ValueError, SyntaxError):
            return found[1]


@functools.cache
def all_families() -> list[ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(families.__path__))
    return [importlib.import_module(f"families.{name}") for name in names]


def phrases_of(family: ModuleType) -> Iterator[list[str]]:
    """The words of each line but its first, where "@" stands for all those of the last loop."""
    looped = ""
    for line in re.split(r"\n(?! )", getattr(family, "CASES", "")):
        looped = ":".join(line.split()[1:]) if line.startswith("for ") else looped
        yield line.replace("@", looped).split()[1:]


def family_function(call: Call, peer: str) -> Callable[..., Any] | None:
    """That of the family with the case most like this one, of those with the same op."""
    pieces = set(re.split("[ :]", call.words))
    scores = [
        (len(pieces & set(re.split("[ :]", " ".join(words)))), family)
        for family in all_families()
        for words in phrases_of(family)
        if words[:1] == [call.op]
    ]
    best = max(scores, key=lambda each: each[0], default=(0, None))[1]
    return getattr(best, f"with_{peer}", None)


def deliver(results: Sequence[Any], call: Call) -> None:
    for result, view in zip(results, call.outputs, strict=False):
        if hasattr(result, "detach"):
            from peers.torch_peer import tensor_of

            tensor_of(view).copy_(result.reshape(view.shape))
        else:
            view.array()[...] = result.reshape(view.shape)


def offer_of(name: str, threads: int, call: Call, run: Run, idle: Run | None) -> Offer:
    """`idle` is a trivial call into the same library: Python's share of a run's time."""
    first: list[Any] = []
    if isinstance(run, Brief):
        idle = run.idle
        run = run.run

    def work() -> None:
        result = run()
        if not first:  # keeping every result would cost the peer a second buffer
            first.append(result)

    def collect() -> None:
        result, first[0] = first[0], None
        if result is not None:
            deliver(result if isinstance(result, tuple | list) else [result], call)

    return Offer(name, threads, work, idle, collect=collect)


def offers_of(peer: str, threads: int, call: Call, idle: Run | None) -> list[Offer]:
    function = family_function(call, peer)
    ways: Ways = function(call) if function else None
    named = ways if isinstance(ways, dict) else {peer: ways} if ways else {}
    return [offer_of(name, threads, call, run, idle) for name, run in named.items()]
