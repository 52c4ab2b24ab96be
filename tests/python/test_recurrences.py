"""Recurrences and their gradients, against loops that PyTorch differentiates in f64."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

import wick
from support import ROOT, command, refused

OPS_FILE = Path(__file__).with_name("recurrence_ops.lua")


def selective_scan(x, delta, a, b, c, h):
    ys = []
    for t in range(x.shape[-2]):
        dt = delta[..., t, :, None]
        h = torch.exp(dt * a) * h + dt * b[..., t, None, :] * x[..., t, :, None]
        ys.append((h * c[..., t, None, :]).sum(-1))
    return torch.stack(ys, -2), h


def gated_delta(q, k, v, gate, beta, s):
    ys = []
    for t in range(v.shape[-2]):
        key = k[..., t, :, None]
        s = torch.exp(gate[..., t, None, None]) * s
        s = s + key * (beta[..., t, None] * (v[..., t, :] - (s * key).sum(-2)))[..., None, :]
        ys.append((s * q[..., t, :, None]).sum(-2))
    return torch.stack(ys, -2), s


def rwkv(r, w, k, v, a, b, s):
    ys = []
    for t in range(v.shape[-2]):
        rt, wt, kt, at, bt = (each[..., t, None, :] for each in (r, w, k, a, b))
        s = s * wt + (s * at).sum(-1, keepdim=True) * bt + v[..., t, :, None] * kt
        ys.append((s * rt).sum(-1))
    return torch.stack(ys, -2), s


def tangled(x, key, reset, bias, h):
    ys, peaks = [], []
    for t in range(len(x)):
        old = h * ~reset[t]
        scores = old + key[t, ..., None]
        peak = scores.amax(1)
        gain = torch.sigmoid(x[t] + bias) / torch.exp(scores - peak[:, None]).sum(1)
        h = 0.5 * torch.tanh(old) + gain[:, None] * key[t, ..., None]
        ys.append(h.mean(1) * x[t])
        peaks.append(peak)
    return torch.stack(ys), torch.stack(peaks), h


def spread(x, decay, scale, h):
    ys = []
    for t in range(x.shape[-3]):
        ys.append(h.amin(-1))
        h = decay * h + scale * x[..., t, :, :]
    return torch.stack(ys, -2), h


# Each op's loop and the axes of its inputs: Steps, Lanes, the state's Row, and a batch of B by H.
# A batch axis that is 1 or missing is broadcast, so that its gradient is summed.
DEFINITIONS = {
    "selective_scan": (selective_scan, "BHSL BHSL LR B1SR HSR BHLR"),
    "gated_delta": (gated_delta, "B1SR B1SR BHSL BHS S HRL"),
    "rwkv": (rwkv, "HSR HSR HSR HSL HSR HSR HLR"),
    "tangled": (tangled, "SHL SHR S L HRL"),
    "spread": (spread, "HSLR R - HLR"),
}


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    example = (ROOT / "examples/ops/rwkv.lua").read_text().replace("f32, bf16", "f64")
    path = tmp_path_factory.mktemp("ops") / "ops.lua"
    path.write_text(example + OPS_FILE.read_text())
    own = wick.compile(path)
    return lambda name: getattr(own, name, None) or getattr(wick, name)


def draw(name, steps, lanes, row):
    torch.manual_seed(steps)
    sizes = {"S": steps, "L": lanes, "R": row, "B": 2, "H": 3, "1": 1}
    inputs = [
        (torch.rand([sizes[axis] for axis in axes.strip("-")], dtype=torch.float64) - 0.6) / 2
        for axes in DEFINITIONS[name][1].split()
    ]
    if name == "tangled":
        inputs[2] = inputs[2] > 0.1
    return inputs


def assert_close(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        torch.testing.assert_close(one, other, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("sizes", [(1, 32, 4), (5, 3, 1), (37, 150, 7), (90, 17, 70)])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_results_and_gradients_are_those_of_the_loop(ops, name, sizes):
    inputs = draw(name, *sizes)
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    wanted = DEFINITIONS[name][0](*leaves)
    assert_close(ops(name)(*inputs), wanted)
    grads = [torch.randn_like(result) for result in wanted]
    floats = [x for x in leaves if x.requires_grad]
    assert_close(
        ops(name + "_backward")(*grads, *inputs), torch.autograd.grad(wanted, floats, grads)
    )


def test_inputs_that_are_left_out_are_zeros_or_their_padding(ops):
    x, key, reset, bias, state = draw("tangled", 9, 40, 5)
    given = x, key, reset, torch.ones_like(bias), torch.zeros_like(state)
    results = ops("tangled")(x, key, reset)
    assert_close(results, tangled(*given))
    found = ops("tangled_backward")(*results, x, key, reset)
    assert_close(found[:2], ops("tangled_backward")(*results, *given)[:2])
    assert [tuple(gradient.shape) for gradient in found[2:]] == [(0,), (0, 0, 0)]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("name", ["selective_scan", "gated_delta"])
def test_tokens_one_at_a_time_give_the_bits_of_a_prompt(name, dtype):
    *inputs, _ = (x.to(dtype) for x in draw(name, 40, 70, 12))
    op, axes = getattr(wick, name), DEFINITIONS[name][1].split()
    wanted, last = op(*inputs)
    assert (wanted.dtype, last.dtype) == (dtype, torch.float32)
    state = torch.zeros_like(last)
    for t in range(40):
        token = [
            x.narrow(own.index("S"), t, 1) if "S" in own else x
            for x, own in zip(inputs, axes, strict=False)
        ]
        y = torch.empty_like(wanted[..., :1, :])
        op(*token, state, out=(y, state))
        assert torch.equal(y, wanted[..., t : t + 1, :])
    assert torch.equal(state, last)


@pytest.mark.parametrize("has_state", [False, True])
def test_it_trains_under_autograd(has_state):
    inputs = [x.requires_grad_() for x in draw("gated_delta", 6, 5, 4)]
    given = inputs if has_state else inputs[:-1]
    y, _ = wick.differentiable(wick.gated_delta)(*given)
    wanted, _ = gated_delta(*inputs[:-1], inputs[-1] * has_state)
    assert_close(*(torch.autograd.grad(each.square().sum(), given) for each in (y, wanted)))


def test_a_fold_keeps_its_order(ops):
    rng = np.random.default_rng(1)
    x, h = (rng.integers(-2, 3, shape).astype("f4") for shape in [(4, 21), (21, 6)])
    count = rng.integers(-3, 4, (4, 6))
    y, is_large, last = ops("horner")(x, count, h)
    for t in range(4):
        np.testing.assert_array_equal(y[t], h @ 0.5 ** np.arange(5, -1, -1))
        h = h / 2 + x[t, :, None] * count[t]
    np.testing.assert_array_equal(is_large, x > 0.3, strict=True)
    np.testing.assert_array_equal(last, h)


def test_a_state_beside_halves_is_in_f32():
    inputs = [x.half() for x in draw("gated_delta", 2, 3, 4)]
    with refused("state is f16, but must be f32"):
        wick.gated_delta(*inputs)


def test_wick_check_passes_them():
    flags = ["--target", "cuda"] if "WICK_ON_GPU" in os.environ else []
    output = command("check", OPS_FILE, "--samples", 4000, *flags)
    assert output.endswith("\n8 passed, 0 failed\n"), output
