"""Attention: a prompt, and one query on a cache."""

from __future__ import annotations

from ctypes import c_float
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from peers.call import Call, Ways
from peers.case import Run

if TYPE_CHECKING:
    from peers import ggml_graph, ort_graph

# A causal case's terms are those of the half that it needs.
CASES = """
[attention]
attention.causal.12x1Kx64
    attention f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 causal=1 --terms=1024 --goal=1.2
attention.causal.gqa.f16.16x512x128
    attention f32:1x16x512x128 f16:1x4x512x128 f16:1x4x512x128 causal=1 --terms=512
    --tolerance=1e-2
attention.full.12x197x64
    attention f32:2x12x197x64 f32:2x12x197x64 f32:2x12x197x64 --terms=394
attention.masked.12x512x64
    attention f32:1x12x512x64 f32:1x12x512x64 f32:1x12x512x64 f32:512x512 --terms=1024
    --tolerance=1e-2
attention.one.12x2Kx64
    attention f32:1x12x1x64 f32:1x12x2048x64 f32:1x12x2048x64 --goal=1.2
attention.one.32x2Kx128
    attention f32:1x32x1x128 f32:1x32x2048x128 f32:1x32x2048x128 --goal=1.2
attention.one.f16.32x2Kx128
    attention f32:1x32x1x128 f16:1x32x2048x128 f16:1x32x2048x128 --tolerance=1e-2
attention.one.gqa.f16.32x2Kx128
    attention f32:1x32x1x128 f16:1x8x2048x128 f16:1x8x2048x128 --tolerance=1e-2
attention.one.12x64x64
    attention f32:1x12x1x64 f32:1x12x64x64 f32:1x12x64x64

[bf16_attention] needs bf16
causal.12x1Kx64
    attention bf16:1x12x1024x64 bf16:1x12x1024x64 bf16:1x12x1024x64 causal=1 --terms=1024 --goal=1.8
causal.gqa.16x512x128
    attention bf16:1x16x512x128 bf16:1x4x512x128 bf16:1x4x512x128 causal=1 --terms=512 --goal=1.8
full.12x197x64
    attention bf16:2x12x197x64 bf16:2x12x197x64 bf16:2x12x197x64 --terms=394 --goal=1.8
full.6x77x40
    attention bf16:1x6x77x40 bf16:1x6x77x40 bf16:1x6x77x40 --terms=154 --goal=1.8
one.32x2Kx128
    attention bf16:1x32x1x128 bf16:1x32x2048x128 bf16:1x32x2048x128 --goal=1.2
f32.causal.12x1Kx64
    attention f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 causal=1 precision=bf16
    --terms=1024 --goal=1.8

[gpu_attention] on gpu --goal=0.7 --over=torch --tolerance=3e-2
causal.f16.32x2Kx128
    attention f16:1x32x2048x128 f16:1x32x2048x128 f16:1x32x2048x128 causal=1 --terms=2048
full.bf16.96x512x64
    attention bf16:8x12x512x64 bf16:8x12x512x64 bf16:8x12x512x64 --terms=1024
one.f16.256x2Kx128
    attention f16:8x32x1x128 f16:8x32x2048x128 f16:8x32x2048x128 --share=0.85
one.gqa.bf16.256x8Kx128
    attention bf16:8x32x1x128 bf16:8x8x8192x128 bf16:8x8x8192x128 --share=0.85
one.gqa.f16.32x32Kx128
    attention f16:1x32x1x128 f16:1x8x32768x128 f16:1x8x32768x128 --share=0.85
one.gqa.q8_0.256x8Kx128
    attention f16:8x32x1x128 q8_0:8x8x8192x128 q8_0:8x8x8192x128 --share=0.85
one.paged.f16.256x8Kx128
    paged_attention f16:8x32x1x128 f16:4096x8x16x128 f16:4096x8x16x128 i32:8x512:0..4096
    i32:8:8192..8193 --share=0.85
masked.f16.32x2Kx128
    attention f16:1x32x2048x128 f16:1x32x2048x128 f16:1x32x2048x128 f16:2048x2048 --terms=4096
"""


def with_torch(call: Call) -> Ways:
    from torch.nn.functional import scaled_dot_product_attention

    from peers.torch_peer import tensor_of

    if call.op != "attention" or call.inputs[0].dtype != call.inputs[1].dtype:
        return None
    q, k, v, *mask = map(tensor_of, call.inputs)
    attend = partial(
        scaled_dot_product_attention,
        attn_mask=mask[0] if mask else None,
        is_causal=bool(call.param("causal")),
        enable_gqa=q.shape[1] != k.shape[1],
    )
    ways: dict[str, Run] = {"torch": partial(attend, q, k, v)}
    if call.param("precision") == "bf16":
        ways["torch.bf16"] = lambda: attend(q.bfloat16(), k.bfloat16(), v.bfloat16()).float()
    if call.inputs[0].dtype == "bf16" and not call.on_gpu:
        ways["torch.f32"] = lambda: attend(q.float(), k.float(), v.float()).bfloat16()
    return ways


def with_ort(call: Call, graph: ort_graph.Graph) -> str | None:
    q, k, v, *mask = call.inputs
    if q.dtype != k.dtype or q.dtype == "bf16" or q.shape[1] != k.shape[1]:
        return None
    batch, heads, length, _ = q.shape
    order = (0, 2, 1, 3)  # it takes queries, and gives results, with the heads inside the length
    turned = replace(
        q, shape=tuple(q.shape[i] for i in order), strides=tuple(q.strides[i] for i in order)
    )
    queries = graph.node(
        "Reshape", graph.input(turned), graph.constant((batch, length, -1), "int64")
    )
    biases = [graph.constant(each.array()[None, None]) for each in mask]
    result = graph.node(
        "MultiHeadAttention",
        *(queries, graph.input(k), graph.input(v), "", "", *biases),
        domain="com.microsoft",
        num_heads=heads,
        unidirectional=call.param("causal", 0),
    )
    result = graph.node("Reshape", result, graph.constant((batch, length, heads, -1), "int64"))
    return graph.node("Transpose", result, perm=order)


def with_ggml(call: Call, graph: ggml_graph.Graph) -> Any:
    import numpy as np

    q, k, v, *given = call.inputs
    masks = [each.array() for each in given]
    if call.param("causal"):
        masks = [np.triu(np.full((q.shape[2], k.shape[2]), -np.inf), 1)]
    mask = graph.input(masks[0].astype("float16")) if masks else None
    scales = c_float(q.shape[3] ** -0.5), c_float(0), c_float(0)
    graph.result_axes = (0, 2, 1, 3)
    queries = graph.input(q.array().astype("float32"))  # it takes no others
    return graph.node("flash_attn_ext", queries, graph.input(k), graph.input(v), mask, *scales)
