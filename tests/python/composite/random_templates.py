"""Random templates with products in them. Each piece is written twice: in Lua, and in PyTorch.

A template's result is [..., t, n], and its sums run over k. In Lua, `b` is the index of "...".
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from calling import draw, weights
from torch import Tensor

EXPERTS, RANK = 3, 12
MOST_INPUTS = 6


class Sizes(NamedTuple):
    batch: tuple[int, ...]
    t: int
    k: int
    n: int


class Input(NamedTuple):
    axes: str
    make: Callable[[Sizes, torch.dtype], Tensor]
    dtype: str = ""


def integers(low: int, high: int, *shape: int, dtype: torch.dtype) -> Tensor:
    return torch.randint(low, max(high, low + 1), shape).to(dtype)


def values(dtype: torch.dtype, *shape: int, floats: Callable[..., Tensor] = draw) -> Tensor:
    if dtype.is_floating_point:
        return floats(*shape, dtype=dtype)
    return integers(torch.iinfo(dtype).min, torch.iinfo(dtype).max, *shape, dtype=dtype)


INPUTS = {
    "x": Input("... t k", lambda s, d: values(d, *s.batch, s.t, s.k)),
    "w": Input("n k", lambda s, d: values(d, s.n, s.k, floats=weights)),
    "other": Input("n k", lambda s, d: values(d, s.n, s.k, floats=weights)),
    "turned": Input("k n", lambda s, d: values(d, s.n, s.k, floats=weights).T.contiguous()),
    "experts": Input("e n k", lambda s, d: values(d, EXPERTS, s.n, s.k, floats=weights)),
    "down": Input("r k", lambda s, d: values(d, RANK, s.k, floats=weights)),
    "up": Input("n r", lambda s, d: values(d, s.n, RANK, floats=weights)),
    "gain": Input("k", lambda s, d: values(d, s.k)),
    "bias": Input("n", lambda s, d: values(d, s.n)),
    "scales": Input("n g", lambda s, d: values(d, s.n, (s.k + 7) // 8)),
    "residual": Input("... t n", lambda s, d: values(d, *s.batch[1:], s.t, s.n)),
    "bytes": Input("n k", lambda s, _: integers(-128, 128, s.n, s.k, dtype=torch.int8), "i8"),
    "nibbles": Input(
        "n k", lambda s, _: integers(0, 256, s.n, (s.k + 1) // 2, dtype=torch.uint8), "u8"
    ),
    "rows": Input("t", lambda s, _: integers(0, s.t, s.t, dtype=torch.int64), "i64"),
    "routes": Input("t", lambda s, _: integers(0, EXPERTS, s.t, dtype=torch.int32), "i32"),
}


class Piece(NamedTuple):
    """`$` in the Lua stands for what it is applied to. The function gets that after `v`, which
    holds the inputs, the sizes T, K and N, and the indices t, k and n as ranges."""

    lua: str
    function: Callable[..., Any]
    needs: str = ""


def rms(x: Tensor) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt()


def greatest(x: Tensor) -> Tensor:
    return F.pad(x, (0, 1), value=-torch.inf).amax(-1, keepdim=True)


def unpacked(v: Any) -> Tensor:
    return torch.stack([v.nibbles % 16, v.nibbles // 16], -1).flatten(1)[:, : v.K]


ROWS = [
    Piece("x(b, t, k)", lambda v: v.x),
    Piece("x(b, t, k)", lambda v: v.x),
    Piece("x(b, t, K - 1 - k)", lambda v: v.x.flip(-1)),
    Piece("x(b, (t + 1) % T, (k + 3) % K)", lambda v: v.x.roll((-1, -3), (-2, -1))),
    Piece("x(b, maximum(t - 2, 0), k)", lambda v: v.x[..., (v.t - 2).clamp(min=0), :]),
    Piece(
        "x(b, t, K - 1 - abs(K - 1 - 2 * k))", lambda v: v.x[..., v.K - 1 - abs(v.K - 1 - 2 * v.k)]
    ),
    Piece("padded(x, 1)(b, t, k - 1)", lambda v: F.pad(v.x, (1, 0), value=1)[..., :-1]),
    Piece("x(b, rows(t), k)", lambda v: v.x[..., v.rows, :], "rows"),
]
ON_ROWS = [
    Piece("$(b, t, k)", lambda v, x: x),
    Piece("relu($(b, t, k))", lambda v, x: x.relu()),
    Piece("$(b, t, k) * gain(k)", lambda v, x: x * v.gain, "gain"),
    Piece("$(b, t, k) + cast((t + k) % 3, x.dtype)", lambda v, x: x + (v.t[:, None] + v.k) % 3),
    Piece("where(le(k, t + 9), $(b, t, k), 0)", lambda v, x: x * (v.k <= v.t[:, None] + 9)),
]
ON_FLOAT_ROWS = [
    Piece("silu($(b, t, k))", lambda v, x: F.silu(x)),
    Piece(
        "$(b, t, k) * rsqrt(sum_over({ K }, function(j) return sqr($(b, t, j)) end) / K_ + 1e-5)",
        lambda v, x: rms(x),
    ),
    Piece(
        "exp($(b, t, k) - max_over({ K }, function(j) return $(b, t, j) end))",
        lambda v, x: (x - greatest(x)).exp(),
    ),
]
COLUMNS = [
    Piece("w(n, k)", lambda v: v.w),
    Piece("other(n, k)", lambda v: v.other, "other"),
    Piece("turned(k, n)", lambda v: v.turned.T, "turned"),
    Piece("w(N - 1 - n, k // 2)", lambda v: v.w.flip(0)[:, v.k // 2]),
    Piece("w(n, k) * scales(n, k // 8)", lambda v: v.w * v.scales[:, v.k // 8], "scales"),
    Piece("(w(n, k) - other(n, k))", lambda v: v.w - v.other, "other"),
]
FLOAT_COLUMNS = [
    Piece("cast(bytes(n, k), x.dtype) / 512", lambda v: v.bytes.double() / 512, "bytes"),
    Piece(
        "(cast(nibbles(n, k // 2) >> cast(k % 2 * 4, u8) & 15, x.dtype) - 8) / 32",
        lambda v: (unpacked(v).double() - 8) / 32,
        "nibbles",
    ),
]
# Of the rows, which are `$`, and the columns, which are `@`.
SUMS = [
    Piece("sum_over({ K }, function(k) return $(b, t, k) * @(n, k) end)", lambda v, x, w: x @ w.T),
    Piece("sum_over({ K }, function(k) return @(n, k) * $(b, t, k) end)", lambda v, x, w: x @ w.T),
    Piece(
        "sum_over({ K // 2 }, function(k) return $(b, t, 2 * k + 1) * @(n, k) end)",
        lambda v, x, w: x[..., 1::2] @ w[:, : v.K // 2].T,
    ),
    Piece(
        "sum_over({ K }, function(k) return -2 * $(b, t, k) * bias(n) * @(n, k) end)",
        lambda v, x, w: -2 * v.bias * (x @ w.T),
        "bias",
    ),
    Piece(
        f"sum_over({{ {RANK} }}, function(r) return up(n, r)\n"
        "      * sum_over({ K }, function(k) return $(b, t, k) * down(r, k) end) end)",
        lambda v, x, w: x @ v.down.T @ v.up.T,
        "down up",
    ),
]
FLOAT_SUMS = [
    Piece(
        "sum_over({ K }, function(k) return $(b, t, k) * experts(routes(t), n, k) end)",
        lambda v, x, w: sum(
            (x @ v.experts[e].T) * (v.routes == e)[:, None] for e in range(EXPERTS)
        ),
        "experts routes",
    ),
]
JOINS = [
    Piece("$(b, t, n) + @(b, t, n)", lambda v, y, z: y + z),
    Piece("$(b, t, n) * @(b, t, n)", lambda v, y, z: y * z),
    Piece(
        "where(lt(n, t), $(b, t, n), @(b, t, n))", lambda v, y, z: y.where(v.n < v.t[:, None], z)
    ),
]
FLOAT_JOINS = [Piece("swiglu($(b, t, n), @(b, t, n))", lambda v, y, z: F.silu(y) * z)]
AFTER = [
    Piece("3 * $(b, t, n)", lambda v, y: 3 * y),
    Piece("$(b, t, n) + bias(n)", lambda v, y: y + v.bias, "bias"),
    Piece("residual(b, t, n) - $(b, t, n)", lambda v, y: v.residual - y, "residual"),
    Piece("where(le(n, t), $(b, t, n), 1)", lambda v, y: y.where(v.n <= v.t[:, None], 1)),
    Piece("$(b, t, n) + $(b, t, N - 1 - n)", lambda v, y: y + y.flip(-1)),
]
FLOAT_AFTER = [
    Piece("gelu($(b, t, n))", lambda v, y: F.gelu(y)),
    Piece("tanh($(b, t, n) / 8) * 8", lambda v, y: (y / 8).tanh() * 8),
    Piece(
        "$(b, t, n) * rsqrt(sum_over({ N }, function(j) return sqr($(b, t, j)) end) + 1)",
        lambda v, y: y * (y.square().sum(-1, keepdim=True) + 1).rsqrt(),
    ),
    Piece(
        "$(b, t, n) - max_over({ N }, function(j) return $(b, t, j) end)",
        lambda v, y: y - greatest(y),
    ),
]
# With the axes that are left.
REDUCTIONS = [
    (
        "t",
        Piece(
            "sum_over({ N }, function(n) return sqr($(b, t, n)) end)", lambda v, y: (y * y).sum(-1)
        ),
    ),
    (
        "n",
        Piece(
            "sum_over({ T }, function(t) return sqr($(b, t, n)) end)", lambda v, y: (y * y).sum(-2)
        ),
    ),
]

# On whole tensors.
BEFORE_CALLS = [
    Piece("x", lambda v: v.x),
    Piece("rms_norm(x, gain)", lambda v: rms(v.x) * v.gain, "gain"),
    Piece("gelu(x) + 1", lambda v: F.gelu(v.x) + 1),
    Piece("x - mean(x)", lambda v: v.x - v.x.mean(-1, keepdim=True)),
    Piece("index_select(x, rows, -2)", lambda v: v.x[..., v.rows, :], "rows"),
]
CALLS = [
    Piece("linear($, w)", lambda v, x: x @ v.w.T, "w"),
    Piece("linear($, other, bias)", lambda v, x: x @ v.other.T + v.bias, "other bias"),
    Piece("matmul($, turned)", lambda v, x: x @ v.turned, "turned"),
    Piece("linear(linear($, down), up)", lambda v, x: x @ v.down.T @ v.up.T, "down up"),
    Piece(
        "linear($, cast(bytes, x.dtype) / 512)", lambda v, x: x @ v.bytes.double().T / 512, "bytes"
    ),
    Piece("linear($ * 2, tanh(w))", lambda v, x: 2 * x @ v.w.tanh().T, "w"),
]
JOINS_OF_CALLS = [
    Piece("$ - @", lambda v, y, z: y - z),
    Piece("swiglu($, @)", lambda v, y, z: F.silu(y) * z),
    Piece("$ * sigmoid(mean(@))", lambda v, y, z: y * z.mean(-1, keepdim=True).sigmoid()),
]
AFTER_CALLS = [
    Piece("$ + residual", lambda v, y: y + v.residual, "residual"),
    Piece("silu($) * bias", lambda v, y: F.silu(y) * v.bias, "bias"),
    Piece("log_softmax($)", lambda v, y: y.log_softmax(-1)),
    Piece("softmax($ / 8)", lambda v, y: (y / 8).softmax(-1)),
    Piece("$ * rsqrt(sum(sqr($)) + 1)", lambda v, y: y * ((y * y).sum(-1, True) + 1).rsqrt()),
]
REDUCING_CALLS = [
    Piece("logsumexp($ / 2)", lambda v, y: (y / 2).logsumexp(-1)),
    Piece("mean(sqr($))", lambda v, y: y.square().mean(-1)),
]


class Step(NamedTuple):
    name: str
    evaluate: Callable[[Any], Tensor]


@dataclass
class Template:
    name: str
    source: str
    inputs: list[str]
    results: list[Step]
    has_backward: bool

    def draw(self, sizes: Sizes, dtype: torch.dtype) -> list[Tensor]:
        return [INPUTS[name].make(sizes, dtype) for name in self.inputs]

    def evaluate(self, sizes: Sizes, *inputs: Tensor) -> tuple[Tensor, ...]:
        v = SimpleNamespace(**dict(zip(self.inputs, inputs, strict=True)))
        v.T, v.K, v.N = sizes[1:]
        v.t, v.k, v.n = (torch.arange(size) for size in sizes[1:])
        return tuple(result.evaluate(v) for result in self.results)


class Writer:
    def __init__(self, name: str, inputs: list[str], most_inputs: int) -> None:
        self.name, self.random = name, random.Random(name)
        self.inputs, self.most_inputs, self.lines = inputs, most_inputs, list[str]()

    def add(self, pieces: list[Piece], indices: str | None, *operands: Step) -> Step:
        """Defines a function of the indices, or else a whole tensor, by a piece that has room."""
        fitting = [p for p in pieces if len({*self.inputs, *p.needs.split()}) <= self.most_inputs]
        piece, name = self.random.choice(fitting), f"v{len(self.lines)}"
        self.inputs += [needed for needed in piece.needs.split() if needed not in self.inputs]
        lua = piece.lua.replace("K_", "cast(K, x.dtype)")
        for mark, operand in zip("$@", operands, strict=False):
            lua = lua.replace(mark, operand.name)
        definition = f"{name} = {lua}" if indices is None else f"function {name}({indices})"
        self.lines.append(f"local {definition}" + ("" if indices is None else f" return {lua} end"))
        return Step(name, lambda v: piece.function(v, *(each.evaluate(v) for each in operands)))

    def finish(self, kind: str, dtypes: str, results: list[Step], has_backward: bool) -> Template:
        types = ", ".join(f"{x} = {INPUTS[x].dtype}" for x in self.inputs if INPUTS[x].dtype)
        outputs = ", ".join(f'"out{i}"' for i in range(len(results)))
        source = (
            f"{self.name} = {kind} {{ {dtypes}, types = {{ {types} }}, outputs = {{ {outputs} }},\n"
            + "\n    ".join([f"  function({', '.join(self.inputs)})", *self.lines])
            + "\n  end }\n"
            + f"{self.name}_backward = backward({self.name})\n" * has_backward
        )
        return Template(self.name, source, self.inputs, results, has_backward)


def with_indices(name: str, dtype: str, has_backward: bool = False) -> Template:
    writer = Writer(name, ["x", "w"], 3 if has_backward else MOST_INPUTS)
    is_float, chance = dtype[0] in "fb", writer.random.random

    def new_rows() -> Step:
        rows = writer.add(ROWS, "b, t, k")
        return writer.add(ON_ROWS + ON_FLOAT_ROWS * is_float, "b, t, k", rows)

    def new_sum(rows: Step) -> Step:
        columns = writer.add(COLUMNS + FLOAT_COLUMNS * is_float, "n, k")
        return writer.add(SUMS + FLOAT_SUMS * is_float, "b, t, n", rows, columns)

    rows = new_rows()
    first = y = new_sum(rows)
    for _ in range(writer.random.choice([0, 0, 1, 1, 2])):
        z = new_sum(rows if chance() < 0.6 else new_rows())
        y = writer.add(JOINS + FLOAT_JOINS * is_float, "b, t, n", y, z)
    for _ in range(writer.random.randint(0, 2)):
        y = writer.add(AFTER + FLOAT_AFTER * is_float, "b, t, n", y)
    results, kept = [y], "t, n"
    if chance() < 0.2:
        kept, reduction = writer.random.choice(REDUCTIONS)
        results = [writer.add([reduction], f"b, {kept}", y)]
    elif chance() < 0.3:
        results.append(first)
    elements = ", ".join(f"{result.name}(b, {kept})" for result in results)
    writer.lines = [
        'local B, T, K = axes(x, "... t k")',
        'local N = axes(w, "n k")',
        *(f'axes({x}, "{INPUTS[x].axes}")' for x in writer.inputs[2:]),
        *writer.lines,
        f"return {{ B, {kept.upper()} }}, function(b, {kept}) return {elements} end",
    ]
    return writer.finish("indexed", dtype, results, has_backward)


def with_calls(name: str, dtype: str, has_backward: bool = False) -> Template:
    writer = Writer(name, ["x"], 3 if has_backward else MOST_INPUTS)
    chance = writer.random.random
    rows = writer.add(BEFORE_CALLS, None)
    first = y = writer.add(CALLS, None, rows)
    if chance() < 0.5:
        y = writer.add(JOINS_OF_CALLS, None, y, writer.add(CALLS, None, rows))
    for _ in range(writer.random.randint(0, 2)):
        y = writer.add(AFTER_CALLS, None, y)
    results = [writer.add(REDUCING_CALLS, None, y) if chance() < 0.25 else y]
    results += [first] * (chance() < 0.3)
    writer.lines.append("return " + ", ".join(result.name for result in results))
    return writer.finish("op", dtype, results, has_backward)
