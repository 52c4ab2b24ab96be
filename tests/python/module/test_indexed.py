"""Index ops, pooling and upsampling against PyTorch's, and indexed ops that a user writes."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import wick
from support import refused


def draw(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def indices(limit: int, *shape: int) -> torch.Tensor:
    return torch.randint(limit, shape, generator=torch.Generator().manual_seed(limit))


def layouts(x: torch.Tensor) -> Iterator[torch.Tensor]:
    """The same values, with each axis in turn as the innermost."""
    return (x.movedim(axis, -1).contiguous().movedim(-1, axis) for axis in range(x.ndim))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_index_ops_mean_what_they_do_in_pytorch(axis: int) -> None:
    x, src, index, listed = draw(5, 6, 7), draw(6, 7, 8), indices(5, 4, 5, 6), indices(5, 9)
    slices = x.index_select(axis, listed)
    assert torch.equal(wick.index_select(x, listed, axis), slices)
    assert torch.equal(wick.gather(x, index, axis), x.gather(axis, index))
    assert torch.equal(wick.scatter(x, index, src, axis), x.scatter(axis, index, src))
    assert_close(wick.scatter_add(x, index, src, axis), x.scatter_add(axis, index, src))
    assert_close(wick.index_add(x, listed, slices, axis), x.index_add(axis, listed, slices))


@pytest.mark.parametrize("name", ["max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d"])
def test_pools_mean_what_they_do_in_pytorch(name: str) -> None:
    x = draw(2, 3, *(14, 17)[: int(name[-2])])
    own = [{"dilation": 1}, {"dilation": 2}]
    if name.startswith("avg"):
        own = [{"count_include_pad": True}, {"count_include_pad": False}]
    for kernel, stride, padding, ceil_mode, more in product(
        (2, 3), (1, 2, 5), (0, 1), (False, True), own
    ):
        options = {"stride": stride, "padding": padding, "ceil_mode": ceil_mode, **more}
        assert_close(
            getattr(wick, name)(x, kernel, **options),
            getattr(functional, name)(x, kernel, **options),
        )
    assert_close(getattr(wick, name)(x[0], 3), getattr(functional, name)(x[0], 3))


def test_upsampling_means_what_it_does_in_pytorch() -> None:
    for before, after in product((1, 2, 14, 26), range(1, 100)):
        x = draw(1, 1, before)
        assert torch.equal(wick.upsample_nearest1d(x, after), functional.interpolate(x, after))
    x = draw(2, 3, 7, 26, dtype=torch.float64)
    for size, aligns in product(((1, 1), (5, 44), (14, 52)), (False, True)):
        assert torch.equal(
            wick.upsample_nearest2d(x.float(), size), functional.interpolate(x.float(), size)
        )
        expected = functional.interpolate(x, size, mode="bilinear", align_corners=aligns)
        assert_close(wick.upsample_bilinear2d(x, size, align_corners=aligns), expected)


def test_rope_multiplies_pairs_as_complex_numbers() -> None:
    x, angles = draw(2, 3, 9, 64), draw(9, 32)
    turns = torch.polar(torch.ones_like(angles), angles)
    turned = torch.complex(*x.chunk(2, -1)) * turns
    assert_close(wick.rope(x, turns.real, turns.imag), torch.cat([turned.real, turned.imag], -1))
    expected = torch.view_as_real(torch.view_as_complex(x.view(2, 3, 9, 32, 2)) * turns)
    wick.rope(x, angles.cos(), angles.sin(), interleaved=True, out=x)
    assert_close(x, expected.flatten(-2))


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(Path(__file__).parents[1] / "indexed_ops.lua")


def test_a_subscript_may_mix_loops(ops: Any) -> None:
    x, (i, j) = draw(40, 9, 11), torch.meshgrid(torch.arange(9), torch.arange(11), indexing="ij")
    for laid_out in layouts(x):
        out = torch.empty_like(laid_out)
        assert torch.equal(
            ops.skew(laid_out, out=out), x[:, i, (i + j) % 11].where(j <= i, -torch.inf)
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_folds_may_share_a_window(ops: Any, dtype: torch.dtype) -> None:
    x = draw(37, 45, dtype=dtype)
    x[3, 5] = 60000
    windows = x.float().unfold(1, 4, 1)
    for laid_out in layouts(x):
        assert_close(
            ops.local_angle(laid_out, 4), (windows.amax(2) - windows.amin(2)).sin().to(dtype)
        )
    with refused("local_angle: x has shape [37, 45], but must have 46 columns"):
        ops.local_angle(x, 46)


def test_a_window_may_follow_indices(ops: Any) -> None:
    x, index, weight = draw(10, 45), indices(13, 3, 7, 5).int() - 1, draw(5)
    rows = x[index % 10] * ((index >= 0) & (index < 10))[..., None]
    for laid_out in layouts(x):
        assert_close(ops.bag(laid_out, index), rows.sum(2))
        assert_close(ops.bag(laid_out, index, weight), (rows * weight[:, None]).sum(2))


def test_groups_broadcast_together(ops: Any) -> None:
    a, b = draw(5, 1, 9, dtype=torch.float64), draw(41, 9, dtype=torch.float64)
    for laid_out in layouts(b):
        assert torch.equal(ops.distance(a, laid_out), (a - b).abs().amax(2))
    assert ops.distance(a[0, 0], b[0]) == (a[0, 0] - b[0]).abs().max()
    with refused("distance: b has shape [41, 9], but its sizes [41] must broadcast to [5]"):
        ops.distance(a[:, 0], b)
    with refused("the index 8 is out of range for axis 1 of b"):
        ops.distance(a, b[:, :8])


def test_updates_may_overlap(ops: Any) -> None:
    x, frames = draw(40, 30), draw(40, 8, 9)
    expected = x.clone()
    for i in range(8):
        expected[:, 3 * i : 3 * i + 9] += frames[:, i]
    for laid_out in map(torch.clone, layouts(x)):
        assert torch.equal(ops.overlap_add(laid_out, frames, 3, out=laid_out), expected)
    samples = indices(7, 30, 50).byte()
    counts = ops.histogram(torch.ones(7, dtype=torch.int32), samples.T)
    assert torch.equal(counts, samples.flatten().bincount().int() + 1)


@pytest.mark.parametrize("length", [1, 5, 100, 3000])
def test_a_row_may_be_overwritten(ops: Any, length: int) -> None:
    x = indices(1000, 7, length).short()
    for laid_out in map(torch.clone, layouts(x)):
        assert torch.equal(ops.reverse(laid_out, out=laid_out), x.flip(1))
