"""An op and its backward as a PyTorch custom op."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad

from wick._core import Error, Op
from wick._describe import Facts, signature
from wick._foreign import LONG_NAMES

SCHEMA_TYPES = {"number": "Scalar?", "flag": "bool", "list": "int[]?"}  # the rest are names
SHAPED_KINDS = ("map", "reduction", "rows", "gradient")
serial = itertools.count()


def torch_dtypes() -> dict[str, torch.dtype]:
    return {
        short: getattr(torch, long) for short, long in LONG_NAMES.items() if hasattr(torch, long)
    }


def as_tuple(results: Any) -> tuple[torch.Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def result_dtypes(facts: Facts, inputs: Sequence[torch.Tensor], wanted: str | None) -> list[Any]:
    known = torch_dtypes()
    for names, _ in facts.signatures:
        dtypes = [known.get(name) for name in names]
        fits = dtypes[: len(inputs)] == [x.dtype for x in inputs]
        if fits and wanted in (None, names[len(inputs)]):
            return dtypes[len(inputs) :]
    raise Error(f"{facts.name} has no kernel for {', '.join(str(x.dtype) for x in inputs)}")


def result_shapes(op: Op, inputs: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    """Worked out here, and not by the runtime, as torch.compile's sizes may be symbols."""
    facts = op._facts
    if facts.kind not in SHAPED_KINDS:
        raise Error(f"{facts.name} is an indexed op, whose shapes torch.compile cannot trace")
    if facts.kind == "gradient":
        own = [inputs[facts.inputs.index(name.removeprefix("grad_"))] for name in facts.outputs]
        return [[0] if x is None else x.shape for x in own]
    if facts.kind == "rows" and "axis" not in params:
        return [inputs[0].shape] * len(facts.outputs)
    whole = torch.broadcast_shapes(*(x.shape for x in inputs))  # type: ignore[no-untyped-call]
    axes = range(len(whole)) if params.get("axis") is None else params["axis"]
    folded = {axis % max(len(whole), 1) for axis in axes}
    kept = [1 if axis in folded else size for axis, size in enumerate(whole)]
    if facts.kind == "reduction" and not params["keepdims"]:
        kept = [size for axis, size in enumerate(whole) if axis not in folded]
    return [kept if facts.row_outputs >> i & 1 else whole for i in range(len(facts.outputs))]


def register(op: Op) -> Any:
    """The op in PyTorch's dispatcher. It takes its inputs, and then all of its parameters."""
    facts, count = op._facts, op._facts.input_count
    kinds = ["Tensor?" if facts.optional_inputs >> i & 1 else "Tensor" for i in range(count)]
    kinds += [SCHEMA_TYPES.get(param.kind, "str?") for param in facts.params]
    arguments = ", ".join(f"{kind} a{i}" for i, kind in enumerate(kinds))
    results = ", ".join(["Tensor"] * len(facts.outputs))

    def one_or_all(found: list[torch.Tensor]) -> Any:
        return tuple(found) if len(found) > 1 else found[0]

    def run(*values: Any) -> Any:
        given = [None if x is None else x.detach() for x in values[:count]] + [*values[count:]]
        found = as_tuple(op(**dict(zip(facts.inputs + facts.param_names, given, strict=True))))
        return one_or_all([x.contiguous() for x in found])

    def infer(*values: Any) -> Any:
        params = dict(zip(facts.param_names, values[count:], strict=True))
        wanted = next((value for value in params.values() if isinstance(value, str)), None)
        shapes = result_shapes(op, values[:count], params)
        dtypes = result_dtypes(facts, values[:count], wanted)
        return one_or_all(
            [values[0].new_empty(s, dtype=d) for s, d in zip(shapes, dtypes, strict=True)]
        )

    schema = f"({arguments}) -> " + (f"({results})" if len(facts.outputs) > 1 else results)
    name = f"wick::{facts.name}_{next(serial)}"
    custom = torch.library.custom_op(name, run, mutates_args=(), schema=schema)
    custom.register_fake(infer)
    return custom


def recorded(
    custom: Any, name: str, save: Callable[..., None], propagate: Callable[..., Any]
) -> Callable[..., Any]:
    """Calls a custom op so that every transform sees it. By itself, one drops a tangent unseen."""

    def refuse_tangents(ctx: Any, *grad_inputs: Any) -> NoReturn:
        raise Error(f"{name} has no forward-mode derivative; use backward, grad, vjp or jacrev")

    class Recorded(torch.autograd.Function):
        generate_vmap_rule = True
        setup_context = staticmethod(save)
        backward = staticmethod(propagate)
        jvp = staticmethod(refuse_tangents)

        @staticmethod
        def forward(*values: Any) -> Any:
            return custom(*values)

    def apply(*values: Any) -> Any:
        # Plain autograd needs only the op, and a Function costs tens of microseconds.
        is_plain = forward_ad._current_level < 0 and not torch._C._are_functorch_transforms_active()
        return custom(*values) if is_plain else Recorded.apply(*values)

    custom.register_autograd(propagate, setup_context=save)
    torch.compiler.allow_in_graph(apply)  # type: ignore[no-untyped-call]
    return apply


def differentiable(op: Op, backward: Op) -> Callable[..., Any]:
    facts, reverse = op._facts, backward._facts
    own_inputs = reverse.inputs[-facts.input_count :]
    if reverse.forward not in (facts.name, "") or own_inputs != facts.inputs:
        raise Error(f"differentiable: {reverse.name} is not the backward of {facts.name}")
    bind = signature(facts).bind

    def refuse_second(*_: Any) -> NoReturn:
        raise Error(f"{facts.name} has no second derivative")

    backward_op = recorded(
        register(backward), reverse.name, lambda ctx, inputs, output: None, refuse_second
    )

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs[: facts.input_count])
        ctx.params = dict(zip(facts.param_names, inputs[facts.input_count :], strict=True))
        ctx.is_float = [x.is_floating_point() for x in as_tuple(output)]

    def propagate(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        given = itertools.compress(grads, ctx.is_float)
        params = (ctx.params[name] for name in reverse.param_names)
        results = as_tuple(backward_op(*given, *ctx.saved_tensors, *params))
        found = dict(zip(reverse.outputs, results, strict=True))
        own = zip(facts.inputs, ctx.saved_tensors, strict=True)
        wanted = (None if x is None else found.get(f"grad_{name}") for name, x in own)
        return *wanted, *(None for _ in facts.params)

    forward_op = recorded(register(op), facts.name, save, propagate)
    is_list = [False] * facts.input_count + [param.kind == "list" for param in facts.params]

    def call(*args: Any, **kwargs: Any) -> Any:
        bound = bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.arguments.pop("out") is not None:
            raise Error(f"{facts.name}: out= cannot be used where gradients are recorded")
        if bound.arguments.get("epilogue") is not None:
            raise Error(f"{facts.name}: an epilogue gets no gradient, so apply it afterwards")
        for name in facts.param_names:
            if getattr(bound.arguments[name], "requires_grad", False):
                raise Error(f"{facts.name}: {name} gets no gradient, so give it as a number")
        for flag in facts.flags:
            if bound.arguments[flag]:
                raise Error(f"{facts.name}: for {flag}, differentiate {facts.fuller_name(flag)}")
        given = (bound.arguments[name] for name in facts.inputs + facts.param_names)
        values = zip(given, is_list, strict=True)
        return forward_op(*([x] if listed and isinstance(x, int) else x for x, listed in values))

    call.__name__, call.__doc__ = facts.name, op.__doc__
    return call
