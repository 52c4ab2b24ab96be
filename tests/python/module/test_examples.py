"""The example ops of every kind, through wick.compile, against PyTorch."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import wick
from support import ROOT

torch.manual_seed(0)
x, other, weight = torch.randn(9, 64), torch.randn(9, 64), torch.randn(64)


@pytest.fixture(scope="module")
def ops():
    return wick.compile(ROOT / "examples/ops/every_kind.lua")


def test_the_reduction(ops):
    assert_close(ops.l2_norm(x, axis=0), x.norm(dim=0))


def test_the_row_op_and_its_gradient(ops):
    inputs = [each.clone().requires_grad_() for each in (x, other, weight)]
    total = inputs[0] + inputs[1]
    wanted = total, functional.rms_norm(total, (64,), inputs[2], 1e-5)
    found = wick.differentiable(ops.add_rms_norm, ops.add_rms_norm_backward)(*inputs)
    assert_close(found, wanted)
    assert_close(*(torch.autograd.grad(y, inputs, (other, x)) for y in (found, wanted)))


def test_the_scan(ops):
    decay, steps = other.sigmoid(), [torch.zeros(9)]
    for i in range(64):
        steps.append(decay[:, i] * steps[-1] + x[:, i])
    assert_close(ops.recurrence(x, decay), torch.stack(steps[1:], 1))


def test_the_epilogue(ops):
    up = torch.randn(9, 9)
    found = wick.linear(x, other, epilogue=(ops.squared_relu_gate, up))
    assert_close(found, (x @ other.T).relu().square() * up, rtol=1e-4, atol=1e-4)


def test_the_format(ops):
    packed = wick.quantize(other, ops.q3)
    decoded = torch.as_tensor(wick.dequantize(packed))
    assert len(packed.tobytes()) == 9 * 2 * 14
    assert (decoded - other).norm() < 0.2 * other.norm()
    assert (wick.linear(x, packed) - x @ decoded.T).norm() < 0.01 * (x @ decoded.T).norm()
