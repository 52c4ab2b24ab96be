"""Ops that a user has written: those of examples/ops. A product's name ends with its rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from peers.call import Call, Ways
from peers.case import Run

CASES = """
[users_products] with --goal=1.05 --share=0.9
scaled.1                scaled_linear f32:1x1024 f32:2048x1024:cold --terms=1024
    --like linear f32:1x1024 f32:2048x1024:cold
scaled.8                scaled_linear f32:8x1024 f32:2048x1024:cold --terms=1024
    --like linear f32:8x1024 f32:2048x1024:cold
scaled.320              scaled_linear f32:320x1024 f32:2048x1024 --terms=1024
    --like linear f32:320x1024 f32:2048x1024
gated.1                 gated_linear f32:1x1024 f32:1024x1024:cold f32:1024x1024:cold --terms=2048
    --like linear f32:1x1024 f32:2048x1024:cold
gated.8                 gated_linear f32:8x1024 f32:1024x1024:cold f32:1024x1024:cold --terms=2048
    --like linear f32:8x1024 f32:2048x1024:cold
gated.320               gated_linear f32:320x1024 f32:1024x1024 f32:1024x1024 --terms=2048
    --like linear f32:320x1024 f32:2048x1024
normed_gated.1
    normed_gated_linear f32:1x1024 f32:1024 f32:1024x1024:packed:cold f32:1024x1024:packed:cold
    --terms=2048
    --like linear f32:1x1024 f32:2048x1024:packed:cold
normed_gated.8
    normed_gated_linear f32:8x1024 f32:1024 f32:1024x1024:packed:cold f32:1024x1024:packed:cold
    --terms=2048
    --like linear f32:8x1024 f32:2048x1024:packed:cold
normed_gated.320
    normed_gated_linear f32:320x1024 f32:1024 f32:1024x1024:packed f32:1024x1024:packed --terms=2048
    --like linear f32:320x1024 f32:2048x1024:packed
adapted.1
    adapted_linear f32:1x1024 f32:2048x1024:cold f32:16x1024 f32:2048x16 --terms=1048
    --like linear f32:1x1024 f32:2048x1024:cold
adapted.8
    adapted_linear f32:8x1024 f32:2048x1024:cold f32:16x1024 f32:2048x16 --terms=1048
    --like linear f32:8x1024 f32:2048x1024:cold
adapted.320
    adapted_linear f32:320x1024 f32:2048x1024 f32:16x1024 f32:2048x16 --terms=1048
    --like linear f32:320x1024 f32:2048x1024
softmax.1               softmax_linear f32:1x1024 f32:2048x1024:-0.1..0.1:cold --terms=1024
    --like linear f32:1x1024 f32:2048x1024:cold
softmax.8               softmax_linear f32:8x1024 f32:2048x1024:-0.1..0.1:cold --terms=1024
    --like linear f32:8x1024 f32:2048x1024:cold
softmax.320             softmax_linear f32:320x1024 f32:2048x1024:-0.1..0.1 --terms=1024
    --like linear f32:320x1024 f32:2048x1024
fp8.1                   fp8_linear f32:1x1024 f8e4m3:2048x1024:cold f32:2048 --terms=1024
    --like linear f32:1x1024 f32:2048x1024:cold
fp8.8                   fp8_linear f32:8x1024 f8e4m3:2048x1024:cold f32:2048 --terms=1024
    --like linear f32:8x1024 f32:2048x1024:cold
fp8.320                 fp8_linear f32:320x1024 f8e4m3:2048x1024 f32:2048 --terms=1024
    --like linear f32:320x1024 f32:2048x1024
int4.1
    int4_linear f32:1x1024 i32:128x2048:-2e9..2e9:cold f32:8x2048 f32:8x2048:6..9 --terms=1024
    --like linear f32:1x1024 f32:2048x1024:cold
int4.8
    int4_linear f32:8x1024 i32:128x2048:-2e9..2e9:cold f32:8x2048 f32:8x2048:6..9 --terms=1024
    --like linear f32:8x1024 f32:2048x1024:cold
int4.320
    int4_linear f32:320x1024 i32:128x2048:-2e9..2e9 f32:8x2048 f32:8x2048:6..9 --terms=1024
    --like linear f32:320x1024 f32:2048x1024
reflect_conv.64.56      reflect_conv f32:1x64x56x56 f32:64x64x3x3 --terms=576
    --like conv2d f32:1x64x56x56 f32:64x64x3x3 padding=1 winograd=0
reflect_conv.256.14     reflect_conv f32:1x256x14x14 f32:256x256x3x3 --terms=2304
    --like conv2d f32:1x256x14x14 f32:256x256x3x3 padding=1 winograd=0
