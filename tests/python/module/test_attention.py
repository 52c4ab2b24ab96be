"""Attention against PyTorch's, which runs in f64."""

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

import wick


def operands(queries: int, keys: int) -> list[torch.Tensor]:
    """Six query heads on two key heads, each laid out as a projection leaves it."""
    generator = torch.Generator().manual_seed(queries)
    shapes = (2, queries, 6, 32), (2, keys, 2, 32), (2, keys, 2, 24)
    return [torch.randn(shape, generator=generator).transpose(1, 2) for shape in shapes]


def expected(inputs: list[torch.Tensor], mask: object, scale: float | None = None) -> torch.Tensor:
    q, k, v = (x.double() for x in inputs)
    k, v = k.repeat_interleave(3, 1), v.repeat_interleave(3, 1)
    return scaled_dot_product_attention(q, k, v, mask, scale=scale)  # type: ignore[arg-type]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1500), (130, 130), (40, 200)])
def test_causal(dtype: torch.dtype, queries: int, keys: int) -> None:
    inputs = [x.to(dtype) for x in operands(queries, keys)]
    wanted = expected(inputs, causal_lower_right(queries, keys))
    torch.testing.assert_close(wick.attention(*inputs, causal=True), wanted.to(dtype))


@pytest.mark.parametrize("queries", [1, 50])
def test_masks_on_a_cache_of_halves(queries: int) -> None:
    q, k, v = operands(queries, 300)
    inputs = [q, k.half(), v.half()]
    bias = torch.randn(2, 1, queries, 300, generator=torch.Generator().manual_seed(0))
    for mask, wide in (bias, bias.double()), (bias > 0, bias > 0):
        result = wick.attention(*inputs, mask, scale=0.3)
        torch.testing.assert_close(result, expected(inputs, wide, 0.3).float())


def test_precision_rounds_no_worse_than_bf16() -> None:
    inputs = operands(70, 200)
    result = wick.attention(*inputs, precision="bf16")
    torch.testing.assert_close(result, expected(inputs, None).float(), rtol=0, atol=2**-6)
