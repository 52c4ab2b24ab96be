"""Waiting for GPUs, deferring their errors, and finding the compiler that a wheel has brought."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wick import _core

CUDA_DEVICES = (2, 13)  # DLPack's codes for ordinary and for managed memory


@contextmanager
def deferred_errors() -> Iterator[None]:
    token = _core.defers_errors.set(True)
    try:
        yield
    finally:
        _core.defers_errors.reset(token)


def synchronize(array: Any) -> None:
    if array is None:
        _core.synchronize(None)
        return
    if not hasattr(array, "__dlpack_device__"):
        raise _core.Error(f"synchronize: array must be an array, not {type(array).__name__}")
    kind, index = array.__dlpack_device__()
    if kind in CUDA_DEVICES:
        _core.synchronize(index)


@cache
def load_wheels_nvrtc() -> None:
    """Wheels are off the loader's path, but a library that is loaded is found by its name."""
    wheels = None if os.environ.get("WICK_NVRTC") else find_spec("nvidia")
    for folder in (wheels and wheels.submodule_search_locations) or []:
        for path in Path(folder).glob("*/lib/libnvrtc.so.[0-9][0-9]"):
            for name in path.name, str(path):
                with suppress(OSError):
                    ctypes.CDLL(name)
                    break
