"""The built-in gradients of indexed ops, against PyTorch's autograd in f64."""

from functools import partial
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from calling import (
    ON_GPU,
    assert_backward,
    assert_close,
    call,
    call_fast,
    draw,
    gradients,
    layouts,
    on_cpu_only,
    same_on_any_threads,
    widened,
)
from torch import Tensor

import wick
from support import refused

DTYPES = [torch.float32, torch.bfloat16] + ([] if ON_GPU else [torch.float16, torch.float64])
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def channels_last(x: Tensor) -> Tensor:
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def assert_like_torch(name: str, *inputs: Tensor, **params: Any) -> None:
    """For an op whose name and parameters are PyTorch's, with channels first and last."""
    function = partial(getattr(F, name), **params)
    if "kernel_size" in params:
        params["kernel"] = params.pop("kernel_size")
    for x in inputs[0], channels_last(inputs[0]):
        assert_backward(getattr(wick, f"{name}_backward"), function, x, *inputs[1:], **params)


@each_dtype
@pytest.mark.parametrize("batch", [(), (1,), (3, 7)], ids=str)
def test_linear(dtype: torch.dtype, batch: tuple[int, ...]) -> None:
    given = [draw(*shape, dtype=dtype) for shape in [(*batch, 33), (20, 33), (20,)]]
    for inputs in layouts(given):
        assert_backward(wick.linear_backward, F.linear, *inputs)


@pytest.mark.parametrize(
    ("name", "x", "weight"),
    [("linear", (5, 9), (4, 9)), ("conv1d", (2, 3, 9), (4, 3, 2))],
)
def test_a_bias_may_be_left_out(name: str, x: tuple[int, ...], weight: tuple[int, ...]) -> None:
    function, inputs = getattr(F, name), [draw(*x), draw(*weight)]
    seed = draw(*function(*inputs).shape)
    found = call(getattr(wick, f"{name}_backward"), seed, *inputs)
    assert_close(found[:2], gradients(function, [seed], inputs))


@on_cpu_only
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(0, 4, 3), (5, 0, 3), (5, 4, 0)])
def test_an_empty_linear(rows: int, inputs: int, outputs: int) -> None:
    given = draw(rows, inputs), draw(outputs, inputs), draw(outputs)
    assert_backward(wick.linear_backward, F.linear, *given)


WINDOWS: list[dict[str, Any]] = [
    {},
    {"stride": 2, "padding": 1, "groups": 2},
    {"padding": 3, "dilation": 2, "groups": 6},
    {"stride": 4, "dilation": 2},
]


