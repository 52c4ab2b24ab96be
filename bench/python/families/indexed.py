"""Lookups, updates, rope, pooling and upsampling."""

from __future__ import annotations

from ctypes import c_float, c_int64
from functools import partial
from typing import TYPE_CHECKING, Any

from peers.call import Call, Ways
from peers.case import in_turn

if TYPE_CHECKING:
    from peers import ggml_graph, ort_graph

CASES = """
[index]
embedding.512x768       index_select f32:32000x768 i64:512:0..32000 axis=0 --bytes=3145728 --goal=1
embedding.4Kx4K
    index_select f32:8192x4096 i64:4096:0..8192 axis=0 --bytes=134217728 --goal=1
embedding.16Kx32        index_select f32:100000x32 i64:16384:0..100000 axis=0 --bytes=4194304
select.columns.1Kx1K    index_select f32:1024x1024 i64:1024:0..1024 axis=1
gather.1Kx1K            gather f32:1024x1024 i64:1024x1024:0..1024 axis=1
scatter_add.1Kx1K
    scatter_add f32:1024x1024 i64:1024x1024:0..1024 f32:1024x1024 axis=1
index_add.4Kx768        index_add f32:1024x768 i64:4096:0..1024 f32:4096x768 axis=0
rope.32x512x128         rope f32:1x32x512x128 f32:512x64 f32:512x64 --goal=1
rope.12x128x64          rope f32:1x12x128x64 f32:128x32 f32:128x32
rope.32x1x128           rope f32:1x32x1x128 f32:1x64 f32:1x64
rope.interleaved.32x512x128
    rope f32:1x32x512x128 f32:512x64 f32:512x64 interleaved=1

[windows]
max_pool.3x3.64x112     max_pool2d f32:1x64x112x112 kernel=3 stride=2 padding=1 --goal=1
max_pool.3x3.last.64x112
    max_pool2d f32:1x64x112x112:last kernel=3 stride=2 padding=1 --goal=1
max_pool.2x2.128x112    max_pool2d f32:1x128x112x112 kernel=2
max_pool.5x5.256x20     max_pool2d f32:1x256x20x20 kernel=5 stride=1 padding=2
avg_pool.3x3.192x35     avg_pool2d f32:1x192x35x35 kernel=3 stride=1 padding=1
avg_pool.2x2.last.128x56    avg_pool2d f32:1x128x56x56:last kernel=2
avg_pool.7x7.2048x7     avg_pool2d f32:1x2048x7x7 kernel=7
avg_pool.1d.512x3000    avg_pool1d f32:1x512x3000 kernel=2
nearest.256x32          upsample_nearest2d f32:1x256x32x32 size=64,64 --goal=1
nearest.last.256x32     upsample_nearest2d f32:1x256x32x32:last size=64,64 --goal=1
bilinear.64x64          upsample_bilinear2d f32:1x64x64x64 size=128,128 --tolerance=1e-3 --goal=1
bilinear.last.64x64
    upsample_bilinear2d f32:1x64x64x64:last size=128,128 --tolerance=1e-3 --goal=1
bilinear.3x480x640      upsample_bilinear2d f32:1x3x480x640 size=224,224 --tolerance=1e-3

[gpu_index] on gpu
embedding.16Kx4K
    index_select f16:32000x4096 i64:16384:0..32000 axis=0 --bytes=268435456
gather.4Kx4K            gather f32:4096x4096 i64:4096x4096:0..4096 axis=1
scatter_add.16Mto1M
    scatter_add f32:1048576 i64:16777216:0..1048576 f32:16777216 axis=0
scatter_add.4Mto1K      scatter_add f32:1024 i64:4194304:0..1024 f32:4194304 axis=0
scatter_add.4Kx4K
    scatter_add f32:4096x4096 i64:4096x4096:0..4096 f32:4096x4096 axis=1
index_add.32Kx1K        index_add f32:32000x1024 i64:32768:0..32000 f32:32768x1024 axis=0
"""


def window_of(call: Call) -> tuple[list[int], list[int], list[int]]:
    """The kernel, the stride and the padding, for each axis."""
    axes, kernel = int(call.op.removesuffix("_backward")[-2]), call.param("kernel")
    stride, padding = call.param("stride", kernel), call.param("padding", 0)
    return [kernel] * axes, [stride] * axes, [padding] * axes


