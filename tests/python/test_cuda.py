"""CUDA arrays, on the emulated driver. It runs work only when something waits for that stream."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wick
from stand_in import StreamTensor, Tensor, counters, new_stream
from support import OPS_FILE, refused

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
