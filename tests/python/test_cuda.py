"""CUDA arrays, on the emulated driver. It runs work only when something waits for that stream."""

import gc
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import wick
from stand_in import Graph, StreamTensor, Tensor, counters, new_stream
from support import BUILD, OPS_FILE, refused, run_python

values = np.arange(6, dtype=np.float32)
zeros = np.zeros_like(values)


@pytest.fixture
def stream() -> int:
    gc.collect()  # freeing memory counts as a wait
    return new_stream()


def test_work_is_queued_on_the_producers_stream(stream: int) -> None:
    x, out = StreamTensor(values, stream), StreamTensor(zeros, stream)
    waits = counters().waits
    assert wick.add(x, x, out=out) is out
    assert (counters().waits, counters().pending) == (waits, 3)
    assert out.tolist() == [0, 2, 4, 6, 8, 10]


def test_numbers_need_no_wait_and_each_call_sees_its_own(stream: int) -> None:
    x, first, second = (StreamTensor(values, stream) for _ in range(3))
    waits = counters().waits
    wick.clamp(x, 1, 2.5, out=first)
    wick.clamp(x, 3, 4, out=second)
    assert counters().waits == waits
    assert (first.tolist(), second.tolist()) == ([1, 1, 2, 2.5, 2.5, 2.5], [3, 3, 3, 3, 4, 4])


@pytest.mark.parametrize(
    ("dtype", "shape", "number"),
    [("f2", (1,), 0.5), ("i1", (37,), -3), ("i8", (5, 3), -(2**40)), ("f4", (64, 68), 1.25)],
)
def test_a_map_takes_a_number_as_an_argument(
    stream: int, dtype: str, shape: tuple[int, ...], number: float
) -> None:
    """The last is transposed through shared memory."""
    host = (np.arange(np.prod(shape)) % 50).astype(dtype).reshape(shape).T
    x, out = StreamTensor(host, stream), StreamTensor(np.zeros(host.shape, dtype), stream)
    before = counters()
    wick.sub(number, x, out=out)
    assert (counters().pending, counters().allocations) == (before.pending + 1, before.allocations)
    assert out.tolist() == (number - host).tolist()


@pytest.mark.parametrize("shape", [(1,), (3, 7), (40, 1000)])
def test_a_row_op_takes_numbers_as_arguments(stream: int, shape: tuple[int, ...]) -> None:
    """The last holds its rows in registers."""
    host = (np.arange(np.prod(shape)) % 11).astype("f").reshape(shape)
    x = StreamTensor(host, stream)
    before = counters()
    wick.layer_norm(x, 2, -0.5, out=x)
    assert counters().pending == before.pending + 1
    np.testing.assert_allclose(x.tolist(), wick.layer_norm(host, 2, -0.5), atol=1e-5)


@pytest.mark.parametrize(("dtype", "columns"), [("f2", 3), ("f8", 3), ("i4", 3), ("f2", 2048)])
def test_an_epilogue_takes_numbers_as_arguments(stream: int, dtype: str, columns: int) -> None:
    """The last has a kernel of its own."""
    x = (np.arange(2 * 32) % 5 - 2).astype(dtype).reshape(2, 32)
    w = (np.arange(columns * 32) % 7 - 3).astype(dtype).reshape(columns, 32)
    sent = [StreamTensor(each, stream) for each in (x, w, np.zeros((2, columns), dtype))]
    before = counters()
    wick.linear(sent[0], sent[1], epilogue=(wick.clamp, -4, 6), out=sent[2])
    assert counters().pending == before.pending + 1
    assert sent[2].tolist() == np.clip(x @ w.T, -4, 6).tolist()


def test_numbers_follow_the_same_rule(stream: int) -> None:
    x = StreamTensor(np.zeros(1, np.float16), stream)
    assert wick.add(x, 1 + 2**-11 + 2**-30, out=x).tolist() == [1 + 2**-10]
    with refused("add: b is 70000, which does not fit f16"):
        wick.add(x, 70000)


def test_threads_on_one_stream_keep_their_numbers_apart(stream: int) -> None:
    outs = [StreamTensor(zeros, stream) for _ in range(3)]

    def count(step: int) -> None:
        for _ in range(100):
            wick.add(outs[step], step, out=outs[step])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    assert [out.tolist() for out in outs] == [[0] * 6, [100] * 6, [200] * 6]


def test_arrays_on_other_streams_are_kept_in_order(stream: int) -> None:
    a, b = StreamTensor(values, stream), StreamTensor(values, new_stream())
    out = StreamTensor(zeros, new_stream())
    assert wick.add(a, b, out=out).tolist() == [0, 2, 4, 6, 8, 10]


