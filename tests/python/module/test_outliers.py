"""Large activations beside quantized weights, and `precision`."""

import numpy as np
import pytest
import torch

import wick
from support import refused

random = np.random.default_rng(5)


def error_of(x, q, **options):
    expected = x.astype("d") @ wick.dequantize(q).astype("d").T
    return np.linalg.norm(wick.linear(x, q, **options) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["q8_0", "q6_k", "q4_0", "q3_k", "mxfp4"])
@pytest.mark.parametrize("size", [6, 12, 50, 1e4, 3e38])
@pytest.mark.parametrize("unread", [slice(7, 8), slice(3, None, 32), slice(40, 56)])
def test_channels_that_no_weight_reads_may_be_any_size(name, size, unread):
    weight, x = random.standard_normal((256, 512), "f"), random.standard_normal((5, 512), "f")
    weight[:, unread], x[:, unread] = 0, size
    assert error_of(x, wick.quantize(weight, name)) < 0.02


def test_a_zero_that_is_a_level_less_its_bias_is_exact():
    blocks = random.integers(0, 256, (40, 4, 20), dtype="u1")
    blocks[..., :4] = np.array([0.3, -0.6], "e").view("u1")  # so the code 2 stands for 0
    blocks[:, 1, 4] = 0x22
    x = random.standard_normal((3, 128), "f")
    x[:, 32], x[:, 48] = 1e30, -1e12
    assert error_of(x, wick.Quantized(blocks.reshape(40, -1), "q4_1")) < 0.02


def test_a_precision_is_given_to_the_call_or_to_pack():
    q = wick.quantize(random.standard_normal((50, 256), "f"), "q4_k")
    x = random.standard_normal((3, 256), "f")
    assert error_of(x, q, precision="f32") < 1e-6 < 1e-3 < error_of(x, q)
    exact = wick.linear(x, q, precision=np.float32)
    np.testing.assert_array_equal(wick.linear(x, wick.pack(q), precision="f32"), exact)
    np.testing.assert_array_equal(wick.linear(x, wick.pack(q, precision="f32")), exact)
    with refused("precision must be one of"):
        wick.linear(x, q, precision="i8")


def test_a_precision_is_not_the_dtype_of_the_result():
    x = torch.ones(2, 32, dtype=torch.half)
    for weight in x, wick.quantize(x, "q8_0"):
        result = wick.linear(x, weight, epilogue=(wick.add, 1), precision="f32")
        assert result.dtype == torch.half
        assert (result - 33).abs().max() < 0.1
