"""NumPy as a peer, with ml_dtypes for bf16. It has no erf, and only its OpenBLAS has threads."""

from functools import partial

import ml_dtypes
import numpy as np

from peers.call import Call, offers_of
from peers.case import Case, Offer, Run, in_turn, offer_from_python

UFUNCS = {
    **{name: getattr(np, name) for name in "exp exp2 expm1 log log2 log10 log1p".split()},
    **{name: getattr(np, name) for name in "sin cos tan asin acos atan atan2".split()},
    **{name: getattr(np, name) for name in "sinh cosh tanh asinh acosh atanh".split()},
    **{name: getattr(np, name) for name in "add pow fmod sqrt cbrt maximum".split()},
    "mul": np.multiply,
    "div": np.divide,
    "floor_div": np.floor_divide,
    "shift_right": np.right_shift,
    "lt": np.less,
}


def steps_of(case: Case) -> list[Run]:
    """The calls that do a case's work, with the output as their only scratch space."""
    inputs = [view.array() for view in case.inputs]
    x, out = inputs[0], (case.temporary or case.output).array()
    zero, one = np.zeros((), x.dtype), np.ones((), x.dtype)
    exp_plus_one = [partial(np.negative, x, out), partial(np.exp, out, out)]
    exp_plus_one.append(partial(np.add, out, one, out))
    softplus = [partial(np.exp, x, out), partial(np.log1p, out, out)]

    match case.op:
        case "add" if case.then == "relu":
            final = case.output.array()
            return [partial(np.add, *inputs, out), partial(np.maximum, out, zero, out=final)]
        case name if name in UFUNCS:
            return [partial(UFUNCS[name], *inputs, out=out)]
        case "trunc_div" if x.dtype.kind == "u":
            return [partial(np.floor_divide, *inputs, out)]
        case "copy" | "cast":
            return [partial(np.copyto, out, x, "unsafe")]
        case "affine":
            scale, shift = (np.array(value, x.dtype) for value in case.params)
            scaled = partial(np.multiply, x, scale, out)
            return [scaled, partial(np.add, out, shift, out)] if shift else [scaled]
        case "where":
            return [partial(np.copyto, out, inputs[2]), partial(np.putmask, out, x, inputs[1])]
        case "relu":
            return [partial(np.maximum, x, zero, out=out)]
        case "rsqrt":
            return [partial(np.sqrt, x, out), partial(np.divide, one, out, out)]
        case "sigmoid":
            return [*exp_plus_one, partial(np.divide, one, out, out)]
        case "silu" | "swiglu" | "silu_mul_add":
            rest = zip((np.multiply, np.add), inputs[1:], strict=False)
            silu = [*exp_plus_one, partial(np.divide, x, out, out)]
            return [*silu, *(partial(ufunc, out, operand, out) for ufunc, operand in rest)]
        case "softplus":
            return [*softplus]
        case "mish":
            return [*softplus, partial(np.tanh, out, out), partial(np.multiply, x, out, out)]
    return []


def prepare(case: Case) -> Run | None:
    steps = steps_of(case)
    return in_turn(*steps) if steps else None


class Peer:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        square, one = np.ones((1024, 1024), np.float32), np.ones(1, np.float32)
        np.matmul(
            square, square
        )  # OpenBLAS can be slow on small products until it has done a large one
        self.idle = partial(np.add.reduce, one, 0, out=np.empty((), np.float32))
        self.version = f"{np.__version__}, with ml_dtypes {ml_dtypes.__version__}"

    def offers(self, case: Case) -> list[Offer]:
        return offer_from_python("numpy", 1, case, prepare)

    def offers_for_call(self, call: Call) -> list[Offer]:
        return offers_of("numpy", self.threads, call, self.idle)
