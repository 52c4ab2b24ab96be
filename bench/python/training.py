"""Times a forward and a backward pass through PyTorch's autograd: Wick's, eager's and compiled.

PYTHONPATH=build/python python bench/python/training.py [THREADS]
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch.nn import functional

import wick

ROUNDS = 41
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
Function = Callable[..., torch.Tensor]


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return functional.silu(gate) * up


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def compare(eager: Function, shapes: list[tuple[int, ...]]) -> None:
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    grad = torch.randn(shapes[0])
    ways: dict[str, Function] = {
        "wick": wick.differentiable(getattr(wick, eager.__name__)),
        "eager": eager,
        "compiled": torch.compile(eager, dynamic=False),
    }
    wanted = torch.autograd.grad(eager(*inputs), inputs, grad)
    times: dict[str, list[float]] = {name: [] for name in ways}
    for turn in range(ROUNDS + 1):
        for name, way in ways.items():
            start = time.perf_counter()
            found = torch.autograd.grad(way(*inputs), inputs, grad)
            times[name].append(time.perf_counter() - start)
            if turn == 0:
                torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-3)
    ours = times.pop("wick")[1:]
    line = f"{eager.__name__:9}{shapes[0]!s:13}{statistics.median(ours) * 1e3:6.2f} ms"
    for name, theirs in times.items():
        ratio = statistics.median(b / a for a, b in zip(ours, theirs[1:], strict=True))
        line += f"  {ratio:.2f}x {name}"
    print(line)


def main() -> None:
    threads = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    torch.set_num_threads(threads)
    wick.set_threads(threads)
    # Page faults on fresh results would otherwise be most of everyone's time.
    for setting in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        ctypes.CDLL(None).mallopt(setting, 1 << 30 if setting == M_TRIM_THRESHOLD else 1 << 25)
    for rows, columns in (512, 4096), (2048, 768):
        compare(swiglu, [(rows, columns)] * 2)
        compare(rms_norm, [(rows, columns), (columns,)])


if __name__ == "__main__":
    main()
