"""Products of 8-bit integers, with exact results in i32. Values span their dtype's whole range."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from families.conv import geometry_of
from peers.call import Call, Ways
from peers.case import Run

if TYPE_CHECKING:
    from peers import ort_graph

CASES = """
[int8_linear] needs 8-bit
u8i8.1x4Kx4K
    linear u8:1x4096:0..256 i8:4096x4096:packed:cold:-128..128 --terms=4096 --goal=1.05
u8i8.4x4Kx4K
    linear u8:4x4096:0..256 i8:4096x4096:packed:cold:-128..128 --terms=4096 --goal=1.05
u8i8.32x4Kx4K
    linear u8:32x4096:0..256 i8:4096x4096:packed:-128..128 --terms=4096 --goal=1.05
u8i8.512x768x3K       linear u8:512x768:0..256 i8:3072x768:packed:-128..128 --terms=768 --goal=1.05
u8i8.128x384x384      linear u8:128x384:0..256 i8:384x384:packed:-128..128 --terms=384 --goal=1.05
u8i8.16x128x128       linear u8:16x128:0..256 i8:128x128:packed:-128..128 --terms=128 --goal=1.05
u8i8.197x331x1001     linear u8:197x331:0..256 i8:1001x331:packed:-128..128 --terms=331 --goal=1.05
i8i8.512x768x3K
    linear i8:512x768:-128..128 i8:3072x768:packed:-128..128 out_dtype=i32 --terms=768 --goal=1.05
u8u8.512x768x3K
    linear u8:512x768:0..256 u8:3072x768:packed:0..256 out_dtype=i32 --terms=768 --goal=1.05
i8u8.128x384x384      linear i8:128x384:-128..128 u8:384x384:packed:0..256 --terms=384 --goal=1.05
unpacked.1x4Kx4K      linear u8:1x4096:0..256 i8:4096x4096:cold:-128..128 --terms=4096 --goal=1.05
unpacked.512x768x3K   linear u8:512x768:0..256 i8:3072x768:-128..128 --terms=768 --goal=1.05

[int8_matmul] needs 8-bit
u8i8.96               matmul u8:96x96:0..256 i8:96x96:-128..128 --terms=96 --goal=1.05
u8i8.1K               matmul u8:1024x1024:0..256 i8:1024x1024:-128..128 --terms=1024 --goal=1.05
i8i8.512
    matmul i8:512x512:-128..128 i8:512x512:-128..128 out_dtype=i32 --terms=512 --goal=1.05
u8u8.301x515x259
    matmul u8:301x515:0..256 u8:515x259:0..256 out_dtype=i32 --terms=515 --goal=1.05
u8i8.8x2Kx2K          matmul u8:8x2048:0..256 i8:2048x2048:-128..128 --terms=2048 --goal=1.05
u8i8.24x197x64x197    matmul u8:24x197x64:0..256 i8:24x64x197:-128..128 --terms=64 --goal=1.05

[int8_conv] needs 8-bit
u8i8.1x1.256to64.56
    conv2d u8:1x256x56x56:last:0..256 i8:64x256x1x1:packed:-128..128 --terms=256 --goal=1.05
u8i8.1x1.40to120.29
    conv2d u8:1x40x29x29:last:0..256 i8:120x40x1x1:packed:-128..128 --terms=40 --goal=1.05
u8i8.3x3.64.56
    conv2d u8:1x64x56x56:last:0..256 i8:64x64x3x3:packed:-128..128 padding=1 --terms=576 --goal=1.05
u8i8.3x3.256.14
    conv2d u8:1x256x14x14:last:0..256 i8:256x256x3x3:packed:-128..128 padding=1
    --terms=2304 --goal=1.05
u8i8.3x3s2.67to99.37
    conv2d u8:1x67x37x37:last:0..256 i8:99x67x3x3:packed:-128..128 stride=2 padding=1
    --terms=603 --goal=1.05
u8u8.3x3.128.28
    conv2d u8:1x128x28x28:last:0..256 u8:128x128x3x3:packed:0..256 padding=1
    --terms=1152 --goal=1.05

[gpu_int8] on gpu
i8i8.2Kx4Kx4K
    linear i8:2048x4096:-128..128 i8:4096x4096:-128..128 out_dtype=i32 --terms=4096
u8i8.2Kx4Kx4K         linear u8:2048x4096:0..256 i8:4096x4096:-128..128 --terms=4096
"""


def with_onednn(call: Call, x: Any, weight: Any) -> Run:
    """What torch.compile calls, with a packed weight. PyTorch has it give f32 and not i32, but that
    is as many bytes, and holds these sums exactly."""
    import torch

    ops, scales, zeros = torch.ops.onednn, torch.ones(1), torch.zeros(1, dtype=torch.int64)
    if call.op == "linear":
        geometry, multiply = [], ops.qlinear_pointwise.default
        packed = ops.qlinear_prepack(weight, x.shape)
    else:
        geometry, multiply = [*geometry_of(call).values(), 1], ops.qconv_pointwise.default
        packed = ops.qconv_prepack(weight, scales, 1.0, 0, *geometry, x.shape)
    result: tuple[Any, ...] = 1.0, 0, torch.float32, "none", [], ""
    return partial(multiply, x, 1.0, 0, packed, scales, zeros, None, *geometry, *result)


def with_torch(call: Call) -> Ways:
    import torch

    from peers.torch_peer import tensor_of

    x, weight = map(tensor_of, call.inputs[:2])
    other = weight.T if call.op == "linear" else weight
    if call.on_gpu:  # these are the limits of its one integer product there
        fits = call.op == "linear" and x.dtype == weight.dtype == torch.int8 and len(x) > 16
        fits = fits and all(size % 8 == 0 for size in weight.shape)
        return partial(torch._int_mm, x, other, out=tensor_of(call.outputs[0])) if fits else None
    if weight.dtype == torch.uint8:  # oneDNN's second factor must be signed, so they trade places
        can_trade = x.dtype == torch.int8 and x.dim() == 2
        return (lambda: torch._int_mm(other.T, x.T).T) if can_trade else None
    ways: dict[str, Run] = {}
    if x.dim() == 2:
        ways["torch"] = partial(torch._int_mm, x, other, out=tensor_of(call.outputs[0]))
    if ":packed" in call.words and (call.op == "linear" or x.dtype == torch.uint8):
        ways["onednn"] = with_onednn(call, x, weight)
    return ways


def with_ort(call: Call, graph: ort_graph.Graph) -> str | None:
    x, weight = call.inputs[:2]
    if call.op == "conv2d":
        geometry = geometry_of(call)
        options = {"strides": geometry["stride"], "pads": geometry["padding"] * 2}
        return graph.node("ConvInteger", graph.input(x), graph.constant(weight), **options)
    other = weight
    if call.op == "linear":
        other = replace(weight, shape=weight.shape[::-1], strides=weight.strides[::-1])
    given = graph.constant(other) if ":packed" in call.words else graph.input(other)
    return graph.node("MatMulInteger", graph.input(x), given)
