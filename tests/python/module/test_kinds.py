"""What the binding does for ops that are not maps: lists, optional inputs, epilogues, layouts."""

import gc
import inspect
import sys
from typing import Any

import numpy as np
import pytest
import torch

import wick
from support import ROOT, refused

random = np.random.default_rng(1)
x, weight, bias, residual = (
    random.integers(-3, 4, shape).astype(np.float32) for shape in ((5, 7), (3, 7), (3,), (5, 3))
)
product = x @ weight.T
cube = random.permutation(24).astype(np.float32).reshape(2, 3, 4)


def test_an_optional_input_is_left_out_or_none() -> None:
    assert wick.linear(x, weight).tolist() == product.tolist()
    assert wick.linear(x, weight, None).tolist() == product.tolist()
    assert wick.linear(x, bias=bias, weight=weight).tolist() == (product + bias).tolist()


def test_a_dtype_parameter_may_be_left_out() -> None:
    a, b = x.astype(np.float16), weight.T.astype(np.float16)
    assert wick.matmul(a, b).dtype == np.float16
    assert wick.matmul(a, b, out_dtype="f32").dtype == np.float32
    assert wick.matmul(a, b, out=np.empty((5, 3), np.float32)).tolist() == product.tolist()


def test_a_result_may_have_no_axes() -> None:
    result = wick.matmul(x[0], weight[0])
    assert (type(result), result.shape, result.item()) == (np.ndarray, (), product[0, 0])


def test_a_product_is_row_major_whatever_its_factors() -> None:
    square = np.ones((2, 4, 4), np.float32).transpose(0, 2, 1)
    assert wick.matmul(square, square).flags.c_contiguous


@pytest.mark.parametrize(
    ("epilogue", "expected"),
    [
        (wick.relu, np.maximum(product, 0)),
        ((wick.relu,), np.maximum(product, 0)),
        ((wick.add, residual), product + residual),
        ((wick.add, {"b": bias}), product + bias),
        ((wick.clamp, -1, 2.5), product.clip(-1, 2.5)),
        ((wick.affine, 2, {"shift": 1}), product * 2 + 1),
    ],
)
def test_an_epilogue_takes_its_further_arguments(epilogue: Any, expected: Any) -> None:
    assert wick.linear(x, weight, epilogue=epilogue).tolist() == expected.tolist()
    assert wick.matmul(x, weight.T, epilogue=epilogue).tolist() == expected.tolist()


def test_an_epilogues_numbers_have_the_results_dtype() -> None:
    a, b = x.astype(np.int8), weight.T.astype(np.int8)
    result = wick.matmul(a, b, out_dtype="i32", epilogue=(wick.add, 1000))
    assert result.tolist() == (product + 1000).tolist()
    with refused("matmul: the epilogue's b is 1000, which does not fit i8"):
        wick.matmul(a, b, epilogue=(wick.add, 1000))


def test_the_output_may_be_an_epilogues_input() -> None:
    out = residual.copy()
    assert wick.linear(x, weight, epilogue=(wick.add, out), out=out) is out
    assert out.tolist() == (product + residual).tolist()


@pytest.mark.parametrize(
    ("epilogue", "message"),
    [
        ("relu", "epilogue must be a map with inputs and one output"),
        ((), "epilogue must be a map"),
        (wick.matmul, "not <wick op matmul>"),
        (wick.fill, "not <wick op fill>"),
        (wick.add, "add: b is missing"),
        ((wick.add, "1"), "the epilogue's b must be an array or a number, not str"),
        ((wick.add, x), "does not broadcast"),
        ((wick.relu, {"out": residual}), "epilogue cannot have an out of its own"),
        ((wick.relu, {1: 2}), "keywords must be strings"),
    ],
)
def test_a_bad_epilogue_is_explained(epilogue: Any, message: str) -> None:
    with refused("linear: ", message):
        wick.linear(x, weight, epilogue=epilogue)


