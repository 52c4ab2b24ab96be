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

[bf16_linear] needs bf16
1x4Kx4K           linear bf16:1x4096 bf16:4096x4096:packed:cold --terms=4096 --goal=1.05
4x4Kx4K           linear bf16:4x4096 bf16:4096x4096:packed:cold --terms=4096 --goal=1.05
32x4Kx4K          linear bf16:32x4096 bf16:4096x4096:packed --terms=4096 --goal=1.05
512x768x3K        linear bf16:512x768 bf16:3072x768:packed bf16:3072 --terms=768 --goal=1.05
128x384x384       linear bf16:128x384 bf16:384x384:packed bf16:384 --terms=384 --goal=1.05
16x128x128        linear bf16:16x128 bf16:128x128:packed --terms=128 --goal=1.05
197x331x1001      linear bf16:197x331 bf16:1001x331:packed --terms=331 --goal=1.05
gelu.512x768x3K
    linear bf16:512x768 bf16:3072x768:packed bf16:3072 epilogue=gelu --terms=768 --goal=1.05
unpacked.1x4Kx4K  linear bf16:1x4096 bf16:4096x4096:cold --terms=4096 --goal=1.05
unpacked.32x4Kx4K linear bf16:32x4096 bf16:4096x4096 --terms=4096 --goal=1.05
unpacked.512x768x3K
    linear bf16:512x768 bf16:3072x768 bf16:3072 --terms=768 --goal=1.05
unpacked.197x331x1001
    linear bf16:197x331 bf16:1001x331 --terms=331 --goal=1.05

[bf16_matmul] needs bf16
96                matmul bf16:96x96 bf16:96x96 --terms=96 --goal=1.05
512               matmul bf16:512x512 bf16:512x512 --terms=512 --goal=1.05
1536              matmul bf16:1536x1536 bf16:1536x1536 --terms=1536 --goal=1.05
301x515x259       matmul bf16:301x515 bf16:515x259 --terms=515 --goal=1.05
8x2Kx2K           matmul bf16:8x2048 bf16:2048x2048:cold --terms=2048 --goal=1.05
24x197x64x197     matmul bf16:24x197x64 bf16:24x64x197:t --terms=64 --goal=1.05

# f32 whose factors may be rounded to bf16.
[bf16_precision] needs bf16
linear.32x4Kx4K
    linear f32:32x4096 f32:4096x4096:packed precision=bf16 --terms=4096 --goal=1.05
linear.512x768x3K
    linear f32:512x768 f32:3072x768:packed f32:3072 precision=bf16 --terms=768 --goal=1.05
linear.197x331x1001
    linear f32:197x331 f32:1001x331:packed precision=bf16 --terms=331 --goal=1.05
matmul.1K         matmul f32:1024x1024 f32:1024x1024 precision=bf16 --terms=1024 --goal=1.05
matmul.301x515x259
    matmul f32:301x515 f32:515x259 precision=bf16 --terms=515 --goal=1.05

[gpu_halves] on gpu --goal=0.6 --over=cublas
f16.1K            matmul f16:1024x1024 f16:1024x1024 --terms=1024
f16.4K            matmul f16:4096x4096 f16:4096x4096 --terms=4096
f16.transposed.2K matmul f16:2048x2048:t f16:2048x2048 --terms=2048
f16.2001x2003x2005
    matmul f16:2001x2003 f16:2003x2005 --terms=2003
f16.96x512x64x512 matmul f16:96x512x64 f16:96x64x512:t --terms=64
f16.128x64Kx128   matmul f16:128x65536 f16:65536x128:cold --terms=65536
linear.f16.32x8Kx8K
    linear f16:32x8192 f16:8192x8192 --terms=8192
linear.f16.512x4Kx4K
    linear f16:512x4096 f16:4096x4096 f16:4096 --terms=4096
linear.bf16.4K    linear bf16:4096x4096 bf16:4096x4096 --terms=4096
linear.bf16.8Kx768x3K
    linear bf16:8192x768 bf16:3072x768 bf16:3072 --terms=768

[gpu_products] on gpu
f32.1K            matmul f32:1024x1024 f32:1024x1024 --terms=1024
linear.f32.2Kx4Kx4K
    linear f32:2048x4096 f32:4096x4096 f32:4096 --terms=4096
