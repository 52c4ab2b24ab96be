"""Ops against NumPy and PyTorch, over shapes, dtypes and layouts.

An op joins by a line in one of the tables. The C tests judge accuracy to the last place; these show
that the right elements reach the right kernel, and that each op means what its users expect.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import wick
from strategies import (
    DTYPES,
    FLOATS,
    INTEGERS,
    Array,
    as_array,
    as_tensor,
    is_float,
    laid_out,
    operands,
)

Reference = Callable[..., Any]


def alike(library: object, names: str) -> dict[str, Reference]:
    return {name: getattr(library, name) for name in names.split()}


def count_bits(x: Array, count: Callable[[int], int]) -> Array:
    return np.asarray(np.vectorize(count, [x.dtype])(x.view(f"u{x.itemsize}").astype(object)))


def trunc_div(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b


# These must match exactly, in every dtype that the op has.
NUMPY_EXACT: dict[str, Reference] = {
    **alike(np, "add abs sign sqrt floor ceil trunc copy copysign fmod minimum maximum where"),
    **alike(np, "isnan isinf isfinite logical_not logical_and logical_or logical_xor"),
    **alike(np, "bitwise_not bitwise_and bitwise_or bitwise_xor"),
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "sqr": np.square,
    "recip": np.reciprocal,
    "round": np.round,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "clamp": lambda x, lo, hi: np.minimum(np.maximum(x, lo), hi),
    "relu": lambda x: np.maximum(x, np.zeros((), x.dtype)),
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}

# These must match exactly on integers, where rounding has no say.
NUMPY_INTEGERS: dict[str, Reference] = {
    "floor_div": np.floor_divide,
    "remainder": np.remainder,
    "trunc_div": trunc_div,
    "fma": lambda a, b, c: a * b + c,
    "affine": lambda x: x,
    "popcount": lambda x: count_bits(x, int.bit_count),
    "clz": lambda x: count_bits(x, lambda bits: 8 * x.itemsize - bits.bit_length()),
}

# These are worked out in long double, and must come within the op's declared bound.
NUMPY_CLOSE: dict[str, Reference] = {
    **alike(np, "exp exp2 expm1 log log2 log10 log1p cbrt pow sin cos tan asin acos atan atan2"),
    **alike(np, "sinh cosh tanh asinh acosh atanh"),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}

# These are worked out in f64, on moderate arguments, where PyTorch's formulas hold.
TORCH_CLOSE: dict[str, Reference] = {
    **alike(torch, "erf erfc erfinv sigmoid remainder"),
    **alike(functional, "silu gelu softplus mish hardswish elu leaky_relu"),
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "geglu": lambda gate, up: functional.gelu(gate) * up,
    "mad": lambda a, b, c: a * b + c,
}


def draw_signature(
    data: st.DataObject, name: str, among: tuple[str, ...] = tuple(DTYPES)
) -> tuple[tuple[str, ...], float]:
    """Input dtypes that the registry lists for an op, and its error bound for them."""
    facts = getattr(wick, name)._facts
    choices = [(dtypes[: facts.input_count], ulp) for dtypes, ulp in facts.signatures]
    return data.draw(st.sampled_from([each for each in choices if each[0][-1] in among]))


def call_both_ways(data: st.DataObject, name: str, inputs: list[Array]) -> Array:
    """The op's result, which must be the same when it is written into any view."""
    op = getattr(wick, name)
    result: Array = op(*inputs)
    out = data.draw(laid_out(np.zeros_like(result)))
    assert op(*inputs, out=out) is out
    # Bit for bit, but for which NaN arithmetic gives: see "Repeatable" in docs/numbers.md.
    is_settled = np.full(result.shape, True) if name in ("copy", "where") else result == result
    assert out[is_settled].tobytes() == result[is_settled].tobytes()
    assert_same(out, result)
    return result


def assert_same(result: Array, expected: Any) -> None:
    expected = np.asarray(expected)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if is_float(result.dtype):
        result, expected = result.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(result, expected)


