"""The gradients of `softmax_over`, against PyTorch's autograd in f64."""

from functools import partial
from pathlib import Path
from typing import Any

import pytest
import torch
from calling import (
    ON_GPU,
    assert_backward,
    draw,
    layouts,
    weights,
)
from torch import Tensor

import wick

# Queries and keys. A CPU's tile has a few hundred of each, and a GPU's 1,024.
LENGTHS = [(1030, 3), (3, 1030), (9, 14)] if ON_GPU else [(9, 14), (1, 5), (530, 601), (601, 300)]
each_length = pytest.mark.parametrize(("queries", "keys"), LENGTHS)


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(Path(__file__).with_name("attention_ops.lua"))


def distances(queries: int, keys: int) -> Tensor:
    """How far each key is before each query, if the last of both are level."""
    return torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)


def weigh(scores: Tensor, seen: Tensor) -> Tensor:
    """A softmax that gives zeros for a query that sees nothing."""
    sees = seen.any(-1, keepdim=True)
    return torch.where(seen | ~sees, scores, -torch.inf).softmax(-1) * sees


def for_each_head(x: Tensor, heads: int) -> Tensor:
    return x.repeat_interleave(heads // x.shape[-3], -3)


def alibi(q: Tensor, k: Tensor, v: Tensor, slope: Tensor, window: int = 10**6) -> Tensor:
    back = distances(q.shape[-2], k.shape[-2])
    scores = q @ for_each_head(k, len(slope)).mT - slope[:, None, None] * back
    return weigh(scores, (back >= 0) & (back < window)) @ for_each_head(v, len(slope))


def alibi_inputs(batch: int, queries: int, keys: int) -> list[Tensor]:
    shapes = (batch, 2, keys, 8), (batch, 2, keys, 5)
    return [weights(batch, 4, queries, 8), *(draw(*shape) for shape in shapes), torch.rand(4) / 50]


@each_length
@pytest.mark.parametrize("params", [{}, {"window": 70}], ids=str)
def test_alibi(ops: Any, queries: int, keys: int, params: dict[str, int]) -> None:
    inputs = alibi_inputs(2, queries, keys)
    assert_backward(ops.alibi_backward, partial(alibi, **params), *inputs, **params)


def test_layouts(ops: Any) -> None:
    for inputs in layouts(alibi_inputs(3, 20, 37)):
        assert_backward(ops.alibi_backward, alibi, *inputs)


@each_length
def test_a_table_of_biases(ops: Any, queries: int, keys: int) -> None:
    def relative(q: Tensor, k: Tensor, v: Tensor, scale: Tensor, biases: Tensor) -> Tensor:
        buckets = (torch.arange(keys) - torch.arange(queries)[:, None]).abs() // 4
        scores = torch.einsum("ihc,h,jhc->ijh", q, scale, k) + biases[buckets.clamp(max=19)]
        return torch.einsum("ijh,jhd->ihd", scores.softmax(1), v)

    inputs = weights(queries, 3, 8), draw(keys, 3, 8), draw(keys, 3, 5), draw(3), draw(20, 3)
    assert_backward(ops.relative_backward, relative, *inputs)


@pytest.mark.parametrize("tokens", [11] if ON_GPU else [11, 530])
def test_both_results_inside_a_layer(ops: Any, tokens: int) -> None:
    def block(x: Tensor, for_q: Tensor, for_out: Tensor) -> Tensor:
        scores = x @ for_q.T @ x.T
        return (scores.softmax(-1) @ x * scores.logsumexp(-1, keepdim=True).sigmoid()) @ for_out.T

    assert_backward(ops.block_backward, block, draw(tokens, 8), weights(8, 8) / 3, weights(5, 8))
