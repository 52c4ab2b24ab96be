"""The gradients of products and of indexed ops, beside the functions that autograd calls."""

from __future__ import annotations

from functools import partial
from typing import Any

from families.conv import geometry_of
from families.indexed import window_of
from peers.call import Call, Ways

CASES = """
[gradients]
linear.8x1Kx2K          linear_backward f32:8x2048 f32:8x1024 f32:2048x1024 f32:2048 --terms=4096
linear.512x768x3K       linear_backward f32:512x3072 f32:512x768 f32:3072x768 f32:3072 --terms=6144
conv.3x3.64.28
    conv2d_backward f32:8x64x28x28 f32:8x64x28x28 f32:64x64x3x3 f32:64 padding=1 --terms=1152
conv.3x3.last.64.28
    conv2d_backward f32:8x64x28x28:last f32:8x64x28x28:last f32:64x64x3x3 f32:64 padding=1
    --terms=1152
conv.3x3s2.32to64.32
    conv2d_backward f32:8x64x16x16 f32:8x32x32x32 f32:64x32x3x3 f32:64 stride=2 padding=1
    --terms=288
depthwise.3x3.96.56
    conv2d_backward f32:4x96x56x56 f32:4x96x56x56 f32:96x1x3x3 f32:96 padding=1 groups=96
    --terms=18
depthwise.3x3.last.96.56
    conv2d_backward f32:4x96x56x56:last f32:4x96x56x56:last f32:96x1x3x3 f32:96 padding=1 groups=96
    --terms=18
max_pool.2x2.32x32      max_pool2d_backward f32:8x32x16x16 f32:8x32x32x32 kernel=2
max_pool.3x3.64x112
    max_pool2d_backward f32:1x64x56x56 f32:1x64x112x112 kernel=3 stride=2 padding=1
rope.16x256x128         rope_backward f32:16x256x128 f32:16x256x128 f32:256x64 f32:256x64
embedding.2Kx384
    index_select_backward f32:2048x384 f32:8192x384 i64:2048:0..8192 axis=0 --bytes=15728640
attention.causal.12x1Kx64
    attention_backward f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 f32:1x12x1024x64 causal=1
    --terms=3584
attention.causal.gqa.16x512x128
    attention_backward f32:1x16x512x128 f32:1x16x512x128 f32:1x4x512x128 f32:1x4x512x128 causal=1
    --terms=1792
attention.causal.48x64x64
    attention_backward f32:8x6x64x64 f32:8x6x64x64 f32:8x6x64x64 f32:8x6x64x64 causal=1 --terms=224
attention.full.24x197x64
    attention_backward f32:2x12x197x64 f32:2x12x197x64 f32:2x12x197x64 f32:2x12x197x64 --terms=1379
"""


def rope_by_autograd(grad: Any, *inputs: Any) -> Ways:
    import torch

    with torch.inference_mode(False), torch.enable_grad():
        x, cos, sin = leaves = [each.clone().requires_grad_() for each in inputs]
        a, b = x.chunk(2, -1)
        turned = torch.cat([a * cos - b * sin, b * cos + a * sin], -1)
        return partial(torch.autograd.grad, turned, leaves, grad.clone(), retain_graph=True)


def attention_by_autograd(call: Call, grad: Any, *inputs: Any) -> Ways:
    """It runs the forward pass too, as Wick's backward does."""
    import torch
    from torch.nn.functional import scaled_dot_product_attention

    is_causal, is_grouped = bool(call.param("causal")), inputs[0].shape != inputs[1].shape
    with torch.inference_mode(False):
        seed, leaves = grad.clone(), [each.clone().requires_grad_() for each in inputs]

    def run() -> Any:
        with torch.inference_mode(False), torch.enable_grad():
            q, k, v = leaves
            out = scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=is_grouped)
            return torch.autograd.grad(out, leaves, seed)

    return run


def with_torch(call: Call) -> Ways:
    """Pooling gets the indices that its forward pass would have kept, which Wick finds again."""
    from peers.torch_peer import aten, tensor_of

    grad, x, *rest = map(tensor_of, call.inputs)
    match call.op:
        case "linear_backward" if x.dim() == 2:
            return lambda: (grad @ rest[0], grad.T @ x, grad.sum(0))[: len(call.inputs) - 1]
        case "conv2d_backward" if len(rest) == 2:
            weight, bias = rest
            options = *geometry_of(call).values(), False, [0, 0], call.param("groups", 1)
            run = aten.convolution_backward
            return partial(run, grad, x, weight, bias.shape, *options, [True] * 3)
        case "max_pool2d_backward":
            window = *window_of(call), [1, 1], False
            _, indices = aten.max_pool2d_with_indices(x, *window)
            return partial(aten.max_pool2d_with_indices_backward, grad, x, *window, indices)
        case "index_select_backward" if x.dim() == 2 and call.param("axis") == 0:
            return partial(aten.embedding_dense_backward, grad, *rest, len(x), -1, False)
        case "rope_backward" if not call.param("interleaved", False):
            return rope_by_autograd(grad, x, *rest)
        case "attention_backward" if len(rest) == 2:
            return attention_by_autograd(call, grad, x, *rest)
    return None