def test_an_epilogue_keeps_no_references() -> None:
    named = {"b": residual}
    watched = (residual, named, wick.add)
    gc.collect()
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        wick.linear(x, weight, epilogue=(wick.add, named))
        with refused("twice"):
            wick.linear(x, weight, epilogue=(wick.add, residual, named))
    gc.collect()
    assert [sys.getrefcount(each) for each in watched] == before


@pytest.mark.parametrize("axis", [None, 1, -1, (0, 2), [2, 0], (), np.int64(1), (np.int32(0),)])
def test_a_list_is_an_integer_a_sequence_or_none(axis: Any) -> None:
    along = tuple(axis) if isinstance(axis, list) else axis
    for keepdims in (False, True, np.True_):
        expected = np.asarray(cube.sum(along, keepdims=bool(keepdims)))
        result = wick.sum(cube, axis, keepdims)
        assert (result.shape, result.tolist()) == (expected.shape, expected.tolist())


@pytest.mark.parametrize(
    ("padding", "sides"),
    [
        (1, ((1, 1), (1, 1))),
        ((1, 2), ((1, 1), (2, 2))),
        (((0, 1), (2, 3)), ((0, 1), (2, 3))),
        ([2, [0, 1]], ((2, 2), (0, 1))),
    ],
)
def test_a_list_may_hold_pairs(padding: Any, sides: Any) -> None:
    image, one = cube[None], np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1)
    expected = np.pad(image, ((0, 0), (0, 0), *sides))
    assert wick.conv2d(image, one, padding=padding).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wick.sum(cube, 1.0), "sum: axis must be made of integers, not float"),
        (lambda: wick.sum(cube, True), "sum: axis must be made of integers, not bool"),
        (lambda: wick.sum(cube, (0, None)), "must be made of integers, not NoneType"),
        (lambda: wick.sum(cube, 2**63), "sum: axis cannot be used"),
        (lambda: wick.sum(cube, [0] * 17), "axis has 17 entries, but a list holds up to 16"),
        (lambda: wick.sum(cube, [(0, 1, 2)]), "axis must be an integer or a flat list"),
        (lambda: wick.sum(cube, 0, 2), "keepdims is 2, which does not fit bool"),
        (lambda: wick.concat(cube, 0), "concat: xs must be a list of arrays, not numpy.ndarray"),
        (lambda: wick.concat([], 0), "concat: xs is empty"),
        (lambda: wick.concat([cube, 1.0], 0), "concat: input 1 must be an array, not float"),
        (lambda: wick.topk(cube, 1, out=cube), "topk: out must be a tuple of 2 arrays"),
        (lambda: wick.uniform(seed=1), "uniform: out is missing"),
    ],
)
def test_a_bad_call_is_explained(call: Any, message: str) -> None:
    with refused(message):
        call()


@pytest.mark.parametrize("count", [1, 2, 15, 16, 300])
def test_a_list_of_arrays_may_be_of_any_length(count: int) -> None:
    parts = [cube[:, : 1 + i % 3] + i for i in range(count)]
    before = list(map(sys.getrefcount, parts))
    assert wick.concat(parts, 1).tolist() == np.concatenate(parts, 1).tolist()
    assert list(map(sys.getrefcount, parts)) == before


def test_the_first_array_that_is_not_numpys_decides_a_lists_kind() -> None:
    assert isinstance(wick.concat((cube, torch.from_numpy(cube)), 0), torch.Tensor)


def test_outputs_that_are_not_given_have_their_own_shapes() -> None:
    indices = np.empty((2, 3, 2), np.int64)
    values, same = wick.topk(cube, 2, out=(None, indices))
    assert same is indices
    assert values.tolist() == np.sort(cube)[..., :1:-1].tolist()


def test_an_op_with_no_inputs_writes_into_out() -> None:
    out = np.full(99, np.nan, np.float32)
    assert wick.uniform(out, 7, lo=2, hi=3) is out
    assert ((out >= 2) & (out < 3)).all()