def test_a_producer_that_names_no_stream_is_waited_for(stream: int) -> None:
    x = Tensor(values, stream)
    assert wick.add(x, x, out=x).tolist() == [0, 2, 4, 6, 8, 10]


def test_a_result_stays_on_the_device_and_the_stream(stream: int) -> None:
    x = StreamTensor(values.reshape(2, 3).T, stream)
    before = counters()
    result = wick.add(x, x)
    assert (repr(result), result.stream) == ("<wick.Array f32 (3, 2) on cuda:0>", stream)
    wick.add(result, x, out=x)
    result.__dlpack__(stream=stream)
    result.__dlpack__(stream=-1)
    assert counters().waits == before.waits
    result.__dlpack__(stream=new_stream())
    assert counters().pending == 0
    assert x.tolist() == [[0, 9], [3, 12], [6, 15]]
    del result
    assert counters().allocations == before.allocations


def test_many_streams(stream: int) -> None:
    x = StreamTensor(values, stream)
    kept = wick.add(x, x)
    for _ in range(100):  # more than the binding keeps contexts for
        other = StreamTensor(values, new_stream())
        assert wick.add(other, other, out=other).tolist()[1] == 2
    assert wick.add(kept, kept, out=x).tolist()[1] == 4


def test_a_users_op(stream: int) -> None:
    x, high = StreamTensor(values, stream), StreamTensor(zeros, stream)
    wick.compile(OPS_FILE).order(x, 2, out=(x, high))
    assert (x.tolist(), high.tolist()) == ([0, 1, 2, 2, 2, 2], [2, 2, 2, 3, 4, 5])


def test_devices_are_not_mixed(stream: int) -> None:
    with refused("add: a is on the CPU but b is on cuda:0"):
        wick.add(values, StreamTensor(values, stream))


class Bytes(StreamTensor):
    dtype = "uint8"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.host.shape)


def test_weights_are_quantized_and_packed_on_the_device(stream: int) -> None:
    table = np.arange(96, dtype=np.float32).reshape(3, 32) % 16 - 8  # which q4_0 holds exactly
    q = wick.Quantized(Bytes(np.zeros((3, 18), np.uint8), stream), "q4_0")
    wick.quantize(StreamTensor(table, stream), "q4_0", out=q)
    assert q.data.tolist() == wick.quantize(table, "q4_0").data.tolist()
    packed = wick.pack(q)
    del q
    x, out = StreamTensor(np.full(32, 127, "f"), stream), StreamTensor(zeros[:3], stream)
    assert wick.linear(x, packed, out=out).tolist() == pytest.approx([-16 * 127] * 3)


def test_a_result_is_copied_to_numpy(stream: int) -> None:
    x = StreamTensor(values.reshape(2, 3).T, stream)
    result = wick.add(x, x)
    assert np.from_dlpack(result, device="cpu").tolist() == [[0, 6], [2, 8], [4, 10]]
    with pytest.raises(BufferError):
        np.from_dlpack(result, device="cpu", copy=False)


def test_scalars_on_the_cpu_are_numbers(stream: int) -> None:
    x, out = StreamTensor(values, stream), StreamTensor(zeros, stream)
    assert wick.sub(np.float32(5), x, out=out).tolist() == [5, 4, 3, 2, 1, 0]
    assert wick.add(2, 1, out=out).tolist() == [3] * 6


def index(stream: int, *entries: int) -> StreamTensor:
    return StreamTensor(np.array(entries, np.int32), stream)


def test_an_indexed_op_takes_numbers_as_arguments(stream: int) -> None:
    x, out = StreamTensor(values, stream), StreamTensor(zeros[:1], stream)
    with wick.deferred_errors():
        wick.index_select(x, 0, 0, out=out)  # the stream's record of errors is made here
        before = counters()
        wick.index_select(x, 4, 0, out=out)
    assert counters().pending == before.pending + 1
    assert out.tolist() == [4]


def test_a_call_raises_for_its_own_data(stream: int) -> None:
    x = StreamTensor(values, stream)
    with refused("index_select: the index 6 is out of range"):
        wick.index_select(x, index(stream, 1, 6), 0)
    with refused("scatter_add: the index -1 is out of range"):
        wick.scatter_add(x, index(stream, 0, 1, 2, 3, 4, -1), x, 0)
    q = wick.Quantized(Bytes(np.zeros((1, 18), np.uint8), stream), "q4_0")
    with refused("quantize: element 0 of row 0"):
        wick.quantize(StreamTensor(np.full((1, 32), np.nan, "f"), stream), "q4_0", out=q)
    with refused("index_select: the index 1 is out of range"):
        wick.index_select(q, index(stream, 1), 0)
    wick.synchronize()


