"""The templates of softmax_ops.lua and of the example, against PyTorch in f64."""

import ctypes
import math
import mmap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from calling import (
    ON_GPU,
    assert_close,
    at_random,
    call,
    call_fast,
    draw,
    layouts,
    on_cpu_only,
    quantized,
    same_on_any_threads,
    weights,
    widened,
)
from torch import Tensor

import wick
from support import refused

ROOT = Path(__file__).parents[3]
HEADS, KEY_HEADS, DIM, WIDTH = 4, 2, 32, 64
QUERIES, KEYS = (19, 82) if ON_GPU else (101, 610)
several_tiles_and_one_query = pytest.mark.parametrize("queries", [QUERIES, 1])


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(Path(__file__).with_name("softmax_ops.lua"))


@pytest.fixture(scope="module")
def copies(tmp_path_factory: pytest.TempPathFactory) -> Any:
    """The built-in template and the example, as one file of a user's."""
    path = tmp_path_factory.mktemp("softmax") / "copies.lua"
    folders = "templates", "examples/ops"
    path.write_text("".join((ROOT / folder / "attention.lua").read_text() for folder in folders))
    return wick.compile(path)


def mean(scores: Tensor, v: Tensor) -> Tensor:
    """A row with no key to see gives zeros."""
    return scores.softmax(-1).nan_to_num() @ v


def only(condition: Tensor, scores: Tensor) -> Tensor:
    return scores.where(condition, -math.inf)


def places(queries: int, keys: int) -> tuple[Tensor, Tensor]:
    return torch.arange(keys - queries, keys)[:, None], torch.arange(keys)


