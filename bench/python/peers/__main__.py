"""python -m peers BUILD_FOLDER [OPTION...]: `wick bench`, with the peers that need Python.

WICK_PEERS may name some of them, with commas between, to save loading the rest.
"""

import ctypes
import importlib
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import models
from peers.binding import CASES
from peers.case import Peer
from peers.host import Host

NAMES = ("numpy", "torch", "ort", "ggml", "llama.cpp")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # glibc's


def load(name: str, threads: int, on_gpu: bool) -> Peer:
    if on_gpu and name != "torch":
        raise NotImplementedError("it is a peer only on the CPU")
    os.environ["OPENBLAS_NUM_THREADS"] = str(threads)  # for NumPy's own, which any peer may load
    module = importlib.import_module(f"peers.{name.replace('.', '_')}_peer")
    peer: Peer = (module.GpuPeer if on_gpu else module.Peer)(threads)
    return peer


def keep_freed_memory() -> None:
    """So that a peer which must allocate its result does not pay for fresh pages each time."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    # Idle threads would otherwise spin for milliseconds, through the next contender's turn.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # by default, ONNX Runtime reports to its maker
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # an exception could not pass through the harness
    keep_freed_memory()
    names = [name for name in NAMES if name in os.environ.get("WICK_PEERS", name).split(",")]
    loaders: dict[str, Callable[[int, bool], Peer]] = {name: partial(load, name) for name in names}
    host = Host(Path(sys.argv[1]).resolve() / "lib" / "wick", loaders)
    return host.run(sys.argv[2:], [*models.all_cases(), *CASES])


sys.exit(main())