def test_an_indexed_op_with_no_indices_does_not_wait(stream: int) -> None:
    x, out = StreamTensor(values, stream), StreamTensor(zeros[:3], stream)
    waits = counters().waits
    wick.max_pool1d(x, 2, out=out)
    assert counters().waits == waits
    assert out.tolist() == [1, 3, 5]


def test_a_deferred_error_is_raised_only_by_synchronize(stream: int) -> None:
    x, bad, out = StreamTensor(values, stream), index(stream, 9), StreamTensor(zeros[:1], stream)
    waits = counters().waits
    with wick.deferred_errors():
        wick.index_select(x, bad, 0, out=out)
    assert counters().waits == waits
    assert np.from_dlpack(wick.index_select(x, index(stream, 4), 0), device="cpu").tolist() == [4]
    wick.add(x, Tensor(values, stream), out=x)
    with refused("index_select: the index 7"):
        wick.index_select(x, index(stream, 7), 0)
    wick.synchronize(values)
    with refused("index_select: the index 9"):
        wick.synchronize(x)
    wick.synchronize()


def test_a_graphs_error_is_raised_by_synchronize(stream: int) -> None:
    x, bad, graph = StreamTensor(values, stream), index(stream, 8), Graph()
    with graph.capturing(stream):
        wick.index_select(x, bad, 0)
    wick.synchronize()
    graph.launch(new_stream())
    with refused("index_select: the index 8"):
        wick.synchronize()


CAPTURED: dict[str, Callable[..., Any]] = {
    "map": lambda x, i: wick.mul(wick.add(x, 2), 3),
    "fold": lambda x, i: wick.rms_norm(x, 2),
    "gradient": lambda x, i: wick.mul_backward(x, x, 2)[1],
    "indexed": lambda x, i: wick.index_select(x, i, 0),
    "update": lambda x, i: wick.scatter_add(x, i, x, 0),
    "sort": lambda x, i: wick.argsort(x, descending=True),
    "product": lambda x, i: wick.matmul(x, x, epilogue=(wick.mul, 0.5)),
}


@pytest.mark.parametrize("kind", CAPTURED)
def test_a_graph_replays_calls_and_their_numbers(stream: int, kind: str) -> None:
    order = np.array([5, 0, 0, 2, 1, 3], np.int32)
    x, i, graph = StreamTensor(values, stream), StreamTensor(order, stream), Graph()
    with graph.capturing(stream):
        result = CAPTURED[kind](x, i)
    for step in 1, 2:
        wick.add(x, 1, out=x)
        graph.launch(stream)
        expected = CAPTURED[kind](values + step, order)
        np.testing.assert_allclose(np.from_dlpack(result, device="cpu"), expected, rtol=1e-6)


def test_what_must_wait_is_refused_in_a_capture(stream: int) -> None:
    x, unnamed = StreamTensor(values, stream), Tensor(values, stream)
    result = wick.add(x, x)
    with Graph().capturing(stream):
        with refused("add: the stream is being captured"):
            wick.add(x, unnamed)
        with refused("being captured"):
            np.from_dlpack(result, device="cpu")


def test_a_wheels_nvrtc_is_found(tmp_path: Path) -> None:
    """The wheel's has an old version's name, so that the loader's path offers no other."""
    stand_in = BUILD / "tests/cuda/whole/libnvrtc_apart.so"
    folder = tmp_path / "nvidia/cuda_nvrtc/lib"
    folder.mkdir(parents=True)
    (folder / "libnvrtc.so.11").symlink_to(stand_in)
    code = """
import numpy, wick
from stand_in import StreamTensor, new_stream
wick.add(StreamTensor(numpy.ones(6, "f"), new_stream()), 1)
print(open("/proc/self/maps").read())
"""
    path = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    assert stand_in.name in run_python(code, env={**os.environ, "PYTHONPATH": path})


def test_a_kernel_has_its_own_tables(stream: int, tmp_path: Path) -> None:
    path = tmp_path / "steps.lua"
    path.write_text(
        "steps = op { f32, function(x) return lookup(cast(x, i8), f32, { 7, 5, 9 }) end }"
    )
    x = StreamTensor(values - 1, stream)
    wick.compile(path).steps(x, out=x)
    assert x.tolist() == [7, 7, 5, 9, 9, 9]