@pytest.mark.parametrize("params", WINDOWS, ids=str)
@pytest.mark.parametrize("name", ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"])
def test_convolutions(name: str, params: dict[str, Any]) -> None:
    rank, groups = int(name[-2]), params.get("groups", 1)
    filters = (6, 12 // groups) if "transpose" in name else (12, 6 // groups)
    shapes = [(2, 6, *(7, 10)[-rank:]), (*filters, *(2, 3)[-rank:]), (12,)]
    for dtype in DTYPES[:1] if ON_GPU else DTYPES:
        assert_like_torch(name, *(draw(*shape, dtype=dtype) for shape in shapes), **params)


@each_dtype
@pytest.mark.parametrize(("taps", "params"), [(3, {"padding": 1}), (5, {"stride": 2})], ids=str)
def test_depthwise_convolutions(dtype: torch.dtype, taps: int, params: Any) -> None:
    for name, rank in ("conv1d", 1), ("conv2d", 2), ("conv_transpose2d", 2):
        shapes = [(3, 10, *(13, 60)[-rank:]), (10, 1, *[taps] * rank), (10,)]
        inputs = (draw(*shape, dtype=dtype) for shape in shapes)
        assert_like_torch(name, *inputs, groups=10, **params)


@each_dtype
def test_each_axis_has_its_own_window(dtype: torch.dtype) -> None:
    x, weight, bias = (draw(*shape, dtype=dtype) for shape in [(1, 4, 9, 8), (4, 4, 3, 1), (4,)])
    params: dict[str, Any] = {"stride": (3, 2), "padding": (2, 0), "dilation": (2, 1)}
    assert_like_torch("conv2d", x, weight, bias, **params)
    assert_like_torch("conv_transpose2d", x, weight, bias, **params, output_padding=(2, 1))


def test_padding_may_differ_between_sides_and_the_batch_be_missing() -> None:
    def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.conv2d(F.pad(x, (0, 1, 2, 0)), weight, bias)

    inputs = draw(3, 6, 7), draw(5, 3, 3, 3), draw(5)
    assert_backward(wick.conv2d_backward, convolve, *inputs, padding=((2, 0), (0, 1)))


POOLS: list[dict[str, Any]] = [
    {"kernel_size": 2},
    {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True},
    {"kernel_size": 2, "stride": 3},
]


@each_dtype
@pytest.mark.parametrize(
    "params", [*POOLS, {"kernel_size": 3, "stride": 1, "dilation": 2}], ids=str
)
def test_the_first_of_equal_maxima_gets_the_gradient(dtype: torch.dtype, params: Any) -> None:
    x = draw(2, 3, 7, 10, dtype=dtype).round()
    assert_like_torch("max_pool2d", x, **params)
    assert_like_torch("max_pool1d", x[0], **params)


def test_padding_never_takes_the_gradient_of_a_maximum() -> None:
    x = torch.full((1, 2, 4, 4), -torch.inf)
    x[0, 1, 2, 1] = torch.nan
    assert_like_torch("max_pool2d", x, kernel_size=3, stride=2, padding=1)


@each_dtype
@pytest.mark.parametrize("params", [*POOLS, POOLS[1] | {"count_include_pad": False}], ids=str)
def test_average_pools(dtype: torch.dtype, params: Any) -> None:
    x = draw(2, 3, 7, 10, dtype=dtype)
    assert_like_torch("avg_pool2d", x, **params)
    assert_like_torch("avg_pool1d", x[0], **params)


@each_dtype
@pytest.mark.parametrize("size", [(10, 12), (9, 14), (3, 1)], ids=str)
def test_upsampling(dtype: torch.dtype, size: tuple[int, int]) -> None:
    x, resize = draw(2, 3, 5, 6, dtype=dtype), partial(F.interpolate, size=size)
    assert_backward(
        wick.upsample_nearest1d_backward, partial(resize, size=size[1]), x[0], size=size[1]
    )
    assert_backward(wick.upsample_nearest2d_backward, resize, x, size=size)
    for image, aligns in (x, False), (channels_last(x), True):
        smooth = partial(resize, mode="bilinear", align_corners=aligns)
        backward = wick.upsample_bilinear2d_backward
        assert_backward(backward, smooth, image, size=size, align_corners=aligns)


@each_dtype
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_repeated_indices_add_up(dtype: torch.dtype, axis: int) -> None:
    x, shape = draw(4, 5, 6, dtype=dtype), [3, 4, 5]
    shape[axis] = 40
    rows, places = torch.randint(3, (40,)), torch.randint(3, shape, dtype=torch.int32)
    select, gather = wick.index_select_backward, wick.gather_backward
    assert_backward(select, lambda x, index: x.index_select(axis, index), x, rows, axis=axis)
    assert_backward(gather, lambda x, index: x.gather(axis, index), x, places, axis=axis)


@each_dtype
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("angles", [(5, 4), (2, 1, 5, 4), (3, 1, 4), (5, 1), ()], ids=str)
def test_rope(dtype: torch.dtype, interleaved: bool, angles: tuple[int, ...]) -> None:
    def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
        turned = [a * cos - b * sin, b * cos + a * sin]
        return torch.stack(turned, -1 if interleaved else -2).flatten(-2)

    inputs = (draw(*shape, dtype=dtype) for shape in [(2, 3, 5, 8), angles, angles])
    assert_backward(wick.rope_backward, rope, *inputs, interleaved=interleaved)


@on_cpu_only
@pytest.mark.parametrize(
    ("name", "shapes", "params"),
    [
        ("linear", [(300, 520), (390, 520), (390,)], {}),
        ("conv2d", [(4, 32, 28, 28), (48, 32, 3, 3), (48,)], {"padding": 1}),
        ("conv2d", [(4, 32, 28, 28), (48, 16, 3, 3), (48,)], {"stride": 2, "groups": 2}),
        ("conv2d", [(4, 80, 40, 40), (80, 1, 3, 3), (80,)], {"padding": 1, "groups": 80}),
        ("conv_transpose2d", [(4, 32, 14, 14), (32, 48, 4, 4), (48,)], {"stride": 2}),
    ],
)
def test_large_gradients_are_on_tiles_and_repeat(name: str, shapes: Any, params: Any) -> None:
    function, backward = partial(getattr(F, name), **params), getattr(wick, f"{name}_backward")
    inputs = [draw(*shape) for shape in shapes]
    seed = draw(*function(*widened(inputs)).shape)
    wanted = gradients(function, [seed], inputs)
    assert_close(same_on_any_threads(backward, seed, *inputs, **params), wanted)
    call_fast(backward, seed, *inputs, **params)


@on_cpu_only
def test_autograd_can_call_them() -> None:
    inputs = [draw(*shape).requires_grad_() for shape in [(2, 3, 8, 8), (4, 3, 3, 3), (4,)]]
    for given in inputs, inputs[:2]:
        result = wick.differentiable(wick.conv2d)(*given, stride=2, padding=1)
        seed, function = draw(*result.shape), partial(F.conv2d, stride=2, padding=1)
        wanted = gradients(function, [seed], [x.detach() for x in given])
        assert_close(torch.autograd.grad(result, given, seed), wanted)


@pytest.mark.parametrize("shape", [(5, 3), (6, 4), (2, 5, 4)], ids=str)
def test_a_gradient_of_another_shape_is_refused(shape: tuple[int, ...]) -> None:
    with refused("linear_backward: ", "grad", str(list(shape))):
        call(wick.linear_backward, draw(*shape), draw(5, 9), draw(4, 9))


def test_an_index_out_of_range_is_named() -> None:
    with refused("index_select_backward: ", "index 7 is out of range"):
        call(wick.index_select_backward, draw(2, 3), draw(7, 3), torch.tensor([0, 7]), axis=0)
