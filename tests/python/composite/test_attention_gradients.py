"""The gradients of `softmax_over`, against PyTorch's autograd in f64."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import torch
from calling import (
    IS_THOROUGH,
    ON_GPU,
    assert_backward,
    assert_close,
    call,
    call_fast,
    draw,
    gradients,
    layouts,
    on_cpu_only,
    quantized,
    same_on_any_threads,
    send,
    weights,
    widened,
)
from torch import Tensor

import wick
from support import command, refused

SOURCE = Path(__file__).with_name("attention_ops.lua")

# Queries and keys. A CPU's tile has a few hundred of each, and a GPU's 1,024.
LENGTHS = [(9, 14), (14, 9)] + ([(5, 1030)] if ON_GPU else [(1, 5), (530, 601), (601, 300)])
each_length = pytest.mark.parametrize(("queries", "keys"), LENGTHS)


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(SOURCE)


def distances(queries: int, keys: int) -> Tensor:
    """How far each key is before each query, if the last of both are level."""
    return torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)


def weigh(scores: Tensor, seen: Tensor) -> Tensor:
    """A softmax that gives zeros for a query that sees nothing."""
    sees = seen.any(-1, keepdim=True)
    return torch.where(seen | ~sees, scores, -torch.inf).softmax(-1) * sees


def for_each_head(x: Tensor, heads: int) -> Tensor:
    return x.repeat_interleave(heads // x.shape[-3], -3)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    sinks: Tensor | None = None,
    lengths: Tensor | None = None,
    causal: bool = False,
    window: int = 10**6,
    scale: float | None = None,
    softcap: float = 0,
) -> Tensor:
    heads, queries, keys = q.shape[-3], q.shape[-2], k.shape[-2]
    scores = q @ for_each_head(k, heads).mT * (scale or q.shape[-1] ** -0.5)
    scores = softcap * (scores / softcap).tanh() if softcap else scores
    unused = torch.tensor(0) if lengths is None else keys - lengths[..., None, None, None]
    back = distances(queries, keys) - unused
    seen = (torch.arange(keys) < keys - unused) & ((back >= 0) & (back < window) | (not causal))
    if mask is not None:
        seen = seen & (mask != -torch.inf if mask.is_floating_point() else mask != 0)
        scores = scores + (mask.nan_to_num(neginf=0) if mask.is_floating_point() else 0)
    scores, seen = torch.broadcast_tensors(scores, seen)
    if sinks is not None:
        scores = torch.cat([scores, sinks[:, None, None].expand_as(scores[..., :1])], -1)
        seen = torch.cat([seen, torch.ones_like(seen[..., :1])], -1)
    return weigh(scores, seen)[..., :keys] @ for_each_head(v, heads)


def cache(queries: int, keys: int, dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
    shapes = {"q": (2, 4, queries, 8), "k": (2, 2, keys, 8), "v": (2, 2, keys, 5)}
    return {name: draw(*shape, dtype=dtype) for name, shape in shapes.items()}


def assert_gradients(
    inputs: dict[str, Tensor],
    spoilt: dict[str, Tensor] | None = None,
    backward: Any = None,
    function: Callable[..., Tensor] = attention,
    **params: Any,
) -> dict[str, Tensor]:
    """Wick gets the `spoilt` inputs in place of the others."""

    def by_position(*given: Tensor) -> Tensor:
        return function(**dict(zip(inputs, given, strict=True)), **params)

    backward, given = backward or wick.attention_backward, list(inputs.values())
    seed = draw(*by_position(*widened(given)).shape, dtype=given[0].dtype)
    sent = {name: send(x) for name, x in (inputs | (spoilt or {})).items()}
    names = (name.removeprefix("grad_") for name in backward._facts.outputs)
    found = dict(zip(names, call(backward, seed, **sent, **params), strict=True))
    own = [found[name] for name, x in inputs.items() if x.is_floating_point()]
    assert_close(own, gradients(by_position, [seed], given))
    assert all(x.numel() == 0 for name, x in found.items() if name not in inputs)
    return found


@each_length
@pytest.mark.parametrize(
    "params",
    [{"causal": True}, {}, {"causal": True, "window": 70, "scale": 0.2}, {"softcap": 1.5}],
    ids=str,
)
def test_attention(queries: int, keys: int, params: dict[str, Any]) -> None:
    assert_gradients(cache(queries, keys), **params)


@on_cpu_only
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16], ids=str)
def test_dtypes(dtype: torch.dtype) -> None:
    inputs = cache(300, 530, dtype) | {"mask": draw(300, 530, dtype=dtype)}
    assert_gradients(inputs | {"sinks": draw(4, dtype=dtype)}, causal=True)


@pytest.mark.parametrize("axes", ["bhij", "ij", "b11j", "h1j"])
@each_length
def test_a_float_mask_gets_a_gradient(queries: int, keys: int, axes: str) -> None:
    sizes = {"b": 2, "h": 4, "i": queries, "j": keys, "1": 1}
    mask = draw(*(sizes[axis] for axis in axes))
    mask = mask.masked_fill(torch.rand(mask.shape) < 0.2, -torch.inf)
    assert_gradients(cache(queries, keys) | {"mask": mask, "sinks": draw(4)})


@each_length
def test_what_is_hidden_may_hold_anything(queries: int, keys: int) -> None:
    """Keys are past a length or masked, and the first query sees none."""
    lengths, mask = torch.tensor([keys - 2, 0]), torch.rand(queries, keys) < 0.8
    mask[:, 1] = mask[0] = False
    inputs = cache(queries, keys) | {"mask": mask, "lengths": lengths}
    hidden = (torch.arange(keys) >= lengths[:, None]) | (torch.arange(keys) == 1)
    spoilt = {name: inputs[name].clone() for name in "qkv"}
    spoilt["k"].transpose(1, 2)[hidden] = spoilt["q"][:, :, 0] = torch.nan
    spoilt["v"].transpose(1, 2)[hidden] = torch.inf
    for params in {}, {"softcap": 2.0, "causal": True}:
        found = assert_gradients(inputs, spoilt, **params)
        assert not found["q"][:, :, 0].any()
        assert not any(found[name].transpose(1, 2)[hidden].any() for name in "kv")


@on_cpu_only
@pytest.mark.parametrize(
    ("of_q", "of_k", "of_v"),
    [((3, 1, 2), (5, 1), (1, 5, 1)), ((40, 6), (40, 6), (6,)), ((2,), (3, 2), (3, 2))],
    ids=str,
)
@pytest.mark.parametrize("length", [70, 270])
def test_batches_broadcast(of_q: Any, of_k: Any, of_v: Any, length: int) -> None:
    shapes = {"q": of_q, "k": of_k, "v": of_v}
    assert_gradients({name: draw(*shape, length, 4) for name, shape in shapes.items()}, causal=True)


@on_cpu_only
@pytest.mark.parametrize(("queries", "keys"), [(0, 3), (3, 0)])
def test_nothing_to_attend_to(queries: int, keys: int) -> None:
    assert_gradients(cache(queries, keys), causal=True)


@each_length
def test_pages(ops: Any, queries: int, keys: int) -> None:
    """The two sequences share their first page. What they don't use holds anything."""

    def paged(q: Tensor, k_pool: Tensor, v_pool: Tensor, pages: Tensor, **others: Any) -> Tensor:
        k, v = (pool[pages].transpose(1, 2).flatten(2, 3) for pool in (k_pool, v_pool))
        return attention(q, k, v, **others)

    count = keys // 4 + 2
    pages, lengths = torch.randperm(2 * count).view(2, count), torch.tensor([keys, keys - 1])
    pages[1, 0] = pages[0, 0]
    inputs = {"q": draw(2, 4, queries, 8), "k_pool": draw(2 * count, 2, 4, 8)}
    inputs |= {"v_pool": draw(2 * count, 2, 4, 5), "pages": pages, "lengths": lengths}
    spoilt = {name: inputs[name].clone() for name in ("k_pool", "v_pool", "pages")}
    for name in "k_pool", "v_pool":
        spoilt[name][pages[:, -1]] = torch.nan
    spoilt["pages"][:, -1] = torch.tensor([-1, 2**40])
    assert_gradients(inputs, spoilt, ops.paged_backward, paged, causal=True)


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