reflect_conv.last.64.56 reflect_conv f32:1x64x56x56:last f32:64x64x3x3 --terms=576
    --like conv2d f32:1x64x56x56:last f32:64x64x3x3 padding=1 winograd=0

[users_folds] with --goal=1.3
distances.1             squared_distances f32:1x256 f32:4096x256:cold --terms=256
distances.8             squared_distances f32:8x256 f32:4096x256:cold --terms=256
distances.320           squared_distances f32:320x256 f32:1024x256 --terms=256
min_plus.1              min_plus f32:1x1024 f32:1024x1024:cold --terms=1024
min_plus.8              min_plus f32:8x1024 f32:1024x1024:cold --terms=1024
min_plus.320            min_plus f32:320x320 f32:320x320 --terms=320

[users_sampling] with --goal=1
reflect_pad.64x112      reflect_pad f32:1x64x112x112 padding=3
reflect_pad.last.64x112 reflect_pad f32:1x64x112x112:last padding=3
grid_sample.32x96       grid_sample f32:1x32x96x96 f32:1x96x96x2:-1.1..1.1
grid_sample.last.32x96  grid_sample f32:1x32x96x96:last f32:1x96x96x2:-1.1..1.1
"""


def decode_fp8(weight: Any, scales: Any) -> Any:
    return weight.float() * scales[:, None]


def decode_int4(words: Any, scales: Any, zeros: Any) -> Any:
    import torch

    shifts = torch.arange(0, 32, 4, dtype=torch.int32, device=words.device)
    codes = (words[:, None] >> shifts[:, None] & 15).view(len(scales), -1, words.shape[1])
    return ((codes - zeros[:, None]) * scales[:, None]).flatten(0, 1).T


DECODERS: dict[str, Callable[..., Any]] = {"fp8_linear": decode_fp8, "int4_linear": decode_int4}


def formula_of(call: Call) -> Callable[..., Any]:
    """The op as one would write it in PyTorch."""
    from torch.nn.functional import conv2d, grid_sample, linear, pad, rms_norm, silu

    scale, padding = call.param("scale", 2), call.param("padding", 1)

    def gated(x: Any, gate: Any, up: Any) -> Any:
        return silu(linear(x, gate)) * linear(x, up)

    def reflect_conv(x: Any, weight: Any) -> Any:
        height, width = weight.shape[2:]
        sides = width // 2, (width - 1) // 2, height // 2, (height - 1) // 2
        return conv2d(pad(x, sides, "reflect"), weight)

    formulas: dict[str, Callable[..., Any]] = {
        "scaled_linear": lambda x, w: scale * linear(x, w),
        "gated_linear": gated,
        "normed_gated_linear": lambda x, w, *rest: gated(rms_norm(x, w.shape, w, 1e-5), *rest),
        "adapted_linear": lambda x, w, down, up: linear(x, w) + scale * linear(linear(x, down), up),
        "softmax_linear": lambda x, w: linear(x, w).softmax(-1),
        "fp8_linear": lambda x, w, scales: linear(x, w.float()) * scales,
        "int4_linear": lambda x, *weight: linear(x, decode_int4(*weight)),
        "reflect_conv": reflect_conv,
        "squared_distances": lambda x, y: (x.unsqueeze(-2) - y.unsqueeze(-3)).square().sum(-1),
        "min_plus": lambda a, b: (a[:, :, None] + b).amin(1),
        "reflect_pad": lambda x: pad(x, [padding] * 4, "reflect"),
        "grid_sample": lambda x, grid: grid_sample(x, grid, align_corners=False),
    }
    return formulas[call.op]


@lru_cache(maxsize=1)
def prepare(call: Call) -> tuple[Callable[..., Any] | None, Any]:
    """What the copies of a case share: its compiled formula, and any narrow weight in f32."""
    from peers.torch_peer import compile_for, tensor_of

    x, *rest = map(tensor_of, call.inputs)
    compiled = None if call.on_gpu else compile_for(formula_of(call), x, *rest)
    return compiled, DECODERS[call.op](*rest).contiguous() if call.op in DECODERS else None


def with_torch(call: Call) -> Ways:
    """Compiled, and eager. That has a narrow weight decoded beforehand, in more memory."""
    from torch.nn.functional import linear

    from peers.torch_peer import tensor_of

    x, *rest = map(tensor_of, call.inputs)
    compiled, decoded = prepare(call)
    ways: dict[str, Run] = {"inductor": partial(compiled, x, *rest)} if compiled else {}
    if decoded is None:
        ways["torch"] = partial(formula_of(call), x, *rest)
    else:
        ways["torch.f32"] = partial(linear, x, decoded.clone())
    return ways
