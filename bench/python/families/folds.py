"""Reductions, row ops, norms and scans."""

from __future__ import annotations

import math
from ctypes import c_float, c_int64
from functools import partial
from typing import TYPE_CHECKING, Any

from peers.call import Call, Ways
from peers.case import Run, in_turn

if TYPE_CHECKING:
    from peers import ggml_graph, ort_graph

CASES = """
[reductions]
sum.rows.1Kx1K          sum f32:1024x1024 axis=-1 --goal=1.1
sum.rows.4Kx4K          sum f32:4096x4096 axis=-1 --goal=1.1
max.rows.1Kx1K          max f32:1024x1024 axis=-1 --goal=1.1
max.rows.4Kx4K          max f32:4096x4096 axis=-1 --goal=1.1
argmax.rows.1Kx1K       argmax f32:1024x1024 axis=-1 --goal=1.1
argmax.rows.4Kx4K       argmax f32:4096x4096 axis=-1 --goal=1.1
sum.columns.1Kx1K       sum f32:1024x1024 axis=0 --goal=1.2
sum.columns.4Kx4K       sum f32:4096x4096 axis=0 --goal=1.2
max.columns.1Kx1K       max f32:1024x1024 axis=0 --goal=1.2
max.columns.4Kx4K       max f32:4096x4096 axis=0 --goal=1.2
argmax.columns.1Kx1K    argmax f32:1024x1024 axis=0 --goal=20
argmax.columns.4Kx4K    argmax f32:4096x4096 axis=0 --goal=20
sum.all.64K             sum f32:65536:0..1
sum.all.16M             sum f32:16777216:0..1
sum.rows.256Kx4         sum f32:262144x4 axis=-1
sum.columns.256Kx4      sum f32:262144x4:0..1 axis=0
sum.bf16.rows.1Kx4K     sum bf16:1024x4096 axis=-1
mean.image.8x256x14x14  mean f32:8x256x14x14 axis=2,3
var.rows.512x4K         var f32:512x4096 axis=-1

[rows]
softmax.512x4K          softmax f32:512x4096:-4..4 --goal=1
softmax.4Kx128          softmax f32:4096x128:-4..4 --goal=1
softmax.64Kx8           softmax f32:65536x8:-4..4
softmax.1x128K          softmax f32:1x131072:-4..4
softmax.2x4M            softmax f32:2x4194304:-4..4 --tolerance=1e-2
softmax.columns.512x4K  softmax f32:512x4096:-4..4 axis=0
log_softmax.512x4K      log_softmax f32:512x4096:-4..4
layer_norm.512x4K       layer_norm f32:512x4096 f32:4096 f32:4096 --goal=1.4
layer_norm.4Kx128       layer_norm f32:4096x128 f32:128 f32:128 --goal=1.4
rms_norm.512x4K         rms_norm f32:512x4096 f32:4096 --goal=2.5
rms_norm.4Kx128         rms_norm f32:4096x128 f32:128 --goal=2.5
rms_norm.bf16.512x4K    rms_norm bf16:512x4096 bf16:4096
group_norm.320x64x64    group_norm f32:1x320x64x64 f32:320 f32:320 groups=32
group_norm.last.320x64x64
    group_norm f32:1x320x64x64:last f32:320 f32:320 groups=32
cumsum.rows.1Kx1K       cumsum f32:1024x1024 --goal=1
cumsum.columns.1Kx1K    cumsum f32:1024x1024 axis=0 --goal=1
cumsum.1M               cumsum f32:1048576:0..1 --goal=1 --tolerance=1e-3

[gpu_reductions] on gpu --goal=1 --over=torch --share=0.85
sum.rows.8Kx8K          sum f32:8192x8192 axis=-1
sum.columns.8Kx8K       sum f32:8192x8192 axis=0
sum.all.64M             sum f32:67108864:0..1
sum.rows.4Mx16          sum f32:4194304x16 axis=-1
sum.bf16.rows.16Kx8K    sum bf16:16384x8192 axis=-1
max.rows.8Kx8K          max f32:8192x8192 axis=-1
argmax.rows.8Kx8K       argmax f32:8192x8192 axis=-1
var.rows.16Kx4K         var f32:16384x4096 axis=-1

[gpu_rows] on gpu --goal=1 --over=torch --share=0.85
softmax.8Kx4K           softmax f32:8192x4096:-4..4
softmax.256Kx128        softmax f32:262144x128:-4..4
softmax.256x128K        softmax f32:256x131072:-4..4
softmax.columns.8Kx4K   softmax f32:8192x4096:-4..4 axis=0
softmax.f16.64Kx1K      softmax f16:65536x1024:-4..4
layer_norm.8Kx4K        layer_norm f32:8192x4096 f32:4096 f32:4096
layer_norm.f16.64Kx768  layer_norm f16:65536x768 f16:768 f16:768
rms_norm.bf16.16Kx4K    rms_norm bf16:16384x4096 bf16:4096
cumsum.rows.8Kx4K       cumsum f32:8192x4096:0..1
cumsum.32M              cumsum f32:33554432:0..1 --tolerance=1e-3
"""