@on_cpu_only
@pytest.mark.parametrize("key_heads", [1, 4])
def test_bits_do_not_depend_on_threads(key_heads: int) -> None:
    """With one key head, threads share each tile. With four, they take whole heads."""
    k, v = (draw(key_heads, 601, 32) for _ in "kv")
    given = draw(4, 530, 32), draw(4, 530, 32), k, v
    same_on_any_threads(wick.attention_backward, *given, causal=True)
    same_on_any_threads(wick.attention_backward, *given, draw(530, 601))


@on_cpu_only
def test_no_call_is_slow(ops: Any) -> None:
    call_fast(wick.attention_backward, draw(2, 4, 300, 5), *cache(300, 300).values(), causal=True)
    call_fast(ops.alibi_backward, draw(2, 4, 300, 5), *alibi_inputs(2, 300, 300))


@on_cpu_only
def test_the_workspace_is_linear_in_the_length() -> None:
    def workspace(length: int) -> int:
        text = command("explain", "attention_backward", *[f"f32:2x{length}x16"] * 4)
        return int(re.findall(r"workspace: (\d+) bytes", text)[-1])

    assert workspace(2**16) - workspace(2**15) <= 2**15 * 2 * 16 * 4 * 5  # five copies of q


@on_cpu_only
def test_the_tiles_that_causality_hides_are_skipped() -> None:
    arguments = ["explain", "attention_backward", *["f32:2x4096x16"] * 4]
    assert "skip the keys" not in command(*arguments)
    found = re.search(r"by (\d+) of 4096 by .*\n.*keys from (\d+)", command(*arguments, "causal=1"))
    assert found
    assert found[1] == found[2]


