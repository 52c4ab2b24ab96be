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