f64.2K            matmul f64:2048x2048 f64:2048x2048 --terms=2048
gelu.f16.8Kx768x3K
    linear f16:8192x768 f16:3072x768 f16:3072 epilogue=gelu --terms=768

[gpu_one_row] on gpu --goal=1 --over=torch --share=0.85
f16.1x8Kx8K       linear f16:1x8192 f16:8192x8192 --terms=8192
f16.1x4Kx4K       linear f16:1x4096 f16:4096x4096:cold --terms=4096
bf16.1x14Kx4K     linear bf16:1x14336 bf16:4096x14336:cold --terms=14336
f32.1x8Kx8K       linear f32:1x8192 f32:8192x8192 --terms=8192
matmul.f16.1x8Kx8K
    matmul f16:1x8192 f16:8192x8192 --terms=8192

[gpu_few_rows] on gpu
f16.2x8Kx8K       linear f16:2x8192 f16:8192x8192 --terms=8192
f16.4x8Kx8K       linear f16:4x8192 f16:8192x8192 --terms=8192
f16.8x8Kx8K       linear f16:8x8192 f16:8192x8192 --terms=8192
f32.8x8Kx8K       linear f32:8x8192 f32:8192x8192 --terms=8192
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


def by_way_of(dtype: Any, a: Any, b: Any, out: Any) -> Run:
    import torch

    cast_a, cast_b, cast_out = a.to(dtype), b.to(dtype), out.to(dtype)
    return in_turn(
        partial(cast_a.copy_, a),
        partial(cast_b.copy_, b),
        partial(torch.matmul, cast_a, cast_b, out=cast_out),
        partial(out.copy_, cast_out),
    )


def torch_linear(call: Call, x: Any, weight: Any, rest: list[Any]) -> dict[str, Run]:
    """Eager, and what torch.compile calls: MKL's packed weights, and oneDNN's with an epilogue."""
    import torch
    from torch.nn import functional

    from peers.torch_peer import onednn_ways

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
    if ":packed" not in call.words or call.on_gpu:
        return ways
    if x.dtype == torch.float32:
        packed, rows = torch.ops.mkl._mkl_reorder_linear_weight(weight, len(x)), len(x)
        ways["mkl"] = lambda: finish(torch.ops.mkl._mkl_linear(x, packed, weight, bias, rows))
    if epilogue == "add" or not extras:
        ways |= onednn_ways(call, partial(onednn_linear, epilogue), x, weight, bias, *extras)
    return ways


def onednn_linear(epilogue: str, x: Any, weight: Any, bias: Any, *extras: Any) -> Run:
    import torch

    fused = torch.ops.mkldnn._linear_pointwise
    common = torch.ops.mkldnn._reorder_linear_weight(weight, len(x)), bias
    if extras:
        return partial(fused.binary, x, *extras, *common, epilogue)
    return partial(fused.default, x, *common, epilogue, [], "none" if epilogue == "gelu" else "")


def with_torch(call: Call) -> Ways:
    import torch

    from peers.torch_peer import tensor_of

    a, b, *rest = map(tensor_of, call.inputs)
    out = tensor_of(call.outputs[0])
    if call.op == "linear":  # a narrower weight is converted once, and then takes more memory
        return torch_linear(call, a, b.to(a.dtype), rest)
    if call.on_gpu:
        return partial(torch.matmul, a, b, out=out)
    ways = {"torch.f32": by_way_of(torch.float32, a, b, out)} if is_half(call) else {}
    if call.param("precision") == "bf16":
        ways["torch.bf16"] = by_way_of(torch.bfloat16, a, b, out)
    is_native = a.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if not is_half(call) or is_native or len(a) == 1:  # otherwise its halves take seconds
        ways["torch"] = partial(torch.matmul, a, b, out=out)
    return ways


def with_ort(call: Call, graph: ort_graph.Graph) -> str | None:
    x, other = call.inputs[:2]
    if x.dtype == "bf16":  # it has no kernels for those
        return None
    if call.op == "matmul":  # it converts f16 by itself
        return graph.node("MatMul", graph.input(x), graph.input(other))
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
    x, weight = call.inputs
    rounded = weight.array().astype("bfloat16") if call.param("precision") == "bf16" else weight
    return graph.node("mul_mat", graph.input(rounded), graph.input(x))
