"""Sorting, random numbers and concat, beside PyTorch."""

import numpy as np
import pytest
import torch

import wick
from support import refused

SHAPES = [(7,), (3, 0), (5, 300, 9), (2, 5000)]


def with_ties(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    x = (torch.randn(shape, generator=torch.Generator().manual_seed(1)) * 20).round()
    if dtype.is_floating_point:
        x[x == 3] = torch.nan
    return x.to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64, torch.int16])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("descending", [False, True])
def test_sorts_match_pytorchs_stable_one(
    shape: tuple[int, ...], dtype: torch.dtype, descending: bool
) -> None:
    x = with_ties(shape, dtype)
    for axis, size in enumerate(shape):
        values, indices = torch.sort(x, dim=axis, descending=descending, stable=True)
        k = min(size, 5)
        torch.testing.assert_close(
            (
                wick.sort(x, axis, descending),
                wick.argsort(x, axis, descending),
                *wick.topk(x, k, axis, descending),
            ),
            (values, indices, values.narrow(axis, 0, k), indices.narrow(axis, 0, k)),
            rtol=0,
            atol=0,
            equal_nan=True,
        )


@pytest.mark.parametrize("clusters", [2, 2**20])
def test_millions_of_close_integers_in_clusters_far_apart(clusters: int) -> None:
    """With many clusters, the low bits that a word lacks take two more sorts."""
    random, count = np.random.default_rng(clusters), 2**21 + 5
    centers = random.integers(-(2**39), 2**39, clusters) << 24
    x = random.choice(centers, count) + (random.integers(0, 4, count) << 22)
    x += random.integers(0, 16, count)
    np.testing.assert_array_equal(wick.argsort(x), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concat_matches_pytorch(axis: int) -> None:
    x = with_ties((4, 4, 4), torch.int32)
    parts = [x, x.transpose(0, 2).narrow(axis, 1, 2), x.narrow(axis, 0, 0), x]
    assert torch.equal(wick.concat(parts, axis), torch.cat(parts, axis))


@pytest.mark.parametrize("draw", [wick.uniform, wick.normal])
def test_an_offset_continues_a_stream(draw: wick.Op) -> None:
    whole = draw(np.empty(1000, np.float32), 2**64 - 1)
    rest = torch.empty(37, 27).T
    assert draw(rest, seed=2**64 - 1, offset=1) is rest
    assert rest.flatten().tolist() == whole[1:].tolist()
    assert not np.array_equal(draw(np.empty(1000, np.float32), 0), whole)


def test_bad_arguments_are_named() -> None:
    x = torch.zeros(2, 3)
    with refused("topk", "k is 4"):
        wick.topk(x, 4)
    with refused("concat", "input 1"):
        wick.concat([x, x.T], 0)
    with refused("uniform", "lo is 1"):
        wick.uniform(x, 0, lo=1)
