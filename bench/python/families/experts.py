"""Mixtures of experts. A name ends with the tokens that an expert in use gets, on average."""

from __future__ import annotations

from typing import Any

from peers.call import Call, Ways

CASES = """
[experts]
f32.12
    indexed_linear f32:192x1024 f32:32x512x1024:packed:cold i64:192x2:0..32 --terms=1024 --goal=2.5
q8_0.12
    indexed_linear f32:192x1024 q8_0:32x512x1024:packed:cold i64:192x2:0..32 --terms=1024 --goal=6
q4_0.12
    indexed_linear f32:192x1024 q4_0:32x512x1024:packed:cold i64:192x2:0..32 --terms=1024 --goal=6
# One token, which reads two experts of four.
f32.1
    indexed_linear f32:1x2048 f32:4x1024x2048:packed:cold i64:1x2:0..4 --terms=2048 --bytes=16777216
q8_0.1
    indexed_linear f32:1x2048 q8_0:4x1024x2048:packed:cold i64:1x2:0..4 --terms=2048 --bytes=4456448
q4_0.1
    indexed_linear f32:1x2048 q4_0:4x1024x2048:packed:cold i64:1x2:0..4 --terms=2048 --bytes=2359296
"""


def with_torch(call: Call) -> Ways:
    """A loop over the experts that have tokens. Quantized weights are decoded beforehand."""
    import torch

    from peers.torch_peer import decoded, tensor_of

    if len(call.inputs) > 3 or [len(view.shape) for view in call.inputs] != [2, 3, 2]:
        return None
    x, index, out = map(tensor_of, (call.inputs[0], call.inputs[2], call.outputs[0]))
    weights: Any = (decoded if call.inputs[1].block_bytes else tensor_of)(call.inputs[1])
    weights = weights.to(x.dtype)

    def loop() -> None:
        for expert in torch.unique(index).tolist():
            tokens, slots = torch.where(index == expert)
            out[tokens, slots] = torch.nn.functional.linear(x[tokens], weights[expert])

    return loop
