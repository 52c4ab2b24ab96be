"""A small CUDA array library on the emulated driver: a DLPack producer with a stream."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_int64, c_long, c_size_t, c_uint8, c_uint16, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

NON_BLOCKING = 1
DL_CUDA = 2
DL_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


class Counters(ctypes.Structure):
    """The start of the emulator's emulator_counters, and room for the rest."""

    _fields_ = (
        *((name, c_long) for name in "launches pending waits allocations".split()),
        ("rest", c_long * 32),
    )


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int),
        ("device_index", c_int),
        ("rank", c_int),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_size_t),
        ("owner", c_void_p),
        ("deleter", c_void_p),
    )


driver = ctypes.CDLL("libcuda.so.1")
driver.emulator_count.restype = Counters
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def cuda(name: str, *arguments: object) -> None:
    assert driver[name](*arguments) == 0, name


def made_by(name: str, *arguments: object) -> int:
    handle = c_void_p()
    cuda(name, byref(handle), *arguments)
    return handle.value or 0


def counters() -> Any:
    return driver.emulator_count()


cuda("cuInit", 0)
cuda("cuCtxPushCurrent_v2", c_void_p(made_by("cuDevicePrimaryCtxRetain", 0)))


def new_stream() -> int:
    return made_by("cuStreamCreate", NON_BLOCKING)


class Graph:
    """What was queued on a stream during `capturing`, which forbids all that it can."""

    @contextmanager
    def capturing(self, stream: int) -> Iterator[None]:
        graph = c_void_p()
        cuda("cuStreamBeginCapture_v2", c_void_p(stream), 0)
        try:
            yield
        finally:
            cuda("cuStreamEndCapture", c_void_p(stream), byref(graph))
        self.executable = c_void_p()
        cuda("cuGraphInstantiateWithFlags", byref(self.executable), graph, c_size_t(0))

    def launch(self, stream: int) -> None:
        cuda("cuGraphLaunch", self.executable, c_void_p(stream))


class Tensor:
    """Its upload is only queued, so work on any other stream would find nothing there."""

    def __init__(self, values: NDArray[Any], stream: int) -> None:
        self.host, self.stream = np.array(values), stream
        self.address = c_void_p(made_by("cuMemAlloc_v2", c_size_t(self.host.nbytes)))
        self.copy("cuMemcpyHtoDAsync_v2", self.address, c_void_p(self.host.ctypes.data))
        dtype, rank = self.host.dtype, self.host.ndim
        self.managed = ManagedTensor(
            *(self.address, DL_CUDA, 0, rank, DL_CODES[dtype.kind], 8 * dtype.itemsize, 1),
            (c_int64 * rank)(*self.host.shape),
            (c_int64 * rank)(*(stride // dtype.itemsize for stride in self.host.strides)),
        )

    def __del__(self) -> None:
        cuda("cuMemFree_v2", self.address)

    def copy(self, function: str, to: c_void_p, source: c_void_p) -> None:
        cuda(function, to, source, c_size_t(self.host.nbytes), c_void_p(self.stream))

    def tolist(self) -> Any:
        """Waits for this tensor's own stream, and for no other."""
        values = np.empty_like(self.host)
        self.copy("cuMemcpyDtoHAsync_v2", c_void_p(values.ctypes.data), self.address)
        cuda("cuStreamSynchronize", c_void_p(self.stream))
        return values.tolist()

    def __dlpack_device__(self) -> tuple[int, int]:
        return DL_CUDA, 0

    def __dlpack__(self, stream: int | None = None) -> object:
        if stream != self.stream:
            cuda("cuStreamSynchronize", c_void_p(self.stream))
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)


class StreamTensor(Tensor):
    """It says which stream it is on, as CuPy's arrays do."""

    @property
    def __cuda_array_interface__(self) -> dict[str, int]:
        return {"version": 3, "stream": self.stream}