def test_an_update_may_be_in_place() -> None:
    total, index = np.zeros(3, np.float32), np.array([2, 0, 2])
    assert wick.index_add(total, index, np.ones(3, np.float32), 0, out=total) is total
    assert total.tolist() == [1, 0, 2]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "call",
    [
        lambda lib, x: lib.conv2d(x, torch.ones(5, 4, 3, 3)),
        lambda lib, x: lib.max_pool2d(x, 2),
        lambda lib, x: lib.concat([x, x], 1),
    ],
)
def test_a_result_is_laid_out_as_pytorchs(call: Any, layout: Any) -> None:
    image = torch.ones(2, 4, 6, 7).contiguous(memory_format=layout)
    assert call(wick, image).stride() == call(torch, image).stride()


def test_a_users_ops_of_every_kind_are_called_like_the_built_in_ones() -> None:
    ops = wick.compile(ROOT / "tests/user/ops/kinds.lua")
    np.testing.assert_allclose(ops.l2_norm(cube, (0, 2)), np.linalg.norm(cube, axis=(0, 2)), 1e-6)
    total, normal = ops.add_norm(cube, cube, 1, axis=0)
    np.testing.assert_allclose(normal, total / np.sqrt((total**2).mean(0) + 1e-5), 1e-6)
    assert ops.recurrence(np.ones_like(cube), cube).tolist() == cube.cumsum(-1).tolist()
    assert ops.roll(cube, 3).tolist() == np.roll(cube, 3, -1).tolist()
    taps = np.eye(3, dtype=np.float32)[:, :, None]
    packed = wick.pack(taps, op=ops.causal)
    assert ops.causal(cube, packed).tolist() == cube.tolist()
    levels = np.tile(np.float32([-2, -1, 0, 1]), (3, 8))
    assert wick.dequantize(wick.quantize(levels, ops.q2)).tolist() == levels.tolist()


REDUCTION, ROWS = "(x, axis=None, keepdims=False", "(x, axis=-1"
CONV = "(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1"
POOL = "(x, kernel, stride=None, padding=0, ceil_mode=False"
SIGNATURES = {
    "sum prod mean max min argmax argmin any all logsumexp": REDUCTION,
    "var": f"{REDUCTION}, correction=0",
    "softmax log_softmax cumsum cumprod cummax cummin": ROWS,
    "rms_norm": "(x, weight, eps=1e-05",
    "layer_norm": "(x, weight, bias, eps=1e-05",
    "group_norm": "(x, weight, bias, groups, eps=1e-05",
    "rope": "(x, cos, sin, interleaved=False",
    "index_select gather": "(x, index, axis",
    "scatter scatter_add index_add": "(x, index, src, axis",
    "concat": "(xs, axis",
    "sort argsort": f"{ROWS}, descending=False",
    "topk": "(x, k, axis=-1, largest=True",
    "uniform": "(out, seed, offset=0, lo=0, hi=1",
    "normal": "(out, seed, offset=0, mean=0, std=1",
    "matmul": "(a, b, out_dtype=None, epilogue=None",
    "linear": "(x, weight, bias=None, out_dtype=None, epilogue=None",
    "attention": "(q, k, v, mask=None, causal=False, scale=None, softcap=0",
    "conv1d conv2d": CONV,
    "conv_transpose1d conv_transpose2d": f"{CONV}, output_padding=0",
    "max_pool1d max_pool2d": f"{POOL}, dilation=1",
    "avg_pool1d avg_pool2d": f"{POOL}, count_include_pad=True",
    "upsample_nearest1d upsample_nearest2d": "(x, size",
    "upsample_bilinear2d": "(x, size, align_corners=False",
}


def test_signatures_start_as_documented() -> None:
    for names, start in SIGNATURES.items():
        for name in names.split():
            assert str(inspect.signature(getattr(wick, name))).startswith(start), name
