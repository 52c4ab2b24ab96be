"""Seeded random templates, against PyTorch in f64. WICK_THOROUGH makes many more of them."""

from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch
from calling import (
    IS_THOROUGH,
    ON_GPU,
    TOLERANCES,
    assert_backward,
    assert_close,
    call,
    call_fast,
    layouts,
    on_cpu_only,
    same_on_any_threads,
    widened,
)
from random_templates import Sizes, Template, with_calls, with_indices
from torch import Tensor

import wick

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
    "i32": torch.int32,
    "i64": torch.int64,
}
KINDS = [
    *((with_indices, dtype, False) for dtype in ["f32", "f32", "f16", "bf16", "f64", "i32"]),
    *((with_calls, dtype, False) for dtype in ["f32", "bf16"]),
    (with_indices, "f32", True),
    (with_calls, "f32", True),
]
ROUNDS = 1 if not IS_THOROUGH else 2 if ON_GPU else 12
# The first has a part with too many operands, and the others have one that is slow.
LEFT_OUT = {44, 48, 54, 64, 95, 112}
WEIGHTS = {"w", "other", "turned", "experts", "down", "up", "bytes", "nibbles"}

SMALL = [Sizes((), 19, 37, 23), Sizes((2, 3), 5, 16, 9), Sizes((), 1, 70, 33)]
THIN = [Sizes((1,), 1, 1, 1), Sizes((3,), 7, 1, 5), Sizes((), 6, 9, 1)]
EMPTY = [Sizes((0,), 3, 4, 5), Sizes((), 0, 4, 5), Sizes((2,), 3, 0, 5), Sizes((), 3, 4, 0)]
# The first two take several chunks, and a shorter one.
LARGE = [Sizes((), 300, 130, 2100), Sizes((2,), 4, 1100, 2500), Sizes((), 1, 520, 700)]


class Case:
    def __init__(self, template: Template, dtype: torch.dtype) -> None:
        self.template, self.dtype = template, dtype

    @cache  # noqa: B019
    def op(self, suffix: str = "") -> wick.Op:
        with TemporaryDirectory() as folder:
            path = Path(folder, "sample.lua")
            path.write_text(self.template.source)
            return getattr(wick.compile(path), self.template.name + suffix)

    def draw(self, sizes: Sizes) -> list[Tensor]:
        print(self.template.source, sizes)
        return self.template.draw(sizes, self.dtype)

    def check(self, sizes: Sizes, inputs: list[Tensor], results: tuple[Tensor, ...]) -> None:
        """A product of several sums has several times the error of one."""
        assert {result.dtype for result in results} == {self.dtype}
        wanted = self.template.evaluate(sizes, *widened(inputs))
        assert_close(results, wanted, 4 * TOLERANCES.get(self.dtype, 0))


CASES = [
    Case(write(f"sample{number}", dtype, has_backward), DTYPES[dtype])
    for number, (write, dtype, has_backward) in enumerate(KINDS * ROUNDS)
    if number not in LEFT_OUT
]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.template.name)
def case(request: pytest.FixtureRequest) -> Case:
    return request.param


def test_small_calls_in_any_layout(case: Case) -> None:
    for sizes in SMALL[:2] if ON_GPU else SMALL + THIN:
        given = case.draw(sizes)
        for inputs in [given] if ON_GPU else [given, *layouts(given)]:
            case.check(sizes, given, call(case.op(), *inputs))
            if case.template.has_backward and sizes.k > 1:  # a norm's gradient would cancel
                function = partial(case.template.evaluate, sizes)
                assert_backward(case.op("_backward"), function, *inputs)


@on_cpu_only
def test_any_axis_may_be_empty(case: Case) -> None:
    for sizes in EMPTY:
        inputs = case.draw(sizes)
        case.check(sizes, inputs, call(case.op(), *inputs))


@on_cpu_only
def test_large_calls_repeat_on_any_threads(case: Case) -> None:
    for sizes in LARGE:
        inputs = case.draw(sizes)
        case.check(sizes, inputs, same_on_any_threads(case.op(), *inputs))


@on_cpu_only
def test_large_calls_are_not_slow(case: Case) -> None:
    for sizes in LARGE:
        call_fast(case.op(), *case.draw(sizes), may_need_packing=True)


@on_cpu_only
@pytest.mark.parametrize("sample", CASES[: len(KINDS)], ids=lambda case: case.template.name)
def test_packed_weights_leave_nothing_slow(sample: Case) -> None:
    for sizes in LARGE:
        inputs = sample.draw(sizes)
        named = zip(sample.template.inputs, inputs, strict=True)
        packed = [wick.pack(x, sample.op()) if name in WEIGHTS else x for name, x in named]
        sample.check(sizes, inputs, call_fast(sample.op(), *packed))
