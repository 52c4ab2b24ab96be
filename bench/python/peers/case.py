"""The harness's memory and a map's case as a peer sees them, and what a peer offers."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from peers.call import Call

# The names that NumPy, ml_dtypes and PyTorch all use.
DTYPE_NAMES = {
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "u16": "uint16",
    "i16": "int16",
    "u32": "uint32",
    "i32": "int32",
    "u64": "uint64",
    "i64": "int64",
    "f8e4m3": "float8_e4m3fn",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}

# From here up a call's overhead is far below the noise.
LARGE = 4 * 1024 * 1024


@dataclass(frozen=True)
class View:
    """The harness's memory. Strides are in elements."""

    address: int
    dtype: str  # or a quantized format
    size: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    on_gpu: bool = False
    block_bytes: int = 0  # of all the blocks, if it is quantized
    gguf_type: int = -1

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def reach(self) -> tuple[int, int]:
        """The lowest and highest offsets of any element."""
        ends = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)

    @property
    def is_transposed(self) -> bool:
        return len(self.shape) == 2 and min(self.shape) > 1 and self.strides[0] == 1

    @property
    def step(self) -> int:
        """A vector's stride, or else 1."""
        return self.strides[0] if len(self.shape) == 1 and self.count > 1 else 1

    @property
    def extent(self) -> tuple[int, int]:
        """The address of the lowest element, and the bytes from there to the highest one's end."""
        if self.block_bytes:
            return self.address, self.block_bytes
        lowest, highest = self.reach
        return self.address + lowest * self.size, (highest - lowest + 1) * self.size

    def memory(self) -> ctypes.Array[ctypes.c_char]:
        """Those bytes, which must be the host's."""
        address, size = self.extent
        return (ctypes.c_char * size).from_address(address)

    def array(self) -> NDArray[Any]:
        """The elements; or if it is quantized, the bytes of each row."""
        import ml_dtypes  # noqa: F401 (it teaches NumPy the name bfloat16)
        import numpy as np

        if self.block_bytes:
            return np.frombuffer(memoryview(self.memory()), np.uint8).reshape(*self.shape[:-1], -1)
        strides = [stride * self.size for stride in self.strides]
        memory, offset = memoryview(self.memory()), -self.reach[0] * self.size
        return np.ndarray(self.shape, DTYPE_NAMES[self.dtype], memory, offset, strides)

    def shrunk(self) -> View:
        """Two elements on each axis, laid out in the same way."""
        shape = tuple(min(size, 2) for size in self.shape)
        return replace(self, shape=shape, strides=tuple(max(-1, min(s, 2)) for s in self.strides))


@dataclass(frozen=True)
class Case:
    op: str
    then: str | None
    inputs: tuple[View, ...]
    output: View
    temporary: View | None
    params: tuple[float, ...]
    times_the_call: bool

    @property
    def is_in_place(self) -> bool:
        return self.inputs[0].address == self.output.address

    def shrunk(self) -> Case:
        return replace(
            self,
            inputs=tuple(view.shrunk() for view in self.inputs),
            output=self.output.shrunk(),
            temporary=self.temporary and self.temporary.shrunk(),
        )


Run = Callable[[], object]


@dataclass(frozen=True)
class Native:
    """A C function of two pointers, which the harness calls with no Python between."""

    function: int
    first: int
    second: int


@dataclass(frozen=True)
class Memory:
    """Of a model that has been loaded, in bytes."""

    resident: int  # beyond the interpreter's own
    needed: int  # by its weights and its cache


@dataclass(frozen=True)
class Offer:
    name: str
    threads: int
    work: Run | Native
    overhead: Run | None = None
    keeps: object = None  # whatever must live while the offer is in use
    collect: Run | None = None  # copies results of its own to the outputs, for the check
    memory: Memory | None = None


class Peer(Protocol):
    version: str

    def offers(self, case: Case) -> list[Offer]: ...

    def offers_for_call(self, call: Call) -> list[Offer]: ...


def offer_from_python(
    name: str, threads: int, case: Case, prepare: Callable[[Case], Run | None]
) -> list[Offer]:
    """A peer's offer, with its time on a tiny case as the overhead that it isn't charged for."""
    work = None if case.times_the_call else prepare(case)
    if work is None:
        return []
    overhead = prepare(case.shrunk()) if case.output.count < LARGE else None
    return [Offer(name, threads, work, overhead)]


def in_turn(*steps: Run) -> Run:
    def run() -> None:
        for step in steps:
            step()

    return steps[0] if len(steps) == 1 else run
