"""What a template's author is told: of a mistake, and of a product that misses the tiles."""

from pathlib import Path

import pytest
import torch

import wick
from support import command

SIZES = 'local T, K = axes(x, "t k") local N = axes(w, "n k")'


def written(folder: Path, source: str) -> Path:
    """The source starts on the second line."""
    path = folder / "mine.lua"
    path.write_text(f"\n{source}\n")
    return path


def calling(body: str, fields: str = "") -> str:
    return f"mine = op {{ f32, {fields} function(x, w) {body} end }}"


def with_element(element: str, fields: str = "") -> str:
    """The element is on a line of its own."""
    return (
        f"mine = indexed {{ f32, {fields} function(x, w) {SIZES} "
        "return { T, N }, function(t, n)\n"
        f"  return {element}\n"
        "end end }"
    )


def with_term(term: str) -> str:
    return with_element(f"sum_over({{ K }}, function(k) return {term} end)")


BACKWARD = " mine_backward = backward(mine)"
MISTAKES = [
    (calling("return linear(x)"), 2, "linear, as weight, needs an operand, but was given nil"),
    (calling("return linear(x, w)", "types = { w = f64 },"), 2, "does not take x f32, weight f64"),
    (calling("return conv2d(x, w, { paddin = 1 })"), 2, "did you mean 'padding'?"),
    (calling("return conv2d(x, w, nil, 2, { stride = 1 })"), 2, "conv2d is given 'stride' twice"),
    (calling("return conv2d(x, w, { stride = 1.5 })"), 2, "stride of conv2d: 1.5 does not fit i64"),
    (
        calling("return conv2d(x, w, { padding = { 1, 2, 3 } })"),
        2,
        "padding of conv2d has 3 entries",
    ),
    (calling("return linear(x, w, { epilogue = relu })"), 2, "apply an epilogue to the result"),
    (calling("return max_pool2d(linear(x, w))"), 2, "kernel of max_pool2d is required"),
    (calling("return linear(x, w) + cast(x, f16)"), 2, "the dtypes f32 and f16 do not match"),
    (calling("return topk(linear(x, w), 2)"), 2, "topk cannot be called from a template"),
    (calling("return index_add(x, w, x, 0)", "types = { w = i64 },"), 2, "index_add is an update"),
    (calling("return mine(linear(x, w), w)"), 2, "mine calls itself"),
    (calling("return linear(x, w), 1"), 2, "each result of mine needs an operand"),
    (
        calling("return linear(x, w)", 'outputs = { "a", "b" },'),
        2,
        "names 2 outputs, but returns 1",
    ),
    (calling("return argmax(linear(x, w))") + BACKWARD, 2, "mine has no derivative"),
    (
        'odd = op { f32, function(x) return libm("lgamma", x) end } '
        + calling("return odd(linear(x, w))")
        + BACKWARD,
        2,
        "odd has no derivative",
    ),
    (
        with_element("x(t, n)", 'quantized = { "q" },'),
        2,
        "quantized names 'q', which is not an input",
    ),
    (with_element("x + w(n, 0)"), 3, "add was given both a whole tensor and one element"),
    (with_element("sum_over({ n }, function(k) return x(t, k) end)"), 3, "depends on an index"),
    (
        with_element("fold_over({ K }, 1, mul, function(k) return x(t, k) + w(n, k) end)")
        + BACKWARD,
        3,
        "fold_over has no derivative",
    ),
]


@pytest.mark.parametrize(("source", "line", "words"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_has_its_line(tmp_path: Path, source: str, line: int, words: str) -> None:
    said = command("build", written(tmp_path, source), "-o", tmp_path / "mine.so", status=1)
    assert f"mine.lua:{line}: error: " in said
    assert words in said
    assert "traceback" not in said


def built(folder: Path, source: str) -> str:
    path = written(folder, source)
    return command("build", path, "--targets", "portable", "-o", folder / "mine.so")


ROUTED = """mine = indexed { f32, types = { index = i64 }, function(x, w, index)
  local T, K, N = axes(index, "t"), select(2, axes(x, "t k")), axes(w, "n experts k")
  return { T, N }, function(t, n)
    return sum_over({ K }, function(k) return x(t, k) * w(n, index(t), k) end)
  end
end }"""
UPDATE = f"""mine = indexed {{ f32, function(y, x, w) {SIZES} axes(y, "t n")
  return updated(y, {{ T, N }}, function(t, n)
    return {{ t // 2, n }}, sum_over({{ K }}, function(k) return x(t, k) * w(n, k) end)
  end, add)
end }}"""


@pytest.mark.parametrize(
    ("source", "line", "reason"),
    [
        (with_term("where(le(k, n + t), x(t, k) * w(n, k), 0)"), 3, "put it around just one"),
        (ROUTED, 5, "not grouped by the index of w"),
        (UPDATE, 4, "an update or an op in place is never cut"),
    ],
    ids=["where", "routed", "update"],
)
def test_a_build_notes_a_slow_op(tmp_path: Path, source: str, line: int, reason: str) -> None:
    said = built(tmp_path, source)
    assert said.count(f"mine.lua:{line}: note: mine will be slow: ") == 1
    assert reason in said


def test_a_build_says_nothing_of_a_fast_op(tmp_path: Path) -> None:
    assert built(tmp_path, with_term("2 * tanh(x(t, k)) * w(n, k)")) == ""


def test_every_tool_gives_the_line_and_the_reason(tmp_path: Path) -> None:
    path = written(tmp_path, with_term("tanh(x(t, k) * w(n, k) + x(t, n % K))"))
    trace, operands = tmp_path / "calls.json", ["f32:64x64", "f32:64x64"]
    with wick.tracing(trace):
        wick.compile(path).mine(torch.ones(64, 64), torch.ones(64, 64))
    reports = [
        command("check", path).partition("slow: its")[2],
        command("explain", "mine", path, *operands).partition("\nslow:")[2],
        command("trace", "summary", trace),
    ]
    for report in reports:
        assert "does not split into two factors (mine.lua:3)" in " ".join(report.split())