def attend(adjust: Callable[..., Tensor], q: Tensor, k: Tensor, v: Tensor, *rest: Tensor) -> Tensor:
    k, v = (x.repeat_interleave(q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    return mean(adjust(q @ k.mT, *places(q.shape[-2], k.shape[-2]), *rest), v)


def heads_of(queries: int, keys: int = KEYS, key_heads: int = KEY_HEADS) -> list[Tensor]:
    return [weights(HEADS, queries, DIM), draw(key_heads, keys, DIM), draw(key_heads, keys, WIDTH)]


def integers(end: int, *shape: int) -> Tensor:
    return torch.randint(end, shape, dtype=torch.int32)


def ids(keys: int) -> Tensor:
    return (torch.rand(keys) < 0.02).cumsum(0)


# The score, and the other inputs for so many queries and keys.
HOOKS: dict[str, tuple[Callable[..., Tensor], Callable[[int, int], list[Tensor]]]] = {
    "biased": (
        lambda s, i, j, a, b, c: s * a[..., None] + b + c[:, abs(i - j)],
        lambda m, n: [draw(HEADS, m), draw(n), draw(HEADS, max(m, n))],
    ),
    "by_head_and_key": (
        lambda s, i, j, sums: s + sums[:, i] - sums[:, None],
        lambda m, n: [draw(HEADS, n)],
    ),
    "by_pair": (
        lambda s, i, j, kinds, biases: s + biases[:, kinds],
        lambda m, n: [integers(5, m, n), draw(HEADS, 5)],
    ),
    "masked": (
        lambda s, i, j, mask, bias: only(mask > 0, s) + bias,
        lambda m, n: [(draw(m, n) > 0) & (draw(n) > 0), draw(HEADS, m, n)],
    ),
}

# Which keys each query sees, and the other inputs for so many keys.
SIGHTS: dict[str, tuple[Callable[..., Tensor], Callable[[int], list[Tensor]]]] = {
    "two_sided": (lambda i, j: (j >= i - 20) & (j <= i + 7), lambda n: []),
    "nearby": (lambda i, j: abs(i - j) <= 20, lambda n: []),
    "prefixed": (lambda i, j: (j <= i) | (j < KEYS - 10), lambda n: []),
    "started": (
        lambda i, j, starts: (j >= starts[i]) & (j <= i),
        lambda n: [torch.arange(n, dtype=torch.int32) - 40 + integers(45, n)],
    ),
    "chunked": (lambda i, j: i // 32 == j // 32, lambda n: []),
    "documents": (lambda i, j, ids: ids[i] == ids[j], lambda n: [ids(n)]),
    "documents.i32": (lambda i, j, ids: ids[i] == ids[j], lambda n: [ids(n).int()]),
    "dilated": (lambda i, j: ((i - j) % 3 == 0) & (j <= i), lambda n: []),
    "streaming": (lambda i, j: (j <= i) & ((j < 4) | (i - j < 30)), lambda n: []),
    "block_sparse": (
        lambda i, j, blocks: (blocks[:, i // 64, j // 64] > 0) & (abs(i - j) < 70),
        lambda n: [draw(HEADS, n // 64 + 1, n // 64 + 1) > 0],
    ),
}


@several_tiles_and_one_query
@pytest.mark.parametrize("key_heads", [KEY_HEADS, HEADS])
@pytest.mark.parametrize("name", HOOKS)
def test_a_score_takes_any_input(ops: Any, name: str, key_heads: int, queries: int) -> None:
    adjust, others = HOOKS[name]
    inputs = heads_of(queries, KEYS, key_heads) + others(queries, KEYS)
    expected = attend(adjust, *widened(inputs))
    assert_close(call_fast(getattr(ops, name), *inputs), expected)
    for laid in layouts(inputs):
        assert_close(same_on_any_threads(getattr(ops, name), *laid), expected)


@several_tiles_and_one_query
@pytest.mark.parametrize("name", SIGHTS)
def test_hidden_keys_may_hold_anything(ops: Any, name: str, queries: int) -> None:
    sees, others = SIGHTS[name]
    op, (q, k, v), rest = getattr(ops, name.partition(".")[0]), heads_of(queries), others(KEYS)
    seen = sees(*places(queries, KEYS), *rest)
    (result,) = call_fast(op, q, k, v, *rest)
    assert_close(result, attend(lambda s, i, j: only(seen, s), *widened([q, k, v])))
    hidden = ~seen.reshape(-1, KEYS).any(0)
    k[:, hidden] = v[:, hidden] = math.nan
    assert torch.equal(same_on_any_threads(op, q, k, v, *rest)[0], result)


def unreadable(x: Tensor, first: int, end: int) -> Tensor:
    """A copy of one head, some of whose rows end the process if they are read."""
    copy = torch.frombuffer(mmap.mmap(-1, x.nbytes), dtype=x.dtype).view(x.shape).copy_(x)
    rows = copy[0, first:end]
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(rows.data_ptr()), rows.nbytes, 0) == 0
    return copy


@on_cpu_only
@several_tiles_and_one_query
@pytest.mark.parametrize("name", [name for name in SIGHTS if name not in ("prefixed", "dilated")])
def test_hidden_tiles_are_not_read(ops: Any, name: str, queries: int) -> None:
    keys, hidden = 4096, (1024, 3072)
    op, (q, k, v) = getattr(ops, name.partition(".")[0]), heads_of(queries, keys, 1)
    rest, params = SIGHTS[name][1](keys), {}
    if name == "block_sparse":
        rest[0][..., 8:56], params = False, {"reach": keys}
    found = op(q, unreadable(k, *hidden), unreadable(v, *hidden), *rest, **params)
    assert torch.equal(found, op(q, k, v, *rest, **params))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@several_tiles_and_one_query
def test_other_dtypes(ops: Any, dtype: torch.dtype, queries: int) -> None:
    adjust, others = HOOKS["biased"]
    inputs = [x.to(dtype) for x in heads_of(queries) + others(queries, KEYS)]
    assert_close(same_on_any_threads(ops.biased, *inputs), attend(adjust, *widened(inputs)))


@on_cpu_only
@pytest.mark.parametrize(("queries", "keys"), [(0, 9), (9, 0), (0, 0), (60, 9)])
@pytest.mark.parametrize("name", ["biased", "by_pair", "masked"])
def test_few_keys_or_none(ops: Any, name: str, queries: int, keys: int) -> None:
    adjust, others = HOOKS[name]
    inputs = heads_of(queries, keys) + others(queries, keys)
    assert_close(call(getattr(ops, name), *inputs), attend(adjust, *widened(inputs)))


def test_a_window_may_be_the_largest_integer(ops: Any) -> None:
    inputs, most = heads_of(20, 50), 2**63 - 1
    found = call(ops.two_sided, *inputs, before=most, after=most)
    assert_close(found, attend(lambda s, i, j: s, *widened(inputs)))


@on_cpu_only
def test_no_dim_or_no_width(ops: Any) -> None:
    q, k, v = heads_of(20, 50)
    for inputs in [q[..., :0], k[..., :0], v], [q, k, v[..., :0]]:
        expected = attend(lambda s, i, j: only(abs(i - j) <= 20, s), *widened(inputs))
        assert_close(call(ops.nearby, *inputs), expected)


@several_tiles_and_one_query
def test_sinks_and_lengths(ops: Any, queries: int) -> None:
    (q, k, v), sinks, lengths = heads_of(queries), draw(HEADS) + 5, integers(KEYS + 1, queries)

    def adjust(s: Tensor, _: Tensor, j: Tensor) -> Tensor:
        return only(j < lengths[:, None], s).where(j < KEYS, sinks.double()[:, None, None])

    expected = attend(adjust, *widened([q, *(F.pad(x, (0, 0, 0, 1)) for x in (k, v))]))
    assert_close(same_on_any_threads(ops.with_options, q, k, v, sinks, lengths), expected)
    lengths[-1] = KEYS + 1
    with refused(f"the length {KEYS + 1} is out of range"):
        call(ops.with_options, q, k, v, sinks, lengths)


def turned(x: Tensor, angles: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    angles = angles[-len(x) :].repeat(1, 2)
    return x * angles.cos() + torch.cat([-high, low], -1) * angles.sin()


def rows_of(queries: int) -> list[Tensor]:
    return [x[0] for x in heads_of(queries)]


def causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attend(lambda s, i, j: only(j <= i, s), q, k, v)


def fp8(x: Tensor) -> Tensor:
    return x.to(torch.float8_e4m3fn)


# The formula, and its inputs for so many queries.
FORMS: dict[str, tuple[Callable[..., Tensor], Callable[[int], list[Tensor]]]] = {
    "heads_last": (
        lambda q, k, v, scales: mean(
            torch.einsum("h,ihc,jhc->hij", scales, q, k), v.transpose(0, 1)
        ).transpose(0, 1),
        lambda m: [
            *(x.transpose(0, 1).contiguous() for x in heads_of(m, KEYS, HEADS)),
            draw(HEADS),
        ],
    ),
    "one_key_head": (
        lambda q, k, v: causal(q.transpose(0, 1) / 2, k[None], v[None]).transpose(0, 1),
        lambda m: [weights(m, HEADS, DIM), *rows_of(m)[1:]],
    ),
    "pooled": (
        lambda probe, x: mean((x @ probe / 4)[:, None], x)[:, 0],
        lambda m: [draw(DIM), draw(m, KEYS, DIM)],
    ),
    "regressed": (lambda q, k, y: mean(q @ k.T, y), lambda m: [*rows_of(m)[:2], draw(KEYS) + 1]),
    "soft_argmax": (
        lambda q, k: mean(q @ k.T, torch.arange(KEYS).double()),
        lambda m: rows_of(m)[:2],
    ),
    "unsunk": (lambda q, k: (q @ k.T).logsumexp(-1).sub(6).sigmoid(), lambda m: rows_of(m)[:2]),
    "log_partition": (lambda q, k: (q @ k.T).logsumexp(-1), lambda m: rows_of(m)[:2]),
    "rotary": (
        lambda q, k, v, angles: mean(turned(q, angles) @ turned(k, angles).T, v),
        lambda m: [*rows_of(m), draw(KEYS, DIM // 2)],
    ),
    "cosine": (lambda q, k, v: mean(8 * F.normalize(q) @ F.normalize(k).T, v), rows_of),
    "narrow": (
        lambda q, k, v, scales: mean(q @ k.T * scales, v * scales[:, None]),
        lambda m: [weights(m, DIM), fp8(draw(KEYS, DIM)), fp8(draw(KEYS, WIDTH)), torch.rand(KEYS)],
    ),
    "two_products": (
        lambda q, k, v, q2, k2: mean(q @ k.T + q2 @ k2.T, v),
        lambda m: [*rows_of(m), weights(m, 8), draw(KEYS, 8)],
    ),
    "picked": (
        lambda q, k, v, slots: mean(q @ k[slots].T, v[slots]),
        lambda m: [*rows_of(m), integers(KEYS, KEYS // 2)],
    ),
    "picked_by_query": (
        lambda q, k, v, slots: mean(q[:, None] @ k[slots].mT, v[slots])[:, 0],
        lambda m: [*rows_of(m), integers(KEYS, m, 77)],
    ),
    "laplacian": (lambda q, k, v: mean(-torch.cdist(q, k, 1), v), rows_of),
    "gated": (
        lambda q, k, v, gate: attend(lambda s, i, j: s, q, k, v) * gate.sigmoid(),
        lambda m: [*heads_of(m), draw(HEADS, m, WIDTH)],
    ),
    "projected": (
        lambda q, k, v, weight: causal(q / DIM**0.5, k, v) @ weight.T,
        lambda m: [*heads_of(m), weights(24, WIDTH)],
    ),
}


@several_tiles_and_one_query
@pytest.mark.parametrize("name", FORMS)
def test_other_forms(ops: Any, name: str, queries: int) -> None:
    formula, inputs_for = FORMS[name]
    inputs = inputs_for(queries)
    assert_close(same_on_any_threads(getattr(ops, name), *inputs), formula(*widened(inputs)))


@several_tiles_and_one_query
def test_an_index_out_of_range_is_refused(ops: Any, queries: int) -> None:
    q, k, v = heads_of(queries)
    kinds = integers(5, queries, KEYS)
    kinds[-1, KEYS // 2] = 5
    with refused("index 5", "biases"):
        call(ops.by_pair, q, k, v, kinds, draw(HEADS, 5))
    with refused("by_distance"):
        call(ops.biased, q, k, v, draw(HEADS, queries), draw(KEYS), draw(HEADS, KEYS - 1))
    with refused("by_key"):
        call(ops.biased, q, k, v, draw(HEADS, queries), draw(KEYS - 1), draw(HEADS, KEYS))
    with refused("by_query"):
        call(ops.biased, q, k, v, draw(HEADS - 1, queries), draw(KEYS), draw(HEADS, KEYS))
    with refused("mask"):
        call(ops.masked, q, k, v, draw(queries, KEYS - 1) > 0, draw(HEADS, queries, KEYS))
    with refused("index -1"):
        call(ops.picked, q[0], k[0], v[0], integers(KEYS, 99).index_fill(0, torch.tensor(70), -1))
    with refused("k"):
        call(ops.nearby, q, k[:1], v)
    with refused("k"):
        call(ops.nearby, q[:3], k, v)


@several_tiles_and_one_query
def test_a_template_calls_attention_on_a_quantized_cache(ops: Any, queries: int) -> None:
    q, k, v, weight = FORMS["projected"][1](queries)
    (k_blocks, k), (v_blocks, v) = quantized(k, "q8_0"), quantized(v, "q4_0")
    expected = FORMS["projected"][0](*widened([q, k, v, weight]))
    assert_close(call(ops.projected, q, k_blocks, v_blocks, weight), expected)


@several_tiles_and_one_query
@pytest.mark.parametrize("formats", ["iq2_xs nvfp4", "iq1_m tq1_0", "nf4 u4_g16", "u4_g16 f8_g32"])
def test_a_cache_may_be_in_any_kind_of_format(formats: str, queries: int) -> None:
    q = weights(HEADS, queries, 256)
    (k_blocks, k), (v_blocks, v) = (at_random(each, KEY_HEADS, 82, 256) for each in formats.split())
    expected = attend(lambda s, i, j: s / 16, *widened([q, k, v]))
    assert_close(call(wick.attention, q, k_blocks, v_blocks), expected)


@several_tiles_and_one_query
@pytest.mark.parametrize("format", [None, "q8_0"])
def test_a_template_calls_paged_attention(ops: Any, format: str | None, queries: int) -> None:
    q, pools = draw(2, HEADS, queries, DIM), [draw(50, KEY_HEADS, 16, DIM) for _ in "kv"]
    pages, lengths = (
        integers(50, 2, KEYS // 16),
        torch.tensor([KEYS - 5, KEYS // 4], dtype=torch.int32),
    )
    given, pools = zip(*(quantized(x, format) if format else (x, x) for x in pools), strict=True)
    (result,) = call(ops.paged, q, *given, pages, lengths)
    for b, length in enumerate(lengths):
        k, v = (x[pages[b]].transpose(0, 1).flatten(1, 2)[:, :length] for x in pools)
        assert_close(result[b], q[b] + causal(*widened([q[b] / DIM**0.5, k, v])))


def test_only_a_weight_can_be_packed(ops: Any) -> None:
    q, k, v, weight = FORMS["projected"][1](3)
    packed = wick.pack(weight, op=ops.projected)
    assert_close(ops.projected(q, k, v, packed), ops.projected(q, k, v, weight))
    with refused("nearby takes no packed weight"):
        wick.pack(k, op=ops.nearby)
    with refused("k cannot be packed"):
        ops.log_partition(q[0], wick.pack(k[0]))


@several_tiles_and_one_query
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_copy_of_the_template_gives_the_same_bits(
    copies: Any, dtype: torch.dtype, queries: int
) -> None:
    q, k, v = (x.to(dtype) for x in heads_of(queries))
    mask = draw(queries, KEYS)
    pools = [x[:, 2:].view(KEY_HEADS, -1, 8, x.shape[-1]).transpose(0, 1) for x in (k, v)]
    for name, inputs, params in [
        ("attention", [q, k, v], {}),
        ("attention", [q, k, v, mask > 0], {"causal": True, "window": KEYS // 3}),
        ("attention", [q, k, v, mask.to(dtype)], {"softcap": 3}),
        ("paged_attention", [q, *pools, integers(KEYS // 8, 10), torch.tensor(77).int()], {}),
    ]:
        found, expected = (call(getattr(each, name), *inputs, **params) for each in (copies, wick))
        assert torch.equal(*found, *expected)


def t5_buckets(ahead: Tensor, is_causal: bool) -> Tensor:
    """Counts the buckets' first distances that each has reached."""
    if is_causal:
        firsts = [*range(1, 17), 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113]
        return (-ahead[..., None] >= torch.tensor(firsts)).sum(-1)
    firsts = [*range(1, 9), 12, 16, 23, 32, 46, 64, 91]
    return (ahead.abs()[..., None] >= torch.tensor(firsts)).sum(-1) + 16 * (ahead > 0)


@several_tiles_and_one_query
def test_the_examples(copies: Any, queries: int) -> None:
    inputs = [x[None] for x in heads_of(queries, KEYS, HEADS)]
    slopes, biases, documents = torch.rand(HEADS, 1, 1), draw(32, HEADS), ids(KEYS)
    i, j = places(queries, KEYS)

    def expected(bias: Any, seen: Tensor) -> Tensor:
        return attend(lambda s, *_: only(seen, s / DIM**0.5 + bias), *widened(inputs))

    found = call_fast(copies.alibi_attention, *inputs, slopes.flatten())
    assert_close(found, expected(slopes.double() * (j - i), j <= i))
    found = call_fast(copies.document_attention, *inputs, documents)
    assert_close(found, expected(0, (j <= i) & (documents[i] == documents[j])))
    for is_causal in False, True:
        buckets = t5_buckets(j - i, is_causal)
        found = call_fast(copies.t5_attention, *inputs, biases, causal=is_causal)
        assert_close(found, expected(biases.T[:, buckets], (j <= i) | (not is_causal)))