def with_numpy(call: Call) -> Ways:
    import numpy as np

    if call.op != "index_select":
        return None
    x, index = (view.array() for view in call.inputs)
    # Its default mode buffers the output.
    return partial(np.take, x, index, call.param("axis"), call.outputs[0].array(), "clip")


def torch_rope(x: Any, cos: Any, sin: Any, out: Any, interleaved: bool) -> Ways:
    import torch

    if interleaved:
        pairs, turned = (torch.view_as_complex(each.unflatten(-1, (-1, 2))) for each in (x, out))
        turn = partial(torch.mul, pairs, torch.complex(cos, sin), out=turned)
        return lambda: (turn(), out)[1]
    (a, b), (first, second) = x.chunk(2, -1), out.chunk(2, -1)
    return in_turn(
        partial(torch.mul, a, cos, out=first),
        partial(first.addcmul_, b, sin, value=-1),
        partial(torch.mul, b, cos, out=second),
        partial(second.addcmul_, a, sin),
    )


def with_torch(call: Call) -> Ways:
    import torch
    from torch.nn import functional

    from peers.torch_peer import aten, tensor_of

    x, *rest = map(tensor_of, call.inputs)
    out = tensor_of(call.outputs[0])
    match call.op:
        case "rope":
            return torch_rope(x, rest[0], rest[1], out, call.param("interleaved", False))
        case "upsample_nearest2d":
            return partial(aten.upsample_nearest2d.out, x, call.param("size"), out=out)
        case "upsample_bilinear2d":
            return partial(aten.upsample_bilinear2d.out, x, call.param("size"), False, out=out)
        case _ if "pool" in call.op:
            return partial(getattr(functional, call.op), x, *window_of(call))
    return partial(getattr(torch, call.op), x, call.param("axis"), *rest, out=out)


def with_ort(call: Call, graph: ort_graph.Graph) -> str | None:
    x = graph.input(call.inputs[0])
    if "pool" in call.op:
        kernel, stride, padding = window_of(call)
        window = {"kernel_shape": kernel, "strides": stride, "pads": padding * 2}
        if call.op.startswith("max"):
            return graph.node("MaxPool", x, **window)
        return graph.node("AveragePool", x, count_include_pad=1, **window)
    if call.op.startswith("upsample"):
        scales = [a / b for a, b in zip(call.outputs[0].shape, call.inputs[0].shape, strict=True)]
        mode = {"mode": "linear"}
        if "nearest" in call.op:
            mode = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return graph.node("Resize", x, "", graph.constant(scales, "float32"), **mode)
    rest = [graph.input(view) for view in call.inputs[1:]]
    match call.op:
        case "index_select" | "gather":
            operator = "GatherElements" if call.op == "gather" else "Gather"
            return graph.node(operator, x, *rest, axis=call.param("axis"))
        case "scatter_add":
            return graph.node("ScatterElements", x, *rest, axis=call.param("axis"), reduction="add")
        case "rope":
            start, interleaved = graph.constant([0], "int64"), call.param("interleaved", 0)
            return graph.node(
                "RotaryEmbedding", x, start, *rest, domain="com.microsoft", interleaved=interleaved
            )
    return None


def with_ggml(call: Call, graph: ggml_graph.Graph) -> Any:
    """Its rope is left out, as it takes positions, and works out the angles itself."""
    if call.op == "index_select" and call.param("axis") == 0:
        index = call.inputs[1].array().astype("int32")
        return graph.node("get_rows", graph.input(call.inputs[0]), graph.input(index))
    if call.op.endswith("pool2d"):
        kernel, stride, padding = window_of(call)
        x, is_mean = graph.input(call.inputs[0]), int(call.op == "avg_pool2d")
        return graph.node("pool_2d", x, is_mean, *kernel, *stride, *map(c_float, padding))
    if call.op.startswith("upsample"):
        sizes = map(c_int64, reversed(call.outputs[0].shape))
        return graph.node(
            "interpolate", graph.input(call.inputs[0]), *sizes, int("bilinear" in call.op)
        )
    return None
