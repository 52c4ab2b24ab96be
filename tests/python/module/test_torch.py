"""PyTorch's tensors, and above all those whose memory is not simply their values."""

from typing import Any

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad

import wick
from strategies import DTYPES
from support import refused


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_kept(dtype: str) -> None:
    own = getattr(torch, DTYPES[dtype].name)
    result = wick.cast(torch.tensor([0, 1, 1]), own)
    assert type(result) is torch.Tensor
    assert (result.dtype, result.tolist()) == (own, [0, 1, 1])
    assert wick.cast(result, "i32").tolist() == [0, 1, 1]


def test_views_are_written_in_place() -> None:
    whole = torch.zeros(3, 4)
    part = whole[1:, ::2].T
    assert wick.add(torch.tensor([1.0, 2.0]).expand(2, 2), 10, out=part) is part
    assert whole.tolist() == [[0, 0, 0, 0], [11, 0, 11, 0], [12, 0, 12, 0]]


def test_a_result_is_an_ordinary_tensor_in_its_inputs_layout() -> None:
    x = torch.ones(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    with torch.device("meta"):
        result = wick.relu(x)
    assert result.is_cpu
    assert result.stride() == x.stride()
    assert result.resize_(1000).shape == (1000,)


def test_numpy_arrays_yield_to_tensors() -> None:
    assert wick.sub(np.ones(2, np.float32), torch.ones(2)).equal(torch.zeros(2))


def test_writing_is_seen_by_autograd() -> None:
    weight, saved = torch.ones(2, requires_grad=True), torch.ones(2)
    loss: Any = (weight * saved).sum()
    wick.neg(saved)
    assert saved._version == 0
    wick.neg(saved[:1], out=saved[:1])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode() -> None:
    with torch.inference_mode():
        x = torch.ones(2)
        assert wick.neg(x, out=x).tolist() == [-1, -1]


def test_gradients_are_never_dropped() -> None:
    weight = torch.nn.Parameter(torch.ones(2))
    with refused("exp: x requires grad", "detach()"):
        wick.exp(weight)
    with refused("exp: out requires grad"), torch.no_grad():
        wick.exp(torch.ones(2), out=weight)
    assert wick.neg(weight.requires_grad_(False)).tolist() == [-1, -1]
    make_dual: Any = forward_ad.make_dual
    with forward_ad.dual_level(), refused("exp: x has a tangent"):
        wick.exp(make_dual(torch.ones(2), torch.ones(2)))


def test_the_negative_bit_is_honoured() -> None:
    x = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert x.is_neg()
    assert wick.copy(x).tolist() == [-2, -4]
    with refused("copy: out has its negative bit set"):
        wick.copy(torch.ones(2), out=x)


def fake() -> torch.Tensor:
    with FakeTensorMode():
        return torch.ones(2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.eye(2).to_sparse(), "is torch.sparse_coo, but must be dense"),
        (lambda: torch.eye(2).to_sparse_csr(), "is torch.sparse_csr"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "is nested"),
        (lambda: torch.ones(2, device="meta"), "is on the device meta"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj(), "cannot be"),
        (lambda: torch.ones(2).to(torch.float8_e4m3fnuz), "cannot be viewed"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 0.5, 0, torch.quint8), "cannot be"),
        (lambda: torch._efficientzerotensor(2), "is null"),
        (lambda: torch.ones((1,) * 9), "cannot be viewed"),
        (fake, "is a FakeTensor"),
    ],
)
def test_a_tensor_that_would_be_misread_is_refused(make: Any, message: str) -> None:
    with refused("copy:", "x", message):
        wick.copy(make())


def test_a_tensor_under_vmap_is_refused() -> None:
    with refused("neg: x"):
        torch.vmap(wick.neg)(torch.ones(2, 2))
