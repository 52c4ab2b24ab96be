"""Matrix products. Names give rows, depth and columns. Peers have halves both as they are and by
way of f32, which is often much faster."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from peers.call import Call, Ways
from peers.case import Run, in_turn

if TYPE_CHECKING:
    from peers import ggml_graph, ort_graph

CASES = """
[matmul]
f32.64            matmul f32:64x64 f32:64x64 --terms=64 --goal=1
f32.256           matmul f32:256x256 f32:256x256 --terms=256 --goal=1
f32.1K            matmul f32:1024x1024 f32:1024x1024 --terms=1024 --goal=1
f32.1x4Kx4K       matmul f32:1x4096 f32:4096x4096:cold --terms=4096 --goal=1
f32.32x4Kx4K      matmul f32:32x4096 f32:4096x4096 --terms=4096 --goal=1
f32.96x128x64x128 matmul f32:96x128x64 f32:96x64x128 --terms=64 --goal=1
f16.64            matmul f16:64x64 f16:64x64 --terms=64 --goal=1
f16.256           matmul f16:256x256 f16:256x256 --terms=256 --goal=1
f16.1K            matmul f16:1024x1024 f16:1024x1024 --terms=1024 --goal=1
f16.1x4Kx4K       matmul f16:1x4096 f16:4096x4096:cold --terms=4096 --goal=1
f16.32x4Kx4K      matmul f16:32x4096 f16:4096x4096 --terms=4096 --goal=1
f16.96x128x64x128 matmul f16:96x128x64 f16:96x64x128 --terms=64 --goal=1
bf16.64           matmul bf16:64x64 bf16:64x64 --terms=64 --goal=1
bf16.256          matmul bf16:256x256 bf16:256x256 --terms=256 --goal=1
bf16.1K           matmul bf16:1024x1024 bf16:1024x1024 --terms=1024 --goal=1
bf16.1x4Kx4K      matmul bf16:1x4096 bf16:4096x4096:cold --terms=4096 --goal=1
bf16.32x4Kx4K     matmul bf16:32x4096 bf16:4096x4096 --terms=4096 --goal=1
bf16.96x128x64x128
    matmul bf16:96x128x64 bf16:96x64x128 --terms=64 --goal=1

[matmul_shapes]
f64.512           matmul f64:512x512 f64:512x512 --terms=512
transposed.1K     matmul f32:1024x1024:t f32:1024x1024 --terms=1024
4Kx4x4x4          matmul f32:4096x4x4 f32:4096x4x4 --terms=4
1Kx16x16x16       matmul f32:1024x16x16 f32:1024x16x16 --terms=16
4x4Kx4K           matmul f32:4x4096 f32:4096x4096:cold --terms=4096
64Kx64x8          matmul f32:65536x64 f32:64x8 --terms=64

[linear]
f32.1x4Kx4K       linear f32:1x4096 f32:4096x4096:packed:cold --terms=4096
f16.1x4Kx4K       linear f32:1x4096 f16:4096x4096:packed:cold --terms=4096
bf16.1x4Kx4K      linear f32:1x4096 bf16:4096x4096:packed:cold --terms=4096 --tolerance=1e-2
f32.4x4Kx4K       linear f32:4x4096 f32:4096x4096:packed:cold --terms=4096
f32.32x4Kx4K      linear f32:32x4096 f32:4096x4096:packed --terms=4096
f16.32x4Kx4K      linear f32:32x4096 f16:4096x4096:packed --terms=4096
unpacked.1x4Kx4K  linear f32:1x4096 f32:4096x4096:cold --terms=4096
unpacked.32x4Kx4K linear f32:32x4096 f32:4096x4096 --terms=4096

[linear_fused]
gelu.512x768x3K   linear f32:512x768 f32:3072x768:packed f32:3072 epilogue=gelu --terms=768
gelu.3Kx96x384    linear f32:3136x96 f32:384x96:packed f32:384 epilogue=gelu --terms=96
relu.4Kx64x256    linear f32:4096x64 f32:256x64:packed f32:256 epilogue=relu --terms=64
add.3Kx384x96
    linear f32:3136x384 f32:96x384:packed f32:96 epilogue=add f32:3136x96 --terms=384
