"""Calls ops on PyTorch's tensors: on the CPU target in use, or with WICK_ON_GPU on the emulator."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor

import wick
from blocks import random_blocks

ON_GPU = "WICK_ON_GPU" in os.environ
IS_THOROUGH = "WICK_THOROUGH" in os.environ
on_cpu_only = pytest.mark.skipif(ON_GPU, reason="it is too large for the emulator, or has no data")

# Of an element's size plus the typical one. Halves are also rounded between two products.
TOLERANCES = {torch.float64: 1e-12, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}

# For the dtypes that NumPy lacks: integers of their size, and their codes in DLPack.
DISGUISES = {torch.bfloat16: (torch.int16, 4), torch.float8_e4m3fn: (torch.int8, 10)}

torch.set_num_threads(1)


def draw(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, dtype=torch.float64).to(dtype)


def weights(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """They keep the size of what they multiply."""
    return (torch.randn(shape, dtype=torch.float64) / max(shape[-1], 1) ** 0.5).to(dtype)


def column_major(x: Tensor) -> Tensor:
    backwards = list(range(x.dim()))[::-1]
    return x.permute(backwards).contiguous().permute(backwards)


def with_gaps(x: Tensor) -> Tensor:
    return torch.stack([torch.ones_like(x), x], -1)[..., 1]


def layouts(inputs: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Each input takes each layout once, beside inputs that have another."""
    ways = [column_major, Tensor.contiguous] + ([] if ON_GPU else [with_gaps])
    for turn in range(len(ways)):
        yield [ways[(turn + i) % len(ways)](x) for i, x in enumerate(inputs)]


def send(x: Any) -> Any:
    if not ON_GPU or not isinstance(x, Tensor):
        return x
    import stand_in

    disguise, code = DISGUISES.get(x.dtype, (x.dtype, None))
    sent: Any = stand_in.Tensor((x.view(disguise) if code else x).numpy(), 0)
    sent.shape, sent.dtype = sent.host.shape, sent.host.dtype
    if code:
        sent.managed.code = code
    return sent


def fetch(x: Any) -> Tensor:
    return torch.from_dlpack(x.__dlpack__(dl_device=(1, 0), copy=True)) if ON_GPU else x


def quantized(x: Tensor, format: str) -> tuple[wick.Quantized, Tensor]:
    """The blocks on the device under test, and the values that they hold."""
    blocks = wick.quantize(x, format)
    return wick.Quantized(send(blocks.data), format), wick.dequantize(blocks)


def at_random(format: str, *shape: int) -> tuple[wick.Quantized, Tensor]:
    """The same for random blocks, which need no encoder."""
    blocks = random_blocks(wick.get_formats()[format], *shape)
    sent = wick.Quantized(send(torch.from_numpy(blocks.data)), format)
    return sent, torch.from_numpy(wick.dequantize(blocks))


def with_map(*shape: int, stored: int) -> tuple[wick.Quantized, Tensor]:
    """The same for a random weight whose columns are shuffled among padding."""
    columns = torch.randperm(stored)
    columns[columns >= shape[-1]] = -1
    blocks = wick.quantize(weights(*shape[:-1], stored), "q8_0")
    mapped = wick.Quantized(blocks.data, "q8_0", columns=columns)
    values = wick.dequantize(blocks)[..., columns.argsort()[stored - shape[-1] :]]
    return wick.Quantized(send(mapped.data), mapped.format), values


def whole_bytes(*shape: int) -> Tensor:
    """Activations that rounding to 8 bits keeps, in any order."""
    return torch.randint(-1, 2, shape).float() * 127


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def call(op: wick.Op, *inputs: Any, **params: Any) -> tuple[Tensor, ...]:
    sent = [send(x) for x in inputs]
    results = as_tuple(op(*sent, **params))
    wick.synchronize()  # which raises what a GPU reports later
    return tuple(fetch(result) for result in results)


def call_fast(
    op: wick.Op, *inputs: Any, may_need_packing: bool = False, **params: Any
) -> tuple[Tensor, ...]:
    """The same, but its trace must count its work, and must not say that it is slow."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "calls.json")
        with wick.tracing(trace):
            results = call(op, *inputs, **params)
        events = json.loads(trace.read_text())
    facts = next(event["args"] for event in events if event.get("name") == op.__name__)
    reason = facts.get("slow")
    assert not reason or (may_need_packing and "is not packed" in reason), reason
    assert facts["operations"] > 0, facts
    assert facts["bytes"] > 0, facts
    return results


def widened(inputs: Sequence[Tensor]) -> list[Tensor]:
    return [x.double() if x.is_floating_point() else x.long() for x in inputs]


def gradients(
    function: Callable[..., Any], seeds: Sequence[Tensor], inputs: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    """What autograd gives in f64, for each input that is of floats."""
    wide = [x.clone().requires_grad_(x.is_floating_point()) for x in widened(inputs)]
    active = [x for x in wide if x.requires_grad]
    results = as_tuple(function(*wide))
    return torch.autograd.grad(results, active, widened(seeds), materialize_grads=True)


def assert_close(results: Any, expected: Any, tolerance: float | None = None) -> None:
    """Integers must be equal. The tolerance is by default that of each result's dtype."""
    for result, wanted in zip(as_tuple(results), as_tuple(expected), strict=True):
        if not result.is_floating_point():
            torch.testing.assert_close(result, wanted.to(result.dtype), rtol=0, atol=0)
            continue
        share, finite = tolerance or TOLERANCES[result.dtype], wanted[wanted.isfinite()].double()
        typical = float(finite.square().mean().sqrt()) if finite.numel() else 0
        torch.testing.assert_close(
            result.double(), wanted.double(), rtol=share, atol=share * typical, equal_nan=True
        )


def assert_backward(
    backward: wick.Op, function: Callable[..., Any], *inputs: Tensor, **params: Any
) -> None:
    """Gives each result a random gradient, in the dtype of the first input."""
    results = as_tuple(function(*widened(inputs)))
    seeds = [draw(*result.shape, dtype=inputs[0].dtype) for result in results]
    found = call(backward, *seeds, *inputs, **params)
    assert_close(found, gradients(function, seeds, inputs))


def same_on_any_threads(op: wick.Op, *inputs: Any, **params: Any) -> tuple[Tensor, ...]:
    """The results, whose bits must be the same on 1, 2 and 3 threads."""
    found = []
    try:
        for threads in (1, 2, 3):
            wick.set_threads(threads)
            found.append(call(op, *inputs, **params))
    finally:
        wick.set_threads(0)
    for other in found[1:]:
        torch.testing.assert_close(other, found[0], rtol=0, atol=0, equal_nan=True)
    return found[0]
