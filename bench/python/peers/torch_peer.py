"""PyTorch as a peer: eager, and through torch.compile for fused chains and templates."""

import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn.functional import silu

from peers.call import Call, offers_of
from peers.case import DTYPE_NAMES, Case, Offer, Run, View, in_turn, offer_from_python

aten = torch.ops.aten

NAMED_ALIKE = """add mul div pow atan2 fmod maximum lt where sqrt rsqrt exp exp2 expm1 log log2
    log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc sigmoid"""

# Each takes the case's inputs, and `out`.
FUNCTIONS: dict[str, Callable[..., object]] = {
    **{name: getattr(torch, name) for name in NAMED_ALIKE.split()},
    "floor_div": torch.floor_divide,
    "trunc_div": partial(torch.div, rounding_mode="trunc"),
    "shift_right": torch.bitwise_right_shift,
    "relu": partial(torch.clamp_min, min=0),
    "silu": aten.silu.out,
    "gelu": aten.gelu.out,
    "gelu_tanh": partial(aten.gelu.out, approximate="tanh"),
    "softplus": aten.softplus.out,
    "mish": aten.mish.out,
    "elu": aten.elu.out,
}


def swiglu(out: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> None:
    out.copy_(silu(gate) * up)


def silu_mul_add(out: torch.Tensor, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    out.copy_(silu(a) * b + c)


FUSED: dict[str, Callable[..., None]] = {"swiglu": swiglu, "silu_mul_add": silu_mul_add}


def bytes_of(view: View) -> torch.Tensor:
    """The harness's own memory, not a copy."""
    if not view.on_gpu:
        return torch.frombuffer(view.memory(), dtype=torch.uint8)
    address, size = view.extent
    interface = {"version": 2, "shape": (size,), "typestr": "|u1", "data": (address, False)}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda:0")


def tensor_of(view: View) -> torch.Tensor:
    flat = bytes_of(view).view(getattr(torch, DTYPE_NAMES[view.dtype]))
    return flat.as_strided(view.shape, view.strides)


def decoded(view: View) -> Any:
    """The values of a quantized view, in f32."""
    import wick

    return wick.dequantize(wick.Quantized(bytes_of(view).view(*view.shape[:-1], -1), view.dtype))


def onednn_ways(call: Call, make: Callable[..., Run], x: Any, *rest: Any) -> dict[str, Run]:
    """What `make` gives for these operands; and if the call allows it, for them in bf16 too. Then
    x and the result are converted in each run, and the rest only once."""
    ways = {"onednn": make(x, *rest)}
    if call.param("precision") == "bf16":
        rounded = x.bfloat16()
        run: Any = make(rounded, *(None if each is None else each.bfloat16() for each in rest))

        def converting() -> object:
            rounded.copy_(x)
            return run().float()

        ways["onednn.bf16"] = converting
    return ways


def compile_for(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any] | None:
    """The function through torch.compile, after one run; or None if that fails."""
    compiled = torch.compile(function, fullgraph=True, dynamic=False)
    try:
        compiled(*arguments)
    except RuntimeError as error:  # such as for want of a C++ compiler
        print(f"torch.compile is missing from {function.__name__}: {error}", file=sys.stderr)
        return None
    return compiled


def prepare(case: Case) -> Run | None:
    if case.inputs[0].step < 0:  # PyTorch has no negative strides
        return None
    inputs = [tensor_of(view) for view in case.inputs]
    x, out = inputs[0], tensor_of(case.temporary or case.output)
    if case.op in FUNCTIONS:
        first = partial(FUNCTIONS[case.op], *inputs, out=out)
        if case.then:
            return in_turn(first, partial(FUNCTIONS[case.then], out, out=tensor_of(case.output)))
        return first
    if case.op in ("copy", "cast"):
        return partial(out.copy_, x)
    if case.op == "affine":  # in one pass, as shift + scale * x
        scale, shift = case.params
        return partial(torch.add, torch.tensor(shift), x, alpha=scale, out=out)
    if case.op in FUSED:
        rest = zip((out.mul_, out.add_), inputs[1:], strict=False)
        steps = (partial(function, operand) for function, operand in rest)
        return in_turn(partial(aten.silu.out, x, out=out), *steps)
    return None


class Peer:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        self.threads = threads
        self.idle = partial(torch.neg, torch.ones(1), out=torch.ones(1))
        self.version = f"{torch.__version__}, {torch.backends.cpu.get_cpu_capability()} kernels"

    def offers(self, case: Case) -> list[Offer]:
        return offer_from_python("torch", self.threads, case, prepare) + self.compiled(case)

    def offers_for_call(self, call: Call) -> list[Offer]:
        return offers_of("torch", self.threads, call, self.idle)

    def compiled(self, case: Case) -> list[Offer]:
        if case.op not in FUSED:
            return []
        tensors = [tensor_of(view) for view in (case.output, *case.inputs)]
        function = compile_for(FUSED[case.op], *tensors)
        return [Offer("inductor", self.threads, partial(function, *tensors))] if function else []


class GpuPeer:
    """Eager, on the default stream, which is the harness's too. Python runs while the GPU does, so
    its time cannot be taken off."""

    def __init__(self, threads: int) -> None:
        if not torch.cuda.is_available():
            raise RuntimeError("this PyTorch finds no GPU")
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        self.version = f"{torch.__version__}, eager, without TF32"

    def offers(self, case: Case) -> list[Offer]:
        run = prepare(case)
        return [Offer("torch", 1, run)] if run else []

    def offers_for_call(self, call: Call) -> list[Offer]:
        return offers_of("torch", 1, call, None)
