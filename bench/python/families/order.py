"""Sorting, random numbers and concat."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from peers.call import Brief, Call, Ways
from peers.case import in_turn

if TYPE_CHECKING:
    from peers import ggml_graph, ort_graph

# Indices and random numbers are not compared: peers break ties, and draw, in other ways.
CASES = """
[sorting]
sort.32K                sort f32:32768 --goal=1
sort.1K                 sort f32:1000
sort.1M                 sort f32:1000000
sort.f64.32K            sort f64:32768
sort.rows.16Kx16        sort f32:16384x16
sort.rows.512x500       sort f32:512x500
sort.columns.1Kx256     sort f32:1024x256 axis=0
argsort.32K             argsort f32:32768 --tolerance=inf
argsort.f64.32K         argsort f64:32768 --tolerance=inf
argsort.rows.2Kx128     argsort f32:2048x128 --tolerance=inf
topk.40.128K            topk f32:131072 k=40 --goal=1 --tolerance=inf
topk.1000.128K          topk f32:131072 k=1000 --tolerance=inf
topk.8.rows.2Kx128      topk f32:2048x128 k=8 --tolerance=inf
topk.5.rows.256x1000    topk f32:256x1000 k=5 --tolerance=inf

[random]
uniform.256K            uniform seed=1 --out=f32:262144 --tolerance=inf
uniform.f64.256K        uniform seed=1 --out=f64:262144 --tolerance=inf
normal.256K             normal seed=1 --out=f32:262144 --tolerance=inf
normal.f64.256K         normal seed=1 --out=f64:262144 --tolerance=inf

[concat]
concat.2x8M             concat f32:2048x4096 f32:2048x4096 axis=0
concat.columns.2x8M     concat f32:2048x4096 f32:2048x4096 axis=1
concat.cache.32x512x128 concat f32:32x511x128 f32:32x1x128 axis=1
concat.halves.8Kx64     concat f32:8192x32 f32:8192x32 axis=1
concat.points.64Kx3     concat f32:65536x1 f32:65536x1 f32:65536x1 axis=1
concat.token.32x64      concat f32:32x64 f32:32x64 axis=1

[gpu_sorting] on gpu
sort.16M                sort f32:16777216
sort.1M                 sort f32:1048576
sort.rows.64x128K       sort f32:64x131072
sort.rows.4Kx4K         sort f32:4096x4096
sort.rows.128Kx128      sort f32:131072x128
argsort.16M             argsort f32:16777216 --tolerance=inf
topk.40.rows.64x128K    topk f32:64x131072 k=40 --tolerance=inf
"""


def numpy_topk(x: Any, k: int) -> tuple[Any, Any]:
    import numpy as np

    chosen = np.argpartition(x, -k)[..., -k:]
    order = np.argsort(np.take_along_axis(x, chosen, -1))[..., ::-1]
    indices = np.take_along_axis(chosen, order, -1)
    return np.take_along_axis(x, indices, -1), indices


def with_numpy(call: Call) -> Ways:
    """Its vectorised sorts, which are not stable, and its quickest generator."""
    import numpy as np

    xs, out = [view.array() for view in call.inputs], call.outputs[0].array()
    generator = np.random.Generator(np.random.SFC64(1))
    match call.op:
        case "sort":
            return in_turn(
                partial(np.copyto, out, xs[0]), partial(out.sort, call.param("axis", -1))
            )
        case "argsort":
            return xs[0].argsort
        case "topk":
            return partial(numpy_topk, xs[0], call.param("k"))
        case "uniform" | "normal":
            draw = generator.random if call.op == "uniform" else generator.standard_normal
            return partial(draw, dtype=out.dtype, out=out)
    nothing = np.empty(0)
    return Brief(
        partial(np.concatenate, xs, call.param("axis"), out),
        partial(np.concatenate, [nothing] * len(xs), 0, nothing),
    )


def with_torch(call: Call) -> Ways:
    import torch

    from peers.torch_peer import tensor_of

    xs, outs = list(map(tensor_of, call.inputs)), tuple(map(tensor_of, call.outputs))
    axis = call.param("axis", -1)
    match call.op:
        case "sort":
            both = outs[0], outs[0].new_empty(outs[0].shape, dtype=torch.int64)
            return lambda: torch.sort(xs[0], dim=axis, out=both)[0]
        case "argsort":
            both = torch.empty_like(xs[0]), outs[0]
            return lambda: torch.sort(xs[0], dim=axis, out=both)[1]
        case "topk":
            return partial(torch.topk, xs[0], call.param("k"), out=outs)
        case "uniform":
            return outs[0].uniform_
        case "normal":
            return outs[0].normal_
    return partial(torch.cat, xs, axis, out=outs[0])


def with_ort(call: Call, graph: ort_graph.Graph) -> str | list[str] | None:
    xs = list(map(graph.input, call.inputs))
    if call.op == "concat":
        return graph.node("Concat", *xs, axis=call.param("axis"))
    if not xs:
        return None
    axis = call.param("axis", -1)
    k = graph.constant([call.outputs[0].shape[axis]], "int64")
    both = graph.nodes_of(2, "TopK", xs[0], k, axis=axis, largest=int(call.op == "topk"))
    return both if call.op == "topk" else both[call.op == "argsort"]


def with_ggml(call: Call, graph: ggml_graph.Graph) -> Any:
    """Its top_k gives only indices, in no order."""
    if not call.inputs or call.inputs[0].dtype != "f32" or call.op == "sort":
        return None
    x, *others = map(graph.input, call.inputs)
    if call.op == "topk":
        return [graph.node("top_k", x, call.param("k"))] * 2  # for the values too
    if call.op == "argsort":
        return graph.node("argsort", x, 0)
    axis = len(call.inputs[0].shape) - 1 - call.param("axis")
    return graph.node("concat", x, others[0], axis) if len(others) == 1 else None
