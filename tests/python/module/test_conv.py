"""Convolutions against PyTorch's, and those that a user writes."""

from pathlib import Path
from typing import Any

import pytest
import torch
from torch.nn import functional

import wick
from support import refused

EXAMPLES = Path(__file__).parents[3] / "examples/ops/causal_conv.lua"


def draw(*shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def draw_bytes(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(0, 256, shape, generator=generator).to(dtype)


@pytest.mark.parametrize("name", ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_options_mean_what_they_do_in_pytorch(name: str, batch: tuple[int, ...]) -> None:
    rank, is_transposed = int(name[-2]), "transpose" in name
    options: dict[str, Any] = {"stride": (3, 2)[:rank], "padding": (1, 2)[:rank], "dilation": 2}
    options |= {"groups": 2, "output_padding": 1} if is_transposed else {"groups": 2}
    x, bias = draw(*batch, 6, *(11, 9)[:rank]), draw(10)
    weight = draw(*((6, 5) if is_transposed else (10, 3)), *(3, 2)[:rank])
    expected = getattr(functional, name)(x, weight, bias, **options)
    for given in weight, wick.pack(weight, op=name, **options):
        torch.testing.assert_close(getattr(wick, name)(x, given, bias, **options), expected)


def test_a_residual_block_keeps_channels_last() -> None:
    x = draw(2, 32, 13, 11, dtype=torch.float32).contiguous(memory_format=torch.channels_last)
    weight = draw(32, 32, 3, 3, dtype=torch.float32) / 17
    packed = wick.pack(weight, op="conv2d", padding=1)
    result = wick.conv2d(x, packed, padding=1, epilogue=(wick.add, x))
    assert result.stride() == x.stride()
    expected = functional.conv2d(x.double(), weight.double(), padding=1) + x
    torch.testing.assert_close(result.double(), expected, rtol=0, atol=2e-5)


def test_a_packed_weight_is_only_for_its_geometry() -> None:
    x, packed = draw(1, 16, 8, 8).float(), wick.pack(draw(16, 16, 3, 3).float(), op="conv2d")
    for options in {"stride": 2}, {"winograd": False}:
        with refused("packed for another geometry"):
            wick.conv2d(x, packed, **options)
    packed = wick.pack(draw(16, 8, 4).float(), op="conv_transpose1d", stride=2)
    with refused("packed for another geometry"):
        wick.conv_transpose1d(x[0].permute(1, 0, 2), packed, stride=3)


@pytest.mark.parametrize("size", [2, 7, 30])
@pytest.mark.parametrize("winograd", [0, 1, 2, 4])
def test_a_weight_packed_without_winograd_serves_any_side(size: int, winograd: int) -> None:
    x, weight = draw(1, 131, size, size).float(), draw(70, 131, 3, 3).float()
    packed = wick.pack(weight, op="conv2d", padding=1, winograd=0)
    result = wick.conv2d(x, packed, padding=1, winograd=winograd)
    expected = functional.conv2d(x.double(), weight.double(), padding=1)
    assert (result - expected).abs().max() < 1e-5 * expected.abs().max()
    is_direct = winograd == 0 or (winograd, size) == (1, 2)
    assert torch.equal(result, wick.conv2d(x, packed, padding=1, winograd=0)) == is_direct


@pytest.fixture(scope="module")
def ops() -> Any:
    """Only tiles take a packed weight, so packing also shows that an op has them."""
    return wick.compile(EXAMPLES)


def test_a_users_causal_convolution(ops: Any) -> None:
    x, weight = draw(2, 3, 5, 40), draw(20, 5, 3)
    expected = functional.conv1d(
        functional.pad(x.flatten(0, 1), (8, 0)), weight.flip(2), dilation=4
    )
    for given in weight, wick.pack(weight, op=ops.causal_conv, dilation=4):
        result = ops.causal_conv(x, given, dilation=4, epilogue=wick.relu)
        torch.testing.assert_close(result.flatten(0, 1), expected.relu())
    with refused("packed for another geometry"):
        ops.causal_conv(x, given, dilation=-4)


def test_a_users_causal_depthwise_convolution(ops: Any) -> None:
    x, weight, bias = draw(2, 30, 24), draw(24, 4), draw(24)
    expected = functional.conv1d(functional.pad(x.mT, (3, 0)), weight[:, None], bias, groups=24).mT
    for given in weight, wick.pack(weight, op=ops.causal_depthwise):
        for laid_out in x, x.mT.contiguous().mT:
            torch.testing.assert_close(ops.causal_depthwise(laid_out, given, bias), expected)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_users_convolution_in_three_dimensions(ops: Any, stride: int) -> None:
    x, weight = draw(2, 4, 7, 8, 9), draw(18, 4, 3, 1, 5)
    expected = functional.conv3d(x, weight, stride=stride, padding=(1, 0, 2))
    for given in weight, wick.pack(weight, op=ops.conv3d, stride=stride):
        torch.testing.assert_close(ops.conv3d(x, given, stride=stride), expected)


ODD_ONES = """
-- The weight's batch broadcasts, and it comes first in the product.
scores = indexed { { f64 }, function(q, k)
  local left, rows, depth = axes(q, "... rows depth")
  local right, columns = axes(k, "... columns depth")
  return { broadcast(left, right), rows, columns }, function(n, i, j)
    return sum_over({ depth }, function(d) return k(n, j, d) * q(n, i, d) end)
  end
end }

-- With a negative step, or groups that leave a remainder, only the general kernel can do it.
stepped = indexed { { f64 }, params = { step = 1, group = 1, epilogue = epilogue },
  types = { step = i64, group = i64 },
  function(x, w, step, group, epilogue)
    local length, filters, taps = axes(x, "length"), axes(w, "filters taps")
    return { filters, length }, function(o, i)
      return sum_over({ taps }, function(k) return padded(x, 0)(i * step + k) * w(o % group, k) end)
    end
  end }
"""


def test_other_sums_of_products(tmp_path: Path) -> None:
    (tmp_path / "odd.lua").write_text(ODD_ONES)
    odd = wick.compile(tmp_path / "odd.lua")
    q, k = draw(2, 1, 5, 7), draw(3, 9, 7)
    torch.testing.assert_close(odd.scores(q, k), q @ k.mT)

    x, w = draw(20), draw(6, 3)
    padded = functional.pad(x, (20, 30))
    for step, group in (2, 3), (-1, 3), (1, 4):
        patches = padded[20 + step * torch.arange(20)[:, None] + torch.arange(3)]
        expected = w[torch.arange(6) % group] @ patches.T
        torch.testing.assert_close(odd.stepped(x, w, step=step, group=group), expected)
    with refused("cannot take an epilogue"):
        odd.stepped(x, w, step=-1, epilogue=wick.relu)


@pytest.mark.parametrize("name", ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"])
@pytest.mark.parametrize("weight_dtype", [torch.uint8, torch.int8])
def test_a_packed_weight_of_bytes_serves_either_sign(name: str, weight_dtype: torch.dtype) -> None:
    rank = int(name[-2])
    options: dict[str, Any] = {"stride": 2, "padding": 1, "dilation": 2, "groups": 2}
    shape = (14, 9) if "transpose" in name else (18, 7)
    weight, bias = draw_bytes(weight_dtype, *shape, *(3, 2)[:rank]), torch.arange(18).int() * 999
    packed = wick.pack(weight, op=name, **options)
    for dtype in torch.uint8, torch.int8:
        x = draw_bytes(dtype, 2, 14, *(11, 9)[:rank])
        expected = getattr(functional, name)(x.double(), weight.double(), bias.double(), **options)
        for given in weight, packed:
            result = getattr(wick, name)(x, given, bias, epilogue=(wick.maximum, 0), **options)
            torch.testing.assert_close(result, expected.relu().int(), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int8])
@pytest.mark.parametrize("groups", [1, 128])
def test_a_packed_weight_keeps_its_dtype(dtype: torch.dtype, groups: int) -> None:
    weight = draw(128, 128 // groups, 5, 5).to(dtype)
    assert wick.pack(weight, op="conv2d", groups=groups).nbytes < 1.01 * weight.nbytes


NARROW_ONES = """
local function patches(x, w, product)
  local length, channels = axes(x, "length channels")
  local filters, taps = axes(w, "filters taps channels")
  return { length, filters }, function(i, o)
    return sum_over({ taps, channels }, function(k, c)
      return cast(padded(x, 0)(i + k, c), product) * cast(w(o, k, c), product)
    end)
  end
end

of_bytes = indexed { { u8, i8 }, types = { w = { u8, i8 } },
  function(x, w) return patches(x, w, i32) end }

of_floats = indexed { { f16, f32 }, types = { w = { bf16, f32 } },
  params = { precision = precision },
  function(x, w, precision) return patches(x, w, f32) end }
"""


def test_a_users_products_of_narrow_types(tmp_path: Path) -> None:
    (tmp_path / "narrow.lua").write_text(NARROW_ONES)
    narrow = wick.compile(tmp_path / "narrow.lua")

    def expect(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return functional.conv1d(functional.pad(x.T.double(), (0, 2)), w.mT.double()).T

    x, w = draw_bytes(torch.uint8, 30, 7), draw_bytes(torch.int8, 20, 3, 7)
    for given in w, wick.pack(w, op=narrow.of_bytes):
        assert torch.equal(narrow.of_bytes(x, given), expect(x, w).int())

    x, w = draw(30, 7).half(), draw(20, 3, 7).bfloat16()
    for given in w, wick.pack(w, op=narrow.of_floats):
        torch.testing.assert_close(narrow.of_floats(x, given), expect(x, w).float())

    x, w = draw(30, 8).float(), draw(20, 3, 8).float()
    image, weight = functional.pad(x.T, (0, 2)), w.mT
    for given in w, wick.pack(w, op=narrow.of_floats, precision="bf16"):
        result = narrow.of_floats(x, given, precision="bf16")
        torch.testing.assert_close(result, wick.conv1d(image, weight, precision="bf16").T)
