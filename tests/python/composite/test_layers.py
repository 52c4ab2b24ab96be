"""The templates of layer_ops.lua, against PyTorch in f64."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from calling import (
    ON_GPU,
    assert_backward,
    assert_close,
    at_random,
    call,
    call_fast,
    draw,
    layouts,
    on_cpu_only,
    same_on_any_threads,
    send,
    weights,
    whole_bytes,
    widened,
    with_gaps,
    with_map,
)
from torch import Tensor

import wick
from support import refused


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(Path(__file__).with_name("layer_ops.lua"))


def feed_forward(x: Tensor, gain: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    h = F.rms_norm(x, gain.shape, gain, 1e-5)
    return x + (F.silu(h @ gate.T) * (h @ up.T)) @ down.T


def routed(x: Tensor, weight: Tensor, routes: Tensor) -> Tensor:
    return sum(x @ matrix.T * (routes == e)[..., None] for e, matrix in enumerate(weight))


def lstm(x: Tensor, h: Tensor, c: Tensor, for_x: Tensor, for_h: Tensor, bias: Tensor) -> Any:
    return torch.lstm_cell(x, (h, c), for_x, for_h, bias, torch.zeros_like(bias))


def random_bytes(*shape: int) -> Tensor:
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def filters(outputs: int, channels: int) -> Tensor:
    return weights(outputs, channels * 9).view(outputs, channels, 3, 3)


class Layer(NamedTuple):
    function: Callable[..., Any]
    inputs: Callable[[int, int, int], list[Tensor]]  # from the rows, the inputs and the outputs
    packed: tuple[int, ...] = (1,)


LAYERS = {
    "feed_forward": Layer(
        feed_forward,
        lambda t, k, n: [draw(2, t, k), draw(k), weights(n, k), weights(n, k), weights(k, n)],
        (2, 3, 4),
    ),
    "projections": Layer(
        lambda x, for_q, for_k: (x @ for_q.T, x @ for_k.T),
        lambda t, k, n: [draw(t, k), weights(n, k), weights(n // 2, k)],
        (1, 2),
    ),
    "prediction": Layer(
        lambda x, weight: (x @ weight.T).argmax(-1),
        lambda t, k, n: [draw(t, k).round(), draw(n, k).round()],
    ),
    "cross_entropy": Layer(
        lambda x, weight, target: F.cross_entropy(x @ weight.T, target[:, 0], reduction="none")[
            :, None
        ],
        lambda t, k, n: [draw(t, k), weights(n, k), torch.randint(n, (t, 1))],
    ),
    "scaled": Layer(
        lambda a, b, scale: (a @ b * scale).tanh(),
        lambda t, k, n: [weights(2, 1, t, k), draw(3, k, n), draw(t, 1) / 2],
        (),
    ),
    "residual_block": Layer(
        lambda x, a, b: x + F.conv2d(F.silu(F.conv2d(x, a, padding=1)), b, padding=1),
        lambda t, k, n: [draw(2, k // 8, t, 6), filters(n // 4, k // 8), filters(k // 8, n // 4)],
        (1, 2),
    ),
    "mixture": Layer(
        lambda x, up, down, routes: routed(F.gelu(routed(x[:, None], up, routes)), down, routes),
        lambda t, k, n: [
            draw(t, k),
            weights(4, n, k),
            weights(4, k, n),
            torch.randint(4, (t, 2)).int(),
        ],
        (1, 2),
    ),
    "weighted_mixture": Layer(
        lambda x, weight, routes, shares: (shares[:, None] @ routed(x[:, None], weight, routes))[
            :, 0
        ],
        lambda t, k, n: [draw(t, k), weights(4, n, k), torch.randint(4, (t, 2)), draw(t, 2)],
    ),
    "adapters": Layer(
        lambda x, down, up, routes: routed(routed(x, down, routes), up, routes),
        lambda t, k, n: [draw(t, k), weights(4, 8, k), weights(4, n, 8), torch.randint(4, (t,))],
        (1, 2),
    ),
    "lstm": Layer(
        lstm,
        lambda t, k, n: [
            draw(t, k),
            draw(t, n),
            draw(t, n),
            weights(4 * n, k),
            weights(4 * n, n),
            draw(4 * n),
        ],
        (),
    ),
    "block_scaled": Layer(
        lambda x, weight, scales: x @ (weight * scales.repeat_interleave(32, 1)).T,
        lambda t, k, n: [draw(t, k), random_bytes(n, k), draw(n, k // 32)],
    ),
    "byte_linear": Layer(
        lambda x, weight, scale: x.double() @ weight.double().T * scale,
        lambda t, k, n: [random_bytes(t, k), random_bytes(n, k), draw(n)],
    ),
    "reflected": Layer(
        lambda x, weight: F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), weight),
        lambda t, k, n: [draw(2, k // 8, t + 1, 11), filters(n // 4, k // 8)],
    ),
    "any_format": Layer(
        lambda x, weight: x @ weight.abs().T, lambda t, k, n: [draw(t, k), weights(n, k)]
    ),
}
each_layer = pytest.mark.parametrize("name", LAYERS)


@each_layer
def test_results_and_gradients_in_any_layout(ops: Any, name: str) -> None:
    layer, backward = LAYERS[name], getattr(ops, f"{name}_backward", None)
    given = layer.inputs(9, 64, 20)
    for inputs in [given] if ON_GPU else [given, *layouts(given)]:
        assert_close(call(getattr(ops, name), *inputs), layer.function(*widened(given)))
        if backward:
            assert_backward(backward, layer.function, *inputs)


@on_cpu_only
@each_layer
@pytest.mark.parametrize("rows", [1, 8, 130])
def test_large_calls_are_fast_and_repeat(ops: Any, name: str, rows: int) -> None:
    layer, op = LAYERS[name], getattr(ops, name)
    inputs = layer.inputs(rows, 256, 600)
    wanted = layer.function(*widened(inputs))
    assert_close(same_on_any_threads(op, *inputs), wanted)
    packed = [wick.pack(x, op) if i in layer.packed else x for i, x in enumerate(inputs)]
    assert_close(same_on_any_threads(op, *packed), wanted)
    call_fast(op, *packed, may_need_packing=not layer.packed)


@pytest.mark.parametrize("scale", [(), (7,), (3, 1, 1), (4, 1, 1, 5, 7)], ids=str)
def test_a_broadcast_operand_gets_the_sum_of_its_gradients(ops: Any, scale: Any) -> None:
    inputs = weights(2, 1, 5, 8), draw(3, 8, 7), draw(*scale)
    assert_backward(ops.scaled_backward, LAYERS["scaled"].function, *inputs)


@pytest.mark.parametrize(
    "format", ["q8_0", "q4_k"] + ([] if ON_GPU else ["iq2_xs", "tq1_0", "nvfp4"])
)
@pytest.mark.parametrize("rows", [1, 20])
def test_weights_may_be_quantized(ops: Any, format: str, rows: int) -> None:
    """Each block of x is of whole numbers up to 127, which rounding to 8 bits keeps."""
    x, dense = torch.randint(-127, 128, (rows, 256)).float(), weights(7, 256)
    x[:, ::16] = 127
    blocks, values = at_random(format, 19, 256)
    wanted = LAYERS["projections"].function(*widened([x, values, dense]))
    assert_close(call(ops.projections, x, blocks, dense), wanted)
    assert_close(call(ops.projections, x, wick.pack(send(dense)), wick.pack(blocks)), wanted[::-1])
    packed = wick.pack(blocks, ops.projections)
    assert_close(call_fast(ops.projections, x, packed, packed), (wanted[0], wanted[0]))
    for weight in blocks, wick.pack(blocks, ops.any_format):
        assert_close(call(ops.any_format, x, weight), x.double() @ values.double().abs().T)


@pytest.mark.parametrize("rows", [1, 20])
def test_weights_may_have_a_column_map(ops: Any, rows: int) -> None:
    x, dense = whole_bytes(rows, 201), weights(7, 201)
    blocks, values = with_map(19, 201, stored=256)
    wanted = LAYERS["projections"].function(*widened([x, values, dense]))
    for weight in blocks, wick.pack(blocks), wick.pack(blocks, ops.projections):
        assert_close(call(ops.projections, x, weight, dense), wanted)
    for weight in blocks, wick.pack(blocks, ops.any_format):
        assert_close(call(ops.any_format, x, weight), x.double() @ values.double().abs().T)


@on_cpu_only
@pytest.mark.parametrize("rows", [3, 130])
def test_strides_may_be_negative_or_zero_and_the_output_strided(ops: Any, rows: int) -> None:
    x, gain, *matrices = LAYERS["feed_forward"].inputs(rows, 64, 600)
    gain, out = gain[0].expand(64), with_gaps(torch.empty_like(x))
    x_and_matrices = [np.flip(np.flip(each.numpy()).copy()) for each in (x, *matrices)]
    ops.feed_forward(x_and_matrices[0], gain, *x_and_matrices[1:], out=out)
    assert_close(out, feed_forward(*widened([x, gain, *matrices])))
    with refused("feed_forward: the output out overlaps x"):
        ops.feed_forward(x, gain, *matrices, out=x)


@on_cpu_only
def test_autograd_can_call_a_template(ops: Any) -> None:
    layer = LAYERS["cross_entropy"]
    x, weight, target = layer.inputs(9, 64, 20)
    found = []
    for function in (
        wick.differentiable(ops.cross_entropy, ops.cross_entropy_backward),
        layer.function,
    ):
        leaves = x.clone().requires_grad_(), weight.clone().requires_grad_()
        found.append(torch.autograd.grad(function(*leaves, target).mean(), leaves))
    assert_close(*found)


@on_cpu_only
def test_each_row_has_its_own_pointers(ops: Any) -> None:
    for rows in range(1, 40):
        for columns in 1, 7, 16, 50, 300:
            x, peak, total = draw(rows, columns), draw(rows), draw(rows)
            wanted = (x.double() - peak[:, None]).exp() / total[:, None]
            assert_close(call(ops.shares, x, peak, total), wanted)


def test_an_index_out_of_range_is_named(ops: Any) -> None:
    for name, position in ("mixture", 3), ("weighted_mixture", 2), ("cross_entropy", 2):
        inputs = LAYERS[name].inputs(9, 64, 20)
        inputs[position][-1] = 77
        with refused(f"{name}: ", "index 77 is out of range"):
            call(getattr(ops, name), *inputs)


@pytest.mark.parametrize(
    ("name", "position", "shape", "pieces"),
    [
        ("feed_forward", 1, (63,), ["gain", "63", "64"]),
        ("feed_forward", 2, (20, 63), ["linear", "[20, 63]"]),
        ("feed_forward", 3, (21, 64), ["21", "20"]),
        ("feed_forward", 4, (64, 21), ["linear", "[2, 9, 20]", "[64, 21]"]),
        ("residual_block", 1, (5, 7, 3, 3), ["conv2d", "7"]),
        ("lstm", 3, (79, 64), ["79", "for_x"]),
        ("block_scaled", 2, (20, 1), ["scales has shape [20, 1]", "[2]"]),
    ],
)
def test_shapes_that_disagree_are_named(
    ops: Any, name: str, position: int, shape: tuple[int, ...], pieces: list[str]
) -> None:
    inputs = LAYERS[name].inputs(9, 64, 20)
    inputs[position] = draw(*shape)
    with refused(f"{name}: ", *pieces):
        call(getattr(ops, name), *inputs)
