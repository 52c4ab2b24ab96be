"""Cases in which Wick too is called from Python, and those that time the module itself."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from peers.case import Offer, Peer, Run

LENGTH = 16


@dataclass(frozen=True)
class Setting:
    threads: int
    peers: Mapping[str, Peer]  # those that could be loaded


@dataclass(frozen=True)
class BindingCase:
    name: str
    elements: int
    goal: float
    offers: Callable[[Setting], list[Offer]]  # Wick's first
    group: str = "python"
    bytes_each: float = 12  # moved for each element


def small_add(_: Setting, with_out: bool) -> list[Offer]:
    import numpy as np

    import wick

    a, b, c = np.random.default_rng(1).random((3, LENGTH), np.float32)

    def offer(name: str, add: Callable[..., object]) -> Offer:
        work: Run = (lambda: add(a, b, out=c)) if with_out else (lambda: add(a, b))
        c.fill(np.nan)
        np.testing.assert_array_equal(np.asarray(work()), a + b)
        return Offer(name, 1, work, lambda: None)

    return [offer("wick", wick.add), offer("numpy", np.add)]


def importing(_: Setting) -> list[Offer]:
    def python(code: str) -> Callable[[], object]:
        return partial(subprocess.run, [sys.executable, "-c", code], check=True)

    return [Offer("wick", 1, python("import wick"), python("pass"))]


CASES = [
    BindingCase("add.f32.out.16", LENGTH, 1, partial(small_add, with_out=True)),
    BindingCase("add.f32.new.16", LENGTH, 0, partial(small_add, with_out=False)),
    BindingCase("import", 0, 0, importing),
]
