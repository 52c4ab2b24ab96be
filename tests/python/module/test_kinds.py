"""What the binding does for ops that are not maps: lists, optional inputs, epilogues, layouts."""

import gc
import inspect
import sys
from typing import Any

import numpy as np
import pytest

import wick
from support import refused

random = np.random.default_rng(1)
x, weight, bias, residual = (
    random.integers(-3, 4, shape).astype(np.float32) for shape in ((5, 7), (3, 7), (3,), (5, 3))
)
product = x @ weight.T


def test_an_optional_input_is_left_out_or_none() -> None:
    assert wick.linear(x, weight).tolist() == product.tolist()
    assert wick.linear(x, weight, None).tolist() == product.tolist()
    assert wick.linear(x, bias=bias, weight=weight).tolist() == (product + bias).tolist()
    assert str(inspect.signature(wick.linear)).startswith("(x, weight, bias=None, out_dtype=None")


def test_a_dtype_parameter_may_be_left_out() -> None:
    a, b = x.astype(np.float16), weight.T.astype(np.float16)
    assert wick.matmul(a, b).dtype == np.float16
    assert wick.matmul(a, b, out_dtype="f32").dtype == np.float32
    assert wick.matmul(a, b, out=np.empty((5, 3), np.float32)).tolist() == product.tolist()


def test_a_result_may_have_no_axes() -> None:
    result = wick.matmul(x[0], weight[0])
    assert (type(result), result.shape, result.item()) == (np.ndarray, (), product[0, 0])


def test_a_product_is_row_major_whatever_its_factors() -> None:
    square = np.ones((2, 4, 4), np.float32).transpose(0, 2, 1)
    assert wick.matmul(square, square).flags.c_contiguous


@pytest.mark.parametrize(
    ("epilogue", "expected"),
    [
        (wick.relu, np.maximum(product, 0)),
        ((wick.relu,), np.maximum(product, 0)),
        ((wick.add, residual), product + residual),
        ((wick.add, {"b": bias}), product + bias),
        ((wick.clamp, -1, 2.5), product.clip(-1, 2.5)),
        ((wick.affine, 2, {"shift": 1}), product * 2 + 1),
    ],
)
def test_an_epilogue_takes_its_further_arguments(epilogue: Any, expected: Any) -> None:
    assert wick.linear(x, weight, epilogue=epilogue).tolist() == expected.tolist()
    assert wick.matmul(x, weight.T, epilogue=epilogue).tolist() == expected.tolist()


def test_an_epilogues_numbers_have_the_results_dtype() -> None:
    a, b = x.astype(np.int8), weight.T.astype(np.int8)
    result = wick.matmul(a, b, out_dtype="i32", epilogue=(wick.add, 1000))
    assert result.tolist() == (product + 1000).tolist()
    with refused("matmul: the epilogue's b is 1000, which does not fit i8"):
        wick.matmul(a, b, epilogue=(wick.add, 1000))


def test_the_output_may_be_an_epilogues_input() -> None:
    out = residual.copy()
    assert wick.linear(x, weight, epilogue=(wick.add, out), out=out) is out
    assert out.tolist() == (product + residual).tolist()


@pytest.mark.parametrize(
    ("epilogue", "message"),
    [
        ("relu", "epilogue must be a map with inputs and one output"),
        ((), "epilogue must be a map"),
        (wick.matmul, "not <wick op matmul>"),
        (wick.fill, "not <wick op fill>"),
        (wick.add, "add: b is missing"),
        ((wick.add, "1"), "the epilogue's b must be an array or a number, not str"),
        ((wick.add, x), "does not broadcast"),
        ((wick.relu, {"out": residual}), "epilogue cannot have an out of its own"),
        ((wick.relu, {1: 2}), "keywords must be strings"),
    ],
)
def test_a_bad_epilogue_is_explained(epilogue: Any, message: str) -> None:
    with refused("linear: ", message):
        wick.linear(x, weight, epilogue=epilogue)


def test_an_epilogue_keeps_no_references() -> None:
    named = {"b": residual}
    watched = (residual, named, wick.add)
    gc.collect()
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        wick.linear(x, weight, epilogue=(wick.add, named))
        with refused("twice"):
            wick.linear(x, weight, epilogue=(wick.add, residual, named))
    gc.collect()
    assert [sys.getrefcount(each) for each in watched] == before
