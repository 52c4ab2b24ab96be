"""Arrays of any other library, which Wick knows only by DLPack."""

import gc
import sys
import weakref
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from torch.utils.dlpack import from_dlpack

import wick
from strategies import Array
from support import refused


class Producer:
    def __init__(self, array: Array) -> None:
        self.array = array

    def __dlpack__(self, **options: Any) -> object:
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


class Legacy(Producer):
    def __dlpack__(self, stream: None = None) -> object:  # type: ignore[override]
        return self.array.__dlpack__()


class WithNamespace(Producer):
    def __array_namespace__(self) -> object:
        return SimpleNamespace(from_dlpack=lambda x: WithNamespace(np.from_dlpack(x)))


@pytest.mark.parametrize("kind", [Producer, Legacy])
def test_a_producers_memory_is_used_in_place(kind: type[Producer]) -> None:
    x = np.arange(6.0)
    out = kind(x[3:][::-1])
    assert wick.mul(kind(x[:3]), 10, out=out) is out
    assert x.tolist() == [0, 1, 2, 20, 10, 0]


def test_a_result_is_of_the_producers_kind() -> None:
    result = wick.neg(WithNamespace(np.ones(2)))
    assert isinstance(result, WithNamespace)
    assert result.array.tolist() == [-1, -1]


def test_a_package_may_have_its_own_from_dlpack(monkeypatch: pytest.MonkeyPatch) -> None:
    def convert(x: wick.Array) -> Producer:
        return Producer(np.from_dlpack(x))

    # In the other tests this module has PyTorch's, which must not be taken for its own.
    monkeypatch.setattr(sys.modules[__name__], "from_dlpack", convert)
    assert wick.neg(Producer(np.ones(2))).array.tolist() == [-1, -1]


def test_otherwise_it_is_wicks_own_array() -> None:
    result = wick.neg(Producer(np.arange(6, dtype=np.int16).reshape(2, 3).T))
    assert repr(result) == "<wick.Array i16 (3, 2) on cpu:0>"
    assert (result.shape, result.dtype, result.stream) == ((3, 2), "i16", None)
    shared, tensor = np.from_dlpack(result), from_dlpack(result.__dlpack__())
    wick.sub(result, 1, out=result)
    del result
    gc.collect()
    assert shared.tolist() == tensor.tolist() == [[-1, -4], [-2, -5], [-3, -6]]
    assert np.from_dlpack(wick.neg(Producer(np.ones((0, 2))))).shape == (0, 2)


def test_an_array_is_exported_only_as_it_is() -> None:
    result = wick.neg(Producer(np.ones(2)))
    assert np.from_dlpack(result, copy=False, device="cpu").tolist() == [-1, -1]
    for options in ({"copy": True}, {"dl_device": (2, 0)}):
        with pytest.raises(BufferError):
            result.__dlpack__(**options)


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_an_unused_capsule_lets_its_array_go(version: tuple[int, int] | None) -> None:
    result = wick.neg(Producer(np.ones(2)))
    before = sys.getrefcount(result)
    capsule = result.__dlpack__(max_version=version)
    assert sys.getrefcount(result) == before + 1
    del capsule
    assert sys.getrefcount(result) == before


@pytest.mark.parametrize("kind", [Producer, Legacy])
def test_the_producers_deleter_is_called(kind: type[Producer]) -> None:
    x = np.ones(2)
    watch = weakref.ref(x)
    wick.neg(kind(x))
    with refused("broadcast"):
        wick.add(kind(x), np.ones(3))
    del x
    gc.collect()
    assert watch() is None


def test_a_read_only_array_or_a_copy_is_no_output() -> None:
    class Copier(Producer):
        def __dlpack__(self, **options: Any) -> object:
            return self.array.__dlpack__(**options, copy=True)

    fixed = Producer(np.frombuffer(bytes(16)))
    assert np.from_dlpack(wick.exp(fixed)).tolist() == [1, 1]
    with refused("exp: out is read-only"):
        wick.exp(fixed, out=fixed)
    with refused("exp: out gave a copy of itself"):
        wick.exp(fixed, out=Copier(np.ones(2)))


def test_a_misaligned_producer_is_refused() -> None:
    with refused("neg: the data of x", "not aligned"):
        wick.neg(Producer(np.zeros(9, np.uint8)[1:].view(np.float32)))


def test_a_failing_producer_is_blamed() -> None:
    with pytest.raises(wick.Error, match="neg: x cannot be used") as raised:
        wick.neg(Producer(np.ones(2, ">f4")))
    assert isinstance(raised.value.__cause__, BufferError)


def test_a_used_capsule_is_refused() -> None:
    capsule = np.ones(2).__dlpack__()
    from_dlpack(capsule)
    stale: Any = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (1, 0))
    with refused("neg: x gave", "not an unused DLPack capsule"):
        wick.neg(stale)
