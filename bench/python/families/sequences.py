"""Attention with a user's scores, with few keys in sight, and on paged or quantized caches."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from families import attention
from peers.call import Call, Ways
from peers.case import Run

if TYPE_CHECKING:
    from peers import ggml_graph

# A case's terms are those of the keys that it sees. Its name ends with its heads, keys and dim.
CASES = """
[sequences]
alibi.12x1Kx64
    alibi_attention f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 f32:12:0.004..0.6
    --terms=1024 --goal=1.3 --over=torch --share=0.85
    --like attention f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 causal=1
t5.12x512x64
    t5_attention f32:1x12x512x64 f32:1x12x512x64 f32:1x12x512x64 f32:32x12
    --terms=1024 --goal=1.3 --over=torch --share=0.85
    --like attention f32:1x12x512x64 f32:1x12x512x64 f32:1x12x512x64
t5.causal.12x1Kx64
    t5_attention f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 f32:32x12 causal=1
    --terms=1024 --goal=1.3 --over=torch --share=0.85
    --like attention f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 causal=1
window.8x2Kx64
    attention f32:1x8x2048x64 f32:1x8x2048x64 f32:1x8x2048x64 causal=1 window=256
    --terms=480 --goal=7 --over=torch
documents.8x2Kx64
    document_attention f32:1x8x2048x64 f32:1x8x2048x64 f32:1x8x2048x64 i32:1x2048:0..5:rising
    --terms=410 --goal=3 --over=torch
paged.f16.8x2Kx128
    paged_attention f32:1x32x1x128 f16:128x8x16x128 f16:128x8x16x128 i32:1x128:0..128:shuffled
    i32:1:2048..2049 --share=0.9
    --like attention f32:1x32x1x128 f16:1x8x2048x128 f16:1x8x2048x128
paged.f16.32x16Kx128
    paged_attention f32:1x32x1x128 f16:1024x32x16x128 f16:1024x32x16x128
    i32:1x1024:0..1024:shuffled i32:1:16384..16385 --share=0.9
    --like attention f32:1x32x1x128 f16:1x32x16384x128 f16:1x32x16384x128
q8_0.8x2Kx128
    attention f32:1x32x1x128 q8_0:1x8x2048x128 q8_0:1x8x2048x128 --tolerance=2e-2 --share=1.4
    --like attention f32:1x32x1x128 f16:1x8x2048x128 f16:1x8x2048x128
q8_0.32x16Kx128
    attention f32:1x32x1x128 q8_0:1x32x16384x128 q8_0:1x32x16384x128 --tolerance=2e-2 --share=1.4
    --like attention f32:1x32x1x128 f16:1x32x16384x128 f16:1x32x16384x128
"""

Rule = Callable[..., Any]  # of a batch, a head, a query and a key


def t5_buckets(length: int, is_causal: bool) -> Any:
    """The bucket of each distance from the query to the key, from 1 - length on."""
    import torch

    ahead = torch.arange(1 - length, length)
    near, distance = (16 if is_causal else 8), ahead.abs()
    far = near + near * (distance.clamp(min=near) / near).double().log2() / math.log2(128 / near)
    buckets = distance.where(distance < near, far.long().clamp(max=2 * near - 1))
    return buckets if is_causal else buckets + 16 * (ahead > 0)


def rules_of(call: Call, length: int, x: Any = None) -> tuple[Rule | None, Rule | None]:
    """What is added to a score, and whether its key is seen. x is the op's last input."""

    def causal(_b: Any, _h: Any, i: Any, j: Any) -> Any:
        return j <= i

    if call.op == "alibi_attention":
        return lambda _b, h, i, j: x[h] * (j - i), causal
    if call.op == "document_attention":
        return None, lambda b, _h, i, j: (j <= i) & (x[b, i] == x[b, j])
    if call.op == "t5_attention":
        is_causal = bool(call.param("causal"))
        biases = x[t5_buckets(length, is_causal)].T.contiguous()
        return lambda _b, h, i, j: biases[h, j - i + length - 1], causal if is_causal else None
    window = call.param("window")
    return None, lambda _b, _h, i, j: (j <= i) & (i - j < window)


def ready_mask(q: Any, bias: Rule | None, sees: Rule | None) -> Any:
    import torch

    batch, heads, length, _ = q.shape
    sizes = batch, heads, length, length
    indices = [torch.arange(size).view(-1, *[1] * (3 - axis)) for axis, size in enumerate(sizes)]
    mask = torch.zeros(1, 1, 1, 1) + (bias(*indices) if bias else 0)
    return mask.where(sees(*indices), -math.inf) if sees else mask


def flex(q: Any, k: Any, v: Any, bias: Rule | None, sees: Rule | None) -> dict[str, Run]:
    """FlexAttention, compiled, and with its mask of blocks made beforehand."""
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    from peers.torch_peer import compile_for

    length = q.shape[2]
    blocks = create_block_mask(sees, len(q), None, length, length, "cpu") if sees else None
    adjust = (lambda s, b, h, i, j: s + bias(b, h, i, j)) if bias else None

    def attend(q: Any, k: Any, v: Any) -> Any:
        return flex_attention(q, k, v, adjust, blocks)

    compiled = compile_for(attend, q, k, v)
    return {"flex": partial(compiled, q, k, v)} if compiled else {}


def with_torch(call: Call) -> Ways:
    """Its mask is ready beforehand. It has no way to read a narrower cache where that lies."""
    from torch.nn.functional import scaled_dot_product_attention as attend

    from peers.torch_peer import tensor_of

    if call.inputs[1].dtype != call.inputs[0].dtype:
        return None
    q, k, v, *rest = map(tensor_of, call.inputs)
    rules = rules_of(call, q.shape[2], *rest)
    ways: dict[str, Run] = {"torch": partial(attend, q, k, v, ready_mask(q, *rules))}
    return ways | flex(q, k, v, *rules)


def with_ggml(call: Call, graph: ggml_graph.Graph) -> Any:
    return attention.with_ggml(call, graph) if call.inputs[1].block_bytes else None
