"""What templates compute from Lua numbers, from indices and over padded windows."""

import math
from itertools import product
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wick
from support import refused


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(Path(__file__).parents[1] / "language_ops.lua")


def items(results: Any) -> list[Any]:
    return [result.item() for result in results]


def test_a_number_is_cast_from_its_exact_value(ops: Any) -> None:
    expected = [123456789, 2**60 + 1, 2**24 + 1, 2**64 - 1, 2, 1 + 2**-10, 1.5, 1]
    assert items(ops.literal_casts(np.ones(1, "f4"))) == expected


@pytest.mark.parametrize("dtype", ["f4", "f2", "i4"])
def test_numbers_stay_exact_until_they_meet_an_f64(ops: Any, dtype: str) -> None:
    found = items(ops.beside_f64(np.ones(1, dtype)))
    assert_allclose(found, [0.1, 0.1, 2**0.5, 0.1 * 3, math.exp(0.1), 0.3, 0.2], rtol=1e-15)
    assert ops.beside_f64(np.zeros(1, dtype))[5].item() == 1e300


def test_numbers_do_not_wrap_in_a_narrow_op(ops: Any) -> None:
    assert items(ops.beside_i32(np.array([255], "u1"))) == [555, 300, 1]
    assert items(ops.beside_i32(np.array([0], "u1"))) == [-1, 100, 0]


def test_a_parameter_that_meets_an_f64_is_not_rounded(ops: Any) -> None:
    x, grad = np.ones(1, "f4"), np.ones(1)
    assert items(ops.scaled_in_f64(x)) == [0.9, float(np.float32(0.1)), 0.3, 0.1]
    assert items(ops.scaled_in_f64(x, 0.7)) == [1 - 0.7, float(np.float32(0.7)), 0.3, 0.7]
    assert ops.scaled_in_f64_backward(grad, x, grad, grad, x).item() == pytest.approx(1.4)
    assert items(ops.total_in_f64(np.ones(2, "f4"))) == [0.2, 0.2]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_the_extremes_are_those_of_the_dtype_beside_them(ops: Any, dtype: Any) -> None:
    highest = ml_dtypes.finfo(dtype).max
    found = ops.extremes(np.array([highest], dtype))
    assert [float(x[0]) for x in found] == [float(highest), -float(highest), 65504]


def test_a_u64_takes_literals_with_the_top_bit_set(ops: Any) -> None:
    x = 2**64 - 3
    expected = [(x * 0x9E3779B97F4A7C15 - 1) % 2**64 & ~7, 2**64 - 16, False]
    assert items(ops.hashed(np.array([x], "u8"))) == expected


def test_arithmetic_on_columns_does_not_wrap(ops: Any) -> None:
    columns = np.arange(70001)
    squares, same, backward = ops.column_squares(np.zeros(len(columns), "f4"))
    assert_array_equal(squares, (columns**2).astype("f4"))
    assert_array_equal(same, columns)
    assert_array_equal(backward, columns[::-1])


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "i4"])
def test_rare_is_where_in_a_map(ops: Any, dtype: str) -> None:
    x = (np.arange(150) % 37).astype(dtype)
    for limit in (2, 5):
        nested, uniform = ops.rare_cases(x, limit)
        assert_array_equal(nested, np.where(x > 20, x * x, np.where(x > limit, x + limit, x)))
        assert_array_equal(uniform, np.where(limit > 3, -x, 2))


def test_rare_is_where_in_other_kinds(ops: Any) -> None:
    x = (np.arange(40 * 45, dtype="f4") % 13).reshape(40, 45)
    y = np.where(x > 5, x * x, x)
    assert_array_equal(ops.rare_squares_backward(np.ones_like(x), x), np.where(x > 5, 2 * x, 1))
    for laid_out in (x, np.asfortranarray(x)):
        shares, running = ops.rare_total(laid_out)
        assert_allclose(shares, y / y.sum(1, keepdims=True), rtol=1e-6)
        assert_array_equal(running, y.cumsum(1))
        assert_array_equal(ops.rare_window(laid_out), y + np.roll(y, -1, 1))


def test_sizes_must_divide_exactly(ops: Any) -> None:
    assert_array_equal(ops.first_half(np.arange(6, dtype="f4")), [0, 1, 2, 3])
    with refused("first_half: 7 / 2 is not a whole number"):
        ops.first_half(np.arange(7, dtype="f4"))


def test_a_subscript_may_wrap_only_into_bit_operations(ops: Any) -> None:
    x = np.arange(1, 6, dtype="f4")
    assert_array_equal(ops.every_nth(x, 2**61 - 1), [1, 0, 0, 0, 0])
    with refused("every_nth", "overflow"):
        ops.every_nth(x, 2**62)
    i = np.arange(5)
    assert_array_equal(ops.shuffled(x), x[((i * (2**63 - 1) >> 7) ^ i**5) % 5])


def test_a_subscript_of_32_bits_does_not_wrap(ops: Any) -> None:
    x = np.arange(6, dtype="f4")
    assert_array_equal(ops.fourths(x, np.array([1, 0], "i4")), [5, 1])
    with refused(f"the index {2**32 + 1} is out of range"):
        ops.fourths(x, np.array([2**30], "i4"))


def windows(x: Any, padding: float, width: int, step: int, start: int) -> Any:
    length = x.shape[-1]
    at = np.arange(length)[:, None] + start + np.arange(width) * step
    return np.where((at >= 0) & (at < length), x[..., at % length], padding)


def test_a_window_longer_than_its_axis_gives_the_same(ops: Any) -> None:
    x = np.random.default_rng(0).integers(1, 9, (40, 11)).astype("f4")
    for shape in product((1, 4, 12, 13, 40), (-3, -1, 0, 1, 2, 20), (-50, -12, -3, 0, 9, 30)):
        for laid_out in (x, np.asfortranarray(x)):
            squares = (windows(x, 0, *shape) ** 2 / 2).sum(-1)
            assert_array_equal(ops.window_squares(laid_out, *shape), squares)
            assert_array_equal(
                ops.window_least(laid_out, *shape), windows(x, 3, *shape).min(-1) + 1
            )
            assert_array_equal(ops.window_total(laid_out, *shape), windows(x, 3, *shape).sum(-1))


def test_padding_costs_nothing(ops: Any) -> None:
    x = np.array([8, 6, 2, 4], "f4")
    assert_array_equal(ops.window_squares(x, 2**60), (x * x / 2).cumsum())
    assert_array_equal(ops.window_least(x, 2**60, 1, -(2**59)), [3, 3, 3, 3])
    assert_array_equal(ops.window_least(x + 5, 2**60), [4, 4, 4, 4])
