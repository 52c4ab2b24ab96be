"""Indexed ops whose vectors are shuffled, gathered or run along a window, against PyTorch."""

from itertools import product
from pathlib import Path
from typing import Any

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import wick
from support import command, refused

OPS = Path(__file__).parents[1] / "sampling_ops.lua"


@pytest.fixture(scope="module")
def module(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("sampling") / "ops.so"
    command("build", OPS, "-o", path)
    return path


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(OPS)


@pytest.fixture(autouse=True)
def seed() -> None:
    torch.manual_seed(0)


def layouts(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Dense; with a gap after each element; and with the last two axes swapped."""
    return x, torch.stack([x, x], -1)[..., 0], x.mT.contiguous().mT


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.float64])
def test_reflect_padding(ops: Any, dtype: torch.dtype) -> None:
    for width, pad in product((4, 15, 33, 150, 1300), (1, 3)):
        x = torch.randint(200, (5, 9, width)).to(dtype)
        expected = functional.pad(x.float(), [pad] * 4, "reflect").to(dtype)
        for laid_out in layouts(x):
            assert torch.equal(ops.reflect_pad(laid_out, pad), expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.float64])
def test_shuffles_may_repeat_along_a_row(ops: Any, dtype: torch.dtype) -> None:
    ratios = ((1, 2), (1, 3), (1, 4), (2, 1), (-1, 1), (-1, 2), (0, 1))
    for count, (times, over) in product((33, 48, 200, 256, 1100), ratios):
        length = (count - 1) * abs(times) // over + 1
        x, gains = (torch.randint(15, (7, size)).to(dtype) for size in (length, count))
        picked = x[:, torch.arange(count) * times // over % length]
        for each in (*layouts(gains), gains[:, :1].expand_as(gains)):
            assert torch.equal(ops.resample(x, each, times, over), picked * each)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.int64])
def test_separable_windows(ops: Any, dtype: torch.dtype) -> None:
    shapes = ((3, 1, 5), (3, 21, 20), (2, 6, 70), (1, 150, 131))
    for shape, (tall, wide) in product(shapes, ((2, 2), (3, 3), (2, 5), (5, 2), (9, 9), (1, 3))):
        x = torch.randint(250, shape).to(dtype)
        padded = functional.pad(x, [1, wide - 1, 1, tall - 1], value=40)
        windows = padded.unfold(1, tall, 1).unfold(2, wide, 1)
        expected = windows.amin((3, 4))[:, : shape[1], : shape[2]]
        assert torch.equal(ops.erode(x, tall, wide), expected)
        for laid_out in layouts(torch.empty_like(x))[1:]:
            assert torch.equal(ops.erode(x, tall, wide, out=laid_out), expected)


@pytest.mark.skipif(wick.get_target() == "portable", reason="it has no vectors")
def test_only_a_separable_window_takes_two_passes() -> None:
    for op, is_separable in (("max_pool2d", True), ("avg_pool2d", False)):
        text = command("explain", op, "f32:1x8x40x40", "kernel=5", "stride=1")
        assert ("folded down its columns" in text) == is_separable


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_grid_sample(ops: Any, dtype: torch.dtype) -> None:
    for channels, width, columns in product((1, 3, 19), (1, 2, 16), (1, 8, 37)):
        x = torch.randn(2, channels, 8, width).to(dtype)
        grid = (torch.randint(-40, 41, (2, 5, columns, 2)) / 32).to(dtype)
        expected = functional.grid_sample(x.double(), grid.double(), align_corners=False).to(dtype)
        for laid_out, points in zip(layouts(x), layouts(grid), strict=True):
            assert_close(ops.grid_sample(laid_out, points), expected)
            assert_close(ops.grid_sample(x, grid, out=torch.empty_like(expected.mT).mT), expected)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32])
@pytest.mark.parametrize("rows", [1, 3, 40])
def test_two_elements_may_be_near_or_far(ops: Any, dtype: torch.dtype, rows: int) -> None:
    x, first = torch.randint(-60, 60, (rows, 50), dtype=dtype), torch.randint(50, (203,))
    for reach in (1, 2, 50):
        second = (first + torch.randint(-reach, reach + 1, (203,))).clamp(0, 49)
        for laid_out in layouts(x):
            found = ops.difference(laid_out, first.int(), second.int())
            assert torch.equal(found, x[:, first] - x[:, second])
    for place, stray in ((0, -1), (77, 50), (202, 2**31 - 1)):
        second = first.int()
        second[place] = stray
        with refused(f"the index {stray} is out of range for axis 1 of x, which has size 50"):
            ops.difference(x, first.int(), second)


@pytest.mark.parametrize("width", [1, 4, 70])
def test_a_window_may_start_anywhere(ops: Any, width: int) -> None:
    x, starts = torch.randn(3, 20), torch.randint(-80, 30, (3, 45))
    places = starts[..., None] + torch.arange(width)
    taps = x.gather(1, places.flatten(1).clamp(0, 19)).view_as(places)
    expected = taps.where((places >= 0) & (places < 20), -9).amax(2)
    assert torch.equal(ops.span_max(x, starts, width), expected)
    assert ops.span_max(x[:, :0], starts, width).unique().tolist() == [-9]


@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.int16, torch.float16, torch.float32, torch.int64, torch.float64]
)
def test_folds_along_rows(ops: Any, dtype: torch.dtype) -> None:
    for height, width in product((1, 3), (1, 31, 64, 257, 13000)):
        x = torch.randint(-100, -20 if height == 1 else 100, (2, height, width)).to(dtype)
        flat = x.flatten(1)
        expected = torch.stack([flat.long().sum(1).to(dtype), flat.amax(1), flat.amin(1)], 1)
        for laid_out in layouts(x):
            assert torch.equal(ops.summary(laid_out), expected)
    with refused("the index 13000 is out of range for axis 2 of x"):
        ops.summary(x, 5)


def test_a_long_fold_keeps_its_accuracy_and_its_nans(ops: Any) -> None:
    x = torch.full((1, 3_000_001), 0.1)
    assert_close(ops.summary(x)[0].double(), x.double().sum(), rtol=64 * 2**-24, atol=0)
    for place in (0, 77, -1):
        spoilt = x[:, :1001].clone()
        spoilt[0, place] = torch.nan
        assert ops.summary(spoilt).isnan().all()


def test_a_term_may_use_its_tap(ops: Any) -> None:
    x, limits = torch.rand(300, 211), torch.linspace(0.9, 1, 300)
    expected = torch.arange(211).where(x > limits[:, None], 211).amin(1)
    assert torch.equal(ops.first_above(x, limits), expected)


@pytest.mark.skipif(wick.get_target() == "portable", reason="it has no vectors")
@pytest.mark.parametrize(
    ("call", "variant"),
    [
        ("reflect_pad f32:16x30x30", "tabulated"),
        ("grid_sample f32:1x3x30x30 f32:1x30x30x2", "gathered"),
        ("grid_sample f32:1x64x30x30 f32:1x30x30x2", "gathered"),
        ("difference i16:1x50 i32:203 i32:203", "gathered"),
        ("span_max f32:3x20 i64:3x45", "gathered"),
        ("summary f32:2x3x64", "folded"),
        ("first_above f32:300x211 f32:300", "folded"),
    ],
)
def test_the_variant(module: Path, call: str, variant: str) -> None:
    op, *operands = call.split()
    assert f"variant: {variant}\n" in command("explain", op, module, *operands)


def test_every_target_agrees_with_the_reference(module: Path) -> None:
    assert " 0 failed" in command("check", module, "--samples", 4000)
