"""How arguments are matched, and how Python's numbers become operands and parameters."""

import gc
import sys
from typing import Any

import numpy as np
import pytest
import torch

import wick
from strategies import DTYPES
from support import refused

x = np.arange(4, dtype=np.float32)


def test_arguments_go_by_position_or_by_name() -> None:
    assert wick.affine(x, 2, 1).tolist() == [1, 3, 5, 7]
    assert wick.affine(shift=1, x=x).tolist() == [1, 2, 3, 4]
    assert wick.sub(**{"b": x, "a": 3, "".join(["o", "ut"]): None}).tolist() == [3, 2, 1, 0]
    assert wick.affine(x, np.float32(2), np.int8(1)).tolist() == [1, 3, 5, 7]


def test_an_op_with_no_inputs_takes_out_first() -> None:
    out = np.zeros(2, np.uint64)
    assert wick.fill(out, 2**64 - 1) is out
    assert out.tolist() == [2**64 - 1] * 2
    assert wick.fill(value=-(2**63), out=out.view(np.int64)).tolist() == [-(2**63)] * 2


@pytest.mark.parametrize("dtype", ["f16", np.float16, np.dtype("f2")])
def test_a_dtype_goes_by_any_name(dtype: object) -> None:
    assert wick.cast(x, dtype).dtype == np.float16


def test_out_can_stand_for_the_dtype() -> None:
    assert wick.cast(x, out=np.empty(4, bool)).tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wick.add(x), "add: b is missing"),
        (
            lambda: wick.add(x, x, x),
            "add: it takes at most 2 positional arguments, but was given 3",
        ),
        (lambda: wick.add(*[x] * 99), "but was given 99"),
        (lambda: wick.add(x, x, a=x), "add: a is given twice"),
        (lambda: wick.add(x, x, c=x), "add: there is no argument 'c'; it has ('a', 'b', 'out')"),
        (lambda: wick.add(x, [1.0]), "add: b must be an array or a number, not list"),
        (lambda: wick.add(x, None), "add: b must be an array or a number, not NoneType"),
        (lambda: wick.add(x, 1j), "add: b must be an array or a number, not complex"),
        (lambda: wick.add(x, x, out=1.0), "add: out must be an array, not float"),
        (lambda: wick.add(x, x, out=(x, x)), "add: out must be one array"),
        (lambda: wick.add(1, 2), "add: at least one operand must be an array"),
        (lambda: wick.add(x, x.astype("f8")), "add: a is f32 but b is f64"),
        (lambda: wick.add(x, np.float64(1)), "add: a is f32 but b is f64"),
        (lambda: wick.add(x, x[:3]), "which do not broadcast together"),
        (lambda: wick.pow(1, x > 0), "pow: a is bool, but must be one of"),
        (lambda: wick.affine(x, "2"), "affine: scale must be a number, not str"),
        (lambda: wick.affine(x.astype("i1"), 0.5), "scale is 0.5, which does not fit i8"),
        (lambda: wick.affine(x.astype("i8"), -(2**63) - 1), "does not fit i64"),
        (lambda: wick.affine(x, 10**400), "affine: scale cannot be used: int too large"),
        (lambda: wick.cast(x), "cast: the parameter dtype must be given a dtype"),
        (lambda: wick.cast(x, "f24"), "cast: dtype is not valid"),
        (lambda: wick.cast(x, "f16\0"), "which is no dtype"),
        (lambda: wick.cast(x, np.complex64), "not one of Wick's dtypes"),
        (lambda: wick.fill(value=1), "fill: out is missing"),
        (lambda: wick.fill(x.copy()), "fill: the parameter value must be given a number"),
    ],
)
def test_a_bad_call_is_explained(call: Any, message: str) -> None:
    with refused(message):
        call()


image, pixel = np.ones((1, 1, 2, 3), np.float32), np.ones((1, 1, 1, 1), np.float32)
matrix = x.reshape(2, 2)


@pytest.mark.parametrize("padding", [((1, 2),), [[1, 2]], ((1, 2), [0, 3]), (2, (0, 1))])
def test_pairs_are_read_as_numpy_pads(padding: Any) -> None:
    pairs = [np.broadcast_to(each, 2) for each in padding]
    wanted = np.pad(image[0, 0], pairs)
    for weight in (pixel, wick.pack(pixel, "conv2d", padding=padding)):
        assert np.array_equal(wick.conv2d(image, weight, padding=padding)[0, 0], wanted)
    assert wick.max_pool2d(image, 4, 1, padding).shape[2:] == tuple(np.subtract(wanted.shape, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wick.conv2d(image, pixel, stride=((1, 2),)), "stride must be an integer or a"),
        (lambda: wick.pack(pixel, "conv2d", dilation=[[1, 2]]), "pack: dilation must be an"),
        (lambda: wick.max_pool2d(image, [(1, 2)]), "kernel must be an integer or a flat list"),
        (lambda: wick.sum(image, ((0, 1), (2, 3))), "axis must be an integer or a flat list"),
        (lambda: wick.conv2d(image, pixel, padding=[(0, 0)] * 4), "padding has 4 pairs"),
        (lambda: wick.conv2d(image, pixel, padding=[(1,), (1,)]), "which is not a pair"),
        (lambda: wick.conv2d(image, pixel, padding=[[(1, 2), 3]]), "integers, not tuple"),
        (lambda: wick.conv2d(image, pixel, padding=()), "padding has 0 entries"),
        (lambda: wick.conv2d(image, pixel, stride=1.5), "integers, not float"),
        (lambda: wick.conv2d(image, pixel, padding=np.eye(2, dtype=int)), "padding cannot be"),
        (lambda: wick.softmax(matrix, axis=None), "softmax: axis is None"),
        (lambda: wick.cumsum(matrix, None), "cumsum: axis is None"),
        (lambda: wick.layer_norm(matrix, x[:2], x[:2], axis=None), "axis is None"),
        (lambda: wick.softmax_backward(matrix, matrix, axis=None), "axis is None"),
        (lambda: wick.sort(matrix, axis=None), "sort: axis is None"),
        (lambda: wick.topk(matrix, 1, axis=None), "topk: axis is None"),
        (lambda: wick.concat([matrix, matrix], axis=None), "concat: axis is None"),
        (lambda: wick.index_select(matrix, np.arange(1), None), "axis must be given a number"),
        (lambda: wick.sort(matrix, True), "sort: axis must be an integer, not bool"),
        (lambda: wick.topk(matrix, 1, np.False_), "axis must be an integer, not bool"),
        (lambda: wick.sum(matrix, torch.tensor(True)), "integers, not bool"),
        (lambda: wick.sort(matrix, 0.5), "axis is 0.5"),
        (lambda: wick.sum(matrix, keepdims=2), "keepdims is 2"),
        (lambda: wick.affine(x, np.complex64(1j)), "scale must be a number, not complex"),
        (lambda: wick.affine(x, np.str_("2")), "scale must be a number"),
        (lambda: wick.affine(x, x), "scale cannot be used"),
        (lambda: wick.matmul(x, x, epilogue=(wick.elu, np.complex64(1j))), "not complex"),
    ],
)
def test_a_parameter_is_not_read_as_something_else(call: Any, message: str) -> None:
    with refused(message):
        call()


