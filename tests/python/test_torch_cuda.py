"""PyTorch's CUDA tensors, streams and graph capture. They need a GPU, as the emulator cannot host
PyTorch. A test that takes `device` runs on the CPU too, so that its body is tried everywhere."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest
import torch
from torch import Tensor, bfloat16, float16, float32, float64
from torch.nn import functional

import wick
from support import refused, run_python

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@dataclass(frozen=True)
class Indices:
    count: int
    limit: int


@dataclass(frozen=True)
class Case:
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    shapes: list[tuple[int, ...] | Indices]
    dtype: torch.dtype = float32

    def inputs(self, device: str, seed: int) -> list[Tensor]:
        source = torch.Generator().manual_seed(seed)
        return [
            torch.randint(shape.limit, (shape.count,), generator=source).to(device)
            if isinstance(shape, Indices)
            else torch.randn(shape, generator=source).to(device, self.dtype)
            for shape in self.shapes
        ]

    def check(self, result: Tensor, inputs: list[Tensor]) -> None:
        """Against f64 on the CPU. Sums may cancel, so errors are relative to a typical one too."""
        wanted = self.theirs(
            *(x.cpu().double() if x.is_floating_point() else x.cpu() for x in inputs)
        )
        assert (type(result), result.dtype, result.device) == (Tensor, self.dtype, inputs[0].device)
        error = torch.finfo(self.dtype).eps * (1 if self.dtype.itemsize == 2 else 64)
        typical = wanted.square().mean().sqrt().item()
        torch.testing.assert_close(result.cpu().double(), wanted, rtol=error, atol=error * typical)


def product(rows: int, dtype: torch.dtype) -> Case:
    """From 64 rows up, it is large enough for cuBLAS."""
    return Case(wick.linear, functional.linear, [(rows, 512), (520, 512), (520,)], dtype)


CASES = {
    "add": Case(wick.add, torch.add, [(37, 129), (129,)], float16),
    "numbers": Case(lambda x: wick.clamp(x, -0.5, 1), lambda x: x.clamp(-0.5, 1), [(1001,)]),
    "unaligned": Case(lambda x: wick.silu(x[1:]), lambda x: functional.silu(x[1:]), [(1001,)]),
    "transpose": Case(
        lambda x: wick.copy(x.T, out=x.new_empty(x.T.shape)), lambda x: x.T, [(130, 67)]
    ),
    "sum": Case(partial(wick.sum, axis=0), partial(torch.sum, dim=0), [(50_000, 3)]),
    "softmax": Case(wick.softmax, partial(torch.softmax, dim=-1), [(9, 1000)]),
    "rms_norm": Case(
        partial(wick.rms_norm, eps=1e-5),
        lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5),
        [(9, 768), (768,)],
        bfloat16,
    ),
    "one_row": product(1, float16),
    "some_rows": product(24, bfloat16),
    "linear_f16": product(256, float16),
    "linear_bf16": product(256, bfloat16),
    "linear_f32": product(256, float32),
    "linear_f64": product(256, float64),
    "batches": Case(
        lambda a, b: wick.matmul(a, b.mT), lambda a, b: a @ b.mT, [(12, 200, 64)] * 2, float16
    ),
    "unaligned_product": Case(
        lambda a, b: wick.matmul(a[:, 1:], b[1:]),
        lambda a, b: a[:, 1:] @ b[1:],
        [(300, 264), (264, 304)],
        float16,
    ),
    "epilogue": Case(
        partial(wick.linear, epilogue=wick.relu),
        lambda x, w: functional.linear(x, w).relu(),
        [(256, 512), (520, 512)],
        float16,
    ),
    "conv2d": Case(
        partial(wick.conv2d, padding=1),
        partial(functional.conv2d, padding=1),
        [(2, 16, 14, 14), (24, 16, 3, 3)],
    ),
    "attention": Case(
        partial(wick.attention, causal=True),
        partial(functional.scaled_dot_product_attention, is_causal=True),
        [(1, 2, 70, 64)] * 3,
    ),
    "index_select": Case(
        partial(wick.index_select, axis=0), lambda x, index: x[index], [(50, 33), Indices(70, 50)]
    ),
    "scatter_add": Case(
        partial(wick.scatter_add, axis=0),
        lambda x, index, src: x.scatter_add(0, index, src),
        [(1000,), Indices(100_000, 1000), (100_000,)],
    ),
    "sort": Case(wick.sort, lambda x: x.sort().values, [(2, 70_000)]),
}

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def capture(device: str, work: Callable[[], Tensor]) -> tuple[Tensor, Callable[[], object]]:
    """A result, and what makes it again in place. The CPU has no graphs, and just does the work."""
    if device == "cpu":
        result = work()
        return result, lambda: result.copy_(work())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    return result, graph.replay


def check_replays(device: str, case: Case) -> None:
    inputs = case.inputs(device, 0)
    result, replay = capture(device, lambda: case.ours(*inputs))
    for seed in (1, 2):
        for old, new in zip(inputs, case.inputs(device, seed), strict=True):
            old.copy_(new)
        replay()
        case.check(result, inputs)


def in_new_process(code: str, **variables: str) -> None:
    folders = os.pathsep.join([os.path.dirname(__file__), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | variables | {"PYTHONPATH": folders}
    run_python(f"from test_torch_cuda import *; {code}", env=environment)


@each_case
def test_results_are_right_and_repeat(device: str, case: Case) -> None:
    inputs = case.inputs(device, 0)
    result = case.ours(*inputs)
    case.check(result, inputs)
    assert torch.equal(case.ours(*inputs), result)


@each_case
def test_a_graph_replays_on_new_data(device: str, case: Case) -> None:
    case.ours(*case.inputs(device, 0))
    check_replays(device, case)


@needs_gpu
def test_a_graph_needs_no_warming_up() -> None:
    in_new_process("[check_replays('cuda', case) for case in CASES.values()]")


@needs_gpu
def test_wicks_own_products_are_right_too() -> None:
    code = "[check_replays('cuda', CASES[name]) for name in CASES if 'linear' in name]"
    in_new_process(code, WICK_MATMUL="wick")


def test_each_captured_call_keeps_its_own_numbers(device: str) -> None:
    x = torch.zeros(5, device=device)
    result, replay = capture(device, lambda: wick.mul(wick.add(x, 2), 3))
    wick.add(x, 100)
    x.fill_(1)
    replay()
    assert result.tolist() == [9] * 5


def check_every_bit_counts(device: str) -> None:
    """TF32 would drop the factor's last term, and sums in f16 would stop at 2048."""
    x = torch.full((256, 256), 1 + 2**-14, device=device)
    assert wick.matmul(x, torch.ones_like(x)).unique().tolist() == [256 + 2**-6]
    x = torch.ones(64, 8192, dtype=float16, device=device)
    x[:, 0] = 2
    bias = torch.full((64,), -8192, dtype=float16, device=device)
    assert wick.linear(x, torch.ones_like(x), bias).unique().tolist() == [1]


