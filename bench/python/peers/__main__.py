"""python -m peers BUILD_FOLDER [OPTION...]: `wick bench`, with the peers that need Python."""

import importlib
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from peers.binding import CASES
from peers.case import Peer
from peers.host import Host

NAMES = ("numpy", "torch", "ort", "ggml")


def load(name: str, threads: int) -> Peer:
    peer: Peer = importlib.import_module(f"peers.{name}_peer").Peer(threads)
    return peer


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    # Idle threads would otherwise spin for milliseconds, through the next contender's turn.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # by default, ONNX Runtime reports to its maker
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # an exception could not pass through the harness
    loaders: dict[str, Callable[[int], Peer]] = {name: partial(load, name) for name in NAMES}
    return Host(Path(sys.argv[1]).resolve() / "lib" / "wick", loaders).run(sys.argv[2:], CASES)


sys.exit(main())
