"""Matrix products against NumPy's and PyTorch's, and those that a user writes."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch.nn import functional

import wick
from support import refused, run_python

EXAMPLES = Path(__file__).parents[3] / "examples/ops/products.lua"


def draw(*shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((7, 1, 4, 5), (2, 5, 3)),
        ((4, 0), (0, 3)),
        ((0, 4, 5), (1, 5, 3)),
    ],
)
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.float32])
def test_shapes_and_wrapping_are_numpys(a: Any, b: Any, dtype: Any) -> None:
    random = np.random.default_rng(1)
    left, right = (random.integers(0, 128, shape).astype(dtype) for shape in (a, b))
    np.testing.assert_array_equal(wick.matmul(left, right), left @ right, strict=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("rows", [1, 30, 100])
def test_linear_is_pytorchs(dtype: torch.dtype, rows: int) -> None:
    x, weight, bias = (draw(*shape, dtype=dtype) for shape in [(2, rows, 70), (150, 70), (150,)])
    expected = functional.gelu(functional.linear(x.double(), weight.double(), bias.double()))
    for given in weight, wick.pack(weight):
        result = wick.linear(x, given, bias, epilogue=wick.gelu)
        torch.testing.assert_close(result, expected.to(dtype))


def test_out_dtype_keeps_the_sums() -> None:
    bytes_ = torch.full((3, 300), -128, dtype=torch.int8)
    assert wick.matmul(bytes_, bytes_.T, out_dtype="i32").tolist() == [[300 * 128**2] * 3] * 3
    halves = torch.tensor([2048.0, 1], dtype=torch.float16)
    assert wick.matmul(halves, halves, out_dtype="f32").item() == 2048**2 + 1
    with refused("matmul", "f64"):
        wick.matmul(halves, halves, out_dtype="f64")


def draw_bytes(dtype: Any, *shape: int) -> Any:
    limits = np.iinfo(dtype)
    return np.random.default_rng(sum(shape)).integers(limits.min, limits.max + 1, shape, dtype)


@pytest.mark.parametrize("weight_dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("rows", [1, 5, 100])
def test_one_packed_weight_serves_bytes_of_either_sign(weight_dtype: Any, rows: int) -> None:
    weight, bias = draw_bytes(weight_dtype, 70, 131), draw_bytes(np.int32, 70)
    for given in weight, wick.pack(weight):
        for dtype in np.uint8, np.int8:
            x = draw_bytes(dtype, rows, 131)
            expected = x.astype(np.int32) @ weight.T.astype(np.int32) + bias
            np.testing.assert_array_equal(wick.linear(x, given, bias), expected, strict=True)


def test_only_a_mixed_pair_of_bytes_gives_i32_unasked() -> None:
    high, low = np.full((2, 3), 255, np.uint8), np.full((3, 2), -128, np.int8)
    expected = np.full((2, 2), -3 * 255 * 128, np.int32)
    np.testing.assert_array_equal(wick.matmul(high, low), expected, strict=True)
    np.testing.assert_array_equal(wick.linear(low.T, high), expected, strict=True)
    assert wick.matmul(high, low, epilogue=(wick.add, 100_000))[0, 0] == 100_000 + expected[0, 0]
    assert wick.matmul(high, high.T).dtype == np.uint8


def test_sums_of_bytes_are_scaled_as_floats() -> None:
    x, weight = draw_bytes(np.uint8, 9, 50), draw_bytes(np.int8, 20, 50)
    scales = np.linspace(0.001, 0.002, 20, dtype=np.float32)
    expected = (x.astype(np.int32) @ weight.T.astype(np.int32)).astype(np.float32) * scales
    result = wick.linear(x, weight, out_dtype="f32", epilogue=(wick.mul, scales))
    np.testing.assert_array_equal(result, expected, strict=True)


def test_the_precision_of_a_packed_weight_holds_for_its_calls() -> None:
    x, weight = draw(40, 90, dtype=torch.float32), draw(70, 90, dtype=torch.float32)
    packed = wick.pack(weight, precision="bf16")
    result = wick.linear(x, packed)
    assert torch.equal(result, wick.linear(x, packed, precision="bf16"))
    assert ((result - x @ weight.T).abs() <= 2**-7 * (x.abs() @ weight.abs().T)).all()
    assert torch.equal(
        wick.linear(x, wick.pack(weight), precision="bf16"), wick.linear(x, wick.pack(weight))
    )
    with refused("precision is f32", "weight was packed with the precision bf16"):
        wick.linear(x, packed, precision="f32")
    with refused("precision must be one of"):
        wick.matmul(x, weight.T, precision="i8")
    with refused("integer factors are never rounded"):
        wick.pack(draw_bytes(np.int8, 4, 4), precision="bf16")


def test_half_weights_serve_f32_activations() -> None:
    x, weight = draw(3, 40, dtype=torch.float32), draw(20, 40, dtype=torch.bfloat16)
    torch.testing.assert_close(wick.linear(x, weight), functional.linear(x, weight.float()))


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(EXAMPLES)


def test_a_users_map_is_an_epilogue_in_place(ops: Any) -> None:
    x, weight, residual = draw(20, 33), draw(50, 33), draw(20, 50)
    expected = torch.relu(x @ weight.T * 0.5 + residual)
    wick.linear(x, weight, epilogue=(ops.add_relu, residual, {"scale": 0.5}), out=residual)
    torch.testing.assert_close(residual, expected)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_users_map_requantizes_exact_sums(ops: Any, order: Any) -> None:
    x, weight = draw_bytes(np.uint8, 30, 300), draw_bytes(np.int8, 70, 300)
    sums = (x.astype(np.int32) @ weight.T.astype(np.int32)).astype(np.float32)
    for scale in 0.001, np.linspace(0.0005, 0.002, 70, dtype=np.float32):
        expected = np.clip(np.round(sums * scale) + 3, -128, 127).astype(np.int8)
        out = np.empty((30, 70), np.int8, order)
        wick.linear(x, wick.pack(weight), epilogue=(ops.requantize, scale, 3), out=out)
        np.testing.assert_array_equal(out, expected)
    with refused("requantize gives i8, but must give the result's dtype, which is i32"):
        wick.linear(x, weight, epilogue=(ops.requantize, 0.5))


@pytest.mark.parametrize("queries", [1, 20])
def test_a_users_product_has_the_bits_of_matmul(ops: Any, queries: int) -> None:
    q, k = draw(2, queries, 3, 64).float(), draw(2, 50, 3, 64).float()
    expected = wick.matmul(q.transpose(1, 2), k.permute(0, 2, 3, 1), epilogue=wick.tanh)
    assert torch.equal(ops.scores(q, k, epilogue=wick.tanh), expected)


def test_the_environment_chooses_openblas() -> None:
    code = """
import numpy, wick
try:
    wick.matmul(numpy.ones((2, 2)), numpy.ones((2, 2)))
except wick.Error as error:
    print(error)
"""
    chosen = {"WICK_MATMUL": "openblas", "WICK_OPENBLAS": "no-such-openblas.so"}
    assert "OpenBLAS was chosen, but cannot be loaded" in run_python(code, env=os.environ | chosen)