def test_axis_none_is_taken_where_it_means_what_it_does_to_numpy() -> None:
    assert wick.sum(matrix, axis=None) == 6
    assert np.array_equal(wick.cumsum(x, axis=None), np.cumsum(x, axis=None))
    assert np.array_equal(wick.concat([x, x], axis=None), np.concatenate([x, x], axis=None))


@pytest.mark.parametrize("zero", [np.int8(0), np.array(0), torch.tensor(0), [np.uint64(0)]])
def test_an_axis_may_be_any_librarys_integer(zero: Any) -> None:
    assert wick.sum(matrix, zero).tolist() == [2, 4]


def element(number: float, dtype: str) -> Any:
    """What a number becomes beside an array of this dtype."""
    result = wick.where(True, number, np.zeros((), DTYPES[dtype]))
    assert result.dtype == DTYPES[dtype]
    return result.item()


@pytest.mark.parametrize(
    ("number", "dtype", "expected"),
    [
        (1 + 2**-11 + 2**-30, "f16", 1 + 2**-10),  # by way of f32, these would round down
        (1 + 2**-8 + 2**-30, "bf16", 1 + 2**-7),
        (2**60 + 2**36 + 1, "f32", 2**60 + 2**37),  # and these, by way of f64
        (2**100 + 2**76 + 1, "f32", 2**100 + 2**77),
        (-(2**100) - 2**76 - 1, "f32", -(2**100) - 2**77),
        (2**100 + 1, "f64", 2**100),
        (65519, "f16", 65504),
        (1e-30, "f16", 0),
        (-np.inf, "f8e5m2", -np.inf),
        (464, "f8e4m3", 448),
        (2**64 - 1, "u64", 2**64 - 1),
        (-(2**63), "i64", -(2**63)),
        (-128.0, "i8", -128),
        (True, "f32", 1),
        (1, "bool", True),
    ],
)
def test_a_number_is_rounded_once(number: float, dtype: str, expected: float) -> None:
    assert element(number, dtype) == expected


@pytest.mark.parametrize("dtype", ["f8e4m3", "f16", "bf16", "f32", "f64"])
def test_nan_and_minus_zero_survive(dtype: str) -> None:
    assert np.isnan(element(np.nan, dtype))
    assert np.signbit(element(-0.0, dtype))


@pytest.mark.parametrize(
    ("number", "dtype"),
    [
        *[(256, "u8"), (-1, "u64"), (2**64, "u64"), (2**63, "i64"), (-(2**63) - 1, "i64")],
        *[(-129, "i8"), (0.5, "i32"), (np.nan, "i32"), (np.inf, "i64"), (2, "bool")],
        *[(65520, "f16"), (1e39, "f32"), (1e39, "bf16"), (465, "f8e4m3"), (np.inf, "f8e4m3")],
        pytest.param(10**400, "f64", id="huge"),
    ],
)
def test_a_number_that_does_not_fit_is_refused(number: float, dtype: str) -> None:
    with refused("where: a is", dtype):
        element(number, dtype)


def test_numbers_take_the_dtype_that_the_op_ties_them_to() -> None:
    assert wick.clamp(x.astype(np.uint8), 1, 2).tolist() == [1, 1, 2, 2]
    assert wick.lt(1, x).tolist() == [False, False, True, True]
    assert wick.where(x > 1, 1, 0, out=np.empty(4, np.float16)).tolist() == [0, 0, 1, 1]
    assert wick.add(1, 2, out=np.empty(2, np.int8)).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("a", "b", "dtype"), [(1, 0.5, "f32"), (1, False, "i64"), (True, True, "bool")]
)
def test_numbers_alone_have_pytorchs_dtypes(a: float, b: float, dtype: str) -> None:
    assert wick.where(x > 1, a, b).dtype == DTYPES[dtype]


def test_calls_keep_no_references() -> None:
    out, swapped = np.empty_like(x), x.astype(">f4")
    watched = (x, out, swapped, x.dtype, wick.add)
    gc.collect()
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        wick.add(x, swapped, out=out)
        wick.add(x, 1)
        with refused("broadcast"):
            wick.add(swapped, x[:3], out=out)
    gc.collect()
    assert [sys.getrefcount(each) for each in watched] == before
