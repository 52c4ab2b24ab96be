"""Inputs that go only by name, and return_X=True."""

import inspect
from typing import Any

import numpy as np
import pytest
import torch

import wick
from support import OPS_FILE, refused

x, shift, bias = (np.array(each, np.float32) for each in ([-3, 1, 2], [1, 2, 3], [10, 20, 30]))


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(OPS_FILE.with_name("named_ops.lua"))


def test_keywords_take_no_position(ops: Any) -> None:
    assert ops.adjust(x, 2, -1).tolist() == [-1, 2, 4]
    assert ops.adjust(x, 2, -1, bias=bias).tolist() == [9, 22, 34]
    assert ops.adjust(x, bias=None, shift=shift).tolist() == [0, 3, 5]
    with refused("at most 3 positional"):
        ops.adjust(x, 2, -1, shift)
    assert str(inspect.signature(ops.adjust)) == (
        "(x, gain=1, floor=0, *, shift=None, bias=None, return_total=False, out=None)"
    )


def test_a_backward_has_the_same_keywords(ops: Any) -> None:
    assert "floor=0, *, shift=None, bias=None" in str(inspect.signature(ops.adjust_backward))
    leaves = [torch.tensor(each, requires_grad=True) for each in (x, bias)]
    adjust = wick.differentiable(ops.adjust, ops.adjust_backward)
    adjust(leaves[0], 2, bias=leaves[1]).sum().backward()
    assert [leaf.grad.tolist() for leaf in leaves] == [[0, 2, 2], [1, 1, 1]]
    with refused("differentiate adjust_with_total"):
        adjust(leaves[0], return_total=True)


def test_a_flag_calls_the_op_with_a_further_result(ops: Any) -> None:
    out, total = ops.adjust(x, floor=-1, return_total=True, bias=bias)
    assert (out.tolist(), total.item()) == ([9, 21, 32], 62)
    assert ops.adjust(x, return_total=False, gain=2).tolist() == [0, 2, 4]
    assert ops.adjust(x, return_total=False).tolist() == [0, 1, 2]
    assert "With return_total=True, it is adjust_with_total." in ops.adjust.__doc__
    with refused("no argument 'return_mean'"):
        ops.adjust(x, return_mean=True)
