"""The gradients of scans, built in and a user's, against PyTorch's autograd in f64."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import torch
from calling import (
    IS_THOROUGH,
    assert_backward,
    assert_close,
    call,
    draw,
    gradients,
    layouts,
    on_cpu_only,
    same_on_any_threads,
    weights,
)
from torch import Tensor

import wick

BUILT_IN: dict[str, Callable[..., Tensor]] = {
    "cumprod": torch.cumprod,
    "cumsum": torch.cumsum,
    "cummax": lambda x, dim: x.cummax(dim).values,
    "cummin": lambda x, dim: x.cummin(dim).values,
}


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(Path(__file__).with_name("scan_ops.lua"))


def recurrence(x: Tensor, decay: Tensor | float, dim: int = -1) -> Tensor:
    steps = [torch.zeros((), dtype=x.dtype)]
    for term, factor in zip(x.unbind(dim), (decay + 0 * x).unbind(dim), strict=True):
        steps.append(factor * steps[-1] + term)
    return torch.stack(steps[1:], dim)


@pytest.mark.parametrize("dim", [-1, 0])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_with_ties_and_zeros(name: str, dim: int) -> None:
    x = torch.randint(-6, 7, (19, 2, 37)) / 4
    for inputs in layouts([x]):
        backward = getattr(wick, f"{name}_backward")
        assert_backward(backward, partial(BUILT_IN[name], dim=dim), *inputs, axis=dim)


def test_an_infinity_and_a_nan_take_their_gradients() -> None:
    x = torch.tensor([-torch.inf, -torch.inf, 1, torch.nan, 2, torch.nan])
    assert_backward(wick.cummax_backward, partial(BUILT_IN["cummax"], dim=0), x)


def test_a_recurrence_along_several_axes(ops: Any) -> None:
    def along_both(x: Tensor, decay: Tensor) -> Tensor:
        flat = [each.expand_as(x).movedim(1, 0).flatten(1) for each in (x, decay)]
        return recurrence(*flat).unflatten(1, (3, 5)).movedim(0, 1)

    for inputs in layouts([draw(3, 4, 5), torch.rand(4, 5)]):
        assert_backward(ops.recurrence_backward, along_both, *inputs, axis=(0, 2))


@on_cpu_only
@pytest.mark.parametrize(("shape", "dim"), [((700, 401), 1), ((401, 700), 0)])
def test_rows_go_by_chunks(ops: Any, shape: tuple[int, int], dim: int) -> None:
    grad, inputs = draw(*shape), [draw(*shape), torch.rand(shape)]
    found = same_on_any_threads(ops.recurrence_backward, grad, *inputs, axis=dim)
    assert_close(found, gradients(partial(recurrence, dim=dim), [grad], inputs))
    ops.recurrence_backward(grad, *inputs, axis=dim, out=tuple(inputs))
    assert all(map(torch.equal, inputs, found))


def test_one_long_row() -> None:
    """Threads and blocks share it."""
    x = torch.linspace(0, 99, 150_001) + draw(150_001)
    grad = torch.randint(-3, 4, x.shape).float()
    wanted = gradients(partial(BUILT_IN["cummax"], dim=0), [grad], [x])
    assert_close(same_on_any_threads(wick.cummax_backward, grad, x), wanted, 1e-12)


@pytest.mark.parametrize("shape", [(), (1,), (3, 0), (0, 3), (3, 1)], ids=str)
def test_rows_of_one_element_or_none(shape: tuple[int, ...]) -> None:
    grad = draw(*shape)
    assert torch.equal(call(wick.cumprod_backward, grad, draw(*shape))[0], grad)


def test_a_coefficient_that_is_a_parameter(ops: Any) -> None:
    assert_backward(
        ops.smoothed_backward, lambda x: recurrence(x / 4, 0.75), draw(3, 41), keep=0.75
    )


def test_an_integer_member(ops: Any) -> None:
    starts = torch.rand(3, 41) < 0.2
    assert_backward(ops.segmented_backward, lambda x, s: recurrence(x, 1 - s), draw(3, 41), starts)


def test_members_that_feed_each_other(ops: Any) -> None:
    def turned(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        return torch.view_as_real(torch.complex(a, b).cumprod(-1)).unbind(-1)

    angle = draw(3, 41)
    assert_backward(ops.turned_backward, turned, angle.cos(), angle.sin())
    assert_backward(ops.log_total_backward, partial(torch.logcumsumexp, dim=-1), draw(3, 41))


@pytest.mark.parametrize("keepdims", [False, True])
def test_folds_around_a_scan(ops: Any, keepdims: bool) -> None:
    def drawdown(x: Tensor) -> Tensor:
        centred = x - x.mean(1, keepdim=True)
        gaps = (centred.cummax(1).values - centred) * torch.arange(x.shape[1])[:, None]
        return gaps.sum(1, keepdim=keepdims)

    x = torch.randint(-9, 9, (2, 41, 3)) / 7
    assert_close(call(ops.drawdown, x, axis=1, keepdims=keepdims), drawdown(x.double()))
    assert_backward(ops.drawdown_backward, drawdown, x, axis=1, keepdims=keepdims)


def test_a_scan_in_a_layer(ops: Any) -> None:
    def layer(x: Tensor, weight: Tensor, decay: Tensor) -> Tensor:
        return recurrence(x @ weight.T, decay).tanh()

    assert_backward(ops.layer_backward, layer, draw(2, 5, 9), weights(21, 9), torch.rand(21))


@pytest.mark.skipif(not IS_THOROUGH, reason="it is slow to compile")
@pytest.mark.parametrize("shape", [(3, 41), (9000,)], ids=str)
def test_four_members_that_feed_one_another(shape: tuple[int, ...]) -> None:
    def rotated(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, ...]:
        """A quaternion is a matrix of two complex numbers."""
        u, v = torch.complex(a, b), torch.complex(c, d)
        matrices = torch.stack([u, v, -v.conj(), u.conj()], -1).unflatten(-1, (2, 2))
        totals = torch.stack(list(itertools.accumulate(matrices.unbind(-3), torch.matmul)), -3)
        return torch.view_as_real(totals[..., 0, :]).flatten(-2).unbind(-1)

    ops = wick.compile(Path(__file__).with_name("quaternion_ops.lua"))
    parts = torch.nn.functional.normalize(draw(4, *shape, dtype=torch.float64), dim=0)
    assert_backward(ops.rotated_backward, rotated, *parts)