def widened(x: Array) -> Array:
    """Halves as f32, in which one operation and then rounding still gives the nearest half."""
    return x.astype(np.float32) if is_float(x.dtype) and x.itemsize < 4 else x


pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", NUMPY_EXACT)
@given(data=st.data())
def test_matches_numpy_exactly(name: str, data: st.DataObject) -> None:
    inputs = data.draw(operands(draw_signature(data, name)[0]))
    expected = np.asarray(NUMPY_EXACT[name](*map(widened, inputs)))
    if is_float(expected.dtype):
        expected = expected.astype(inputs[-1].dtype)
    assert_same(call_both_ways(data, name, inputs), expected)


@pytest.mark.parametrize("name", NUMPY_INTEGERS)
@given(data=st.data())
def test_matches_numpy_on_integers(name: str, data: st.DataObject) -> None:
    inputs = data.draw(operands(draw_signature(data, name, INTEGERS)[0]))
    assert_same(call_both_ways(data, name, inputs), NUMPY_INTEGERS[name](*inputs))


@pytest.mark.parametrize("name", NUMPY_CLOSE)
@given(data=st.data())
def test_is_close_to_numpy(name: str, data: st.DataObject) -> None:
    dtypes, ulp = draw_signature(data, name, FLOATS)
    inputs = data.draw(operands(dtypes))
    result = call_both_ways(data, name, inputs)
    exact = np.asarray(NUMPY_CLOSE[name](*(widened(x).astype(np.longdouble) for x in inputs)))
    limits = ml_dtypes.finfo(result.dtype)
    rounded = widened(exact.astype(np.float64).astype(result.dtype))
    allowed = ulp * np.maximum(abs(exact) * float(limits.eps), float(limits.smallest_subnormal))
    found = widened(result)
    is_close = np.isfinite(exact) & (abs(found - exact) <= allowed)
    assert np.all(is_close | (found == rounded) | (np.isnan(found) & np.isnan(exact)))


@pytest.mark.parametrize("name", TORCH_CLOSE)
@given(data=st.data())
def test_is_close_to_torch(name: str, data: st.DataObject) -> None:
    inputs = data.draw(operands(draw_signature(data, name, FLOATS)[0], backwards=False))
    for x in inputs:
        x[...] = np.where(abs(widened(x) - 0.5) < 0.501, 0.5, np.clip(widened(x), -12, 12))
    tensors = [as_tensor(x) for x in inputs]
    expected = TORCH_CLOSE[name](*(x.double() for x in tensors)).to(tensors[0].dtype)
    torch.testing.assert_close(getattr(wick, name)(*tensors), expected, equal_nan=True)


@given(data=st.data(), source=st.sampled_from(list(DTYPES)), target=st.sampled_from(list(DTYPES)))
def test_cast_keeps_values_that_fit(data: st.DataObject, source: str, target: str) -> None:
    (x,) = data.draw(operands([source]))
    x[...] = np.clip(np.nan_to_num(x.astype(np.float64)), 0, 7).round()
    assert_same(wick.cast(x, target), x.astype(np.float64).astype(DTYPES[target]))


@given(data=st.data(), dtype=st.sampled_from(list(DTYPES)))
def test_torch_and_numpy_views_give_the_same_bits(data: st.DataObject, dtype: str) -> None:
    inputs = data.draw(operands(["bool", dtype, dtype], backwards=False))
    result = as_array(wick.where(*map(as_tensor, inputs)))
    expected = wick.where(*inputs)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert result.tobytes() == expected.tobytes()


def test_every_map_has_a_property() -> None:
    covered = {*NUMPY_EXACT, *NUMPY_INTEGERS, *NUMPY_CLOSE, *TORCH_CLOSE, "cast"}
    ops = {name for name, op in vars(wick).items() if isinstance(op, wick.Op)}
    assert {name for name in ops - covered if getattr(wick, name)._facts.kind == "map"} == {"fill"}
