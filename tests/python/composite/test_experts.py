"""indexed_linear, against a weight that is gathered for each token and slot."""

from typing import Any

import pytest
import torch
from calling import (
    ON_GPU,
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
    with_map,
)
from torch import Tensor

import wick
from support import refused

EXPERTS = 5
# Tokens, inputs and outputs.
SIZES = [(1, 64, 24), (37, 33, 19)] + ([] if ON_GPU else [(1, 1, 1), (8, 300, 70), (301, 96, 130)])


def expected(x: Tensor, weight: Tensor, index: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = x if x.dim() > index.dim() else x.unsqueeze(1)
    rows = rows.double().expand(*index.shape, x.shape[-1])
    result = torch.zeros(*index.shape, weight.shape[1], dtype=torch.float64)
    for expert, matrix in enumerate(weight.double()):
        chosen = index.long() == expert
        result[chosen] = rows[chosen] @ matrix.T + (0 if bias is None else bias[expert].double())
    return result


def route(*shape: int) -> Tensor:
    return torch.randint(EXPERTS, shape)


@pytest.mark.parametrize(
    ("dtype", "weight_dtype", "index_dtype"),
    [
        (torch.float32, torch.float32, torch.int32),
        (torch.float32, torch.bfloat16, torch.uint32),
        (torch.float32, torch.float16, torch.int64),
        (torch.float16, torch.float16, torch.int32),
        (torch.bfloat16, torch.bfloat16, torch.int64),
        (torch.float64, torch.float64, torch.uint32),
    ],
)
def test_each_row_meets_its_expert(
    dtype: torch.dtype, weight_dtype: torch.dtype, index_dtype: torch.dtype
) -> None:
    for tokens, inputs, outputs in SIZES:
        x, index = draw(tokens, inputs, dtype=dtype), route(tokens, 2).to(index_dtype)
        weight = weights(EXPERTS, outputs, inputs, dtype=weight_dtype)
        for given in [x, weight, index], [x, weight, index, draw(EXPERTS, outputs, dtype=dtype)]:
            (result,) = call_fast(wick.indexed_linear, *given)
            assert result.dtype == dtype
            assert_close(result, expected(*given))


@pytest.mark.parametrize(
    ("own", "slots"), [((), ()), ((), (1,)), ((3,), (3,)), ((1,), (3,)), ((2, 3), (2, 3))]
)
def test_x_may_have_slots_and_any_layout(own: tuple[int, ...], slots: tuple[int, ...]) -> None:
    given = [draw(9, *own, 40), weights(EXPERTS, 21, 40), route(9, *slots), draw(EXPERTS, 21)]
    for inputs in layouts(given):
        assert_close(call(wick.indexed_linear, *inputs), expected(*given))


@pytest.mark.parametrize("counts", [(70, 0, 0, 0, 0), (0, 0, 0, 0, 70), (1, 0, 66, 0, 3)])
def test_an_unused_expert_is_not_read(counts: tuple[int, ...]) -> None:
    index = torch.arange(EXPERTS).repeat_interleave(torch.tensor(counts))[torch.randperm(70)]
    x, weight, bias = draw(70, 32), weights(EXPERTS, 20, 32), draw(EXPERTS, 20)
    is_unused = torch.tensor(counts) == 0
    weight[is_unused], bias[is_unused] = torch.nan, torch.nan
    result = call(wick.indexed_linear, x, weight, index, bias)
    assert_close(result, expected(x, weight, index, bias))


def test_experts_may_outnumber_the_rows() -> None:
    given = draw(3, 8), weights(1500, 4, 8), torch.tensor([[1499, 0], [256, 256], [1024, 255]])
    assert_close(call(wick.indexed_linear, *given), expected(*given))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_weights_may_be_packed(dtype: torch.dtype) -> None:
    for tokens, inputs, outputs in SIZES:
        x, index = draw(tokens, inputs, dtype=dtype), route(tokens, 2)
        weight = weights(EXPERTS, outputs, inputs, dtype=dtype)
        bias, packed = (
            draw(EXPERTS, outputs, dtype=dtype),
            wick.pack(send(weight), "indexed_linear"),
        )
        result = call_fast(wick.indexed_linear, x, packed, index, bias)
        assert_close(result, expected(x, weight, index, bias))


@pytest.mark.parametrize("format", ["q4_k", "iq2_xs"] if ON_GPU else sorted(wick.get_formats()))
@pytest.mark.parametrize("tokens", [1, 37])
def test_weights_may_be_quantized(format: str, tokens: int) -> None:
    """Each block of x is of whole numbers up to 127, which rounding to 8 bits keeps."""
    x, index = torch.randint(-127, 128, (tokens, 256)).float(), route(tokens, 2)
    x[:, ::16], bias = 127, draw(EXPERTS, 19)
    blocks, values = at_random(format, EXPERTS, 19, 256)
    exact = {"precision": "f32"} if format in ("nf4", "fp4") else {}  # or levels have 15 bits
    wanted, packed = expected(x, values, index, bias), wick.pack(blocks, "indexed_linear", **exact)
    assert_close(call(wick.indexed_linear, x, blocks, index, bias, **exact), wanted)
    assert_close(call_fast(wick.indexed_linear, x, packed, index, bias, **exact), wanted)


@pytest.mark.parametrize("tokens", [1, 37])
def test_experts_may_share_a_column_map(tokens: int) -> None:
    x, index, bias = whole_bytes(tokens, 201), route(tokens, 2), draw(EXPERTS, 19)
    blocks, values = with_map(EXPERTS, 19, 201, stored=256)
    for weight in blocks, wick.pack(blocks, "indexed_linear"):
        assert_close(
            call(wick.indexed_linear, x, weight, index, bias), expected(x, values, index, bias)
        )


@on_cpu_only
@pytest.mark.parametrize(
    ("tokens", "slots", "inputs", "outputs"),
    [(0, 2, 8, 4), (3, 0, 8, 4), (3, 2, 0, 4), (3, 2, 8, 0)],
)
def test_any_axis_may_be_empty(tokens: int, slots: int, inputs: int, outputs: int) -> None:
    given = draw(tokens, inputs), draw(EXPERTS, outputs, inputs), route(tokens, slots)
    bias = draw(EXPERTS, outputs)
    assert_close(call(wick.indexed_linear, *given, bias), expected(*given, bias))


@on_cpu_only
@pytest.mark.parametrize("tokens", [1, 8, 700])
def test_no_bit_depends_on_the_threads(tokens: int) -> None:
    index = (torch.rand(tokens, 3) ** 4 * EXPERTS).long()
    given = draw(tokens, 520), weights(EXPERTS, 390, 520), index
    assert_close(same_on_any_threads(wick.indexed_linear, *given), expected(*given))


@pytest.mark.parametrize("tokens", [1, 40])
@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        (torch.int32, EXPERTS),
        (torch.int32, -1),
        (torch.uint32, 2**32 - 1),
        (torch.int64, 2**32 + 1),
    ],
)
def test_an_index_out_of_range_is_named(tokens: int, dtype: torch.dtype, bad: int) -> None:
    index = route(tokens, 2)
    index[-1, -1] = bad
    with refused("indexed_linear: ", f"index {bad} is out of range", "weight", str(EXPERTS)):
        call(wick.indexed_linear, draw(tokens, 32), draw(EXPERTS, 8, 32), index.to(dtype))


@pytest.mark.parametrize(
    ("shapes", "pieces"),
    [
        ({"x": (6, 31)}, ["x has shape [6, 31]", "weight has shape [5, 8, 32]"]),
        ({"index": (7, 2)}, ["x has shape [6, 32]", "index has shape [7, 2]"]),
        ({"bias": (5, 9)}, ["bias has shape [5, 9]", "[5, 8, 32]"]),
        ({"bias": (4, 8)}, ["bias has shape [4, 8]", "[5, 8, 32]"]),
        ({"x": (6, 3, 32)}, ["x", "[6, 3, 32]"]),
        ({"weight": (8, 32)}, ["weight", "[8, 32]"]),
    ],
)
def test_shapes_that_disagree_are_named(shapes: dict[str, Any], pieces: list[str]) -> None:
    shapes = {"x": (6, 32), "weight": (5, 8, 32), "index": (6, 2), "bias": (5, 8)} | shapes
    x, weight, index, bias = (torch.zeros(shape) for shape in shapes.values())
    with refused("indexed_linear: ", *pieces):
        call(wick.indexed_linear, x, weight, index.long(), bias)