add_relu.3Kx64x256
    linear f32:3136x64 f32:256x64:packed f32:256 epilogue=add_relu f32:3136x256 --terms=64
"""


def is_half(call: Call) -> bool:
    return call.inputs[1].dtype in ("f16", "bf16")


def with_numpy(call: Call) -> Ways:
    """This is OpenBLAS."""
    import numpy as np

    if is_half(call) or len(call.inputs) > 2:
        return None
    a, b = (view.array() for view in call.inputs)
    return partial(np.matmul, a, b.T if call.op == "linear" else b, call.outputs[0].array())


def by_way_of_f32(a: Any, b: Any, out: Any) -> Run:
    import torch

    wide_a, wide_b, wide_out = a.float(), b.float(), out.float()
    return in_turn(
        partial(wide_a.copy_, a),
        partial(wide_b.copy_, b),
        partial(torch.matmul, wide_a, wide_b, out=wide_out),
        partial(out.copy_, wide_out),
    )


def torch_linear(call: Call, x: Any, weight: Any, rest: list[Any]) -> dict[str, Run]:
    """Eager, and what torch.compile calls: MKL's packed weights, and oneDNN's with an epilogue."""
    import torch
    from torch.nn import functional

    bias, extras, epilogue = (rest or [None])[0], rest[1:], call.param("epilogue", "none")
    finishes: dict[str, Any] = {
        "none": lambda y: y,
        "relu": torch.relu_,
        "gelu": torch.ops.aten.gelu_,
        "add": lambda y: y.add_(*extras),
        "add_relu": lambda y: y.add_(*extras).relu_(),
    }
    finish = finishes[epilogue]
    ways: dict[str, Run] = {"torch": lambda: finish(functional.linear(x, weight, bias))}
    if ":packed" not in call.words:
        return ways
    mkl, rows = torch.ops.mkl, len(x)
    packed = mkl._mkl_reorder_linear_weight(weight, rows)
    ways["mkl"] = lambda: finish(mkl._mkl_linear(x, packed, weight, bias, rows))
    fused = torch.ops.mkldnn._linear_pointwise
    common = torch.ops.mkldnn._reorder_linear_weight(weight, rows), bias
    if epilogue == "add":
        ways["onednn"] = partial(fused.binary, x, *extras, *common, epilogue)
    elif not extras:
        algorithm = "none" if epilogue == "gelu" else ""
        ways["onednn"] = partial(fused.default, x, *common, epilogue, [], algorithm)
    return ways


def with_torch(call: Call) -> Ways:
    import torch

    from peers.torch_peer import tensor_of

    a, b, *rest = map(tensor_of, call.inputs)
    out = tensor_of(call.outputs[0])
    if call.op == "linear":  # a weight is converted once, and then takes twice the memory
        return torch_linear(call, a, b.float(), rest)
    ways: dict[str, Run] = {"torch.f32": by_way_of_f32(a, b, out)} if is_half(call) else {}
    if not is_half(call) or len(a) == 1:  # with more rows, its own halves take seconds
        ways["torch"] = partial(torch.matmul, a, b, out=out)
    return ways


def with_ort(call: Call, graph: ort_graph.Graph) -> str | None:
    x, other = call.inputs[:2]
    if call.op == "matmul":  # it converts f16 by itself, and has no bf16
        return (
            graph.node("MatMul", graph.input(x), graph.input(other)) if x.dtype != "bf16" else None
        )
    weight = graph.constant(other, "float32") if ":packed" in call.words else graph.input(other)
    bias = map(graph.constant, call.inputs[2:3])
    result = graph.node("Gemm", graph.input(x), weight, *bias, transB=1)
    for step in filter(None, call.param("epilogue", "").split("_")):
        extras = map(graph.input, call.inputs[3:] if step == "add" else ())
        result = graph.node(step.capitalize(), result, *extras)
    return result


def with_ggml(call: Call, graph: ggml_graph.Graph) -> Any:
    """It may round x to the weight's dtype, which is why bf16 has a looser tolerance."""
    if call.op != "linear" or len(call.inputs) > 2:
        return None
    return graph.node("mul_mat", graph.input(call.inputs[1]), graph.input(call.inputs[0]))
