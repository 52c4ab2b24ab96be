"""Recurrences, on a prompt and on one token. A name ends with the steps."""

from __future__ import annotations

from typing import Any

from peers.call import Call, Ways

CASES = """
[recurrences]
scan.1536x16.256
    selective_scan f32:256x1536 f32:256x1536:0..0.1 f32:1536x16:-16..-1 f32:256x16 f32:256x16
    f32:1536x16 --goal=5
scan.bf16.1536x16.256
    selective_scan bf16:256x1536 bf16:256x1536:0..0.1 bf16:1536x16:-16..-1 bf16:256x16 bf16:256x16
    f32:1536x16 --goal=5
scan.1536x16.1
    selective_scan f32:1x1536 f32:1x1536:0..0.1 f32:1536x16:-16..-1 f32:1x16 f32:1x16 f32:1536x16
delta.16x128x128.256
    gated_delta f32:16x256x128 f32:16x256x128:-0.15..0.15 f32:16x256x128 f32:16x256:-0.2..0
    f32:16x256:0..1 f32:16x128x128 --goal=5
delta.bf16.16x128x128.256
    gated_delta bf16:16x256x128 bf16:16x256x128:-0.15..0.15 bf16:16x256x128 bf16:16x256:-0.2..0
    bf16:16x256:0..1 f32:16x128x128 --goal=5
delta.16x128x128.1
    gated_delta f32:16x1x128 f32:16x1x128:-0.15..0.15 f32:16x1x128 f32:16x1:-0.2..0 f32:16x1:0..1
    f32:16x128x128
"""


def scan_step(h: Any, a: Any, x: Any, delta: Any, b: Any, c: Any) -> tuple[Any, Any]:
    dt = delta.float()[..., None]
    h = (dt * a).exp() * h + dt * x[..., None] * b[..., None, :]
    return (h * c[..., None, :]).sum(-1).to(x.dtype), h


def delta_step(s: Any, q: Any, k: Any, v: Any, gate: Any, beta: Any) -> tuple[Any, Any]:
    s = gate.float().exp()[..., None, None] * s
    change = beta[..., None] * (v - (s * k[..., None]).sum(-2))
    s = s + k[..., None] * change[..., None, :]
    return (s * q[..., None]).sum(-2).to(v.dtype), s


def with_torch(call: Call) -> Ways:
    """A loop over a compiled step. Each step's inputs are sliced and made contiguous beforehand."""
    import torch

    from peers.torch_peer import compile_for, tensor_of

    if len(call.inputs) < 6:
        return None
    *inputs, first = map(tensor_of, call.inputs)
    is_scan = call.op == "selective_scan"
    constants = [inputs.pop(2)] if is_scan else []
    axis = first.dim() - 2
    tokens = list(zip(*(x.movedim(axis, 0).contiguous() for x in inputs), strict=True))
    plain: Any = scan_step if is_scan else delta_step
    step = plain if call.on_gpu else compile_for(plain, first, *constants, *tokens[0])
    if step is None:
        return None

    def loop() -> tuple[Any, Any]:
        state, ys = first, []
        for token in tokens:
            y, state = step(state, *constants, *token)
            ys.append(y)
        return torch.stack(ys, axis) if len(ys) > 1 else ys[0], state

    return loop if call.on_gpu else {"inductor": loop}