EPS = 1e-5
REDUCTIONS = ("sum", "mean", "max", "argmax", "var")


def axes_of(call: Call) -> tuple[int, ...]:
    rank = len(call.inputs[0].shape)
    axis = call.param("axis", tuple(range(rank)) if call.op in REDUCTIONS else -1)
    return tuple(each % rank for each in (axis if isinstance(axis, tuple) else (axis,)))


def numpy_softmax(x: Any, axis: int, out: Any) -> Run:
    import numpy as np

    row = np.empty_like(x.max(axis, keepdims=True))
    return in_turn(
        partial(np.maximum.reduce, x, axis, None, row, True),
        partial(np.subtract, x, row, out),
        partial(np.exp, out, out),
        partial(np.add.reduce, out, axis, None, row, True),
        partial(np.divide, out, row, out),
    )


def with_numpy(call: Call) -> Ways:
    import numpy as np

    x, out, axes = call.inputs[0].array(), call.outputs[0].array(), axes_of(call)
    if x.itemsize < 4:  # it would accumulate in halves
        return None
    match call.op:
        case "sum" | "max":
            return partial((np.add if call.op == "sum" else np.maximum).reduce, x, axes, out=out)
        case "mean" | "var":
            return partial(getattr(x, call.op), axes, out=out)
        case "argmax" | "cumsum":
            return partial(getattr(x, call.op), axes[0], out=out)
        case "softmax":
            return numpy_softmax(x, axes[0], out)
    return None


def with_torch(call: Call) -> Ways:
    import torch
    from torch.nn import functional

    from peers.torch_peer import aten, tensor_of

    x, *weights = map(tensor_of, call.inputs)
    out, axes = tensor_of(call.outputs[0]), axes_of(call)
    match call.op:
        case "sum" | "mean" | "max":
            return partial(getattr(torch, call.op.replace("max", "amax")), x, axes, out=out)
        case "var":
            return partial(torch.var, x, axes, correction=0, out=out)
        case "argmax":
            both = x.new_empty(out.shape), out
            return {
                "torch": partial(torch.argmax, x, axes[0], out=out),
                "torch.max": lambda: torch.max(x, axes[0], out=both)[1],
            }
        case "cumsum":
            return partial(torch.cumsum, x, axes[0], out=out)
        case "softmax" | "log_softmax":
            return partial(getattr(aten, f"_{call.op}").out, x, axes[0], False, out=out)
        case "layer_norm" | "rms_norm":
            return partial(getattr(functional, call.op), x, x.shape[-1:], *weights, EPS)
        case "group_norm":
            return partial(functional.group_norm, x, call.param("groups"), weights[0], weights[1])
    return None


def with_ort(call: Call, graph: ort_graph.Graph) -> str | None:
    if call.inputs[0].dtype != "f32":
        return None
    x, axes = graph.input(call.inputs[0]), axes_of(call)
    weights = [graph.constant(view) for view in call.inputs[1:]]
    match call.op:
        case "sum" | "mean" | "max":
            listed = graph.constant(axes, "int64")
            return graph.node(f"Reduce{call.op.capitalize()}", x, listed, keepdims=0)
        case "argmax":
            return graph.node("ArgMax", x, axis=axes[0], keepdims=0)
        case "cumsum":
            return graph.node("CumSum", x, graph.constant(axes, "int64"))
        case "softmax" | "log_softmax":
            return graph.node(call.op.title().replace("_", ""), x, axis=axes[0])
        case "layer_norm":
            return graph.node("LayerNormalization", x, *weights, epsilon=EPS)
        case "rms_norm":
            return graph.node("SimplifiedLayerNormalization", x, *weights, epsilon=EPS)
    return None


def ggml_norm(call: Call, graph: ggml_graph.Graph, x: Any) -> Any:
    weights = [view.array() for view in call.inputs[1:]]
    if call.op == "group_norm":
        weights = [weight.reshape(-1, 1, 1) for weight in weights]
        x = graph.node("group_norm", x, call.param("groups"), c_float(EPS))
    else:
        x = graph.node("norm" if call.op == "layer_norm" else "rms_norm", x, c_float(EPS))
    for step, weight in zip(("mul_inplace", "add_inplace"), weights, strict=False):
        x = graph.node(step, x, graph.input(weight))
    return x


def with_ggml(call: Call, graph: ggml_graph.Graph) -> Any:
    view, axes = call.inputs[0], axes_of(call)
    if view.dtype != "f32":
        return None
    x = graph.input(view)
    if call.op.endswith("_norm"):
        return ggml_norm(call, graph, x)
    if axes != tuple(range(axes[0], len(view.shape))):  # it works along rows only
        return None
    length = math.prod(view.shape[axes[0] :])
    rows = graph.node("reshape_2d", x, c_int64(length), c_int64(view.count // length))
    names = {"sum": "sum_rows", "softmax": "soft_max"}
    if call.op in ("sum", "mean", "argmax", "softmax", "cumsum"):
        return graph.node(names.get(call.op, call.op), rows)
    return None