def test_products_keep_their_precision(device: str) -> None:
    check_every_bit_counts(device)


@needs_gpu
def test_the_environment_cannot_lower_that_precision() -> None:
    code = "torch.set_float32_matmul_precision('medium'); check_every_bit_counts('cuda')"
    in_new_process(code, NVIDIA_TF32_OVERRIDE="1", CUBLAS_EMULATE_SINGLE_PRECISION="1")


def test_what_the_output_held_never_matters(device: str) -> None:
    case = CASES["linear_f16"]
    inputs = case.inputs(device, 0)
    out = torch.full((256, 520), torch.nan, dtype=float16, device=device)
    version = out._version
    assert wick.linear(*inputs, out=out) is out
    assert out._version > version
    case.check(out, inputs)


def test_a_bad_index_raises_from_its_own_call(device: str) -> None:
    x = torch.arange(4.0, device=device)
    with refused("index_select", "7"):
        wick.index_select(x, torch.tensor([1, 7], device=device), 0)
    assert wick.index_select(x, torch.tensor([3], device=device), 0).tolist() == [3]


@needs_gpu
def test_that_error_may_be_deferred() -> None:
    x, index = torch.arange(4.0, device="cuda"), torch.tensor([1, 7], device="cuda")
    with wick.deferred_errors():
        wick.index_select(x, index, 0)
    assert wick.add(x, x).tolist() == [0, 2, 4, 6]
    with refused("index_select", "7"):
        wick.synchronize()
    wick.synchronize()


@needs_gpu
def test_a_bad_index_in_a_graph_raises_at_the_next_wait() -> None:
    x, index = torch.arange(4.0, device="cuda"), torch.tensor([1, 2], device="cuda")
    result, replay = capture("cuda", lambda: wick.index_select(x, index, 0))
    replay()
    wick.synchronize(result)
    assert result.tolist() == [1, 2]
    index.fill_(7)
    replay()
    with refused("index_select", "7"):
        wick.synchronize(result)


@needs_gpu
@each_case
def test_work_follows_the_current_stream(case: Case) -> None:
    """On any other stream, it would run before its inputs were written."""
    stale, fresh = case.inputs("cuda", 0), case.inputs("cuda", 1)
    case.ours(*stale)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        for old, new in zip(stale, fresh, strict=True):
            old.copy_(new)
        case.check(case.ours(*stale), fresh)


def test_threads_may_multiply_at_once(device: str) -> None:
    case = CASES["linear_f16"]

    def multiply(seed: int) -> None:
        with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
            inputs = case.inputs(device, seed)
            for result in [case.ours(*inputs) for _ in range(5)]:
                case.check(result, inputs)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(multiply, range(4)))


def test_gradients_flow(device: str) -> None:
    x = torch.linspace(-3, 3, 100, device=device, requires_grad=True)
    (ours,) = torch.autograd.grad(wick.differentiable(wick.silu)(x).sum(), x)
    (theirs,) = torch.autograd.grad(functional.silu(x).sum(), x)
    torch.testing.assert_close(ours, theirs)


@needs_gpu
def test_devices_are_not_mixed() -> None:
    with refused("add: a is on the CPU but b is on cuda:0"):
        wick.add(torch.ones(3), torch.ones(3, device="cuda"))