@on_cpu_only
def test_a_window_may_be_the_largest_integer() -> None:
    inputs = cache(14, 9) | {"lengths": torch.tensor([3, 9], dtype=torch.int32)}
    assert_gradients(inputs, causal=True, window=2**63 - 1)


@on_cpu_only
def test_autograd() -> None:
    inputs = {name: x.double().requires_grad_() for name, x in cache(5, 7).items()}
    inputs["sinks"], mask = draw(4).double().requires_grad_(), torch.rand(5, 7) < 0.7
    found, wanted = (
        torch.autograd.grad(op(**inputs, mask=mask, causal=True).square().sum(), [*inputs.values()])
        for op in (wick.differentiable(wick.attention), attention)
    )
    assert_close(found, wanted)


def test_bad_input(ops: Any) -> None:
    grad, (q, k, v) = draw(2, 4, 3, 32), (draw(2, 4, 3, 32) for _ in "qkv")
    with refused("attention_backward: k", "q8_0"):
        call(wick.attention_backward, grad, q, quantized(k, "q8_0")[0], quantized(v, "q8_0")[0])
    with refused("attention_backward:", "4"):
        call(wick.attention_backward, grad, q, k, v, lengths=send(torch.tensor([3, 4])))
    with refused("paged_backward:", "index 2"):
        call(ops.paged_backward, grad, q, k, v, torch.tensor([[0], [2]]), torch.tensor([3, 1]))


@on_cpu_only
def test_wick_check() -> None:
    assert "1 passed" in command("check", SOURCE, "--op", "alibi_backward", "--samples", 1500)


@pytest.mark.skipif(not IS_THOROUGH, reason="it has many signatures to compile")
def test_every_signature_of_pages_with_the_log_sum_exp(tmp_path: Path) -> None:
    source = tmp_path / "paged.lua"
    source.write_text("paged_backward = backward(paged_attention_with_lse)")
    assert "0 failed" in command("check", source)
